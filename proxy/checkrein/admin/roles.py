"""Who is using the admin port, and which routes are open to whom."""

from enum import StrEnum
from typing import NamedTuple


class Operator(NamedTuple):
    """The holder of the admin token, or an approver under their key's name."""

    name: str
    is_admin: bool = False
    team: str = ""  # Empty for one who sees every team.

    def sees(self, team: str) -> bool:
        return self.team in ("", team)


ADMIN = Operator("admin", is_admin=True)


class Audience(StrEnum):
    PUBLIC = "public"  # It needs no token.
    SIGNED_IN = "signed_in"  # Any operator, since it has nothing of any team.
    TEAM = "team"  # Any operator. The route keeps a team's approver to that team.
    ALL_TEAMS = "all_teams"  # The admin, and approvers who have no team.
    ADMIN = "admin"

    def objection(self, operator: Operator) -> str | None:
        if self is Audience.ADMIN and not operator.is_admin:
            return "An approver can only look, and decide on approvals."
        if self is Audience.ALL_TEAMS and operator.team:
            return f'This covers every team, and you see only "{operator.team}".'
        return None
