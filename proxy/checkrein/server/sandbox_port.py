"""The agent port as a sandbox sees it: for its own session, and without the routes that store files."""

import asyncio
import copy
import re
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import unquote

import uvicorn
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from uvicorn.server import ServerState

from checkrein.core.errors import StoreError
from checkrein.store.base import Store
from checkrein.wire.routes import Purpose, find_route

_PREFIX = re.compile(r"/+(run|session|to)/([^/]+)")
_RUN_ID = "run_"


class SandboxApp:
    def __init__(self, app: ASGIApp, session: str, store: Store) -> None:
        self._app, self._session, self._store = app, session, store

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if objection := await self._objection(scope):
            error = {"type": "permission_error", "message": f"[checkrein] {objection}"}
            await JSONResponse({"type": "error", "error": error}, 403)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    async def _objection(self, scope: Scope) -> str:
        path, prefixes = scope["raw_path"].decode("latin-1"), dict[str, str]()
        while prefix := _PREFIX.match(path):
            if prefix[1] in prefixes:
                return f"The path has /{prefix[1]}/ twice."
            prefixes[prefix[1]], path = unquote(prefix[2]), path[prefix.end() :]
        runs = [value.decode(errors="replace") for name, value in scope["headers"] if name == b"x-checkrein-run"]
        if prefixes.get("session") != self._session or await self._names_anothers_run([prefixes.get("run", ""), *runs]):
            return f"A sandbox may use only its own session. Start the path with /session/{self._session}."
        if find_route(scope.get("method", "GET"), unquote("/" + path.lstrip("/")), {}).purpose is Purpose.STORAGE:
            return (
                "A sandbox may not use what an account stores at its provider, since that is a way to send files out."
            )
        return ""

    async def _names_anothers_run(self, names: list[str]) -> bool:
        """A run's id is found in any session, and a name only in the request's own."""
        if not (ids := [name.strip() for name in names if name.strip().startswith(_RUN_ID)]):
            return False
        try:
            runs = await self._store.read(lambda repo: [repo.find_run(each) for each in ids if each.isprintable()])
        except StoreError:
            return True
        return any(run and run.conversation != self._session for run in runs)


@asynccontextmanager
async def serving(server: uvicorn.Server, app: ASGIApp, listener: socket.socket) -> AsyncIterator[None]:
    """Another app on another socket, with the settings of a server that is running."""
    config: Any = copy.copy(server.config)
    config.loaded_app = app
    state = ServerState()
    state.tasks = server.server_state.tasks  # So that the server waits for these requests too when it stops.
    accepting = await asyncio.get_running_loop().create_server(
        lambda: config.http_protocol_class(config=config, server_state=state, app_state={}), sock=listener
    )
    try:
        yield
    finally:
        accepting.close()
        for connection in list(state.connections):
            connection.shutdown()
