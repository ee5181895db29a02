"""One socket to a provider, whose messages are dealt out to the turns that asked for them."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from checkrein.core.errors import Cause, ProxyError
from checkrein.gateway.relay import CLOSING_GRACE
from checkrein.gateway.sources import Incoming
from checkrein.upstream.client import NETWORK_ERRORS
from checkrein.upstream.credentials import scrubbed
from checkrein.upstream.sockets import ProviderSocket
from checkrein.wire.responses.socket import ProviderMessage
from checkrein.wire.socket_messages import END

# Past this many, the provider's socket is not read until the agent has caught up.
MAX_UNREAD_MESSAGES = 64

log = logging.getLogger("checkrein")


class _ReplyMessages:
    """The messages of one reply, between the socket's reader and the turn."""

    def __init__(self) -> None:
        self.id, self.has_begun = "", False
        self._unread: asyncio.Queue[ProviderMessage | None] = asyncio.Queue(MAX_UNREAD_MESSAGES)
        self._last: ProviderMessage | None = None
        self._first = b""
        self._ends_at: float | None = None
        self._is_given_up = False

    @property
    def has_failed(self) -> bool:
        return bool(self._last and self._last.is_error)

    async def add(self, message: ProviderMessage | None) -> None:
        """None says that the socket has closed."""
        if not self._is_given_up:
            await self._unread.put(message)

    async def begin(self, endpoint: str) -> Incoming:
        self._first = await self.read()
        assert self._last
        if self._last.status != 200:
            self._first = self._last.raw
        return Incoming(self._last.status, [], endpoint, self.read)

    async def read(self) -> bytes:
        if self._first:
            first, self._first = self._first, b""
            return first
        try:
            async with asyncio.timeout_at(self._ends_at):
                message = None if self._last and self._last.ends else await self._unread.get()
        except TimeoutError:
            message = None
        if message is None:
            if self.has_failed or (self._last and self._last.ends):
                return b""
            raise hung_up()
        self._last = message
        # An error is often followed by the reply's last event, but not always.
        self._ends_at = asyncio.get_running_loop().time() + CLOSING_GRACE if message.is_error else None
        return message.raw + END

    def give_up(self) -> None:
        self._is_given_up = True
        while not self._unread.empty():
            self._unread.get_nowait()


class Link:
    def __init__(
        self,
        socket: ProviderSocket,
        provider_key: str,
        on_unasked: Callable[[ProviderMessage], None],
        on_hang_up: Callable[[int | None], None],
    ) -> None:
        """`on_unasked` gets what is harmless and belongs to no turn. `on_hang_up` gets the provider's close code."""
        self._socket, self._provider_key = socket, provider_key
        self._on_unasked, self._on_hang_up = on_unasked, on_hang_up
        self._awaited: dict[str, _ReplyMessages] = {}
        self._lanes: set[str] = set()
        self._skipping: set[str] = set()  # The lanes with a reply under way that no turn is reading.
        self._has_hung_up = self.is_dropped = False
        self._reader = asyncio.create_task(self._read_all())

    @asynccontextmanager
    async def ask(self, lane: str, message: bytes, on_id: Callable[[str], None]) -> AsyncIterator[Incoming]:
        reply = self._awaited[lane] = _ReplyMessages()
        self._lanes.add(lane)
        try:
            await self.send(message)
            yield await reply.begin(self._socket.endpoint)
            on_id(reply.id)
        finally:
            reply.give_up()
            if self._awaited.pop(lane, None) and not (reply.has_failed or self._has_hung_up):
                self._abandon(lane)

    async def send(self, message: bytes) -> None:
        if self._has_hung_up:
            raise hung_up()
        try:
            await self._socket.send(message)
        except (*NETWORK_ERRORS, ConnectionError):
            raise hung_up() from None

    async def close(self) -> None:
        self._drop()
        await asyncio.wait([self._reader])
        await self._socket.close()

    def _abandon(self, lane: str) -> None:
        """Only closing the socket stops the model, and that would lose what the provider keeps for other lanes."""
        if len(self._lanes) > 1:
            self._skipping.add(lane)
        else:
            self._drop()

    def _drop(self) -> None:
        if not (self.is_dropped or self._has_hung_up):
            self.is_dropped = True
            self._reader.cancel()

    async def _read_all(self) -> None:
        try:
            with suppress(*NETWORK_ERRORS, ConnectionError):  # A pong may find the socket closed.
                while (raw := await self._socket.receive()) is not None:
                    await self._deal_out(raw)
            self._has_hung_up = True
            self._on_hang_up(self._socket.close_code)
            for reply in list(self._awaited.values()):
                await reply.add(None)
        finally:
            await self._socket.close()

    async def _deal_out(self, raw: bytes) -> None:
        message = ProviderMessage(raw)
        if message.is_error:
            message.raw = scrubbed(raw, [self._provider_key])
        lane = message.lane
        if message.is_error and not lane and len(self._awaited) == 1:  # It may be the lane's name that is refused.
            (lane,) = self._awaited
        if lane in self._skipping or lane not in self._awaited:
            self._skip(lane, message)
            return
        reply = self._awaited[lane]
        if message.ends or (message.status != 200 and not reply.has_begun):
            del self._awaited[lane]
        reply.id, reply.has_begun = reply.id or message.reply_id, True
        await reply.add(message)

    def _skip(self, lane: str, message: ProviderMessage) -> None:
        if message.ends or message.status != 200:
            self._skipping.discard(lane)
        elif message.opens and lane not in self._skipping:
            log.warning("A provider began a reply that no request had asked for. It is dropped.")
            self._skipping.add(lane)
        if message.is_harmless:
            self._on_unasked(message)


def hung_up() -> ProxyError:
    return ProxyError(Cause.PROVIDER, "The provider closed its WebSocket, or sent on it what cannot be read.")
