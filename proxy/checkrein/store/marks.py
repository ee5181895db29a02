"""The marks of delivered replies."""

from collections.abc import Iterable
from typing import NamedTuple

from checkrein.runs.model import Run
from checkrein.store.queries import Queries


class MarkRow(NamedTuple):
    mark: str
    unclaimed: bool
    at: float
    session: str
    run: str
    turn: int


class MarkQueries(Queries):
    def find_mark(self, mark: str, *, session: str | None = None, run: str | None = None) -> MarkRow | None:
        """Of equal marks, the newest that is unclaimed, or else the newest."""
        scope, values = (" AND run = ?", [run]) if run else (" AND session = ?", [session]) if session else ("", [])
        rows = self._rows(
            f"SELECT mark, unclaimed, at, session, run, turn FROM marks WHERE mark = ?{scope} "
            "ORDER BY unclaimed DESC, at DESC LIMIT 1",
            mark,
            *values,
        )
        return MarkRow(*rows[0]) if rows else None

    def claim(self, row: MarkRow) -> None:
        if row.unclaimed:
            self._db.execute(
                "UPDATE marks SET unclaimed = FALSE "
                "WHERE mark = ? AND unclaimed = TRUE AND at = ? AND run = ? AND turn = ?",
                (row.mark, row.at, row.run, row.turn),
            )

    def add_marks(self, marks: Iterable[str], run: Run, turn: int, now: float) -> None:
        self._db.executemany(
            "INSERT INTO marks (mark, unclaimed, at, session, run, turn) VALUES (?, TRUE, ?, ?, ?, ?) "
            "ON CONFLICT DO NOTHING",
            [(mark, now, run.session, run.id, turn) for mark in marks],
        )
