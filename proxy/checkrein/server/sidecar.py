"""`checkrein policy serve`: the decider as a process of its own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
from starlette.applications import Starlette

from checkrein.server.settings import Settings
from checkrein.server.sockets import KEEP_ALIVE_SECONDS, http_url, listen
from checkrein.server.watching import PolicyWatcher
from checkrein.sidecar.app import sidecar_routes


class Sidecar:
    def __init__(self, settings: Settings) -> None:
        self.watcher = PolicyWatcher(settings.policy, settings.site)
        self._socket = listen(settings.host, settings.port, "--port")
        self.url = http_url(*self._socket.getsockname()[:2])

    def run(self) -> None:
        app = Starlette(routes=sidecar_routes(self.watcher.current), lifespan=self._lifespan)
        config = uvicorn.Config(
            app, ws="none", log_config=None, access_log=False, timeout_keep_alive=KEEP_ALIVE_SECONDS
        )
        uvicorn.Server(config).run([self._socket])

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        watching = asyncio.create_task(self.watcher.watch(lambda loaded: None))
        yield
        watching.cancel()
