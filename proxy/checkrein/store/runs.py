"""Runs and their events. A run that is loaded twice is the same object, and `flush` writes those that changed."""

from collections.abc import Sequence
from typing import Any

from checkrein.core import jsontext
from checkrein.core.events import Event, EventType, Record
from checkrein.core.jsontext import Json
from checkrein.core.masking import Masker
from checkrein.runs.costs import Spent
from checkrein.runs.model import Run
from checkrein.runs.turns import ReleasedCall
from checkrein.store.queries import Connection, RunsUnder, batches, newest_first, where
from checkrein.store.replicas import ReplicaQueries
from checkrein.store.run_filter import RunFilter
from checkrein.store.tables import Table
from checkrein.store.totals import TotalQueries

_RUNS = Table("runs", Run, key=("id",), fixed=("session", "name", "key", "team"))
_RUN_BY_ID = f"{_RUNS.select} WHERE id = ?"
# A proxy reports once a second. This leaves room for a busy one, and for the clocks of two machines to differ.
_SILENT_AFTER = 15.0


class RunQueries(TotalQueries, ReplicaQueries):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._runs: dict[str, Run] = {}

    def find_run(self, id: str) -> Run | None:
        if id not in self._runs and (row := self._db.execute(_RUN_BY_ID, (id,)).fetchone()):
            self._runs[id] = _RUNS.from_row(row)
        return self._runs.get(id)

    def runs_starting_with(self, start: str, limit: int, team: str) -> list[Run]:
        ids = "SELECT id FROM runs WHERE substr(id, 1, ?) = ? AND ? IN ('', team) LIMIT ?"
        return self._load_runs(f"WHERE id IN ({ids})", len(start), start, team, limit)

    def run(self, id: str) -> Run:
        run = self.find_run(id)
        assert run is not None
        return run

    def latest_run(self, session: str, before: str | None = None) -> Run | None:
        if before:
            return next(iter(self.runs(1, before, None, session)), None)
        return self._one_run("WHERE session = ? ORDER BY id DESC LIMIT 1", session)

    def latest_run_named(self, name: str, session: str = "", key: str = "", team: str = "") -> Run | None:
        if not name:
            return None
        latest = newest_first(1, None, name=name, session=session, key=key, team=team)
        return next(iter(self._load_runs(*latest)), None)

    def runs(self, limit: int, before: str | None, state: str | None, session: str | None) -> list[Run]:
        return self.matching_runs(RunFilter(state, session), limit, before)

    def matching_runs(self, only: RunFilter, limit: int, before: str | None) -> list[Run]:
        """The newest first."""
        conditions = only.conditions() | ({"id < ?": before} if before else {})
        return self._load_runs(f"{where(conditions)} ORDER BY id DESC LIMIT ?", *conditions.values(), limit)

    def forget_loaded_runs(self) -> None:
        """For a reader that goes through more runs than it should keep in memory."""
        self._runs.clear()

    def is_served(self, now: float) -> bool:
        """Whether any proxy is there to carry on the open runs."""
        heard_from = self._rows("SELECT id FROM replicas WHERE alive_at > ?", now - _SILENT_AFTER)
        return any(not self.has_left(replica) for (replica,) in heard_from)

    def open_runs(self, session: str) -> list[Run]:
        return self._load_runs("WHERE session = ? AND ended_at IS NULL", session)

    def idle_runs(self, since: float, under: RunsUnder, limit: int) -> list[Run]:
        clause = "WHERE ended_at IS NULL AND updated_at < ? AND open_turns = '[]' AND held_turns = '[]'"
        is_under, values = under.condition()
        return self._load_runs(f"{clause} AND {is_under} LIMIT ?", since, *values, limit)

    def latest_seqs(self, ids: Sequence[str]) -> dict[str, int]:
        sql = "SELECT id, seq FROM runs WHERE id IN "
        return {run: seq for placeholders, batch in batches(ids) for run, seq in self._rows(sql + placeholders, *batch)}

    def spent_in_session(self, run: Run) -> Spent:
        """What the session has spent, counting `run` as it is in memory and the others as they are stored."""
        rows = self._rows(
            "SELECT sum(turns), sum(tool_calls), sum(input_tokens + output_tokens + reserved_tokens), "
            "sum(micro_usd + reserved_micro_usd), sum(seconds) FROM runs WHERE session = ? AND id <> ? "
            "UNION ALL SELECT turns, tool_calls, tokens, micro_usd, seconds FROM removed_runs WHERE session = ?",
            *(run.session, run.id, run.session),
        )
        columns = zip(run.spent, *rows, strict=True)
        return Spent._make(own + type(own)(sum(filter(None, others))) for own, *others in columns)

    def stop_clocks(self, now: float) -> None:
        sql = "UPDATE runs SET seconds = seconds + ? - updated_at, updated_at = ?"
        sql += " WHERE ended_at IS NULL AND held_turns = '[]' AND updated_at < ?"
        self._db.execute(sql, (now, now, now))

    def restart_clocks(self, now: float) -> None:
        """The time since they were stopped counts toward neither `time` nor `idle`."""
        self._db.execute("UPDATE runs SET updated_at = ? WHERE ended_at IS NULL", (now,))

    def add_run(self, run: Run) -> Run:
        self._runs[run.id] = run
        return run

    def contended(self) -> set[str]:
        """The sessions and keys that other transactions may be changing too."""
        return self._contended | {run.session for run in self._runs.values()}

    def lock_sessions(self) -> None:
        self._db.executemany(
            "INSERT INTO session_versions (session, version) VALUES (?, 1) "
            "ON CONFLICT (session) DO UPDATE SET version = session_versions.version + 1",
            sorted({(run.session,) for run in self._changed()}),
        )

    def flush(self, record: Record, masker: Masker) -> list[Run]:
        """Write the changed runs with their new events, and return them."""
        changed = self._changed()
        for run in changed:
            self._save(_RUNS, run)
            for event in run.new_events:
                event.mask(masker)
            self._db.executemany(
                "INSERT INTO events (run, seq, type, at, data) VALUES (?, ?, ?, ?, ?)",
                [
                    (run.id, event.seq, event.type, event.at, jsontext.dumps(event.as_stored(record, masker)).decode())
                    for event in run.new_events
                ],
            )
        return changed

    def events(self, run: str, after: int, limit: int) -> list[Event]:
        sql = "SELECT seq, type, at, data FROM events WHERE run = ? AND seq > ? ORDER BY seq LIMIT ?"
        rows = self._rows(sql, run, after, limit)
        return [Event(seq, EventType(type), at, jsontext.loads(data)) for seq, type, at, data in rows]

    def last_ending(self, run: str) -> Json:
        """The data of the event with which the run last ended, or nothing."""
        sql = "SELECT data FROM events WHERE run = ? AND type IN (?, ?) ORDER BY seq DESC LIMIT 1"
        rows = self._rows(sql, run, EventType.RUN_COMPLETED.value, EventType.RUN_STOPPED.value)
        return next((jsontext.loads(data) for (data,) in rows), {})

    def stored_arguments(self, call: ReleasedCall) -> Json:
        """`{"args": ...}`, or nothing if they were not recorded."""
        proposed = self.events(call.run, call.proposed_seq - 1, 1)
        return {"args": proposed[0].data["args"]} if proposed and "args" in proposed[0].data else {}

    def _changed(self) -> list[Run]:
        return [run for run in self._runs.values() if run.is_changed]

    def _load_runs(self, clause: str, *values: Any) -> list[Run]:
        rows = self._rows(f"{_RUNS.select} {clause}", *values)
        return [self._runs.get(row[0]) or self._runs.setdefault(row[0], _RUNS.from_row(row)) for row in rows]

    def _one_run(self, clause: str, value: str) -> Run | None:
        return next(iter(self._load_runs(clause, value)), None)
