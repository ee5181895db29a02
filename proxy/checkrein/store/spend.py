"""What runs cost, by who made them, where, when or with which model."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from checkrein.core.usage import Priced
from checkrein.runs.rollups import totals_by_model
from checkrein.runs.totals import Grouping, Totals, sum_of
from checkrein.store.queries import where
from checkrein.store.rollups import RollupQueries
from checkrein.store.run_filter import RunFilter


class Spend(NamedTuple):
    """Less than `Totals`, and so quick enough for as many users as there are runs."""

    name: str
    runs: int = 0
    turns: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    micro_usd: int = 0
    # These three are 0 if no run has such a thing.
    estimated_tokens: int = 0
    estimated_prices: int = 0
    unknown_prices: int = 0

    @classmethod
    def of(cls, name: str, totals: Totals) -> Self:
        figures = totals.runs, totals.turns, totals.input_tokens, totals.output_tokens, totals.micro_usd
        return cls(name, *figures, totals.estimated, totals.priced is Priced.ESTIMATED, totals.priced is Priced.UNKNOWN)

    @classmethod
    def sum_of(cls, name: str, parts: Sequence[Self]) -> Self:
        return cls(name, *map(sum, list(zip(*parts, strict=True))[1:]))

    @property
    def priced(self) -> Priced:
        if self.unknown_prices:
            return Priced.UNKNOWN
        return Priced.ESTIMATED if self.estimated_prices else Priced.EXACT


class SpendQueries(RollupQueries):
    def spend_by(self, by: Grouping, only: RunFilter) -> list[Spend]:
        """The dearest first."""
        if by is Grouping.MODEL:
            found = [Spend.of(model, totals) for model, totals in totals_by_model(self.counts(only)[0]).items()]
        else:
            conditions = only.conditions()
            sums = [f"CAST(sum({name}) AS BIGINT)" for name in ("turns", "input_tokens", "output_tokens", "micro_usd")]
            sums += [
                f"count(CASE WHEN {each} THEN 1 END)"
                for each in ("estimated", "priced = 'estimated'", "priced = 'unknown'")
            ]
            sql = f"SELECT {by.column}, count(*), {', '.join(sums)} FROM runs {where(conditions)} GROUP BY 1"
            found = list(map(Spend._make, self._rows(sql, *conditions.values())))
        return sorted(found, key=lambda each: (-each.micro_usd, -each.input_tokens, each.name))

    def spend_over_time(self, starts: dict[int, str], only: RunFilter) -> list[Spend]:
        """`starts` names the spans of time, in order."""
        spans = zip(starts.values(), self.counts(only, list(starts)[1:]), strict=True)
        return [Spend.of(name, sum_of(totals_by_model(counts).values())) for name, counts in spans]
