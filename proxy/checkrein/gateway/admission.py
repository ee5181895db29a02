"""The transaction before the provider is called: find the run, record results, plan edits, and start the turn."""

from typing import NamedTuple

from checkrein.core.conversation import Withheld
from checkrein.core.errors import Cause, ProxyError
from checkrein.gateway.adjustments import Adjustments, adjust
from checkrein.gateway.context import RequestContext
from checkrein.gateway.conversations import conversation_id, unanswered_in_conversation
from checkrein.gateway.drift import compare_request
from checkrein.gateway.edits import Edits, plan_edits
from checkrein.gateway.errors import refusal_error, stop_error
from checkrein.gateway.held_replies import Collected, cancel_superseded_holds, collect_held_reply, take_chat_answer
from checkrein.gateway.new_texts import new_texts
from checkrein.gateway.notices import wordings_for
from checkrein.gateway.results import take_results
from checkrein.gateway.run_lookup import find_run, remember_refusal, same_run
from checkrein.gateway.screening import UNAPPROVED, Screening, ScreeningState
from checkrein.gateway.summaries.making import summarise
from checkrein.gateway.summaries.planning import SummaryPlan, plan_summary
from checkrein.gateway.text_agents import recall_text_protocol
from checkrein.guard.approvals.holds import cancel_hold, forget_deserted_holds
from checkrein.guard.decisions import Stop, Wait
from checkrein.guard.limits.loops import LoopState
from checkrein.guard.memory.texts import keep_request
from checkrein.guard.transactions import Transaction
from checkrein.guard.turn_start import Objection, Refused, Started, TurnRequest, start_turn
from checkrein.runs.approvals import NO_TURN, POLLING
from checkrein.runs.joining import Parent
from checkrein.runs.model import Run, RunIdentity
from checkrein.runs.turns import Turn
from checkrein.upstream.client import ProviderClient
from checkrein.wire.result_status import classify
from checkrein.wire.user_answers import AnswerKind


class Admission(NamedTuple):
    """Leave to ask the provider, and how to change the request first."""

    run: RunIdentity
    turn: Turn
    edits: Edits
    withheld: list[Withheld]
    adjustments: Adjustments
    holds_answer: bool
    summary: SummaryPlan | None
    notices: tuple[str, ...]  # Those in the policy's own words that the history may hold.

    async def apply_to(self, context: RequestContext, providers: ProviderClient) -> None:
        request = context.request
        self.edits.apply_to(request, context.head.dialect)
        request.worded_notices = self.notices
        request.repair(self.withheld)
        request.remove_questions()
        if context.is_retry:
            request.extend(context.attempts.hidden, context.attempts.last_id)
        self.adjustments.apply_to(request)
        if self.summary:  # Last, so that its writer gets nothing that the model would not.
            await summarise(self.summary, context, providers)


def admit(
    tx: Transaction, context: RequestContext, state: ScreeningState
) -> tuple[str, Admission | Collected | ProxyError | Wait]:
    """The run's id, and what comes next. An error is returned and not raised, so that the stop behind it commits.

    Raises UnansweredError if a check has yet to be asked.
    """
    _check_key(tx, context)
    _refuse_storage_if_translated(context)
    if context.request.prompt.continues:
        recall_text_protocol(tx, context)
    is_new = not (context.is_retry or state.hold)
    if is_new and (collected := take_chat_answer(tx, context) or collect_held_reply(tx, context)):
        return collected.run.id, collected
    waiting = tx.repo.run(state.hold.run) if state.hold else None
    run, parent = same_run(tx, context, waiting) if waiting and waiting.can_be_joined else find_run(tx, context)
    forget_deserted_holds(tx, run)
    calls, loops = take_results(tx, run, parent, context.request.prompt)
    objections: list[Objection] | Wait = []
    if (tx.policy.checks or state.unrecorded) and not context.is_retry:
        objections = Screening(tx, run, context, state).screen(new_texts(tx, context, parent, calls), loops)
    if isinstance(objections, Wait):
        return run.id, objections
    if tx.policy.grounding and not (context.is_retry or any(each.enforced for each in objections)):
        keep_request(
            tx,
            run,
            context.request.prompt,
            context.caller,
            parent is not None,
            lambda result: classify(result, False).failed,
        )
    edits = plan_edits(tx, run, parent, context, calls, loops)
    outcome = start_turn(tx, run, _turn_request(context, run, parent, edits, loops, objections))
    edits.typed.note_outcome(tx, run, context, has_started=isinstance(outcome, Started))
    match outcome:
        case Started():
            return run.id, _admission(tx, context, run, parent, edits, outcome)
        case Refused():
            if outcome.violation.limit == UNAPPROVED:
                expect_again(tx, run, context)
            return run.id, refusal_error(outcome, tx.settings.notices)
        case Stop():
            remember_refusal(tx, run, context)
            return run.id, stop_error(outcome, tx.settings.notices)


