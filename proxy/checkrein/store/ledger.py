"""Every query, in SQL that is not particular to one engine. A ledger lives for one transaction."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple, Protocol

from checkrein.core import jsontext
from checkrein.core.events import Event, EventType, Record
from checkrein.core.jsontext import Json
from checkrein.runs.edits import Edit
from checkrein.runs.model import CallState, ReleasedCall, Run, Turn
from checkrein.store.tables import Table

_RUNS = Table("runs", Run, key=("id",), fixed=("session", "name"))
_TURNS = Table("turns", Turn, key=("run", "number"))
_CALLS = Table("calls", ReleasedCall, key=("run", "turn", "position"))


class Connection(Protocol):
    def execute(self, sql: str, parameters: Sequence[Any], /) -> Any: ...
    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> Any: ...


class MarkRow(NamedTuple):
    mark: str
    unclaimed: bool
    at: float
    session: str
    run: str
    turn: int


class Ledger:
    def __init__(self, connection: Connection) -> None:
        self._db = connection
        self._runs: dict[str, Run] = {}
        self._changed: dict[str, Run] = {}

    # Runs. One that is loaded twice is the same object, and one that is changed is written by `flush`.

    def run(self, id: str) -> Run | None:
        return self._runs.get(id) or self._one_run("WHERE id = ?", id)

    def latest_run(self, session: str) -> Run | None:
        return self._one_run("WHERE session = ? ORDER BY id DESC LIMIT 1", session)

    def latest_run_named(self, name: str) -> Run | None:
        return self._one_run("WHERE name = ? ORDER BY id DESC LIMIT 1", name)

    def runs(self, limit: int, before: str | None, state: str | None, session: str | None) -> list[Run]:
        filters = {"id < ?": before, "state = ?": state, "session = ?": session}
        given = {clause: value for clause, value in filters.items() if value}
        where = f"WHERE {' AND '.join(given)}" if given else ""
        return self._load_runs(f"{where} ORDER BY id DESC LIMIT ?", *given.values(), limit)

    def idle_runs(self, since: float, limit: int) -> list[Run]:
        return self._load_runs("WHERE ended_at IS NULL AND updated_at < ? AND open_turns = 0 LIMIT ?", since, limit)

    def changing(self, run: Run) -> Run:
        self._runs[run.id] = self._changed[run.id] = run
        return run

    def flush(self, record: Record) -> list[Run]:
        """Write the changed runs with their new events, and return them."""
        for run in self._changed.values():
            self._db.execute(_RUNS.save, _RUNS.to_row(run))
            self._db.executemany(
                "INSERT INTO events (run, seq, type, at, data) VALUES (?, ?, ?, ?, ?)",
                [
                    (run.id, event.seq, event.type, event.at, jsontext.dumps(event.as_stored(record)).decode())
                    for event in run.new_events
                ],
            )
        return list(self._changed.values())

    def events(self, run: str, after: int, limit: int) -> list[Event]:
        rows = self._rows(
            "SELECT seq, type, at, data FROM events WHERE run = ? AND seq > ? ORDER BY seq LIMIT ?", run, after, limit
        )
        return [Event(seq, EventType(type), at, jsontext.loads(data)) for seq, type, at, data in rows]

    def stored_arguments(self, call: ReleasedCall) -> Json:
        """`{"args": ...}`, or nothing if they were not recorded."""
        proposed = self.events(call.run, call.proposed_seq - 1, 1)[0].data
        return {"args": proposed["args"]} if "args" in proposed else {}

    # Turns and calls.

    def turn(self, run: str, number: int) -> Turn:
        return _TURNS.from_row(self._rows(f"{_TURNS.select} WHERE run = ? AND number = ?", run, number)[0])

    def save_turn(self, turn: Turn) -> None:
        self._db.execute(_TURNS.save, _TURNS.to_row(turn))

    def keep_alive(self, turns: Iterable[tuple[str, int]], now: float) -> None:
        self._db.executemany(
            "UPDATE turns SET alive_at = ? WHERE run = ? AND number = ? AND alive_at IS NOT NULL",
            [(now, *turn) for turn in turns],
        )

    def turns_silent_since(self, since: float, limit: int) -> list[Turn]:
        return list(map(_TURNS.from_row, self._rows(f"{_TURNS.select} WHERE alive_at < ? LIMIT ?", since, limit)))

    def calls_of_turn(self, turn: Turn) -> list[ReleasedCall]:
        return self._calls("WHERE run = ? AND turn = ? ORDER BY position", turn.run, turn.number)

    def calls_awaiting_results(self, run: str) -> list[ReleasedCall]:
        return self._calls("WHERE run = ? AND state = ? ORDER BY turn, position", run, CallState.RELEASED)

    def count_answered(self, run: str, thread: int, digest: str) -> int:
        sql = "SELECT count(*) FROM calls WHERE run = ? AND thread = ? AND digest = ? AND state = ?"
        return int(self._rows(sql, run, thread, digest, CallState.ANSWERED)[0][0])

    def save_call(self, call: ReleasedCall) -> None:
        self._db.execute(_CALLS.save, _CALLS.to_row(call))

    # Marks.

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
            "INSERT INTO marks (mark, unclaimed, at, session, run, turn) VALUES (?, TRUE, ?, ?, ?, ?)",
            [(mark, now, run.session, run.id, turn) for mark in marks],
        )

    # Edits.

    def edits(self, session: str) -> dict[str, Edit]:
        rows = self._rows("SELECT anchor, edit FROM edits WHERE session = ? AND edit IS NOT NULL", session)
        return {anchor: Edit(**jsontext.loads(edit)) for anchor, edit in rows}

    def decide_edit(self, session: str, anchor: str, fingerprint: str, edit: Edit | None) -> bool:
        """Record the decision on a result. False if there already is one, which stands."""
        written = self._db.execute(
            "INSERT INTO edits (session, anchor, fingerprint, edit) VALUES (?, ?, ?, ?) ON CONFLICT (session, anchor) "
            "DO UPDATE SET fingerprint = excluded.fingerprint, edit = excluded.edit "
            "WHERE edits.fingerprint <> excluded.fingerprint",
            (session, anchor, fingerprint, edit and jsontext.dumps(asdict(edit)).decode()),
        )
        return bool(written.rowcount)

    def inherit_edits(self, session: str, source: str) -> None:
        self._db.execute(
            "INSERT INTO edits (session, anchor, fingerprint, edit) "
            "SELECT ?, anchor, fingerprint, edit FROM edits WHERE session = ? AND edit IS NOT NULL "
            "ON CONFLICT (session, anchor) DO NOTHING",
            (session, source),
        )

    def _rows(self, sql: str, *values: Any) -> list[Sequence[Any]]:
        rows: list[Sequence[Any]] = self._db.execute(sql, values).fetchall()
        return rows

    def _load_runs(self, clause: str, *values: Any) -> list[Run]:
        rows = self._rows(f"{_RUNS.select} {clause}", *values)
        return [self._runs.get(row[0]) or self._runs.setdefault(row[0], _RUNS.from_row(row)) for row in rows]

    def _one_run(self, clause: str, value: str) -> Run | None:
        return next(iter(self._load_runs(clause, value)), None)

    def _calls(self, clause: str, *values: Any) -> list[ReleasedCall]:
        return list(map(_CALLS.from_row, self._rows(f"{_CALLS.select} {clause}", *values)))
