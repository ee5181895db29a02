"""Finding or making the approval for each call that needs one."""

from checkrein.core.calls import Call, Verdict
from checkrein.core.events import EventType, Record
from checkrein.core.text import printable
from checkrein.exchange.transaction import Transaction
from checkrein.runs.approvals import Approval, ApprovalScope, ApprovalState
from checkrein.runs.model import Run, Turn, new_id


def approval_for(tx: Transaction, run: Run, turn: Turn, position: int, call: Call, verdict: Verdict) -> Approval:
    """In order: one for the rest of the run, this call's own, one left open in the session, a new one."""
    tool, namespace = printable(call.name), printable(call.namespace)
    own = [each for each in tx.ledger.approvals_of_turn(run.id, turn.number) if each.position == position]
    if own and own[-1].state is ApprovalState.REJECTED:
        return own[-1]
    for standing in tx.ledger.standing_approvals(run.id):
        if (standing.tool, standing.namespace) == (tool, namespace) and set(verdict.rules) <= set(standing.rules):
            return standing
    if own:
        return own[-1]

    approval = _left_open(tx, run, turn, call.digest, namespace)
    is_new = approval is None
    if approval is None:
        approval = Approval(
            new_id("apr", tx.now),
            run.session,
            run.id,
            turn.number,
            position,
            tool,
            namespace,
            call.digest,
            {"args": tx.policy.masker.mask(call.args)},
            list(verdict.rules),
            verdict.reason,
            requested_at=tx.now,
            expires_at=tx.now + tx.settings.approvals.expires,
            is_recorded=tx.settings.record is not Record.NONE,
        )
    approval.run, approval.turn, approval.thread, approval.position = run.id, turn.number, turn.thread, position
    tx.ledger.save_approval(approval)
    details = {"rules": approval.rules, "reason": approval.reason, "expires_at": approval.expires_at}
    run.record(EventType.APPROVAL_REQUESTED, tx.now, None, **approval.identity, **details, again=not is_new)
    return approval


def close_approval(tx: Transaction, approval: Approval, lapsed_as: ApprovalState | None = None) -> None:
    """Its decision has been used or, with `lapsed_as`, never will be."""
    if approval.closed_at is not None:
        return
    approval.closed_at = tx.now
    if lapsed_as:
        approval.lapse(tx.ledger.changing(tx.ledger.run(approval.run)), lapsed_as, tx.now)
    if not approval.is_recorded:
        approval.shown = {}
    tx.ledger.save_approval(approval)


def withdraw_unused(tx: Transaction, turn: Turn) -> None:
    """The reply is settled. What was approved as part of a batch must not go through later without the rest."""
    for approval in tx.ledger.approvals_of_turn(turn.run, turn.number):
        close_approval(tx, approval, None if approval.scope is ApprovalScope.RUN else ApprovalState.CANCELLED)


def _left_open(tx: Transaction, run: Run, turn: Turn, digest: str, namespace: str) -> Approval | None:
    """One for the same call that no agent is still waiting on, and a decided one before a pending one."""
    candidates = [
        each
        for each in tx.ledger.open_approvals(run.session)
        if (each.digest, each.namespace) == (digest, namespace)
        and each.is_open(tx.now)
        and (each.run, each.turn) != (run.id, turn.number)
        and not tx.ledger.is_attended(each.run, each.turn)
    ]
    return min(candidates, key=lambda each: each.state is ApprovalState.PENDING, default=None)
