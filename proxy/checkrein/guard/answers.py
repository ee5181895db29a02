"""What follows from the policy's `checks` of a final answer."""

from checkrein.core.calls import Effect, Verdict
from checkrein.core.notices import by_rules
from checkrein.guard.approvals.holds import open_hold
from checkrein.guard.approvals.texts import review_answer
from checkrein.guard.checks.running import Checked
from checkrein.guard.decisions import Wait
from checkrein.guard.labels import label_session
from checkrein.guard.limits.violations import CHECKS, LimitViolation
from checkrein.guard.report_mode import report
from checkrein.guard.transactions import Transaction
from checkrein.policy.check_schema import Check, Of
from checkrein.runs.model import Run
from checkrein.runs.states import StopReason


def follow_checks_of_answer(tx: Transaction, run: Run, checked: Checked) -> LimitViolation | Wait | None:
    """None if the answer may be delivered."""
    proposal, verdict = checked.proposal, checked.answer_verdict
    if not verdict:
        return None
    label_session(tx, run, verdict.labels, of=Of.ANSWER)
    # A reply has one hold, and an answer that comes with calls leaves it to them.
    if verdict.asks and not (proposal.readings or run.refusal):
        verdict, may_be_decided = review_answer(tx, run, proposal, verdict)
        has_time = tx.now < proposal.hold.deadline if proposal.hold else tx.settings.approvals.wait > 0
        if may_be_decided and has_time:
            return Wait(proposal.hold or open_hold(tx, run, proposal.turn, run.seq + 1), notice="")
    if verdict.effect is Effect.ALLOW:
        return None
    violation = _rejection(verdict).of(tx.policy.behind(verdict))
    if verdict.enforced:
        return violation
    report(tx, run, violation)
    return None


def demand_of_check(tx: Transaction, violation: LimitViolation) -> str:
    """What the model is told to put right."""
    named = (each.written for each in tx.policy.checks_of(Of.ANSWER) if each.id in violation.details["rules"])
    return " ".join(filter(None, map(_demand, named)))


def _demand(check: Check) -> str:
    return check.reason or (
        f"The answer to this question about it must be no: {check.question}" if check.question else ""
    )


def _rejection(verdict: Verdict) -> LimitViolation:
    if verdict.asks:
        verdict = verdict._replace(reason=f"No person approved it. {verdict.reason}".rstrip())
    details = {"fault": "a check flagged it", "rules": list(verdict.rules)}
    message = f"The final answer was rejected {by_rules(verdict)}"
    return LimitViolation(StopReason.ANSWER_REJECTED, f"{CHECKS}{verdict.rules[0]}", message, details)
