"""Carrying a turn's bytes between the provider and the agent, through the gate."""

import asyncio
import time

import aiohttp

from checkrein.core.errors import Cause, RefusalError
from checkrein.exchange.outcomes import Ending, Outcome, Ruling, as_refusal
from checkrein.exchange.parties import Agent, AgentGoneError, Arrival, Services
from checkrein.upstream.client import BODY_HEADERS, NETWORK_ERRORS, Headers, end_to_end, provider_failure, reply_headers
from checkrein.wire.frames import unreadable
from checkrein.wire.gate import Gate

KEEPALIVE_AFTER = 5.0
# How long a provider may keep its connection open after its last frame.
CLOSING_GRACE = 1.0
MAX_ERROR_BYTES = 2**23


class Relay:
    def __init__(self, arrival: Arrival, agent: Agent, services: Services) -> None:
        self._envelope, self._request = arrival.envelope, arrival.request
        self._agent, self._services = agent, services
        self._gate = Gate(self._envelope.dialect, self._request)
        self._outcome = Outcome.NOT_SENT
        self._status = 0
        self._headers: Headers = []
        self._last_sent = self._began = time.monotonic()
        self._first_chunk_after: float | None = None

    async def stream_text_and_hold_calls(self) -> None:
        """Returns when the provider has finished. Raises RefusalError if it failed, and AgentGoneError."""
        try:
            async with self._agent.while_connected():
                self._outcome = Outcome.HUNG_UP
                await self._ask(for_usage=self._envelope.target.name not in self._services.refusing_usage)
        except (RefusalError, *NETWORK_ERRORS) as error:
            self._outcome = Outcome.BROKEN if 200 <= self._status < 300 else Outcome.PROVIDER_ERROR
            if isinstance(error, RefusalError):
                raise
            raise provider_failure(self._envelope.target, error) from None
        self._outcome = Outcome.REPLIED if self._status < 300 else Outcome.PROVIDER_ERROR

    def ending(self) -> Ending:
        reply, outcome = self._gate.reply(), self._outcome
        # Some clients leave as soon as they have read why the model stopped.
        if outcome is Outcome.HUNG_UP and reply.complete and not (reply.calls or reply.shadows):
            outcome = Outcome.REPLIED
        return Ending(outcome, self._status, reply, self._first_chunk_after)

    async def deliver(self, ruling: Ruling) -> None:
        if ruling.refusal:
            raise ruling.refusal
        rest = self._gate.withhold(ruling.notice) if ruling.notice else self._gate.release()
        if not self._agent.started:
            await self._agent.start(self._status, [*self._headers, ("content-length", str(len(rest)))])
        await self._agent.send(rest, last=True)

    async def break_off(self, error: Exception) -> None:
        """End a stream that has begun. Until then, the error can have a status of its own and is raised."""
        if isinstance(error, AgentGoneError) or not self._agent.started:
            raise error
        await self._agent.send(self._gate.fail(as_refusal(error)), last=True)

    async def _ask(self, for_usage: bool) -> None:
        envelope, request = self._envelope, self._request
        if for_usage and request.ask_for_usage():
            self._gate = Gate(envelope.dialect, request)
        headers = end_to_end(envelope.headers, without=BODY_HEADERS)
        async with await self._services.providers.send(
            envelope.target, "POST", envelope.raw_path, envelope.raw_query, headers, request.encode(), decompress=True
        ) as response:
            self._status, self._headers = response.status, reply_headers(response, without=BODY_HEADERS)
            if response.status < 300:
                await self._follow(response.content)
                return
            if response.status < 400:
                # The agent would follow it, and get its reply with no one in between.
                message = "The provider answered with a redirect, which is not followed. Correct the upstream's URL."
                raise RefusalError(Cause.PROVIDER, message)
            body = await _read_error(response.content)
        if self._status in (400, 422) and request.take_back_usage_request(body):
            # The one second attempt that we make, since the fault was ours.
            self._status, self._gate = 0, Gate(envelope.dialect, request)
            await self._ask(for_usage=False)
            if self._status < 300:
                self._services.refusing_usage.add(envelope.target.name)
        else:
            self._gate.finish_error(body)

    async def _follow(self, content: aiohttp.StreamReader) -> None:
        while chunk := await self._next_chunk(content):
            if self._first_chunk_after is None:
                self._first_chunk_after = time.monotonic() - self._began
            if free := self._gate.feed(chunk):
                await self._send(free)
        self._gate.finish()

    async def _next_chunk(self, content: aiohttp.StreamReader) -> bytes:
        while self._gate.holding:
            patience = CLOSING_GRACE if self._gate.ended else self._last_sent + KEEPALIVE_AFTER - time.monotonic()
            if patience > 0:
                try:
                    async with asyncio.timeout(patience) as timer:
                        return await content.readany()
                except NETWORK_ERRORS:
                    if self._gate.ended:
                        return b""
                    if not timer.expired():
                        raise
            await self._send(self._gate.keepalive())
        return await content.readany()

    async def _send(self, data: bytes) -> None:
        if not self._agent.started:
            await self._agent.start(self._status, self._headers)
        await self._agent.send(data)
        self._last_sent = time.monotonic()


async def _read_error(content: aiohttp.StreamReader) -> bytes:
    body = bytearray()
    async for chunk in content.iter_any():
        body += chunk
        if len(body) > MAX_ERROR_BYTES:
            raise unreadable("it is an error too large to hold")
    return bytes(body)
