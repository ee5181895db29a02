"""What a new request means for a reply that waits for a person: it collects it, answers it, or takes its place."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from checkrein.core.conversation import Caller
from checkrein.gateway.context import RequestContext
from checkrein.guard.approvals.chat import approve_in_chat, reject_in_chat
from checkrein.guard.approvals.holds import cancel_hold, expire_hold, is_deserted, take_over_hold
from checkrein.guard.transactions import Transaction
from checkrein.runs.approvals import Approval, HeldReply, Hold
from checkrein.runs.correlation import CorrelationIds, correlation_id_of_reply
from checkrein.runs.model import Run, RunIdentity
from checkrein.runs.states import StopReason
from checkrein.runs.turns import Turn
from checkrein.store.correlation import Correlation
from checkrein.wire.clients import is_notification
from checkrein.wire.user_answers import AnswerKind

MOST_MESSAGES_ADDED = 3


class Collected(NamedTuple):
    run: RunIdentity
    turn: Turn
    hold: Hold
    reply: HeldReply


def collect_held_reply(tx: Transaction, context: RequestContext) -> Collected | None:
    """A request is a retry only if the agent that sent it before is no longer waiting."""
    for hold in tx.repo.holds_for(context.correlation.request):
        if is_deserted(tx, hold):
            reply = tx.repo.held_reply(hold)
            if reply.fingerprint == context.fingerprint() and take_over_hold(tx, hold):
                return _collected(tx, hold, reply)
    return None


def take_chat_answer(tx: Transaction, context: RequestContext) -> Collected | None:
    """After a "yes", the held reply is the reply to this request. Any other message goes on to the model."""
    answer = context.request.chat_answer
    if answer.kind is AnswerKind.NEITHER or not context.caller.may_be_main:
        return None
    if not (hold := _hold_asked_about(tx, context)):
        return None
    if answer.kind is AnswerKind.NO:
        reject_in_chat(tx, hold, answer.reason)
        return None
    if not tx.settings.approvals.in_chat:  # It has been turned off since the question was put.
        expire_hold(tx, hold, StopReason.ABANDONED)
        return None
    approve_in_chat(tx, hold, answer.approvals)
    reply = tx.repo.held_reply(hold)
    if reply.form == context.reply_form and take_over_hold(tx, hold):
        return _collected(tx, hold, reply)
    expire_hold(tx, hold, StopReason.ABANDONED)  # The model is asked again, and the approval serves for its new call.
    return None


def cancel_superseded_holds(tx: Transaction, run: Run, context: RequestContext) -> None:
    """A person who interrupts the agent and then says something new no longer wants the call that was waiting."""
    caller, prompt = context.caller, context.request.prompt
    if not (prompt.newest.user_text and caller.may_be_main) or is_notification(caller, prompt.newest):
        return
    if run.conversation or run.name or len(prompt.rounds) > 1 or prompt.continues:
        holds = tx.repo.unattended_pending_holds(run.session, except_for=context.correlation.request)
    else:
        holds = [hold for id in _earlier_openings(context) for hold in tx.repo.holds_for(id) if not hold.attended]
    for hold in holds:
        cancel_hold(tx, hold)


def _collected(tx: Transaction, hold: Hold, reply: HeldReply) -> Collected:
    return Collected(tx.repo.run(hold.run).identity, tx.repo.turn(hold.run, hold.turn), hold, reply)


def _hold_asked_about(tx: Transaction, context: RequestContext) -> Hold | None:
    """Only a question that was put in this very conversation can be answered in it."""
    caller, approvals = context.caller, context.request.chat_answer.approvals
    if approvals:
        asked: Approval | Correlation | None = tx.repo.find_approval(approvals[-1])
    else:
        asked = tx.repo.find_correlation(correlation_id_of_reply(context.request.prompt.continues, caller.key))
    hold = asked and tx.repo.find_hold(asked.run, asked.turn)
    if not (hold and hold.in_chat and is_deserted(tx, hold)):
        return None
    return hold if _may_speak_in(tx.repo.run(hold.run), caller) else None


def _may_speak_in(run: Run, caller: Caller) -> bool:
    """The key is the run's, and so is any name that the request gives. A run's name overrides the client's session."""
    session = caller.session_name or ("" if caller.run_name else caller.client_session)
    return run.key == caller.key and caller.run_name in ("", run.name, run.id) and session in ("", run.conversation)


def _earlier_openings(context: RequestContext) -> Iterator[str]:
    """A conversation with no name and no reply yet is known only by the request that it adds a message to."""
    prompt = context.request.prompt
    texts = prompt.newest.user_text
    for count in range(max(1, len(texts) - MOST_MESSAGES_ADDED), len(texts)):
        earlier = replace(prompt, rounds=[structs.replace(prompt.newest, user_text=texts[:count])])
        yield CorrelationIds(earlier, context.caller.key).request
