"""The agent's side of a turn: what the gate lets through, keep-alives, and the ending."""

import asyncio
import time
from contextlib import suppress

from checkrein.core import jsontext
from checkrein.core.errors import RefusalError
from checkrein.exchange.outcomes import Ending, Outcome, Ruling
from checkrein.exchange.parties import Agent, Arrival
from checkrein.runs.approvals import Hold
from checkrein.upstream.client import Headers
from checkrein.wire.dialect import Dialect
from checkrein.wire.gate import Gate

KEEPALIVE_AFTER = 5.0


class Delivery:
    def __init__(self, arrival: Arrival, agent: Agent) -> None:
        self._dialect, self._request, self.agent = arrival.envelope.dialect, arrival.request, agent
        self._last_sent = time.monotonic()
        self.begin(0, [])

    def begin(self, status: int, headers: Headers, holds_answer: bool = False) -> None:
        """A reply is on its way. Nothing is sent yet, so the status is still ours to change."""
        self.status, self.headers = status, headers
        self.gate = Gate(self._dialect, self._request, holds_answer)

    def ending(self, outcome: Outcome, first_chunk_after: float | None = None) -> Ending:
        return Ending(outcome, self.status, self.gate.reply(), first_chunk_after, self.headers, self.gate.whole)

    async def feed(self, chunk: bytes) -> None:
        await self._send(self.gate.feed(chunk))

    async def replay(self, hold: Hold) -> Ending:
        self.begin(hold.status, hold.headers)
        await self.feed(hold.body)
        self.gate.finish()
        return self.ending(Outcome.REPLIED)

    async def interject(self, line: str) -> None:
        if self.gate.is_stream:
            self.gate, free = self.gate.interject(line)
            await self._send(free)

    @property
    def quiet_for(self) -> float:
        """How much longer a stream may stay silent."""
        return self._last_sent + KEEPALIVE_AFTER - time.monotonic()

    async def keep_alive(self) -> None:
        self._last_sent = time.monotonic()
        if self.gate.is_stream:
            await self._send(self.gate.keepalive())

    async def wait_for(self, event: asyncio.Event, seconds: float | None = None) -> None:
        """Until the event or the time, with the stream kept alive."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not event.is_set():
                    try:
                        await asyncio.wait_for(event.wait(), max(0, self.quiet_for))
                    except TimeoutError:
                        await self.keep_alive()

    async def finish(self, ruling: Ruling) -> None:
        if ruling.refusal:
            await self.refuse(ruling.refusal)
            return
        rest = self.gate.withhold(ruling.notice) if ruling.notice else self.gate.release()
        if not self.agent.started:
            await self.agent.start(self.status, [*self.headers, ("content-length", str(len(rest)))])
        await self.agent.send(rest, last=True)

    async def refuse(self, refusal: RefusalError) -> None:
        if self.agent.started:
            await self.agent.send(self.gate.fail(refusal), last=True)
        else:
            await send_refusal(self.agent, self._dialect, refusal)

    async def _send(self, data: bytes) -> None:
        if not data:
            return
        if not self.agent.started:
            await self.agent.start(self.status, self.headers)
        await self.agent.send(data)
        self._last_sent = time.monotonic()


async def send_refusal(agent: Agent, dialect: Dialect, refusal: RefusalError) -> None:
    status, error = dialect.error(refusal)
    body = jsontext.dumps(error)
    headers = {"content-type": "application/json", "content-length": str(len(body)), **refusal.headers}
    if not refusal.cause.may_pass:
        headers["x-should-retry"] = "false"
    await agent.start(status, list(headers.items()))
    await agent.send(body, last=True)
