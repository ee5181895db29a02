"""What one step of the guard works with."""

from collections.abc import Mapping
from typing import NamedTuple

from checkrein.core.usage import Cost, Usage
from checkrein.policy.decider import Policy
from checkrein.policy.schema import PolicyFile
from checkrein.runs.teams import Team
from checkrein.store.repository import Repository
from checkrein.upstream.prices import Prices


class Transaction(NamedTuple):
    """One view of the store, the policy and the clock, none of which changes while the step runs.

    A step may be run again after a conflict on PostgreSQL, so it must change nothing but the store.
    """

    repo: Repository
    policy: Policy
    prices: Prices
    now: float
    replica: str
    teams: Mapping[str, Team]

    @property
    def settings(self) -> PolicyFile:
        return self.policy.settings

    def cost(self, usage: Usage, asked: str, served: str = "") -> Cost:
        return self.prices.cost(usage, self.settings.prices, asked, served)
