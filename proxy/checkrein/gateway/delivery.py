"""The agent's side of a turn: what the gate lets through, keep-alives, and the ending."""

import asyncio
import time
from contextlib import suppress

from checkrein.core import jsontext
from checkrein.core.conversation import Reply
from checkrein.core.errors import Cause, ProxyError
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.core.usage import tier_named
from checkrein.gateway.agent import Agent, Write
from checkrein.gateway.context import RequestContext
from checkrein.guard.approvals.waiting import Waiter
from checkrein.guard.usage import Outcome, UpstreamResult
from checkrein.runs.approvals import HeldReply
from checkrein.upstream.credentials import Headers, scrubbed
from checkrein.wire.dialect import Dialect
from checkrein.wire.gate import Gate
from checkrein.wire.request import Request
from checkrein.wire.stream_merger import StreamMerger, events_in

KEEPALIVE_AFTER = 5.0


class Delivery(Waiter):
    def __init__(self, context: RequestContext, agent: Agent) -> None:
        self._dialect, self._request, self.agent = context.head.dialect, context.request, agent
        self._last_sent = time.monotonic()
        self._merger: StreamMerger | None = None  # Once the model has been asked again.
        self._stream: Gate | None = None  # The last gate that the agent's stream came through before that.
        self._rest, self._provider_key = b"", context.head.target.key
        self.has_checked_answer = False  # The policy says what the reply's text must be.
        self.begin(context.request, 0, [])

    def begin(self, request: Request, status: int, headers: Headers, holds_answer: bool = False) -> None:
        """A reply is on its way. Nothing is sent yet, so the status is still ours to change."""
        self._request, self.status, self.headers = request, status, headers
        self.has_checked_answer |= holds_answer
        self.gate = self._as_it_came = Gate(self._dialect, request, holds_answer)

    async def break_off(self, lines: list[str]) -> None:
        """The rest of this reply is dropped, and the model's next one carries on from here."""
        self._merger = self._merger or StreamMerger(self._dialect)
        closing = self._merger.break_off(self.gate, lines)
        self._stream = self.gate if self.agent.started else None
        await self._write(closing)
        self.begin(self._request, 0, [])

    @property
    def has_shown_something(self) -> bool:
        return bool(self._merger and self._merger.shown.strip())

    def events_as_they_came(self) -> list[Json]:
        return events_in(self._as_it_came.whole(), self._as_it_came)

    def as_shown(self) -> tuple[Reply, list[Json], list[Json]]:
        """The merged reply as the agent reads it, its events, and those of the last attempt alone."""
        assert self._merger
        shown, reading = bytes(self._merger.shown), Gate(self._dialect, self._request)
        with suppress(ProxyError):
            reading.feed(shown)
            reading.finish()
        return reading.reply(), events_in(shown, reading), events_in(self._rest or self.gate.sent, self.gate)

    def result(self, outcome: Outcome, first_chunk_after: float | None = None) -> UpstreamResult:
        is_retryable = self.status in (408, 409, 429) or not 400 <= self.status < 500
        reply = self.gate.reply()
        if reply.usage and (names := self._dialect.tier_headers):
            tiers = (tier_named(value) for name, value in self.headers if name.lower() in names)
            reply.usage = reply.usage._replace(tier=next(filter(None, tiers), reply.usage.tier))
        message = self.gate.error_message if self.status >= 400 or reply.failed else ""
        return UpstreamResult(outcome, reply, self.status, is_retryable, first_chunk_after, message)

    async def feed(self, chunk: bytes) -> None:
        if free := self.gate.feed(chunk):
            await self._write(self._merged(free))

    def feed_directly(self, write: Write, now: float, chunk: bytes) -> bool:
        """`feed`, for a caller that cannot wait. False if the agent has no room for more."""
        free = self.gate.feed(chunk)
        if free and (self._merger or self._provider_key):
            free = self._without_key(self._merged(free))
        if not free:
            return True
        self._last_sent = now
        return write(free)

    async def replay(self, held: HeldReply, context: RequestContext) -> UpstreamResult:
        """For a retry that collects a held reply."""
        if context.is_retry:
            self._merger = StreamMerger(self._dialect)
            self._merger.break_off(self.gate, context.attempts.lines)
        self.begin(self._request, held.status, held.headers, context.guard.policy.holds_answers)
        await self.feed(held.body)
        self.gate.finish()
        return self.result(Outcome.REPLIED)

    async def announce(self, notice: str) -> None:
        if self.gate.is_stream:
            self.gate, free = self.gate.with_status_line(notice)
            await self._write(self._merged(free))

    @property
    def quiet_for(self) -> float:
        """How much longer a stream may stay silent."""
        return self._last_sent + KEEPALIVE_AFTER - time.monotonic()

    async def keep_alive(self) -> None:
        self._last_sent = time.monotonic()
        if self.gate.is_stream:
            await self._write(self._merged(self.gate.keepalive()))

    async def wait_for(self, event: asyncio.Event, seconds: float | None = None) -> None:
        """Until the event or the time, with the stream kept alive."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not event.is_set():
                    try:
                        await asyncio.wait_for(event.wait(), max(0, self.quiet_for))
                    except TimeoutError:
                        await self.keep_alive()

    def rest(self, notice: str) -> bytes:
        """What is left to send, with any notice in place of the calls."""
        sent = self.gate.sent if self._merger else b""
        rest = self.gate.withhold(notice) if notice else self.gate.release()
        if self._merger is None or (self.status >= 300 and not self.agent.started):
            return rest
        if self._stream and not self.gate.is_stream:  # Most likely an error, whose status can no longer be sent.
            cause = Cause.UNSUPPORTED if 400 <= self.status < 429 else Cause.PROVIDER
            said = self.gate.error_message
            raise ProxyError(cause, f"The model was asked again, and the provider failed. {printable(said, 500)}")
        self._rest = sent + rest
        return self._merger.pass_on(rest, self.gate, is_last=True)

    async def finish(self, rest: bytes) -> None:
        rest = self._without_key(rest)
        if not self.agent.started:
            await self.agent.start(self.status, [*self.headers, ("content-length", str(len(rest)))])
        await self.agent.send(rest, last=True)

    async def refuse(self, problem: ProxyError) -> None:
        if not self.agent.started:
            await send_error(self.agent, self._dialect, problem)
            return
        gate = self.gate if self.gate.is_stream else self._stream or self.gate
        ending = gate.fail(problem)
        await self.agent.send(self._merger.pass_on(ending, gate, is_last=True) if self._merger else ending, last=True)

    def _merged(self, data: bytes) -> bytes:
        """What the gate has let through. What only keeps the stream alive passes as it is."""
        if self._merger and data.strip() and data != self.gate.framing.filler:
            return self._merger.pass_on(data, self.gate, is_last=False)
        return data

    async def _write(self, data: bytes) -> None:
        if not data:
            return
        if not self.agent.started:
            await self.agent.start(self.status, self.headers)
        await self.agent.send(self._without_key(data))
        self._last_sent = time.monotonic()

    def _without_key(self, data: bytes) -> bytes:
        """An error can come with status 200."""
        key = self._provider_key
        return scrubbed(data, [key]) if key and key.encode() in data and self.gate.reply().failed else data


async def send_error(agent: Agent, dialect: Dialect, problem: ProxyError) -> None:
    status, error = dialect.error(problem)
    body = jsontext.dumps(error)
    headers = {"content-type": "application/json", "content-length": str(len(body)), **problem.headers}
    headers |= dialect.error_headers(problem)
    if not problem.cause.retryable:
        headers["x-should-retry"] = "false"
    await agent.start(status, list(headers.items()))
    await agent.send(body, last=True)
