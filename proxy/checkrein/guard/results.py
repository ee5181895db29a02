"""Recording the result of a released call."""

from checkrein.core.conversation import Result, ResultStatus
from checkrein.core.events import EventType
from checkrein.core.text import digest
from checkrein.guard.lifecycle import stop_awaiting
from checkrein.guard.memory.calls import on_result
from checkrein.guard.transactions import Transaction
from checkrein.runs.model import Run
from checkrein.runs.turns import CallState, ReleasedCall


def record_result(tx: Transaction, run: Run, call: ReleasedCall, result: Result, status: ResultStatus) -> None:
    """A result that comes after its call has timed out is recorded as late, and the call stays a timeout."""
    if call.state is CallState.RELEASED and call.due_at and call.due_at < tx.now:
        stop_awaiting(tx, run, call, CallState.TIMED_OUT)
    text = "\n".join(result.texts)
    call.status = ResultStatus.TIMEOUT if call.state is CallState.TIMED_OUT else status
    run.record(
        EventType.CALL_RESULT_SEEN,
        tx.now,
        tx.repo.stored_arguments(call) | {"result": text},
        **call.identity,
        **call.verdict,
        released_at=call.released_at,
        late=call.state is not CallState.RELEASED,
        status=call.status,
        chars=len(text),
        digest=digest(text),
    )
    on_result(tx, run, call, result.texts)
    call.state = CallState.ANSWERED
    tx.repo.save_call(call)
