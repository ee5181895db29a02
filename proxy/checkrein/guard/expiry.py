"""What time alone brings about. Each step takes a batch, and returns True if there may be more to do."""

from checkrein.guard.approvals.asking import close_approval
from checkrein.guard.approvals.holds import expire_hold, forget_deserted_holds, leave_hold
from checkrein.guard.lifecycle import end_if_idle, stop_awaiting
from checkrein.guard.transactions import Transaction
from checkrein.guard.usage import Outcome, TurnUsage, UpstreamResult, charge_undelivered, charge_unfetched
from checkrein.runs.approvals import ApprovalState
from checkrein.runs.background import BackgroundTurn
from checkrein.runs.turns import CallState
from checkrein.store.queries import RunsUnder
from checkrein.store.switches import PAUSE

BATCH = 100  # In one transaction, during which agents wait.


def charge_lost_turns(tx: Transaction, silent_for: float) -> bool:
    """Their process has died, so what they used can only be estimated."""
    for turn in (lost := tx.repo.turns_silent_since(tx.now - silent_for, BATCH)):
        result = UpstreamResult(Outcome.LOST)
        charge_undelivered(tx, turn, result, TurnUsage.of(turn, result, tx.repo.run(turn.run).model), [], {})
    return len(lost) == BATCH


def expire_approvals(tx: Transaction) -> bool:
    for approval in (lapsed := tx.repo.lapsed_approvals(tx.now, BATCH)):
        close_approval(tx, approval, ApprovalState.EXPIRED)
    for hold in tx.repo.lapsed_holds(tx.now, BATCH):
        expire_hold(tx, hold)
    return len(lapsed) == BATCH


def time_out_calls_and_runs(tx: Transaction, under: RunsUnder) -> bool:
    """For the runs that the transaction's policy governs. A pause stops their clocks."""
    if tx.repo.is_on(PAUSE):
        return False
    for call in (overdue := tx.repo.overdue_calls(tx.now, under, BATCH)):
        stop_awaiting(tx, tx.repo.run(call.run), call, CallState.TIMED_OUT)
    for background in (unfetched := tx.repo.overdue_background_turns(tx.now, under, BATCH)):
        _stop_expecting_a_fetch(tx, background)
    for run in (idle := tx.repo.idle_runs(tx.now - tx.settings.limits.idle, under, BATCH)):
        end_if_idle(tx, run)
    return BATCH in (len(overdue), len(unfetched), len(idle))


def _stop_expecting_a_fetch(tx: Transaction, background: BackgroundTurn) -> None:
    """The run can then end. A fetch that comes after all still has the reply judged."""
    run = tx.repo.run(background.run)
    if background.turn in run.open_turns:
        turn = tx.repo.turn(run.id, background.turn)
        background.estimate = charge_unfetched(tx, turn, background.request["model"])
    if hold := tx.repo.find_hold(run.id, background.turn):
        leave_hold(tx, hold)
        forget_deserted_holds(tx, run)
    background.due_at = None
    tx.repo.save_background_turn(background)
