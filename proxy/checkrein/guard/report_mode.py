"""What `mode: report` means. The guard asks whether the policy is enforced here and nowhere else.

A verdict or a violation is worked out in the same way in both modes. Only what follows from it differs. Settings
that edit traffic need no test at all, because `Policy.in_force` has them turned off.
"""

from checkrein.core.calls import Verdict
from checkrein.core.events import EventType
from checkrein.guard.lifecycle import stop_run
from checkrein.guard.limits.violations import LimitViolation
from checkrein.guard.transactions import Transaction
from checkrein.policy.decider import Policy
from checkrein.runs.model import Run


def in_mode(policy: Policy, verdict: Verdict) -> Verdict:
    """For a verdict from outside the policy. Each of its rules has a mode of its own, which its verdicts carry."""
    return verdict if policy.enforced else verdict._replace(enforced=False)


def is_enforced(policy: Policy, violation: LimitViolation) -> bool:
    """The budget of a key or a team is no part of a policy, so it holds in either mode, as a baseline does."""
    return policy.enforced or violation.is_outside_the_policy or violation.is_of_the_baseline or violation.is_of_a_check


def enforce(tx: Transaction, run: Run, violation: LimitViolation) -> bool:
    """Stop the run and return True or, in report mode, note once that it would have been stopped."""
    if is_enforced(tx.policy, violation):
        stop_run(tx, run, violation)
        return True
    report(tx, run, violation)
    return False


def report(tx: Transaction, run: Run, violation: LimitViolation) -> None:
    if run.is_first_mention(violation.limit):
        details = {"stop_reason": violation.reason, "limit": violation.limit} | violation.details
        run.record(EventType.LIMIT_REPORTED, tx.now, None, **details)
