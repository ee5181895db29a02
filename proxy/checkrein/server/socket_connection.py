"""The connection to an agent, over an ASGI WebSocket."""

from collections.abc import Callable
from contextlib import suppress

from starlette.types import Receive, Send

from checkrein.gateway.agent import AgentGoneError
from checkrein.guard.interrupts import Interrupt, Interruptible, StopWatching
from checkrein.upstream.credentials import Headers
from checkrein.wire.responses.socket import in_lane
from checkrein.wire.socket_messages import messages_in


class SocketConnection:
    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self._is_gone = False
        self._interrupts: set[Callable[[], None]] = set()

    async def accept(self, headers: Headers) -> None:
        await self._receive()
        encoded = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]
        await self._write({"type": "websocket.accept", "headers": encoded})

    async def receive(self) -> bytes | None:
        """None once the agent has hung up."""
        event = await self._receive()
        if event["type"] == "websocket.receive":
            return event.get("bytes") or (event.get("text") or "").encode()
        self._is_gone = True
        for interrupt in self._interrupts:
            interrupt()
        return None

    async def send(self, message: bytes) -> None:
        await self._write({"type": "websocket.send", "text": message.decode(errors="replace")})

    async def close(self, code: int) -> None:
        with suppress(AgentGoneError):
            await self._write({"type": "websocket.close", "code": code})

    def while_connected(self) -> Interruptible:
        def watch(interrupt: Interrupt) -> StopWatching:
            self._interrupts.add(interrupt)
            return lambda: self._interrupts.remove(interrupt)

        if self._is_gone:
            raise AgentGoneError
        return Interruptible(AgentGoneError, watch)

    async def _write(self, event: dict[str, object]) -> None:
        if self._is_gone:
            raise AgentGoneError
        try:
            await self._send(event)
        except OSError:
            raise AgentGoneError from None


class LaneConnection:
    """What one turn takes for its agent. A socket has no status or headers to give it."""

    def __init__(self, socket: SocketConnection, lane: str) -> None:
        self._socket, self._lane = socket, lane
        self.started = False
        self.extra_headers: dict[str, str] = {}
        self.while_connected = socket.while_connected

    async def start(self, status: int, headers: Headers) -> None:
        self.started = True

    async def send(self, data: bytes, last: bool = False) -> None:
        for message in messages_in(data):
            await self._socket.send(in_lane(message, self._lane))

    def direct_writer(self) -> None:
        return None
