"""The request that begins a background turn. The turn stays open, with its reservation, until its reply is judged."""

from functools import partial

from checkrein.core.jsontext import Json
from checkrein.gateway.admission import Admission
from checkrein.gateway.admitting import Admitting
from checkrein.gateway.agent import Agent, AgentGoneError, ForwardingAgent
from checkrein.gateway.context import Gateway, RequestContext
from checkrein.gateway.conversations import note_unanswered, point_conversation_at
from checkrein.gateway.delivery import Delivery
from checkrein.gateway.errors import as_proxy_error
from checkrein.gateway.exchange import wait_while_paused
from checkrein.gateway.relay import Relay
from checkrein.gateway.stored.fetch import Fetch
from checkrein.gateway.stored.outline import outline_of
from checkrein.gateway.stored.records import ReplyRecord, note_fetch
from checkrein.guard.transactions import Transaction
from checkrein.runs.background import BackgroundTurn
from checkrein.runs.correlation import correlation_id_of_reply
from checkrein.store.sessions import SessionNote
from checkrein.wire.stored import StoredProgress


async def take_background_turn(context: RequestContext, agent: Agent, gateway: Gateway) -> bool:
    """As `take_turn`: true if a repeat of the request should get the same bytes. Raises only AgentGoneError."""
    start = _Start(context, agent, gateway)
    try:
        return await start.run()
    except AgentGoneError:
        raise
    except Exception as error:
        await start.delivery.refuse(as_proxy_error(error))
        return False


class _Start(ForwardingAgent):
    """It stands before the agent, so that the reply's id is in the store before the agent can fetch by it."""

    _admission: Admission
    _outline: Json

    def __init__(self, context: RequestContext, agent: Agent, gateway: Gateway) -> None:
        super().__init__(agent)
        assert context.head.dialect.stored
        self._context, self._guard, self._gateway = context, context.guard, gateway
        self._stored = context.head.dialect.stored
        self.delivery = Delivery(context, self)
        self._fetch = Fetch(context, self.delivery, self._stored, record=None)
        self._is_relaying = False

    async def run(self) -> bool:
        admission = await self._admit()
        relay = Relay(self._context, self.delivery, self._gateway, admission.run.id, admission.holds_answer)
        async with self._fetch.attending():
            with self._guard.in_flight.keeping_alive(admission.turn):
                self._is_relaying = True
                result, failure = await relay.stream_text_and_hold_calls(
                    partial(admission.apply_to, self._context, self._gateway.providers)
                )
                self._is_relaying = False
                await self._put_on_record()
            # With no id there is nothing to fetch, so whatever came of the request is the end of the turn.
            progress = self._fetch.progress(result) if result.reply.id else StoredProgress.FINISHED
            await self._fetch.conclude(result, failure, progress)
        return not result.provider_failed and (
            progress is not StoredProgress.RUNNING or not self.delivery.gate.is_stream
        )

    async def send(self, data: bytes, last: bool = False) -> None:
        if self._is_relaying and not self._fetch.record and self.delivery.gate.reply().id:
            await self._put_on_record()
        await super().send(data, last)

    async def _admit(self) -> Admission:
        await wait_while_paused(self, self._guard.signals)
        admitted = await Admitting(self._context, self).run()
        assert isinstance(admitted, Admission)  # No held reply has the form of a background one.
        self._admission = admitted
        self._outline = outline_of(self._context, self._stored, admitted.adjustments.final_turn or "")
        return admitted

    async def _put_on_record(self) -> None:
        reply_id = self.delivery.gate.reply().id
        self._fetch.record = await self._guard.commit(partial(self._record_once, reply_id=reply_id))

    def _record_once(self, tx: Transaction, reply_id: str) -> ReplyRecord | None:
        context, admitted = self._context, self._admission.turn
        place = admitted.run, admitted.number
        reply = correlation_id_of_reply(reply_id, context.caller.key) if reply_id else f"{place}"
        known = tx.repo.background_turn(reply)
        if not known or (known.run, known.turn) != place:
            turn = tx.repo.turn(*place)
            turn.alive_at = None  # No process has it in hand, so none can lose it.
            tx.repo.save_turn(turn)
            tx.repo.save_background_turn(BackgroundTurn(*place, reply, self._outline, due_at=None))
            run = tx.repo.run(turn.run)
            if protocol := context.request.saved_text_protocol:  # A list of items can have the reply before any fetch.
                tx.repo.set_note(run.session, SessionNote.TEXT_PROTOCOL, protocol)
            if reply_id:  # The agent may go on from the reply without ever fetching it.
                tx.repo.add_correlation_ids([reply], run, turn.number, tx.now)
            if reply_id and context.request.conversation:
                note_unanswered(tx, context, turn, [])
                point_conversation_at(tx, context, turn)
        return note_fetch(tx, reply)
