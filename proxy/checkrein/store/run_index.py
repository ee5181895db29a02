"""Keeping the index of runs: an entry for each run, a row for each call, and the sums of the entries over time.

A turn writes none of it. It is brought up to date in batches, and a reader works out in memory whatever it still lacks,
so what is read is exact at every moment.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from checkrein.core import jsontext
from checkrein.runs.indexing import (
    INDEXED_EVENTS,
    EarlierCallError,
    IndexEntry,
    IndexUpdate,
    RunFigures,
    StoredEvent,
    updated_entry,
)
from checkrein.runs.rollups import CELL_SECONDS, MINUTE, Counts, add_counts
from checkrein.store.queries import Queries, batches, where

ALL_TEAMS = ""
QUIET_AFTER = 3.0  # Seconds.
_MANY_EVENTS = 200
_ENTRY_COLUMNS = ", ".join(IndexEntry._fields)

# Each of these is a part of the index `unfinished_runs`.
_OPEN = "ended_at IS NULL"
_OPEN_AND_UNMARKED = "ended_at IS NULL AND indexed_seq < seq"
_ENDED_AND_UNMARKED = "ended_at > -1 AND indexed_seq < seq"

_EVENTS_LACKING = "seq - coalesce((SELECT seq FROM run_index WHERE run = id), -1)"
_IS_INDEXED_EVENT = (
    f"(type IN ({', '.join(repr(type.value) for type in INDEXED_EVENTS)}) "
    """OR (type = 'turn.started' AND data LIKE '%"prompt":["%'))"""
)
_SAVE_ENTRY = (
    f"INSERT INTO run_index ({_ENTRY_COLUMNS}) VALUES ({', '.join('?' * len(IndexEntry._fields))}) "
    f"ON CONFLICT (run) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in IndexEntry._fields[1:])}"
)


class IndexQueries(Queries):
    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """For a reader in no transaction, which could miss a run that was indexed between two of its queries."""
        self._db.execute("BEGIN", ())
        try:
            yield
        finally:
            self._db.execute("ROLLBACK", ())

    def runs_to_index(self, now: float, limit: int) -> dict[str, int]:
        """Each with the number of events that its entry lacks. A busy run waits until it has many."""
        select = f"SELECT id, {_EVENTS_LACKING} FROM runs WHERE "
        rows = self._rows(f"{select}{_ENDED_AND_UNMARKED} ORDER BY ended_at LIMIT ?", limit)
        is_due = f"(updated_at < ? OR {_EVENTS_LACKING} > {_MANY_EVENTS})"
        rows += self._rows(f"{select}{_OPEN_AND_UNMARKED} AND {is_due} LIMIT ?", now - QUIET_AFTER, limit - len(rows))
        return dict(map(tuple, rows))

    def index_runs(self, ids: Sequence[str], now: float) -> None:
        # Another task or replica may have been here first.
        updates = [each for each in self._updates(ids) if each.entry != each.stored]
        self._add_to_rollups(each for update in updates for each in ((update.stored, -1), (update.entry, 1)))
        self._db.executemany(_SAVE_ENTRY, [each.entry for each in updates])
        replaced = [(each.entry.run,) for each in updates if each.replaces_calls]
        self._db.executemany("DELETE FROM call_index WHERE run = ?", replaced)
        self._db.executemany(
            "INSERT INTO call_index (run, seq, verdict_seq, tags, text) VALUES (?, ?, ?, ?, ?)",
            [call for each in updates for call in each.calls],
        )
        # A busy run is left unmarked: on PostgreSQL, writing its row would conflict with its turns.
        mark = "UPDATE runs SET indexed_seq = seq WHERE (ended_at IS NOT NULL OR updated_at < ?) AND id IN "
        for placeholders, batch in batches(ids):
            self._db.execute(mark + placeholders, [now - QUIET_AFTER, *batch])

    def remove_from_rollups(self, ids: Sequence[str]) -> None:
        self._add_to_rollups((entry, -1) for entry in self._entries(ids).values())

    def _unindexed(self, conditions: dict[str, object], with_all_open: bool = False) -> list[str]:
        """The matching runs that may have changed since their entries were made, the newest first."""
        parts = [_ENDED_AND_UNMARKED, _OPEN if with_all_open else _OPEN_AND_UNMARKED]
        # Left to itself, the planner would go through every run of a key.
        unindexed = " UNION ALL ".join(f"SELECT id FROM runs WHERE {part}" for part in parts)
        sql = f"SELECT id FROM runs {where([f'id IN ({unindexed})', *conditions])}"
        return sorted((id for (id,) in self._rows(sql, *conditions.values())), reverse=True)

    def _updates(self, ids: Sequence[str], is_served: bool = True) -> Iterator[IndexUpdate]:
        """What would bring each run's entry up to date, in the order of `ids`. Nothing is written."""
        for placeholders, batch in batches(ids, 200):
            sql = f"SELECT {', '.join(RunFigures._fields)} FROM runs WHERE id IN {placeholders}"
            runs = {row[0]: RunFigures(*row) for row in self._rows(sql, *batch)}
            entries, events = self._entries(batch), self._events_to_index(placeholders, batch)
            for run in filter(None, map(runs.get, batch)):
                stored, replaces_calls = entries.get(run.id) or IndexEntry(run.id), False
                try:
                    entry, calls = updated_entry(run, stored, events[run.id], is_served)
                except EarlierCallError:
                    sql = f"SELECT seq, type, at, data FROM events WHERE run = ? AND {_IS_INDEXED_EVENT} ORDER BY seq"
                    every = map(tuple, self._rows(sql, run.id))
                    (entry, calls), replaces_calls = updated_entry(run, IndexEntry(run.id), every, is_served), True
                yield IndexUpdate(stored, entry, calls, replaces_calls)

    def _entries(self, ids: Sequence[str]) -> dict[str, IndexEntry]:
        sql = f"SELECT {_ENTRY_COLUMNS} FROM run_index WHERE run IN "
        return {row[0]: IndexEntry(*row) for marks, batch in batches(ids) for row in self._rows(sql + marks, *batch)}

    def _events_to_index(self, placeholders: str, ids: Sequence[str]) -> defaultdict[str, list[StoredEvent]]:
        rows = self._rows(
            "SELECT id, events.seq, type, at, data FROM runs LEFT JOIN run_index ON run_index.run = id "
            f"CROSS JOIN events WHERE id IN {placeholders} AND events.run = id "
            f"AND events.seq > coalesce(run_index.seq, 0) AND {_IS_INDEXED_EVENT}",
            *ids,
        )
        events: defaultdict[str, list[StoredEvent]] = defaultdict(list)
        for run, seq, type, at, data in sorted(map(tuple, rows)):
            events[run].append((seq, type, at, data))
        return events

    def _add_to_rollups(self, signed_entries: Iterable[tuple[IndexEntry, int]]) -> None:
        minutes: defaultdict[tuple[str, int], Counts] = defaultdict(dict)
        for entry, sign in signed_entries:
            entry.add_to(minutes[entry.team, int(entry.started_at) // MINUTE * MINUTE], sign)
        cells: defaultdict[tuple[str, int, int], Counts] = defaultdict(dict)
        for (its_team, minute), counts in minutes.items():
            for team in {its_team, ALL_TEAMS} if counts else ():
                for seconds in CELL_SECONDS:
                    add_counts(cells[team, seconds, minute // seconds * seconds], counts)
        # In order, so that two replicas cannot deadlock.
        this_cell, ordered = "FROM rollups WHERE team = ? AND seconds = ? AND since = ?", sorted(cells.items())
        for cell, counts in ordered:
            for (stored,) in self._rows(f"SELECT counts {this_cell}", *cell):
                add_counts(counts, jsontext.loads(stored))
        self._db.executemany(
            "INSERT INTO rollups (team, seconds, since, counts) VALUES (?, ?, ?, ?) "
            "ON CONFLICT (team, seconds, since) DO UPDATE SET counts = excluded.counts",
            [(*cell, jsontext.dumps(counts).decode()) for cell, counts in ordered if counts],
        )
        self._db.executemany(f"DELETE {this_cell}", [cell for cell, counts in ordered if not counts])
