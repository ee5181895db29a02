"""Recording each policy that is loaded: its files, whom it applies to, and an entry in the audit trail."""

import asyncio
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial

from checkrein.admin.keyring import Keyring
from checkrein.core.errors import StoreError
from checkrein.core.jsontext import Json
from checkrein.core.text import digest
from checkrein.guard.guard import Guard
from checkrein.guard.policy_watcher import PolicyWatcher
from checkrein.guard.transactions import Transaction
from checkrein.policy.combining import CombinedPolicy
from checkrein.policy.revisions import file_names, revision_files
from checkrein.runs.audit import THE_PROXY, AuditAction
from checkrein.runs.keys import Key
from checkrein.store.revisions import EVERY_TEAM, PolicyState

INTERVAL = 1.0
_PLACE = re.compile(r"^(.+?(?::\d+)?): ", re.MULTILINE)


@dataclass(frozen=True)
class _PolicyUse:
    """A policy as it is now, in one of its uses. With no `reference`, there is no policy for that use."""

    of: str  # proxy, baseline, team or key
    team: str
    reference: str = ""
    revision: str = ""
    error: str = ""
    readers: tuple[str, ...] = ()  # The teams that it applies to.
    policy: CombinedPolicy | None = field(default=None, compare=False)

    @property
    def holder(self) -> str:
        """Keys of a team that name the same policy count as one."""
        return f"{self.of}/{self.team}/{self.reference if self.of == 'key' else ''}"


class PolicyHistory:
    """Compares what is in force with what it last recorded, so nothing has to queue up while the store is away."""

    def __init__(self, guard: Guard, keyring: Keyring) -> None:
        self._guard, self._keyring = guard, keyring
        self._recorded: dict[str, _PolicyUse] = {}
        self._has_loaded, self._lock = asyncio.Event(), asyncio.Lock()
        guard.policies.record = self.catch_up

    async def run(self) -> None:
        loop = asyncio.get_running_loop()

        def wake() -> None:
            with suppress(RuntimeError):  # A watcher's thread can outlast the loop.
                loop.call_soon_threadsafe(self._has_loaded.set)

        self._guard.policies.on_load = wake
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(INTERVAL):
                    await self._has_loaded.wait()
            self._has_loaded.clear()
            with suppress(StoreError):  # The background jobs log it.
                await self.catch_up()

    async def catch_up(self) -> None:
        """Raises StoreError."""
        async with self._lock:
            if changed := [use for use in self._uses(self._keyring.agent_keys) if self._has_changed(use)]:
                files = await asyncio.to_thread(_files_by_revision, changed)
                await self._guard.commit(partial(_record, uses=changed, files=files))
                self._recorded |= {use.holder: use for use in changed}

    def are_all_current(self) -> bool:
        """Whether each policy that anyone can use is the one on disk."""
        return not any(use.error for use in self._uses(key for key in self._keyring.agent_keys if not key.revoked_at))

    def _has_changed(self, use: _PolicyUse) -> bool:
        return self._recorded.get(use.holder) != use

    def _uses(self, keys: Iterable[Key]) -> Iterator[_PolicyUse]:
        policies = self._guard.policies
        followers = [name for name, team in policies.teams.items() if not team.policy]
        yield _watched("proxy", "", policies.own, "", *followers)
        yield (
            _watched("baseline", "", policies.baseline, EVERY_TEAM) if policies.baseline else _PolicyUse("baseline", "")
        )
        yield from (_PolicyUse("team", name) for name in followers)
        named = [("team", name, team.policy) for name, team in policies.teams.items() if team.policy]
        of_keys = dict.fromkeys(("key", key.team, key.policy) for key in keys if key.policy)
        for of, team, reference in [*named, *of_keys]:
            if watcher := policies.loaded(reference):
                yield _watched(of, team, watcher, team)
            elif error := policies.failures.get(reference):
                yield _PolicyUse(of, team, reference, error=error)


def _watched(of: str, team: str, watcher: PolicyWatcher, *readers: str) -> _PolicyUse:
    error, policy = watcher.error if watcher.is_stale else "", watcher.current()
    return _PolicyUse(of, team, watcher.reference, policy.revision, error, readers, policy)


def _files_by_revision(uses: list[_PolicyUse]) -> dict[str, list[Json]]:
    policies = {use.revision: use.policy for use in uses if use.policy}
    return {revision: list(map(asdict, revision_files(policy))) for revision, policy in policies.items()}


def _record(tx: Transaction, uses: list[_PolicyUse], files: dict[str, list[Json]]) -> None:
    for revision, its_files in sorted(files.items()):
        tx.repo.add_revision(revision, tx.now, its_files)
    for use in uses:
        for team in use.readers:
            assert use.policy
            tx.repo.note_revision_applies(use.revision, team, file_names(use.policy))
        _audit_if_new(tx, use)


def _audit_if_new(tx: Transaction, use: _PolicyUse) -> None:
    before = tx.repo.policy_state(use.holder)
    audit = partial(tx.repo.audit, tx.now, THE_PROXY, team=use.team, of=use.of)
    now = PolicyState(use.revision or (before.revision if use.error else ""), use.error and digest(use.error))
    if now == before:
        return
    tx.repo.set_policy_state(use.holder, now)
    if not use.reference:
        audit(AuditAction.POLICY_REMOVED, use.team or use.of, previous=before.revision or None)
    elif now.revision != before.revision or not use.error:
        audit(AuditAction.POLICY_LOADED, use.reference, revision=now.revision, previous=before.revision or None)
    if use.error:  # Its causes can quote the file, secrets and all.
        audit(AuditAction.POLICY_FAILED, use.reference, places=list(dict.fromkeys(_PLACE.findall(use.error)))[:10])
