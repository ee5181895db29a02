"""The ways in which a run ends."""

from typing import Any

from checkrein.core.errors import Cause, RefusalError
from checkrein.core.events import EventType
from checkrein.runs.limits import Breach
from checkrein.runs.model import CallState, Run
from checkrein.runs.states import IllegalTransitionError, StopReason
from checkrein.store.ledger import Ledger

REFUSALS_REMEMBERED = 16


def end_run(ledger: Ledger, run: Run, reason: StopReason, now: float, refusal: str = "", **cause: Any) -> None:
    ledger.changing(run)
    for call in ledger.calls_awaiting_results(run.id):
        call.state = CallState.UNANSWERED
        ledger.save_call(call)
        details = call.identity | call.verdict | {"released_at": call.released_at}
        run.record(EventType.CALL_UNANSWERED, now, ledger.stored_arguments(call), **details)
    run.end(reason, now, refusal, **cause)


def end_if_idle(ledger: Ledger, run: Run, idle: float, now: float) -> None:
    if run.is_open and run.is_idle(now, idle):
        end_run(ledger, run, run.last_outcome or StopReason.ABANDONED, now, limit="limits.idle")


def cancel(ledger: Ledger, run: Run, now: float) -> None:
    if not run.is_open:
        raise IllegalTransitionError(f"The run has already ended: it is {run.state}.")
    run.updated_at = now
    end_run(ledger, run, StopReason.CANCELLED, now, "The run was cancelled by an operator.")


def enforce(ledger: Ledger, run: Run, breach: Breach, enforced: bool, now: float) -> None:
    """Stop the run or, in report mode, note once that it would have been stopped."""
    if enforced:
        if not run.refusal:
            if not run.is_open:
                run.resume(now)
            end_run(ledger, run, breach.reason, now, breach.message, limit=breach.limit, **breach.figures)
    elif breach.limit not in run.reported:
        run.reported.append(breach.limit)
        run.record(EventType.LIMIT_REPORTED, now, stop_reason=breach.reason, limit=breach.limit, **breach.figures)


def refuse(run: Run, request: str) -> RefusalError:
    """What a stopped run says to a request. It will say the same if the request comes again."""
    if request not in run.refused:
        run.refused = [*run.refused, request][-REFUSALS_REMEMBERED:]
    figures = {
        "x-checkrein-stop-reason": run.stop_reason,
        "x-checkrein-turns": run.turns,
        "x-checkrein-tokens": run.tokens,
    }
    cause = Cause.DENIED if run.stop_reason is StopReason.DENIED else Cause.STOPPED
    return RefusalError(cause, run.refusal, {name: str(value) for name, value in figures.items()})
