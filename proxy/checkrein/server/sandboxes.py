"""Serving the ways out of sandboxes: the agent port, the listed ports and the forward proxy."""

import socket
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import uvicorn
from starlette.types import ASGIApp

from checkrein.guard.launches.connections import ConnectionGuard
from checkrein.policy.confinement import Confinement
from checkrein.runs.teams import Team
from checkrein.sandbox.forward_proxy import ForwardProxy
from checkrein.sandbox.terms import Terms
from checkrein.sandbox.tunnels import Acceptor, to_host_port
from checkrein.server.own_files import with_own_files
from checkrein.server.sandbox_port import SandboxApp, serving
from checkrein.server.settings import Settings
from checkrein.store.base import Store


@dataclass(frozen=True)
class Sandboxes:
    server: uvicorn.Server
    agent_app: ASGIApp
    connections: ConnectionGuard
    store: Store
    own_ports: Sequence[int]
    settings: Settings
    config: Path | None

    def with_own_files(self, terms: Terms, teams: Iterable[Team]) -> Terms:
        return with_own_files(terms, self.settings, self.config, teams)

    @asynccontextmanager
    async def serving(
        self, session: str, confinement: Confinement, listeners: Sequence[socket.socket]
    ) -> AsyncIterator[None]:
        """A listener's port tells what it is for. They are all closed at the end."""
        acceptor = Acceptor()
        forward_proxy = ForwardProxy(partial(self.connections.addresses_for, session), self.own_ports)
        async with AsyncExitStack() as undo:
            for listener in listeners:
                undo.enter_context(listener)
            undo.push_async_callback(acceptor.close)
            for listener in listeners:
                port = listener.getsockname()[1]
                if port == confinement.agent_port:
                    app = SandboxApp(self.agent_app, session, self.store)
                    await undo.enter_async_context(serving(self.server, app, listener.dup()))
                elif port not in confinement.ports:
                    acceptor.serve(listener, forward_proxy.serve)
                elif port not in self.own_ports:
                    acceptor.serve(listener, partial(to_host_port, port))
            yield
