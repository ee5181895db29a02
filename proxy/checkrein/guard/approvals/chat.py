"""Decisions that the user gives in the chat, on a question that ended a turn."""

from collections.abc import Collection

from checkrein.guard.approvals.asking import withdraw_unused
from checkrein.guard.approvals.holds import close_hold
from checkrein.guard.operators import decide
from checkrein.guard.transactions import Transaction
from checkrein.runs.approvals import BY_CHAT, Approval, ApprovalScope, ApprovalState, Hold
from checkrein.runs.audit import Actor, ActorRole

BY = Actor(BY_CHAT, ActorRole.CHAT)
LONGEST_NOTE = 2000


def approve_in_chat(tx: Transaction, hold: Hold, shown: Collection[str]) -> None:
    """`shown` has the approvals that the question named, if the answer quotes it."""
    for approval in _pending(tx, hold):
        if not shown or approval.id in shown:
            decide(tx, approval, ApprovalState.APPROVED, ApprovalScope.CALL, BY, note="")


def reject_in_chat(tx: Transaction, hold: Hold, reason: str) -> None:
    """The run goes on, since the model gets the user's message."""
    for approval in _pending(tx, hold):
        decide(tx, approval, ApprovalState.REJECTED, ApprovalScope.CALL, BY, reason[:LONGEST_NOTE])
    run = tx.repo.run(hold.run)
    run.count_denial(steered=True)
    withdraw_unused(tx, tx.repo.turn(hold.run, hold.turn))
    close_hold(tx, run, hold)


def _pending(tx: Transaction, hold: Hold) -> list[Approval]:
    approvals = tx.repo.approvals_of_turn(hold.run, hold.turn)
    return [each for each in approvals if each.state is ApprovalState.PENDING and each.is_open(tx.now)]
