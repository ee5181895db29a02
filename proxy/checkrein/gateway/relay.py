"""The provider's side of a turn: sending the request, and feeding its reply to the delivery."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext

from checkrein.core.text import digest
from checkrein.gateway.agent import AgentGoneError, Write
from checkrein.gateway.context import Gateway, RequestContext
from checkrein.gateway.delivery import Delivery
from checkrein.gateway.sources import HttpSource, Incoming, refuse_if_redirected
from checkrein.guard.signals import CancelledRunError
from checkrein.guard.usage import Outcome, UpstreamResult
from checkrein.upstream.client import NETWORK_ERRORS, provider_failure
from checkrein.upstream.timeouts import Activity

# How long a provider may keep its connection open after its last frame.
CLOSING_GRACE = 1.0
MAX_REFUSING_USAGE = 1000
LONG_REPLY_BYTES = 32_000


class Relay:
    def __init__(
        self, context: RequestContext, delivery: Delivery, gateway: Gateway, run_id: str, holds_answer: bool
    ) -> None:
        self._context, self._head, self._request = context, context.head, context.request
        self._delivery, self._gateway, self._run_id, self._holds_answer = delivery, gateway, run_id, holds_answer
        self._source = context.source or HttpSource(gateway.providers)
        self._began, self._endpoint = time.monotonic(), ""
        self._first_chunk_after: float | None = None

    async def stream_text_and_hold_calls(
        self, edit_request: Callable[[], Awaitable[None]] | None = None
    ) -> tuple[UpstreamResult, Exception | None]:
        """How the turn ended, and any error that the agent is owed. Nothing is raised: the turn must be charged."""
        delivery, signals, outcome = self._delivery, self._context.guard.signals, Outcome.NOT_SENT
        failure: Exception | None = None
        try:
            if edit_request:
                await edit_request()
                self._began = time.monotonic()  # It may have waited for a summary.
            # A keyed request will be back for its reply, and should not pay for it twice.
            connection = nullcontext() if self._context.idempotency_key else delivery.agent.while_connected()
            async with connection, signals.until_cancelled(self._run_id):
                outcome = Outcome.BROKEN
                async with self._gateway.providers.timeouts.watching() as activity:
                    await self._ask(activity, for_usage=not self._is_known_to_refuse_usage())
                if signals.is_paused and delivery.gate.reply().calls:
                    await delivery.wait_for(signals.unpaused_or_closing)
                    signals.refuse_if_paused()
            outcome = Outcome.REPLIED if delivery.status < 300 else Outcome.PROVIDER_ERROR
        except CancelledRunError:
            outcome = Outcome.CANCELLED
        except AgentGoneError as error:
            reply, failure = delivery.gate.reply(), error
            # Some clients leave as soon as they have read why the model stopped.
            outcome = (
                Outcome.REPLIED
                if reply.complete and not (reply.calls or reply.alternative_readings)
                else Outcome.HUNG_UP
            )
        except Exception as error:
            failure = provider_failure(self._head.target, error) if isinstance(error, NETWORK_ERRORS) else error
            if outcome is Outcome.BROKEN and not 200 <= delivery.status < 300:
                outcome = Outcome.PROVIDER_ERROR
        result = delivery.result(outcome, self._first_chunk_after)
        if self._endpoint and result.reply.usage:
            result.reply.usage = result.reply.usage._replace(endpoint=self._endpoint)
        return result, failure

    async def _ask(self, activity: Activity, for_usage: bool) -> None:
        head, request, delivery = self._head, self._request, self._delivery
        if for_usage:
            request.ask_for_usage()
        async with self._source.ask(head, request.encode()) as incoming:
            self._endpoint = incoming.endpoint
            delivery.begin(request, incoming.status, incoming.headers, self._holds_answer)
            if incoming.status < 300:
                await self._follow(incoming, activity)
                return
            refuse_if_redirected(incoming.status)
            body = await incoming.read()
        if incoming.status in (400, 422) and request.take_back_usage_request(body):
            # The one second attempt that we make, since the fault was ours.
            await self._ask(activity, for_usage=False)
            if delivery.status < 300:
                self._remember_refusal_of_usage()
        else:
            delivery.gate.finish_error(body)

    def _is_known_to_refuse_usage(self) -> bool:
        refusing = self._gateway.refusing_usage
        return bool(refusing) and self._usage_scope() in refusing

    def _remember_refusal_of_usage(self) -> None:
        # A request that was not streamed after all says nothing about those that are.
        if self._delivery.gate.is_stream:
            refusing = self._gateway.refusing_usage
            if len(refusing) >= MAX_REFUSING_USAGE:
                refusing.pop()  # Forgetting one costs it a second attempt.
            refusing.add(self._usage_scope())

    def _usage_scope(self) -> str:
        """A gateway's models differ, and what one key sends must not change how another's turns are counted."""
        return digest(self._head.target.name, self._context.caller.key, self._request.prompt.model)

    async def _follow(self, incoming: Incoming, activity: Activity) -> None:
        delivery, gate = self._delivery, self._delivery.gate
        while (chunk := await (self._next_while_holding if gate.holding else self._next)(incoming, activity)) != b"":
            if chunk:
                activity.last = time.monotonic()
                if self._first_chunk_after is None:
                    self._first_chunk_after = activity.last - self._began
                await delivery.feed(chunk)
        # A stored stream that is resumed after its last event is rightly empty.
        if self._first_chunk_after is not None or self._head.method != "GET":
            if self._request.text_protocol and len(delivery.gate.whole()) > LONG_REPLY_BYTES:
                await asyncio.to_thread(delivery.gate.finish)  # Reading it for calls can take seconds.
            else:
                delivery.gate.finish()

    async def _next(self, incoming: Incoming, activity: Activity) -> bytes | None:
        """The next piece to feed, and b"" at the end. None if there is none yet, but the reason to wait has changed."""
        delivery = self._delivery
        may_tap = self._first_chunk_after is not None and not delivery.gate.ended
        write = delivery.agent.direct_writer() if may_tap else None
        if write and incoming.tap and await incoming.tap(_DirectFeed(delivery, write, activity).take):
            return None
        return await incoming.read()

    async def _next_while_holding(self, incoming: Incoming, activity: Activity) -> bytes | None:
        has_ended = self._delivery.gate.ended
        if (seconds := CLOSING_GRACE if has_ended else self._delivery.quiet_for) <= 0:
            await self._delivery.keep_alive()
            return None
        try:
            async with asyncio.timeout(seconds) as timer:
                return await self._next(incoming, activity)
        except NETWORK_ERRORS:
            if has_ended:
                return b""
            if not timer.expired():
                raise
            return None


class _DirectFeed:
    """Feeds pieces in the socket's callback, until the agent falls behind or the gate starts or stops holding."""

    __slots__ = ("_activity", "_delivery", "_was_holding", "_write")

    def __init__(self, delivery: Delivery, write: Write, activity: Activity) -> None:
        self._delivery, self._write, self._activity = delivery, write, activity
        self._was_holding = delivery.gate.holding

    def take(self, chunk: bytes) -> bool:
        self._activity.last = now = time.monotonic()
        has_room, gate = self._delivery.feed_directly(self._write, now, chunk), self._delivery.gate
        return has_room and gate.holding == self._was_holding and not gate.ended
