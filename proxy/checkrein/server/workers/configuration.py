"""What can change while the proxy serves. Only the main process reads it from files, and workers are sent it.

So an edit is logged and audited once, and a worker that starts while a file is broken gets the last good one.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Self

from checkrein.guard.policies import Policies
from checkrein.guard.policy_watcher import PolicyWatcher
from checkrein.policy.loader import Sources
from checkrein.policy.patterns.paths import Site
from checkrein.runs.teams import Team
from checkrein.server.settings import Settings
from checkrein.upstream.targets import Target


@dataclass(frozen=True)
class Configuration:
    own: Sources
    baseline: Sources
    of_keys: dict[str, Sources]  # By reference. Those of teams too.
    teams: Mapping[str, Team]
    provider_keys: dict[str, str]

    @classmethod
    def in_force(cls, policies: Policies, targets: Mapping[str, Target]) -> Self:
        return cls(
            policies.own.loaded_from,
            policies.baseline.loaded_from if policies.baseline else {},
            {reference: watcher.loaded_from for reference, watcher in policies.of_keys.items()},
            policies.teams,
            {name: target.key for name, target in targets.items() if target.key},
        )


class MirroredPolicies(Policies):
    """A worker's. `request` has the main process load a key's policy and send it."""

    def __init__(
        self, settings: Settings, site: Site, first: Configuration, request: Callable[[str], Awaitable[None]]
    ) -> None:
        super().__init__(settings.policy, site, first.teams, settings.baseline, first.own, first.baseline)
        self._request = request

    async def named_by_a_key(self, reference: str) -> PolicyWatcher:
        if reference not in self.of_keys:
            await self._request(reference)
        return self.of_keys[reference]

    async def follow(self, configuration: Configuration) -> None:
        await asyncio.to_thread(self._load, configuration)
        self.teams = configuration.teams

    def _load(self, configuration: Configuration) -> None:
        self.own.follow(configuration.own)
        if self.baseline:
            self.baseline.follow(configuration.baseline)
        for reference, sources in configuration.of_keys.items():
            if watcher := self.of_keys.get(reference):
                watcher.follow(sources)
            else:
                self.of_keys[reference] = PolicyWatcher(reference, self._site, sources=sources)
