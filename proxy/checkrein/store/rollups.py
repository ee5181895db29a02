"""Reading what runs add up to from the index. A run counts whole, at the time when it started."""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise

from checkrein.core import jsontext
from checkrein.runs.rollups import MINUTE, Counts, Topic, add_counts, by_topic, cells_covering
from checkrein.store.queries import where
from checkrein.store.run_filter import RunFilter
from checkrein.store.run_index import ALL_TEAMS, IndexQueries

_END_OF_TIME = 2**32 * MINUTE


class RollupQueries(IndexQueries):
    def counts(self, only: RunFilter, splits: Sequence[int] = (), is_served: bool = True) -> list[Counts]:
        """The sums of the matching runs before, between and after `splits`, which are whole minutes in order."""
        sums: list[Counts] = [{} for _ in range(len(splits) + 1)]
        start = math.ceil((only.since or 0) / MINUTE) * MINUTE
        end = _END_OF_TIME if only.until is None else int(only.until // MINUTE) * MINUTE
        if start < end and only == RunFilter(since=only.since, until=only.until, team=only.team):
            team = only.team or ALL_TEAMS
            for total, (after, before) in zip(sums, pairwise([start, *splits, end]), strict=True):
                for cell in self._cells(team, max(after, start), min(before, end)):
                    add_counts(total, cell)
            # What is left is a part of a minute at each end, in which there is often no run at all.
            ends = [(start - MINUTE, only._replace(until=start)), (end, only._replace(since=end))]
            rest = [part for minute, part in ends if any(self._cells(team, minute, minute + MINUTE))]
        else:
            rest = [only]
        for part in rest:
            for started_at, of_events, of_run in self._counts_of_runs(part):
                total = sums[bisect_right(splits, started_at)]
                add_counts(total, jsontext.loads(of_events))
                add_counts(total, jsontext.loads(of_run))
        for update in self._updates(self._unindexed(only.conditions(), with_all_open=not is_served), is_served):
            for entry, sign in ((update.stored, -1), (update.entry, 1)):
                entry.add_to(sums[bisect_right(splits, entry.started_at)], sign)
        return sums

    def rules_fired(self, only: RunFilter) -> dict[str, int]:
        """How many calls and requests each rule gave a verdict on, the most first."""
        return most_first(by_topic(self.counts(only)[0])[Topic.RULE])

    def _cells(self, team: str, start: int, end: int) -> Iterator[Counts]:
        if spans := list(cells_covering(start, end)):
            select = "SELECT counts FROM rollups WHERE team = ? AND seconds = ? AND since >= ? AND since < ?"
            values = [value for span in spans for value in (team, *span)]
            for (counts,) in self._rows(" UNION ALL ".join([select] * len(spans)), *values):
                yield jsontext.loads(counts)

    def _counts_of_runs(self, only: RunFilter) -> Iterator[tuple[float, str, str]]:
        conditions = only.conditions()
        matching = f"SELECT id FROM runs {where(conditions)}"
        sql = f"SELECT started_at, of_events, of_run FROM run_index WHERE run IN ({matching})"
        yield from (self._db.execute(sql, list(conditions.values())))


def most_first(counts: dict[str, int]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda each: (-each[1], each[0])))