def expect_again(tx: Transaction, run: Run, context: RequestContext) -> None:
    """An opening request with no name quotes nothing, and has to find its approval when it is sent again."""
    if not (run.turns or run.conversation or run.name):
        tx.repo.add_correlation_ids([context.correlation.request], run, NO_TURN, tx.now)


def _check_key(tx: Transaction, context: RequestContext) -> None:
    if not (name := context.caller.key):
        return
    # The keyring of another replica may be a moment behind.
    if (key := tx.repo.find_key(name)) and key.revoked_at:
        raise ProxyError(Cause.UNAUTHENTICATED, "This key has been revoked.")
    # Under a key that we hold, every agent's stored replies are in one account.
    if not context.head.target.key:
        return
    request = context.request
    if request.conversation and not tx.repo.conversation(conversation_id(context)):
        raise ProxyError(Cause.FORBIDDEN, "The request names a conversation that this key was not given.")
    continues_a_reply = request.prompt.continues not in ("", request.conversation)
    if continues_a_reply and not any(tx.repo.find_correlation(quote.id) for quote in context.correlation.quoted()):
        raise ProxyError(Cause.FORBIDDEN, "The request continues a reply that this key was not given.")


def _refuse_storage_if_translated(context: RequestContext) -> None:
    request, head = context.request, context.head
    if (request.runs_in_background or request.conversation) and head.target.translates(head.dialect.name):
        message = f"{head.target.model} is translated, so it has no background replies and no stored conversations."
        raise ProxyError(Cause.UNSUPPORTED, message)


def _turn_request(
    context: RequestContext,
    run: Run,
    parent: Parent | None,
    edits: Edits,
    loops: LoopState,
    objections: list[Objection],
) -> TurnRequest:
    request, prompt, attempts = context.request, context.request.prompt, context.attempts
    at_the_provider = parent.turn.context_tokens if parent and prompt.continues else 0
    parents_thread = parent.turn.thread if parent and parent.run is run else None
    return TurnRequest(
        context.caller,
        edits.typed.to_judge(prompt),
        input_tokens=max(prompt.estimated_tokens + edits.tokens_added + at_the_provider, attempts.context_tokens),
        thread=attempts.thread if context.is_retry else parents_thread,
        is_retry=context.is_retry,
        loops=loops,
        other_models=request.other_models,
        hosted_tools=request.hosted_tools,
        tool_edits=edits.tools.key,
        upstream=context.head.target.name,
        objections=objections,
        details={
            "attempt": 1 + attempts.count,
            "dialect": context.head.dialect.name,
            "upstream": context.head.target.name,
        },
    )


def _calls_to_answer(tx: Transaction, parent: Parent | None, context: RequestContext) -> list[Withheld]:
    """Those that the provider's stored copy has and the agent has not."""
    if context.request.conversation:
        return unanswered_in_conversation(tx, context)
    if not (parent and context.request.prompt.continues and (withheld := parent.turn.withheld)):
        return []
    # Once a "yes" has released them, the agent answers them itself, unless it lost the reply and sends "yes" again.
    were_released = tx.repo.calls_of_turn(parent.turn)
    return [] if were_released and context.request.chat_answer.kind is not AnswerKind.YES else withheld


def _withdraw_from_polling(tx: Transaction, turn: Turn) -> None:
    """The model is about to be told that the calls did not run, so no later fetch may release them."""
    hold = tx.repo.find_hold(turn.run, turn.number)
    if hold and hold.replica == POLLING:
        cancel_hold(tx, hold)


def _admission(
    tx: Transaction, context: RequestContext, run: Run, parent: Parent | None, edits: Edits, started: Started
) -> Admission:
    turn = started.turn
    if turn.thread == run.main_thread and not context.is_retry:
        cancel_superseded_holds(tx, run, context)
    if turn.number == run.main_thread and not context.request.prompt.continues:
        compare_request(tx, run, context)
    if (withheld := _calls_to_answer(tx, parent, context)) and parent:
        _withdraw_from_polling(tx, parent.turn)
    return Admission(
        run.identity,
        turn,
        edits,
        withheld=[each for each in withheld if not each.was_text],
        adjustments=adjust(tx, run, context, started),
        summary=plan_summary(tx, run, context, edits, turn),
        notices=wordings_for(tx, run),
        holds_answer=tx.policy.holds_answers and run.is_main_turn(turn, context.caller),
    )
