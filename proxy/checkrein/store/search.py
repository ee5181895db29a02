"""Finding runs by their models and calls, in the index and in whatever it does not have yet."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from checkrein.runs.indexing import IndexUpdate
from checkrein.runs.search import CallFilter, fold, model_tag
from checkrein.store.queries import where
from checkrein.store.run_filter import RunFilter
from checkrein.store.run_index import IndexQueries

_FEW_RUNS = 10_000


class MatchingCalls(NamedTuple):
    """The numbers of the first one's events."""

    seq: int
    verdict_seq: int
    calls: int


class _SearchStep(NamedTuple):
    table: str
    id: str  # The column with the run's id.
    conditions: list[str]
    values: list[object]


class SearchQueries(IndexQueries):
    def search(self, only: RunFilter, model: str, call: CallFilter, limit: int, before: str | None) -> list[str]:
        """The ids of the matching runs, the newest first."""
        of_run = only.conditions() | ({"id < ?": before} if before else {})
        tags = [tag for tag in (model and model_tag(model), call.tag) if tag]
        found = self._search_index(of_run, tags, call, limit)
        oldest = found[-1] if len(found) == limit else ""
        unindexed = (
            update.entry.run
            for update in self._updates([id for id in self._unindexed(of_run) if id > oldest])
            if all(tag in update.entry.tags for tag in tags) and (not call.text or self._matching_calls(update, call))
        )
        return sorted([*found, *islice(unindexed, limit)], reverse=True)[:limit]

    def describe(self, ids: Sequence[str], call: CallFilter) -> dict[str, tuple[str, MatchingCalls | None]]:
        """What each run was about, and its calls that match, if any are looked for."""
        return {
            update.entry.run: (update.entry.about, self._matching_calls(update, call) if any(call) else None)
            for update in self._updates(ids)
        }

    def _search_index(self, of_run: dict[str, object], tags: list[str], call: CallFilter, limit: int) -> list[str]:
        """Reads one table from its newest row back and looks up the rest, so the one that rules out most is first."""
        steps = [_SearchStep("runs", "id", [*of_run], [*of_run.values()])]
        if tags:
            steps.append(_SearchStep("run_index", "run", ["tags LIKE ?"] * len(tags), [f"%{tag}%" for tag in tags]))
        if call.text:
            of_call = _conditions_of(call)
            steps.append(_SearchStep("call_index", "run", [*of_call], [*of_call.values()]))
        first, newest = steps[-1], []
        for step in steps[:-1]:
            latest = f"SELECT {step.id} AS id FROM {step.table} {where(step.conditions)} ORDER BY 1 DESC LIMIT ?"
            ((count, id),) = self._rows(f"SELECT count(*), max(id) FROM ({latest}) AS few", *step.values, _FEW_RUNS)
            if not count:
                return []
            newest.append(id)
            if count < _FEW_RUNS:
                first = step
                break
        steps[0].conditions.append("indexed_seq = seq")
        table, id, conditions, values = first
        for other in (step for step in steps if step is not first):
            of_same_run = where([f"{other.id} = found.{id}", *other.conditions])
            conditions.append(f"EXISTS (SELECT 1 FROM {other.table} {of_same_run})")
            values += other.values
        sql = f"SELECT DISTINCT {id} FROM {table} AS found {where(conditions)} AND {id} <= ? ORDER BY {id} DESC LIMIT ?"
        return [id for (id,) in self._rows(sql, *values, min(newest), limit)]

    def _matching_calls(self, update: IndexUpdate, call: CallFilter) -> MatchingCalls | None:
        conditions = {"run = ?": update.entry.run} | _conditions_of(call)
        sql = f"SELECT seq, verdict_seq, count(*) OVER () FROM call_index {where(conditions)} ORDER BY seq LIMIT 1"
        stored = self._rows(sql, *conditions.values()) if update.stored.exists and not update.replaces_calls else []
        found = [*stored, *((each.seq, each.verdict_seq, 1) for each in update.calls if call.matches(each))]
        return MatchingCalls(found[0][0], found[0][1], sum(each[2] for each in found)) if found else None


def _conditions_of(call: CallFilter) -> dict[str, object]:
    text = re.sub("[%_!]", r"!\g<0>", fold(call.text))
    conditions = {"tags LIKE ?": call.tag, "text LIKE ? ESCAPE '!'": text}
    return {condition: f"%{part}%" for condition, part in conditions.items() if part}
