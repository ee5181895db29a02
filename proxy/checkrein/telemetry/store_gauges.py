"""The metrics that are read from the store at each scrape, so that every replica reports the same."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from checkrein.core.text import MAX_NAMES


class BudgetLevel(NamedTuple):
    team: str
    key: str  # Empty for the team's own budget.
    limits: Mapping[str, float]  # By unit.
    remaining: Mapping[str, float]

    @property
    def least_share_left(self) -> float:
        return min(self.remaining[unit] / limit if limit else 0 for unit, limit in self.limits.items())


class StoreReading(NamedTuple):
    # For each team, and under "" for none: how many approvals are pending, and the age of the oldest.
    pending: Mapping[str, tuple[int, float]]
    budgets: Sequence[BudgetLevel]


class StoreGauges(Collector):
    def __init__(self) -> None:
        self._reading, self._is_up = StoreReading({}, ()), False

    def note(self, reading: StoreReading | None) -> None:
        """None says that the store is down. Approvals then still wait, but what is left of a budget is not known."""
        self._reading, self._is_up = reading or self._reading._replace(budgets=()), reading is not None

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("checkrein_store_up", "1 if the store answered this scrape.", self._is_up)
        yield from _approval_gauges(self._reading.pending)
        yield from _budget_gauges(self._reading.budgets)


def _approval_gauges(pending: Mapping[str, tuple[int, float]]) -> Iterator[Metric]:
    # The teams have gauges of their own. A label on the totals would change what `max()` of them means.
    total, oldest = sum(count for count, _ in pending.values()), max((age for _, age in pending.values()), default=0)
    yield GaugeMetricFamily("checkrein_approvals_pending", "Approvals that wait for a person, on any replica.", total)
    yield GaugeMetricFamily("checkrein_approval_oldest_pending_seconds", "How long the oldest has waited.", oldest)
    counts = _gauge("team_approvals_pending", "A team's approvals that wait for a person.", "team")
    ages = _gauge("team_approval_oldest_pending_seconds", "How long the team's oldest has waited.", "team")
    for team in sorted(filter(None, pending), key=lambda team: -pending[team][1])[:MAX_NAMES]:
        counts.add_metric([team], pending[team][0])
        ages.add_metric([team], pending[team][1])
    yield from (counts, ages)


def _budget_gauges(budgets: Sequence[BudgetLevel]) -> Iterator[Metric]:
    """Remainders cannot be summed under "other", so past the bound those with the most left are dropped."""
    labels = ("scope", "team", "key", "unit")
    limits = _gauge("budget_limit", "The budget of a team or key for its period.", *labels)
    remaining = _gauge("budget_remaining", "What is left of it.", *labels)
    ordered = sorted((each for each in budgets if each.limits), key=lambda each: each.least_share_left)
    for scope in ("team", "key"):
        for level in [each for each in ordered if bool(each.key) == (scope == "key")][:MAX_NAMES]:
            for unit, limit in level.limits.items():
                limits.add_metric([scope, level.team, level.key, unit], limit)
                remaining.add_metric([scope, level.team, level.key, unit], level.remaining[unit])
    yield from (limits, remaining)


def _gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"checkrein_{name}", meaning, labels=labels)
