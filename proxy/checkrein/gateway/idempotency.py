"""A request with an `Idempotency-Key` is answered once. Its reply is stored before the end of it is sent."""

import asyncio
from collections.abc import Awaitable, Callable
from enum import Enum, auto

from checkrein.core.errors import Cause, ProxyError
from checkrein.core.text import digest
from checkrein.gateway.agent import Agent, ForwardingAgent
from checkrein.gateway.context import Gateway, RequestContext
from checkrein.gateway.errors import stop_error
from checkrein.gateway.exchange import wait_while_paused
from checkrein.guard.decisions import Stop
from checkrein.guard.operators import SESSION_CANCELLED
from checkrein.guard.transactions import Transaction
from checkrein.runs.states import State
from checkrein.store.replies import KeyedReply
from checkrein.store.switches import cancellation_of
from checkrein.upstream.credentials import Headers

KEPT_FOR = 24 * 3600
POLL_SECONDS = 0.2

TakeTurn = Callable[[RequestContext, Agent, Gateway], Awaitable[bool]]


class _Claim(Enum):
    OURS = auto()
    ELSEWHERE = auto()  # Another replica is answering the request.


class _RecordingConnection(ForwardingAgent):
    """Keeps a copy of the reply, and holds its last piece back."""

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self.status, self.body, self.last_piece = 0, bytearray(), b""
        self.headers: Headers = []

    @property
    def started(self) -> bool:
        return bool(self.status)

    async def start(self, status: int, headers: Headers) -> None:
        self.status, self.headers = status, headers

    async def send(self, data: bytes, last: bool = False) -> None:
        self.body += data
        if last:
            self.last_piece = data
        else:
            await self.forward(data, last=False)

    async def forward(self, data: bytes, last: bool) -> None:
        if not self._agent.started:
            await self._agent.start(self.status, self.headers)
        await self._agent.send(data, last)


async def take_keyed_turn(take_turn: TakeTurn, context: RequestContext, agent: Agent, gateway: Gateway) -> None:
    key, fingerprint = digest(context.caller.key, context.idempotency_key), context.fingerprint()
    in_flight, commit = gateway.keyed_requests, context.guard.commit
    await wait_while_paused(agent, context.guard.signals)
    while key in in_flight:
        first_fingerprint, finished = in_flight[key]
        _check_same(first_fingerprint, fingerprint)
        async with agent.while_connected():
            await finished.wait()

    in_flight[key] = fingerprint, asyncio.Event()
    try:
        while (stored := await commit(lambda tx: _find_or_claim(tx, key, fingerprint))) is _Claim.ELSEWHERE:
            async with agent.while_connected():
                await asyncio.sleep(POLL_SECONDS)
        if isinstance(stored, KeyedReply):
            agent.extra_headers |= {"x-checkrein-run": stored.run, "x-checkrein-replayed": "true"}
            await agent.start(stored.status, stored.headers)
            await agent.send(stored.body, last=True)
            return
        recorder = _RecordingConnection(agent)
        if await take_turn(context, recorder, gateway):
            reply = agent.extra_headers["x-checkrein-run"], recorder.status, recorder.headers, bytes(recorder.body)
            await commit(lambda tx: tx.repo.save_keyed_reply(KeyedReply(key, fingerprint, tx.now, *reply)))
        await recorder.forward(recorder.last_piece, last=True)
    finally:
        in_flight.pop(key)[1].set()


def _find_or_claim(tx: Transaction, key: str, fingerprint: str) -> KeyedReply | _Claim:
    if stored := tx.repo.keyed_reply(key):
        _check_same(stored.fingerprint, fingerprint)
        if (run := tx.repo.run(stored.run)).state is State.CANCELLED:
            raise stop_error(Stop.of(run), tx.settings.notices)
        if tx.repo.is_on(cancellation_of(run.session)):
            raise ProxyError(Cause.STOPPED, SESSION_CANCELLED)
    elif (other := tx.repo.claim_key(key, fingerprint, tx.replica)) is not None:
        _check_same(other, fingerprint)
        return _Claim.ELSEWHERE
    return stored or _Claim.OURS


def _check_same(first: str, this: str) -> None:
    if first != this:
        raise ProxyError(Cause.BAD_REQUEST, "This Idempotency-Key has been used for a different request.")
