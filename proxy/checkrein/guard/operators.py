"""What an operator does to runs: decide an approval, cancel, pause. Each leaves an entry in the audit trail."""

from checkrein.core.text import printable
from checkrein.guard.approvals.asking import close_approval
from checkrein.guard.lifecycle import end_run
from checkrein.guard.transactions import Transaction
from checkrein.policy.actions.marks import shown
from checkrein.runs.approvals import Approval, ApprovalScope, ApprovalState
from checkrein.runs.audit import Actor, ActorRole, AuditAction
from checkrein.runs.model import Run
from checkrein.runs.states import IllegalTransitionError, StopReason
from checkrein.store.sessions import SessionNote
from checkrein.store.switches import PAUSE, cancellation_of

SESSION_CANCELLED = "The session was cancelled by an operator."


def decide(
    tx: Transaction, approval: Approval, state: ApprovalState, scope: ApprovalScope, by: Actor, note: str
) -> None:
    run, mask = tx.repo.run(approval.run), tx.policy.masker.mask
    approval.decide(run, state, scope, by.shown, mask(note), tx.now)
    tx.repo.save_approval(approval)
    action = AuditAction.APPROVED if state is ApprovalState.APPROVED else AuditAction.REJECTED
    details = {"run": run.id, "tool": printable(mask(approval.tool)), "rules": approval.rules, "scope": scope}
    if approval.note and by.role is not ActorRole.CHAT:  # A user's own words must not outlive their run.
        details["note"] = approval.note
    tx.repo.audit(tx.now, by, action, approval.id, run.team, **details)


def cancel_one_run(tx: Transaction, run: Run, by: Actor) -> None:
    cancel_run(tx, run, by.shown, "The run was cancelled by an operator.")
    tx.repo.audit(tx.now, by, AuditAction.RUN_CANCELLED, run.id, run.team, session=run.session)


def cancel_run(tx: Transaction, run: Run, by: str, message: str) -> None:
    """It leaves no entry of its own, since it also ends each later run of a cancelled session."""
    if not run.is_open:
        raise IllegalTransitionError(
            f"The run has already ended: it is {run.state}. To stop what follows, cancel its session."
        )
    run.touch(tx.now)
    for approval in tx.repo.open_approvals(run.session):
        if approval.run == run.id:
            close_approval(tx, approval, ApprovalState.CANCELLED)
    end_run(tx, run, StopReason.CANCELLED, message, by=by)


def cancel_session(tx: Transaction, session: str, by: Actor) -> list[Run]:
    """The runs that were open. Any later one is cancelled as it starts."""
    if tx.repo.is_on(cancellation_of(session)):
        raise IllegalTransitionError("The session is already cancelled.")
    tx.repo.turn_on(cancellation_of(session))
    for approval in tx.repo.open_approvals(session):
        close_approval(tx, approval, ApprovalState.CANCELLED)
    runs = tx.repo.open_runs(session)
    for run in runs:
        cancel_run(tx, run, by.shown, SESSION_CANCELLED)
    tx.repo.audit(tx.now, by, AuditAction.SESSION_CANCELLED, session, _team_of(tx, session), runs=len(runs))
    return runs


def set_workspace(tx: Transaction, session: str, workspace: str, by: Actor) -> None:
    tx.repo.set_note(session, SessionNote.WORKSPACE, workspace)
    tx.repo.audit(tx.now, by, AuditAction.WORKSPACE_SET, session, _team_of(tx, session), workspace=shown(workspace))


def set_paused(tx: Transaction, paused: bool, by: Actor) -> None:
    if tx.repo.is_on(PAUSE) == paused:
        raise IllegalTransitionError(f"Agents are {'already' if paused else 'not'} paused.")
    if paused:
        tx.repo.turn_on(PAUSE)
        tx.repo.stop_clocks(tx.now)
    else:
        tx.repo.turn_off(PAUSE)
        tx.repo.restart_clocks(tx.now)
    tx.repo.audit(tx.now, by, AuditAction.PAUSED if paused else AuditAction.RESUMED, "all agents")


def _team_of(tx: Transaction, session: str) -> str:
    run = tx.repo.latest_run(session)
    return run.team if run else ""
