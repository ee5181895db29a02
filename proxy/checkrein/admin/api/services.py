"""What the routes work with."""

import socket
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from typing import NamedTuple, Protocol

from checkrein.admin.keyring import Keyring
from checkrein.admin.policy_history import PolicyHistory
from checkrein.core.errors import ProxyError
from checkrein.guard.guard import Guard
from checkrein.policy.confinement import Confinement
from checkrein.runs.model import Run
from checkrein.runs.teams import Team
from checkrein.sandbox.snapshots import GitSnapshots
from checkrein.sandbox.terms import Terms
from checkrein.store.repository import Repository
from checkrein.telemetry.observers import Telemetry


class SandboxServer(Protocol):
    """The server's part in a sandbox."""

    def with_own_files(self, terms: Terms, teams: Iterable[Team]) -> Terms: ...

    def serving(
        self, session: str, confinement: Confinement, listeners: Sequence[socket.socket]
    ) -> AbstractAsyncContextManager[None]: ...


class AdminServices(NamedTuple):
    guard: Guard
    keyring: Keyring
    telemetry: Telemetry
    sandboxes: SandboxServer
    policy_history: PolicyHistory
    snapshots: GitSnapshots

    async def guard_for_run(self, find_run: Callable[[Repository], Run]) -> Guard:
        """The guard with the policy of the run's key, or with the proxy's own if that policy no longer loads."""
        key = await self.guard.store.read(lambda repo: repo.find_key(find_run(repo).key))
        with suppress(ProxyError):
            return await self.guard.for_key(key)
        return self.guard
