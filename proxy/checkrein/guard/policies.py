"""Which policy applies to whom: the proxy's own, unless a key names another, and beside either any baseline."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping

from checkrein.core.errors import SetupError
from checkrein.guard.policy_watcher import PolicyWatcher
from checkrein.policy.baseline import BaselinePolicy, PolicyWithBaseline, load_baseline, with_baseline
from checkrein.policy.combining import CombinedPolicy
from checkrein.policy.decider import Policy
from checkrein.policy.loader import Sources
from checkrein.policy.patterns.paths import Site
from checkrein.runs.keys import Key
from checkrein.runs.teams import Team

log = logging.getLogger("checkrein.policies")


class Policies:
    def __init__(
        self,
        reference: str,
        site: Site,
        teams: Mapping[str, Team] | None = None,
        baseline: str = "",
        sources: Sources | None = None,
        baseline_sources: Sources | None = None,
    ) -> None:
        """Raises SetupError if the proxy's own policy or the baseline does not load."""
        self.own = PolicyWatcher(reference, site, sources=sources)
        self.baseline = PolicyWatcher(baseline, site, load_baseline, baseline_sources) if baseline else None
        self._joined: dict[PolicyWatcher, tuple[CombinedPolicy, CombinedPolicy, PolicyWithBaseline]] = {}
        self.teams = teams or {}
        self._site = site
        self.failures: dict[str, str] = {}  # By reference, why a policy has never loaded.
        self.on_load: Callable[[], None] = lambda: None  # After any attempt to load one, in any thread.
        self.record: Callable[[], Awaitable[None]] | None = None  # Stores those in force, or raises StoreError.
        self._on_reload: Callable[[bool], None] = lambda loaded: None
        self.of_keys: dict[str, PolicyWatcher] = {}

    def start_watching(self, on_reload: Callable[[bool], None]) -> None:
        self._on_reload = on_reload
        self.own.start(self._note_reload)
        if self.baseline:
            self.baseline.start(self._note_reload)

    def in_force(self, watcher: PolicyWatcher) -> Policy:
        """The watcher's policy with the baseline. It is the same object until either is loaded again."""
        if self.baseline is None:
            return watcher.current()
        baseline, own, known = self.baseline.current(), watcher.current(), self._joined.get(watcher)
        if not (known and known[0] is baseline and known[1] is own):
            assert isinstance(baseline, BaselinePolicy)
            known = self._joined[watcher] = baseline, own, with_baseline(baseline, own)
            for warning in known[2].own.warnings[len(own.warnings) :]:  # The watcher has logged the others.
                log.warning("policy warning: %s", warning)
        return known[2]

    def reference_for(self, key: Key) -> str:
        """The key's own policy, or else its team's. Empty for the proxy's own."""
        team = self.teams.get(key.team)
        return key.policy or (team.policy if team else "")

    async def named_by_a_key(self, reference: str) -> PolicyWatcher:
        """Loaded when it is first needed, and watched from then on. Raises SetupError if it does not load."""
        if reference not in self.of_keys:
            try:
                watcher = await asyncio.to_thread(PolicyWatcher, reference, self._site)
            except SetupError as error:
                self.failures[reference] = str(error)
                self.on_load()
                raise
            if self.of_keys.setdefault(reference, watcher) is watcher:  # Another request may have been quicker.
                watcher.start(self._note_reload)
                self.on_load()
        return self.of_keys[reference]

    def loaded(self, reference: str) -> PolicyWatcher | None:
        """The watcher of a team's or a key's policy, if that has been needed yet."""
        return self.of_keys.get(reference)

    def close(self) -> None:
        for watcher in filter(None, (self.own, self.baseline, *self.of_keys.values())):
            watcher.stop()

    def _note_reload(self, loaded: bool) -> None:
        self._on_reload(loaded)
        self.on_load()
