"""uvicorn, as the proxy needs it."""

import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from checkrein.server.sockets import KEEP_ALIVE_SECONDS

SHUTDOWN_PATIENCE = 120


class _Http(HttpToolsProtocol):
    def data_received(self, data: bytes) -> None:
        # Java's client offers HTTP/2 on every plain request, and httptools then throws the body away.
        if data.startswith(b"POST ") and b"\r\nUpgrade: h2c\r\n" in data[: data.find(b"\r\n\r\n") + 2]:
            data = data.replace(b"\r\nUpgrade: h2c\r\n", b"\r\n", 1)
        super().data_received(data)

    def _unsupported_upgrade_warning(self) -> None:
        """The 426 is deliberate, so uvicorn's advice to install a WebSocket library would mislead."""


class WebServer(uvicorn.Server):
    def __init__(self, app: ASGIApp, before_shutdown: Callable[[], None] = lambda: None) -> None:
        config = uvicorn.Config(
            app,
            interface="asgi3",
            http=_Http,
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=SHUTDOWN_PATIENCE,
        )
        super().__init__(config)
        self._before_shutdown = before_shutdown

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._before_shutdown()
        await super().shutdown(sockets)
