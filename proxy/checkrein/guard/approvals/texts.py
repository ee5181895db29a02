"""Asking a person about a message, a result or an answer on which a check has fired. It is shown as a call."""

from typing import NamedTuple

from checkrein.core.calls import Call, Effect, Verdict
from checkrein.core.text import digest
from checkrein.guard.approvals.asking import CHECKED_TEXT, TurnApprovals, close_approval
from checkrein.guard.checks.judges import CheckedText
from checkrein.guard.checks.running import CheckedCall
from checkrein.guard.proposals import Proposal
from checkrein.guard.transactions import Transaction
from checkrein.policy.check_schema import Of
from checkrein.policy.inputs import PolicyInput
from checkrein.runs.approvals import NO_TURN, Approval, ApprovalState
from checkrein.runs.model import Run
from checkrein.runs.turns import Turn


class Reviewed(NamedTuple):
    verdict: Verdict  # It still asks, unless a person has decided.
    may_be_decided: bool = False


def review_incoming(tx: Transaction, run: Run, text: CheckedText, verdict: Verdict) -> Reviewed:
    """A message or a result belongs to no turn yet. The decision holds for that text in the whole session."""
    key = digest("person", text.digest, *sorted(verdict.rules), *sorted(verdict.baseline_rules))
    if (is_rejected := tx.repo.check_answers(run.session, [key]).get(key)) is not None:
        return Reviewed(_as_decided(verdict, not is_rejected))
    approvals, asked = TurnApprovals(tx, run, Turn(run.id, NO_TURN, NO_TURN, 0, None, 0, 0, 0)), _as_call(text, verdict)
    approval = approvals.standing_for(asked.policy_input.call, verdict) or approvals.shared(run.seq + 1, asked, key)
    reviewed = _follow(tx, approval, verdict)
    if not reviewed.verdict.asks:
        tx.repo.save_check_answer(run.session, key, reviewed.verdict.denies)
    return reviewed


def review_answer(tx: Transaction, run: Run, proposal: Proposal, verdict: Verdict) -> Reviewed:
    asked = _as_call(CheckedText(Of.ANSWER, proposal.answer), verdict)
    return _follow(tx, TurnApprovals(tx, run, proposal.turn).for_call(0, asked, verdict), verdict)


def _follow(tx: Transaction, approval: Approval, verdict: Verdict) -> Reviewed:
    is_approved = approval.permits(tx.now)
    if not (is_approved or approval.state is ApprovalState.REJECTED):
        return Reviewed(verdict, approval.is_open(tx.now))
    close_approval(tx, approval)
    return Reviewed(_as_decided(verdict, is_approved, approval.note))


def _as_decided(verdict: Verdict, is_approved: bool, note: str = "") -> Verdict:
    if is_approved:
        return verdict._replace(effect=Effect.ALLOW)
    return verdict._replace(effect=Effect.DENY, reason=f"A person rejected it. {note}".rstrip())


def _as_call(text: CheckedText, verdict: Verdict) -> CheckedCall:
    args = ({"tool": text.tool} if text.tool else {}) | {"text": text.content}
    return CheckedCall(PolicyInput(Call("", f"({text.of})", args, kind=CHECKED_TEXT)), verdict)
