"""Stopping a run whose provider keeps failing, before its client has retried for ever."""

from checkrein.guard.limits.violations import LimitViolation
from checkrein.policy.decider import Policy
from checkrein.runs.states import StopReason


def check_provider_errors(in_a_row: int, policy: Policy) -> LimitViolation | None:
    limit = "limits.provider_errors"
    message = f"The run was stopped because the provider kept failing ({limit})."
    for member in policy.members:
        if (most := member.settings.limits.provider_errors) is not None and in_a_row >= most:
            details = {"maximum": most, "used": in_a_row}
            return LimitViolation(StopReason.PROVIDER_ERROR, limit, message, details).of(member)
    return None
