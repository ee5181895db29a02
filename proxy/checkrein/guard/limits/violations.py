"""A reason to stop a run. Its event, its metric, report mode and each dialect's error all follow from it."""

from dataclasses import dataclass, field, replace
from typing import Self

from checkrein.core.jsontext import Json
from checkrein.policy.decider import Policy
from checkrein.runs.states import StopReason

CHECKS = "checks."  # With a check's id after it, in place of the key of a limit.


@dataclass(frozen=True)
class LimitViolation:
    reason: StopReason
    limit: str  # The policy key.
    message: str  # With no figures in it, because one client retries any error that says "500".
    details: Json = field(default_factory=dict)

    def of(self, policy: Policy) -> Self:
        """Saying whose limit it is, if there are two policies that it could be of."""
        return replace(self, details=self.details | policy.origin)

    @property
    def is_of_the_baseline(self) -> bool:
        return bool(self.details.get("baseline"))

    @property
    def is_outside_the_policy(self) -> bool:
        return self.limit.startswith(("limits.key.", "limits.team."))

    @property
    def is_of_a_period(self) -> bool:
        """Such a budget comes back with its next period, or when it is raised."""
        return self.limit.startswith(("limits.key.", "limits.team.", "limits.user."))

    @property
    def is_of_a_check(self) -> bool:
        """A check has a mode of its own, and makes a violation only if that is to enforce."""
        return self.limit.startswith(CHECKS)
