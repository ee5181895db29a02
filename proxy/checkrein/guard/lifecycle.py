"""The ways in which a run ends, and what becomes of the calls that it was waiting on."""

from typing import Any

from checkrein.core.events import EventType
from checkrein.guard.limits.run_budget import run_limits
from checkrein.guard.limits.violations import LimitViolation
from checkrein.guard.transactions import Transaction
from checkrein.runs.model import Run
from checkrein.runs.states import StopReason
from checkrein.runs.turns import CallState, ReleasedCall


def end_run(tx: Transaction, run: Run, reason: StopReason, refusal: str = "", **cause: Any) -> None:
    """With a `refusal` the run is stopped for good, and later requests to it get that message."""
    for call in tx.repo.calls_awaiting_results(run.id):
        stop_awaiting(tx, run, call, CallState.UNANSWERED)
    threads = tx.repo.spans_of_threads(run.id, run.resumed_at or 0) if run.sub_threads else []
    sub_agents = [each for each in threads if each[0] in run.sub_threads]
    run.end(
        reason,
        tx.now,
        refusal,
        {"sub_agents": sub_agents} if sub_agents else None,
        **cause,
        limits=run_limits(tx.policy),
    )


def stop_run(tx: Transaction, run: Run, violation: LimitViolation) -> None:
    if run.can_resume:  # It had seemed finished, and a run that broke a limit is never a success.
        run.resume(tx.now)
    if run.is_open:
        refusal = "" if violation.is_of_a_period else violation.message
        end_run(tx, run, violation.reason, refusal, limit=violation.limit, **violation.details)


def end_if_idle(tx: Transaction, run: Run) -> None:
    if run.is_open and run.is_idle(tx.now, tx.settings.limits.idle):
        end_run(tx, run, run.last_outcome or StopReason.ABANDONED, limit="limits.idle")


def stop_awaiting(tx: Transaction, run: Run, call: ReleasedCall, state: CallState) -> None:
    call.state = state
    tx.repo.save_call(call)
    event = EventType.CALL_TIMED_OUT if state is CallState.TIMED_OUT else EventType.CALL_UNANSWERED
    details = call.identity | call.verdict | {"released_at": call.released_at}
    run.record(event, tx.now, tx.repo.stored_arguments(call), **details)
