"""The connection to an agent, over ASGI."""

import asyncio
from collections.abc import AsyncIterator

from starlette.types import Receive, Scope, Send

from checkrein.gateway.agent import AgentGoneError, Write
from checkrein.guard.interrupts import Interrupt, Interruptible, StopWatching
from checkrein.server.direct import direct_writer, watch_for_hang_up
from checkrein.upstream.credentials import Headers


class AgentConnection:
    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._scope, self._receive, self._send = scope, receive, send
        # A WebSocket's handshake can be refused with an ordinary response.
        self._response = "websocket.http.response" if scope["type"] == "websocket" else "http.response"
        self.started = False
        self.extra_headers: dict[str, str] = {}

    async def body_chunks(self) -> AsyncIterator[bytes]:
        has_more = True
        while has_more:
            message = await self._receive()
            if message["type"] != "http.request":
                raise AgentGoneError
            has_more = message.get("more_body", False)
            if chunk := message.get("body"):
                yield chunk

    async def start(self, status: int, headers: Headers) -> None:
        self.started = True
        encoded = [
            (name.encode("latin-1"), value.encode("latin-1")) for name, value in (*headers, *self.extra_headers.items())
        ]
        await self._send({"type": f"{self._response}.start", "status": status, "headers": encoded})

    async def send(self, data: bytes, last: bool = False) -> None:
        await self._send({"type": f"{self._response}.body", "body": data, "more_body": not last})

    def direct_writer(self) -> Write | None:
        return direct_writer(self._send)

    def while_connected(self) -> Interruptible:
        return Interruptible(AgentGoneError, self._watch)

    def _watch(self, on_hang_up: Interrupt) -> StopWatching:
        stop = watch_for_hang_up(self._scope, self._send, on_hang_up)
        return stop or asyncio.create_task(self._wait_for_hang_up(on_hang_up)).cancel

    async def _wait_for_hang_up(self, on_hang_up: Interrupt) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        on_hang_up()
