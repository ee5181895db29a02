"""uvicorn, with the proxy's settings, a limit on a request's URL and headers, and WebSockets where they are served."""

import asyncio
import socket
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from checkrein.server.bodies import MAX_BODY_BYTES
from checkrein.server.direct import ON_HANG_UP
from checkrein.server.first_write import FirstWrite
from checkrein.server.sockets import KEEP_ALIVE_SECONDS

SHUTDOWN_TIMEOUT = 120
MAX_HEAD_BYTES = 2**16
# Closing a connection with input unread resets it, and the client would lose our answer.
LINGER_SECONDS = 2

_TOO_LARGE = b'{"error": {"message": "[checkrein] The URL and headers are larger than %d KiB."}}' % (
    MAX_HEAD_BYTES // 2**10
)
_HEAD_TOO_LARGE = (
    b"HTTP/1.1 431 Request Header Fields Too Large\r\n"
    b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n%s"
) % (len(_TOO_LARGE), _TOO_LARGE)


class _Config(uvicorn.Config):
    takes_sockets: Callable[[Mapping[str, Any]], bool]


class _Protocol(HttpToolsProtocol):
    # With more than 30 attributes outside slots, each connection would take 1.3 KB more for a dictionary of its own.
    __slots__ = ("_head_bytes_left", "cycle", "expect_100_continue", "headers", "scope", "url")

    config: _Config

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        # httptools buffers a URL, headers and trailers without any limit, so we count what we feed it.
        self._head_bytes_left = MAX_HEAD_BYTES
        self.app_state = self.app_state | {ON_HANG_UP: []}

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        for listener in list(self.app_state[ON_HANG_UP]):
            listener()

    def data_received(self, data: bytes) -> None:
        # Java's client offers HTTP/2 on every plain request, and httptools then throws the body away.
        if data.startswith(b"POST ") and b"\r\nUpgrade: h2c\r\n" in data[: data.find(b"\r\n\r\n") + 2]:
            data = data.replace(b"\r\nUpgrade: h2c\r\n", b"\r\n", 1)
        while data and self._head_bytes_left and not self.transport.is_closing():
            piece, data = data[: self._head_bytes_left], data[self._head_bytes_left :]
            self._head_bytes_left -= len(piece)
            super().data_received(piece)
            if not self._head_bytes_left:
                self._refuse_large_head()

    def on_headers_complete(self) -> None:
        self._head_bytes_left = MAX_HEAD_BYTES
        earlier = self.cycle
        super().on_headers_complete()
        if self.cycle is not earlier:  # A WebSocket's handshake has no cycle.
            self.cycle.transport = cast(asyncio.Transport, FirstWrite(self.cycle))

    def on_body(self, body: bytes) -> None:
        self._head_bytes_left = MAX_HEAD_BYTES
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes_left = MAX_HEAD_BYTES
        super().on_message_complete()

    def _refuse_large_head(self) -> None:
        is_answering = self.cycle is not None and not self.cycle.response_complete
        if is_answering or self.transport.is_closing():
            self.transport.close()
        else:
            self.transport.write(_HEAD_TOO_LARGE)
            self.transport.write_eof()
            self.loop.call_later(LINGER_SECONDS, self.transport.close)

    def _should_upgrade_to_ws(self) -> bool:
        """Any other request for an upgrade reaches the app as plain HTTP."""
        is_handshake = self.scope["method"] == "GET" and any(name == b"sec-websocket-key" for name, _ in self.headers)
        return is_handshake and self.config.takes_sockets(self.scope)

    def handle_websocket_upgrade(self) -> None:
        from checkrein.server.socket_protocol import SocketProtocol

        self.ws_protocol_class = SocketProtocol
        super().handle_websocket_upgrade()

    def _unsupported_upgrade_warning(self) -> None:
        """The 426 is deliberate, so uvicorn's advice to install a WebSocket library would mislead."""


class HttpServer(uvicorn.Server):
    _wake: Callable[[], object] | None = None

    def __init__(
        self,
        app: ASGIApp,
        before_shutdown: Callable[[], None] = lambda: None,
        takes_sockets: Callable[[Mapping[str, Any]], bool] = lambda scope: False,
    ) -> None:
        config = _Config(
            app,
            interface="asgi3",
            http=_Protocol,
            ws="none",
            ws_max_size=MAX_BODY_BYTES,
            ws_per_message_deflate=False,
            ws_ping_timeout=None,  # An agent that runs a tool on its only thread answers no ping meanwhile.
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=SHUTDOWN_TIMEOUT,
        )
        config.takes_sockets = takes_sockets
        super().__init__(config)
        self._before_shutdown = before_shutdown

    @property
    def should_exit(self) -> bool:
        return self._should_exit

    @should_exit.setter
    def should_exit(self, should_exit: bool) -> None:
        """It is set by a signal's handler, or from any thread."""
        self._should_exit = should_exit
        if should_exit and (wake := self._wake):
            with suppress(RuntimeError):  # The loop has closed.
                wake()

    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second to look, which is much of what a quiet proxy costs."""
        told_to_exit = asyncio.Event()
        self._wake = partial(asyncio.get_running_loop().call_soon_threadsafe, told_to_exit.set)
        if not self.should_exit:
            await told_to_exit.wait()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._before_shutdown()
        await super().shutdown(sockets)
