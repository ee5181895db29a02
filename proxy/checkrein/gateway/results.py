"""Pairing a request's tool results with the calls that we released, and handing them to the guard."""

from checkrein.core.conversation import Prompt
from checkrein.guard.limits.loops import LoopState, check_results
from checkrein.guard.results import record_result
from checkrein.guard.transactions import Transaction
from checkrein.runs.joining import Parent, pair_results, user_text_digest
from checkrein.runs.model import Run
from checkrein.runs.turns import CallState, ReleasedCall
from checkrein.wire.result_status import classify


def take_results(
    tx: Transaction, run: Run, parent: Parent | None, prompt: Prompt
) -> tuple[list[ReleasedCall | None], LoopState]:
    """For each new result the call that it answers, and whether the thread is in a loop."""
    fresh = parent.results if parent and parent.is_latest else prompt.newest.results
    if parent is None:
        return [None for _ in fresh], LoopState()
    calls, attachments = pair_results(parent.calls, fresh), prompt.newest.attachments
    answered = [(call, result) for call, result in zip(calls, fresh, strict=True) if call]
    if answered and prompt.is_text_agent:  # One result answers all the calls in a piece of code.
        answered += [(call, answered[-1][1]) for call in parent.calls if not any(call is each for each in calls)]
    if parent.is_latest and parent.run.session == run.session:
        if parent.turn.answered_with is None and (answered or not parent.calls):
            parent.turn.answered_with = user_text_digest(prompt.newest)
            tx.repo.save_turn(parent.turn)
        for call, result in answered:
            if call.state is not CallState.ANSWERED:
                record_result(tx, parent.run, call, result, classify(result, bool(attachments)))
    # A request that resumes an unfinished reply brings no step of its own, and must not lose the ones before.
    is_next_step = parent.run is run and (answered or prompt.resume_token)
    return calls, check_results(tx, parent.turn, answered, attachments) if is_next_step else LoopState()
