"""A team, as the config file writes it."""

from typing import Annotated

from pydantic import BeforeValidator

from checkrein.core.sections import Count, Dollars, Section, listed
from checkrein.runs.keys import Period
from checkrein.runs.teams import Team


class TeamSettings(Section):
    policy: str = ""
    usd: Dollars | None = None
    tokens: Count | None = None
    turns: Count | None = None
    per: Period = Period.MONTH
    upstreams: Annotated[list[str], BeforeValidator(listed)] | None = None
    webhook: str = ""

    def as_team(self, name: str) -> Team:
        budget = self.model_dump(include={"usd", "tokens", "turns"}, exclude_none=True)
        upstreams = None if self.upstreams is None else tuple(each.lower() for each in self.upstreams)
        return Team(name, self.policy, budget, self.per, upstreams, self.webhook)
