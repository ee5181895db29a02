"""Adding up stored runs, for reports."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from checkrein.core import jsontext
from checkrein.core.events import SIDE_REQUESTS, EventType, timestamp
from checkrein.core.jsontext import Json
from checkrein.core.usage import Priced
from checkrein.runs.costs import least_known
from checkrein.runs.totals import COUNTS, Grouping, Totals, add_up, split_by_model
from checkrein.store.queries import Queries, batches, where
from checkrein.store.run_filter import RunFilter

_QUARTER_HOUR = 900
# SQLite may have no floor(), and the two engines do not agree on what a cast does with a fraction.
_NEAREST_QUARTER = f"round(started_at / {_QUARTER_HOUR})"
_QUARTER = f"{_NEAREST_QUARTER} - CASE WHEN {_NEAREST_QUARTER} * {_QUARTER_HOUR} > started_at THEN 1 ELSE 0 END"

# Tags tell which runs had one model only, which spares reading their events. Tags are stored about a second late, so
# they prove nothing about a run that was active around a proxy's last heartbeat.
_HAS_ONE_MODEL = (
    "updated_at < coalesce((SELECT min(alive_at) - 5 FROM replicas), updated_at + 1) AND "
    "(SELECT min(CASE WHEN tag = 'model:' || runs.model THEN 1 ELSE 0 END) FROM run_tags "
    "WHERE run_tags.run = runs.id AND substr(tag, 1, 6) = 'model:') = 1"
)


class TotalQueries(Queries):
    def run_totals(self, by: Grouping, only: RunFilter, is_served: bool) -> dict[str, Totals]:
        """`is_served` says whether any proxy is serving the store."""
        match by:
            case Grouping.MODEL:
                return add_up(self._parts_by_model(only, is_served))
            case Grouping.QUARTER_HOUR:
                groups = self._groups([_QUARTER], only, is_served)
                return {str(timestamp(quarter * _QUARTER_HOUR)): totals for (quarter,), totals in groups}
            case _:
                column = "end_user" if by is Grouping.USER else by.value
                return {name: totals for (name,), totals in self._groups([column], only, is_served)}

    def _parts_by_model(self, only: RunFilter, is_served: bool) -> Iterator[tuple[str, Totals]]:
        mixed: dict[str, tuple[str, Totals]] = {}
        run_if_mixed = f"CASE WHEN {_HAS_ONE_MODEL} THEN '' ELSE id END"
        for (model, run), totals in self._groups(["model", run_if_mixed], only, is_served):
            if run:
                mixed[run] = model, totals
            else:
                yield model, totals
        for placeholders, batch in batches(sorted(mixed)):
            charged: defaultdict[str, defaultdict[str, Totals]] = defaultdict(lambda: defaultdict(Totals))
            types = (EventType.TURN_COMPLETED, *SIDE_REQUESTS)
            sql = f"SELECT run, type, data FROM events WHERE type IN ({', '.join('?' for _ in types)}) AND run IN "
            for run, type, data in self._rows(sql + placeholders, *types, *batch):
                used, is_turn = jsontext.loads(data), type == EventType.TURN_COMPLETED
                if is_turn or used["input_tokens"]:
                    # A turn that was lost with its proxy names no model, and was charged at the price of the run's.
                    _add_usage(charged[run][used.get("model", mixed[run][0])], used, is_turn)
            for run in batch:
                first_model, totals = mixed[run]
                yield from split_by_model(totals, first_model, charged[run])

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


def _add_usage(totals: Totals, turn: Json, is_turn: bool) -> None:
    """A check or a summary has the same fields as a turn."""
    if is_turn:
        totals.turns += 1
    totals.input_tokens += turn["input_tokens"]
    totals.output_tokens += turn["output_tokens"]
    totals.micro_usd += round((turn["usd"] or 0) * 1e6)
    totals.estimated |= turn["estimated"]
    # The first release stored no `priced`. A turn that used nothing cost nothing, whatever its model.
    priced = Priced.UNKNOWN if turn["usd"] is None else turn.get("priced", Priced.EXACT)
    if priced != Priced.EXACT and (turn["input_tokens"] or turn["output_tokens"]):
        totals.priced = least_known([totals.priced, priced])
