"""An agent's WebSocket, from its handshake to its close. Each request in it is a turn like any other."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

from checkrein.core.errors import Cause, ProxyError
from checkrein.gateway.agent import AgentGoneError
from checkrein.gateway.context import Gateway, RequestContext
from checkrein.gateway.delivery import send_error
from checkrein.gateway.errors import as_proxy_error
from checkrein.gateway.sockets.links import LaneSource, Links
from checkrein.gateway.sockets.warm_up import relay_blank_warm_up
from checkrein.gateway.turn import take_turn
from checkrein.guard.guard import Guard
from checkrein.runs.keys import Key
from checkrein.server.bodies import BodyReader
from checkrein.server.incoming import IncomingRequest
from checkrein.server.memory import MemoryPool, MemoryReservation
from checkrein.server.socket_connection import LaneConnection, SocketConnection
from checkrein.wire.body import parse_body
from checkrein.wire.responses.socket import AFTER_EMPTY_WARM_UP, OVER_SOCKET, AgentMessage, ProviderMessage

MAX_WAITING_MESSAGES = 1000
WARM_UPS_REMEMBERED = 100
NORMAL_CLOSURE, POLICY_VIOLATION, INTERNAL_ERROR, SERVICE_RESTART = 1000, 1008, 1011, 1012


class SocketServices(NamedTuple):
    guard: Guard
    gateway: Gateway
    bodies: BodyReader
    memory: MemoryPool
    authenticate: Callable[[], Awaitable[Key | None]]  # Checks the handshake's key again.
    count_request: Callable[[], AbstractContextManager[None]]  # Against `max_requests`.


class AgentSocket:
    def __init__(self, incoming: IncomingRequest, connection: SocketConnection, services: SocketServices) -> None:
        self._incoming, self._connection, self._services = incoming, connection, services
        self._links = Links(services.gateway.providers, self._on_unasked, self._on_provider_hang_up)
        self._tasks: set[asyncio.Task[None]] = set()
        self._lanes: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._turns_running = 0
        self._empty_warm_ups: list[str] = []
        self._is_ending, self._close_code = asyncio.Event(), SERVICE_RESTART

    async def serve(self) -> None:
        """Raises ProxyError only before the upgrade, while the agent can still be given a status."""
        signals = self._incoming.guard.signals
        try:
            with signals.waking_on_close(self._is_ending):
                if signals.is_closing:
                    raise _closing()
                await self._links.to(self._incoming.unrouted())
                await self._connection.accept(self._links.headers)
                receiver = asyncio.create_task(self._receive_all())
                await self._is_ending.wait()
            while self._tasks:
                await asyncio.wait(self._tasks)
            receiver.cancel()
            await self._connection.close(self._close_code)
        finally:
            await self._links.close()

    def _end(self, code: int) -> None:
        """No more turns begin, and the socket closes when those under way have ended."""
        if not self._is_ending.is_set():
            self._close_code = code
            self._is_ending.set()

    def _on_provider_hang_up(self, code: int | None) -> None:
        # The other codes only describe how a connection was lost, and cannot be sent.
        can_be_sent = code and (1000 <= code <= 1003 or 1007 <= code <= 1013 or 3000 <= code <= 4999)
        self._end(code if code and can_be_sent else INTERNAL_ERROR)

    def _on_unasked(self, message: ProviderMessage) -> None:
        if len(self._tasks) < MAX_WAITING_MESSAGES:
            self._start(message.lane, partial(self._connection.send, message.raw), ExitStack())

    async def _receive_all(self) -> None:
        """It goes on during turns, since that is how pings are answered and a hang-up is noticed."""
        try:
            while (raw := await self._connection.receive()) is not None:
                with suppress(AgentGoneError):
                    await self._take(raw)
        finally:
            self._end(NORMAL_CLOSURE)

    async def _take(self, raw: bytes) -> None:
        lane = ""
        with ExitStack() as held:
            try:
                reservation = held.enter_context(MemoryReservation(self._services.memory))
                read = partial(self._services.bodies.parse, raw, "", reservation)
                message = await read(lambda body: AgentMessage.read(parse_body(body)))
                lane = message.lane
                message.refuse_if_uncheckable()
                if len(self._tasks) >= MAX_WAITING_MESSAGES:
                    raise ProxyError(Cause.UNAVAILABLE, "Too many messages are waiting on this socket. Try again.")
                if self._is_ending.is_set():
                    raise _closing()
            except Exception as error:
                await self._refuse(lane, error)
            else:
                work = partial(self._take_turn, message, read) if message.is_turn else partial(self._relay, raw)
                self._start(lane, work, held.pop_all())

    def _start(self, lane: str, work: Callable[[], Awaitable[None]], held: ExitStack) -> None:
        """The work waits for what came before it in its lane."""

        async def run(in_order: asyncio.Lock) -> None:
            with held, suppress(AgentGoneError):
                async with in_order:
                    try:
                        await work()
                    except AgentGoneError:
                        raise
                    except Exception as error:
                        await self._refuse(lane, error)

        task = asyncio.create_task(run(self._lanes.setdefault(lane, asyncio.Lock())))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _take_turn(
        self, message: AgentMessage, read: Callable[[Callable[[bytes], RequestContext]], Awaitable[RequestContext]]
    ) -> None:
        incoming = await self._as_it_is_now()
        dialect = AFTER_EMPTY_WARM_UP if message.continues in self._empty_warm_ups else OVER_SOCKET
        incoming = incoming._replace(
            head=incoming.head._replace(dialect=dialect), headers={**incoming.headers, **message.headers}
        )
        source = LaneSource(self._links, message.lane, partial(self._note_reply, message))
        # The socket itself counts as one request, so its first turn is not counted again.
        with self._services.count_request() if self._turns_running else nullcontext():
            self._turns_running += 1
            try:
                context = (await read(incoming.context_for))._replace(source=source, idempotency_key="")
                take = relay_blank_warm_up if message.is_blank_warm_up else take_turn
                await take(context, LaneConnection(self._connection, message.lane), self._services.gateway)
            finally:
                self._turns_running -= 1

    async def _relay(self, raw: bytes) -> None:
        incoming = await self._as_it_is_now()
        await (await self._links.to(incoming.unrouted())).send(raw)

    async def _as_it_is_now(self) -> IncomingRequest:
        """A socket outlasts changes to its key, its team and its provider's key."""
        if self._is_ending.is_set():
            raise _closing()
        try:
            key = await self._services.authenticate()
            guard = await self._services.guard.for_agent(key)
        except ProxyError:
            self._end(POLICY_VIOLATION)
            raise
        head, upstreams = self._incoming.head, self._incoming.upstreams
        return self._incoming._replace(
            key=key, guard=guard, head=head._replace(target=upstreams.named(head.target.name))
        )

    def _note_reply(self, request: AgentMessage, reply_id: str) -> None:
        if request.is_empty_warm_up and reply_id:
            self._empty_warm_ups = [*self._empty_warm_ups, reply_id][-WARM_UPS_REMEMBERED:]

    async def _refuse(self, lane: str, error: Exception) -> None:
        await send_error(LaneConnection(self._connection, lane), OVER_SOCKET, as_proxy_error(error))


def _closing() -> ProxyError:
    return ProxyError(Cause.UNAVAILABLE, "This WebSocket is closing. Open another.")
