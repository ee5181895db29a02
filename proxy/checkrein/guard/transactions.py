"""What one step of the guard works with."""

from collections.abc import Mapping
from typing import NamedTuple

from checkrein.core.usage import Cost, Priced, Usage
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
        """Beside a baseline, a key's own policy can raise a price and cannot lower one."""
        first, own = self.policy.members[0], self.settings.prices
        cost = self.prices.cost(usage, first.settings.prices, asked, served)
        if not (first.is_baseline and own):
            return cost
        prices = own | {glob: price for glob, price in first.settings.prices.items() if glob not in own}
        at_own_prices = self.prices.cost(usage, prices, asked, served)
        return at_own_prices if cost.priced is Priced.UNKNOWN or at_own_prices.micro_usd > cost.micro_usd else cost
