"""Putting a reply to the guard, and storing with its decision what the agent's next request will need."""

from contextlib import suppress
from functools import partial

from checkrein.core.calls import CUT_OFF, NAMELESS
from checkrein.core.conversation import Withheld
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.gateway.context import RequestContext
from checkrein.gateway.conversations import forget_refused_answers, note_unanswered, point_conversation_at
from checkrein.gateway.delivery import Delivery
from checkrein.gateway.drift import compare_served_model
from checkrein.gateway.notices import remember_wording
from checkrein.gateway.run_lookup import remember_refusal
from checkrein.gateway.side_requests import agent_key_of
from checkrein.gateway.text_agents import note_text_reply
from checkrein.guard.checks.running import Checked
from checkrein.guard.decisions import Ask, Decision, Deny, Release, Retry, Stop, Undecided, Wait
from checkrein.guard.facts import Needs
from checkrein.guard.proposals import Proposal, Retries
from checkrein.guard.transactions import Transaction
from checkrein.guard.turn_end import EndedTurn, end_turn
from checkrein.guard.usage import Outcome, TurnUsage, charge, charge_undelivered
from checkrein.policy.schema import OnDeny
from checkrein.runs.approvals import HeldReply
from checkrein.runs.model import Run, RunIdentity
from checkrein.runs.states import StopReason
from checkrein.store.base import StoreLockedError
from checkrein.store.sessions import SessionNote
from checkrein.wire.user_answers import AnswerKind

# A reply that has been paid for is worth a longer wait for a locked store than a request that has cost nothing yet.
LOCKED_ATTEMPTS = 3


