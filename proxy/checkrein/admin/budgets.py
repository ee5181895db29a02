"""What each key and team has spent in its period, and what it has left."""

from collections.abc import Mapping
from functools import cache
from typing import Literal, NamedTuple

from checkrein.admin.keyring import live_agent_keys
from checkrein.core.jsontext import Json
from checkrein.core.periods import Period
from checkrein.core.usage import Priced
from checkrein.runs.accounts import team_account
from checkrein.runs.costs import Spent, cost_in_words
from checkrein.runs.keys import Key
from checkrein.runs.teams import Team
from checkrein.store.repository import Repository
from checkrein.telemetry.stop_wording import amount_in_words


class BudgetUse(NamedTuple):
    scope: Literal["key", "team"]
    name: str
    team: str
    budget: Json  # It may be empty.
    period: Period
    spent: Spent  # With what open turns have reserved.
    priced: Priced
    resets_at: float

    @property
    def used(self) -> Json:
        return {"usd": self.spent.micro_usd / 1e6, "tokens": self.spent.tokens, "turns": self.spent.turns}

    @property
    def remaining(self) -> Json:
        """For each unit of the budget."""
        return {unit: max(0, round(most - self.used[unit], 6)) for unit, most in self.budget.items()}

    @property
    def use_in_words(self) -> dict[str, str]:
        """The cost, and the use of each other unit that has a limit."""
        words = {"usd": cost_in_words(self.used["usd"], self.priced)}
        for unit, most in self.budget.items():
            limit = amount_in_words(unit, most)
            words[unit] = f"{words[unit]} of {limit}" if unit == "usd" else f"{self.used[unit]:,} of {limit} {unit}"
        return words

    @property
    def fields(self) -> Json:
        """As the admin API names them."""
        shown = ("budget", "used", "remaining", "use_in_words", "priced", "resets_at")
        return {name: getattr(self, name) for name in shown} | {"per": self.period}


class BudgetReader:
    """It makes one query for each period, however many keys and teams it is asked about."""

    def __init__(self, repo: Repository, now: float) -> None:
        self._now = now
        self._spent = cache(lambda period: repo.spent_by_keys_and_teams(period, now))

    def of(self, owner: Key | Team) -> BudgetUse:
        period, resets_at = owner.period, owner.period.ends_at(self._now)
        account = owner.name if isinstance(owner, Key) else team_account(owner.name)
        spent, priced = self._spent(period).get(account, (Spent(), Priced.EXACT))
        if isinstance(owner, Key):
            return BudgetUse("key", owner.name, owner.team, owner.budget, period, spent, priced, resets_at)
        return BudgetUse("team", owner.name, owner.name, owner.budget, period, spent, priced, resets_at)


def budgets_in_use(repo: Repository, teams: Mapping[str, Team], now: float) -> list[BudgetUse]:
    """Of every team, and of every agent's key that still works."""
    keys = live_agent_keys(repo, now)
    budgets = BudgetReader(repo, now)
    return [*map(budgets.of, teams.values()), *map(budgets.of, keys)]
