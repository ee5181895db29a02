"""The correlation ids of delivered replies. The table and column keep their released names, `marks` and `mark`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from checkrein.runs.model import Run
from checkrein.store.queries import Queries, batches


class Correlation(NamedTuple):
    id: str
    unclaimed: bool
    at: float
    session: str
    run: str
    turn: int


class CorrelationQueries(Queries):
    def find_correlation(self, id: str, *, session: str | None = None, run: str | None = None) -> Correlation | None:
        """Find the newest unclaimed row with this id, or else the newest claimed one."""
        if run:
            scope, values = " AND run = ?", [run]
        elif session:
            scope, values = " AND session = ?", [session]
        else:
            scope, values = "", []
        rows = self._rows(
            f"SELECT mark, unclaimed, at, session, run, turn FROM marks WHERE mark = ?{scope} "
            "ORDER BY unclaimed DESC, at DESC LIMIT 1",
            id,
            *values,
        )
        return Correlation(*rows[0]) if rows else None

    def known_correlation_ids(self, ids: Sequence[str]) -> set[str]:
        sql = "SELECT DISTINCT mark FROM marks WHERE mark IN "
        return {id for placeholders, batch in batches(ids) for (id,) in self._rows(sql + placeholders, *batch)}

    def claim(self, row: Correlation) -> None:
        if row.unclaimed:
            self._db.execute(
                "UPDATE marks SET unclaimed = FALSE "
                "WHERE mark = ? AND unclaimed = TRUE AND at = ? AND run = ? AND turn = ?",
                (row.id, row.at, row.run, row.turn),
            )

    def remove_correlation_id(self, id: str) -> None:
        self._db.execute("DELETE FROM marks WHERE mark = ?", (id,))

    def add_correlation_ids(self, ids: Iterable[str], run: Run, turn: int, now: float) -> None:
        self._db.executemany(
            "INSERT INTO marks (mark, unclaimed, at, session, run, turn) VALUES (?, TRUE, ?, ?, ?, ?) "
            "ON CONFLICT DO NOTHING",
            [(correlation_id, now, run.session, run.id, turn) for correlation_id in ids],
        )
