"""Who an action is recorded under."""

from checkrein.admin.roles import Operator
from checkrein.runs.audit import Actor, ActorRole


def actor_of(operator: Operator, claimed: str = "") -> Actor:
    """`claimed` is the `by` of the request's body."""
    role = ActorRole.ADMIN if operator.is_admin else ActorRole.APPROVER
    # "admin" is also what `by` is when it is left out.
    return Actor(operator.name, role, "" if claimed in (operator.name, "admin") else claimed[:100])
