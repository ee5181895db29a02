"""What an operator does to runs: decide an approval, cancel, pause."""

from checkrein.exchange.asking import close_approval
from checkrein.exchange.endings import end_run
from checkrein.exchange.transaction import Transaction
from checkrein.runs.approvals import Approval, ApprovalScope, ApprovalState
from checkrein.runs.model import Run
from checkrein.runs.states import IllegalTransitionError, StopReason
from checkrein.store.switches import PAUSE, cancellation_of

SESSION_CANCELLED = "The session was cancelled by an operator."


def decide(tx: Transaction, approval: Approval, state: ApprovalState, scope: ApprovalScope, by: str, note: str) -> None:
    approval.decide(
        tx.ledger.changing(tx.ledger.run(approval.run)), state, scope, by, tx.policy.masker.mask(note), tx.now
    )
    tx.ledger.save_approval(approval)


def cancel_run(tx: Transaction, run: Run, by: str, message: str = "The run was cancelled by an operator.") -> None:
    if not run.is_open:
        raise IllegalTransitionError(
            f"The run has already ended: it is {run.state}. To stop what follows, cancel its session."
        )
    run.touch(tx.now)
    for approval in tx.ledger.open_approvals(run.session):
        if approval.run == run.id:
            close_approval(tx, approval, ApprovalState.CANCELLED)
    end_run(tx, run, StopReason.CANCELLED, message, by=by)


def cancel_session(tx: Transaction, session: str, by: str) -> list[Run]:
    """The runs that were open. Any later one is cancelled as it starts."""
    if tx.ledger.is_on(cancellation_of(session)):
        raise IllegalTransitionError("The session is already cancelled.")
    tx.ledger.turn_on(cancellation_of(session))
    for approval in tx.ledger.open_approvals(session):
        close_approval(tx, approval, ApprovalState.CANCELLED)
    runs = tx.ledger.open_runs(session)
    for run in runs:
        cancel_run(tx, run, by, SESSION_CANCELLED)
    return runs


def set_paused(tx: Transaction, paused: bool) -> None:
    if tx.ledger.is_on(PAUSE) == paused:
        raise IllegalTransitionError(f"Agents are {'already' if paused else 'not'} paused.")
    if paused:
        tx.ledger.turn_on(PAUSE)
        tx.ledger.stop_clocks(tx.now)
    else:
        tx.ledger.turn_off(PAUSE)
        tx.ledger.restart_clocks(tx.now)
