"""Adding up stored runs, for reports."""

from collections.abc import Iterator, Sequence
from typing import Any

from checkrein.core.events import timestamp
from checkrein.core.usage import Priced
from checkrein.runs.rollups import totals_by_model
from checkrein.runs.totals import COUNTS, Grouping, Totals, sum_of
from checkrein.store.queries import where
from checkrein.store.rollups import RollupQueries
from checkrein.store.run_filter import RunFilter

_QUARTER_HOUR = 900
# SQLite may have no floor(), and the two engines do not agree on what a cast does with a fraction.
_NEAREST_QUARTER = f"round(started_at / {_QUARTER_HOUR})"
_QUARTER = f"{_NEAREST_QUARTER} - CASE WHEN {_NEAREST_QUARTER} * {_QUARTER_HOUR} > started_at THEN 1 ELSE 0 END"


class TotalQueries(RollupQueries):
    def run_totals(self, by: Grouping, only: RunFilter, is_served: bool) -> dict[str, Totals]:
        """`is_served` says whether any proxy is serving the store."""
        match by:
            case Grouping.MODEL:
                return totals_by_model(self.counts(only, is_served=is_served)[0])
            case Grouping.QUARTER_HOUR:
                groups = self._groups([_QUARTER], only, is_served)
                return {str(timestamp(quarter * _QUARTER_HOUR)): totals for (quarter,), totals in groups}
            case _:
                return {name: totals for (name,), totals in self._groups([by.column], only, is_served)}

    def total_of(self, only: RunFilter) -> Totals:
        return sum_of(totals for _, totals in self._groups(["priced"], only, is_served=True))

    def count_open(self, only: RunFilter) -> int:
        conditions = only._replace(is_open=True).conditions()
        return int(self._rows(f"SELECT count(*) FROM runs {where(conditions)}", *conditions.values())[0][0])

    def _groups(self, keys: list[str], only: RunFilter, is_served: bool) -> Iterator[tuple[Sequence[Any], Totals]]:
        conditions, columns = only.conditions(), [*keys, *_sums(is_served)]
        by = ", ".join(str(number) for number in range(1, len(keys) + 1))
        sql = f"SELECT {', '.join(columns)} FROM runs {where(conditions)} GROUP BY {by}"
        for row in self._rows(sql, *conditions.values()):
            *counts, files_changed, estimated, unknown_prices, estimated_prices = row[len(keys) :]
            figures: dict[str, Any] = dict(zip(COUNTS, map(int, counts), strict=True))
            totals = Totals(**figures, estimated=estimated > 0)
            if files_changed is not None:
                totals.files_changed = int(files_changed)
            if unknown_prices or estimated_prices:
                totals.priced = Priced.UNKNOWN if unknown_prices else Priced.ESTIMATED
            yield row[: len(keys)], totals


def _sums(is_served: bool) -> list[str]:
    is_orphaned = "FALSE" if is_served else "ended_at IS NULL"
    counted_runs = {
        "runs": "TRUE",
        "failed": "state = 'failed'",
        "waiting": "state = 'waiting_for_approval'",
        "orphaned": is_orphaned,
        "unguarded": "unguarded",
        "uncounted": "first_snapshot <> '' AND files_changed IS NULL",
    }
    return [
        *(_count(counted_runs[name]) if name in counted_runs else f"sum({name})" for name in COUNTS),
        "sum(files_changed)",
        _count("estimated"),
        _count(f"priced = 'unknown' OR ({is_orphaned} AND open_turns <> '[]')"),
        _count("priced = 'estimated'"),
    ]


def _count(condition: str) -> str:
    return f"count(CASE WHEN {condition} THEN 1 END)"