class Settlement:
    def __init__(self, context: RequestContext, delivery: Delivery, run: RunIdentity, ended: EndedTurn) -> None:
        self._context, self._delivery, self._ended = context, delivery, ended
        self._prompt, self._turn, self._result = context.request.prompt, ended.turn, ended.result
        self.proposal = self._propose(run)

    @property
    def has_replied(self) -> bool:
        return self._result.outcome is Outcome.REPLIED and not self._result.provider_failed

    @property
    def denies_with_an_error(self) -> bool:
        """The provider's own error stays the provider's, less any call that it echoes."""
        wants_error = self._context.guard.policy.settings.on_deny is OnDeny.ERROR or self._prompt.needs_structure
        return wants_error and not self._result.provider_failed

    async def decide(self) -> Decision:
        guard = self._context.guard
        try:
            for _ in range(LOCKED_ATTEMPTS - 1):
                with suppress(StoreLockedError):
                    return await guard.decide(self.proposal, self.conclude)
            return await guard.decide(self.proposal, self.conclude)
        except Exception:
            guard.in_flight.uncharged[self._turn.run, self._turn.number] = partial(guard.commit, self._charge_late)
            raise

    def conclude(self, tx: Transaction, checked: Checked) -> Decision:
        run, is_first_time = tx.repo.run(self._turn.run), checked.proposal.hold is None
        if is_first_time:
            self._charge(tx, run)
            self._keep_schemas(tx, run)
            if self.has_replied:
                note_text_reply(tx, run, self._context, self._result.reply, self._turn.number)
        decision = end_turn(tx, self._ended, checked)
        self._remember_withheld(tx, run, decision)
        if is_first_time and isinstance(decision, Wait | Ask):
            self._keep_reply(tx)
        if not isinstance(decision, Wait | Retry):
            self._prepare_for_next_request(tx, run, decision)
        return decision

    def _propose(self, run: RunIdentity) -> Proposal:
        result, reply, attempts = self._result, self._result.reply, self._context.attempts
        was_read_whole = result.outcome in (Outcome.REPLIED, Outcome.PROVIDER_ERROR)
        # Text that merely stops, with no sign that it is complete, counts too: the agent would take it for the answer.
        is_answer = self.has_replied and reply.is_answer
        can_be_steered = self._can_be_steered()
        return Proposal(
            run,
            self._turn,
            reply.calls if was_read_whole else (),
            reply.alternative_readings if was_read_whole else (),
            answer=self._earlier_parts() + reply.answer if is_answer else None,
            schemas=self._context.request.tool_schemas,
            uses_stored_schemas=bool(self._prompt.continues) or self._context.is_retry,
            usage=TurnUsage.of(self._turn, result, self._prompt.model),
            retries=Retries(can_be_steered, attempts.retries, attempts.simulations, attempts.unanswered),
            can_wait=not result.provider_failed,  # An error is not kept waiting for the call that it echoes.
            can_ask_in_chat=can_be_steered and self._context.caller.may_be_main and not self._prompt.needs_structure,
            caller=self._context.caller,
            agent_key=agent_key_of(self._context.head),
        )

    def _earlier_parts(self) -> str:
        """Of an answer that the agent has had to resume, if its request quotes them."""
        return "".join(self._prompt.newest.reply_text) if self._prompt.resume_token else ""

    def _can_be_steered(self) -> bool:
        reply = self._result.reply
        is_one_whole_reply = self.has_replied and reply.complete and not reply.has_alternatives
        can_be_answered = all(call.fault not in (CUT_OFF, NAMELESS) for call in reply.calls)
        # A reply that continues the agent's own words cannot be told apart from them later.
        continues_the_agent = self._prompt.newest.replied
        # A "yes" that collects a stored reply is not the request which the model answered.
        is_another_request = (
            self._turn.withheld and self._prompt.continues and self._context.request.chat_answer.kind is AnswerKind.YES
        )
        return is_one_whole_reply and can_be_answered and not (continues_the_agent or is_another_request)

    def _charge(self, tx: Transaction, run: Run) -> None:
        turn, reply = self._turn, self._result.reply
        charge(tx, run, turn, self._result, self.proposal.usage, self._prompt.newest.user_text, self._details())
        if turn.thread == run.main_thread and not reply.failed:
            compare_served_model(tx, run, self._context, reply.model)

    def _charge_late(self, tx: Transaction) -> None:
        prompt, details = self._prompt.newest.user_text, self._details()
        charge_undelivered(tx, self._turn, self._result, self.proposal.usage, prompt, details)

    def _details(self) -> Json:
        head, caller = self._context.head, self._context.caller
        return {
            "dialect": head.dialect.name,
            "host": head.target.base.host,
            "port": head.target.base.port,
            "model": printable(self._prompt.model),
            "streamed": self._prompt.streamed,
            "attempt": 1 + self._context.attempts.count,
        } | ({"traceparent": caller.traceparent} if caller.traceparent else {})

    def _keep_schemas(self, tx: Transaction, run: Run) -> None:
        """A request that continues a stored reply need not declare its tools again."""
        are_needed = self._result.reply.resumable and Needs.SCHEMAS in self._context.guard.check.needs(tx.policy)
        if are_needed and (schemas := self.proposal.schemas()):
            tx.repo.set_note(run.session, SessionNote.SCHEMAS, schemas)

    def _keep_reply(self, tx: Transaction) -> None:
        context, delivery = self._context, self._delivery
        tx.repo.keep_reply(
            HeldReply(
                self._turn.run,
                self._turn.number,
                context.correlation.request,
                context.fingerprint(),
                delivery.status,
                delivery.headers,
                delivery.gate.whole(),
                vars(context.attempts) if context.is_retry else {},
                context.reply_form,
            )
        )

    def _remember_withheld(self, tx: Transaction, run: Run, decision: Decision) -> None:
        """The provider's stored copy has the calls, and a request that continues it has to answer them."""
        context, turn, reply = self._context, self._turn, self._result.reply
        if isinstance(decision, Wait) and not (context.request.conversation or context.request.runs_in_background):
            return  # Nothing can continue the reply before its agent has had the end of it.
        is_released = isinstance(decision, Release) and bool(decision.calls)
        # Released calls stay listed if they were withheld before, in case the agent loses the reply that has them.
        if reply.resumable and reply.complete and reply.calls and (turn.withheld or not is_released):
            turn.withheld = [Withheld.of(call, _why_there_is_no_result(run, decision)) for call in reply.calls]
            tx.repo.save_turn(turn)
        if context.request.conversation and reply.complete and not self._result.provider_failed:
            note_unanswered(tx, context, turn, [] if is_released else turn.withheld)
        elif context.request.conversation and self._result.status == 400:
            forget_refused_answers(tx, context, self._delivery.gate.error_message)

    def _prepare_for_next_request(self, tx: Transaction, run: Run, decision: Decision) -> None:
        """It has to be recognised."""
        context, turn, reply = self._context, self._turn, self._result.reply
        notice = (
            decision.notice if isinstance(decision, Deny) else decision.question if isinstance(decision, Ask) else ""
        )
        if notice:
            remember_wording(tx, run, notice)
        if self._result.outcome is Outcome.REPLIED:
            if not context.is_retry:  # A merged reply gets its ids once it is whole.
                tx.repo.add_correlation_ids(context.correlation.of_reply(reply, notice), run, turn.number, tx.now)
            if context.request.conversation:
                point_conversation_at(tx, context, turn)
        is_opening = turn.thread == turn.number - context.attempts.count
        if (self._result.will_be_retried or isinstance(decision, Undecided)) and is_opening and run.is_open:
            tx.repo.add_correlation_ids([context.correlation.request], run, turn.number, tx.now)
        if isinstance(decision, Stop) or (
            isinstance(decision, Deny) and run.stop_reason is StopReason.DENIED and self.denies_with_an_error
        ):
            remember_refusal(tx, run, context)


def _why_there_is_no_result(run: Run, decision: Decision) -> str:
    match decision:
        case Release(calls=calls) if calls:
            return "The call was approved and sent, but no result came back. It may not have run."
        case Deny(notice=notice):
            return notice
        case _:
            return run.refusal or "The call was not run."
