"""Turns, and the calls that they released."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from checkrein.core.calls import ToolName
from checkrein.core.conversation import ResultStatus
from checkrein.runs.turns import CallState, ReleasedCall, Turn, stored_name
from checkrein.store.queries import Queries, RunsUnder
from checkrein.store.tables import Table

_TURNS = Table("turns", Turn, key=("run", "number"))
_CALLS = Table("calls", ReleasedCall, key=("run", "turn", "position"))

_MOST_DIGESTS_NAMED = 100  # A statement takes only so many values, and beyond this every call is counted.


class TurnQueries(Queries):
    def turn(self, run: str, number: int) -> Turn:
        return self._select(_TURNS, "WHERE run = ? AND number = ?", run, number)[0]

    def save_turn(self, turn: Turn) -> None:
        self._save(_TURNS, turn)

    def keep_alive(self, turns: Iterable[tuple[str, int]], now: float, if_before: float) -> None:
        self._db.executemany(
            "UPDATE turns SET alive_at = ? WHERE run = ? AND number = ? AND alive_at < ?",
            [(now, *turn, if_before) for turn in turns],
        )

    def turns_silent_since(self, since: float, limit: int) -> list[Turn]:
        return self._select(_TURNS, "WHERE alive_at < ? LIMIT ?", since, limit)

    def spans_of_threads(self, run: str, since: float) -> list[tuple[int, float, float | None]]:
        """Rows of (thread, when it began, when its last turn ended), for the threads that began since then."""
        sql = "SELECT thread, min(started_at), max(ended_at) FROM turns WHERE run = ? GROUP BY thread"
        return [(thread, began, ended) for thread, began, ended in self._rows(sql, run) if began >= since]

    def save_call(self, call: ReleasedCall) -> None:
        self._save(_CALLS, call)

    def calls_of_turn(self, turn: Turn) -> list[ReleasedCall]:
        return self._select(_CALLS, "WHERE run = ? AND turn = ? ORDER BY position", turn.run, turn.number)

    def calls_surely_released(self, session: str) -> list[ReleasedCall]:
        """Some hosts give many calls one id. A call is left out if one with its id was withheld in the session."""
        of_session = "run IN (SELECT id FROM runs WHERE session = ?)"
        calls = self._select(_CALLS, f"WHERE {of_session}", session)
        releasing = {(call.run, call.turn) for call in calls}
        turns = self._select(_TURNS, f"WHERE {of_session} AND withheld <> '[]'", session)
        withheld = {call.id for turn in turns if (turn.run, turn.number) not in releasing for call in turn.withheld}
        return [call for call in calls if call.call_id not in withheld]

    def calls_awaiting_results(self, run: str) -> list[ReleasedCall]:
        return self._select(_CALLS, "WHERE run = ? AND state = ? ORDER BY turn, position", run, CallState.RELEASED)

    def overdue_calls(self, now: float, under: RunsUnder, limit: int) -> list[ReleasedCall]:
        is_under, values = under.condition()
        clause = f"WHERE state = 'released' AND due_at < ? AND (SELECT {is_under} FROM runs WHERE runs.id = calls.run)"
        return self._select(_CALLS, f"{clause} LIMIT ?", now, *values, limit)

    def count_answered(self, run: str, thread: int, digests: set[str]) -> Counter[tuple[str, str]]:
        """How often the thread's calls with these digests have been answered, by namespace and digest."""
        sql = "SELECT namespace, digest, count(*) FROM calls WHERE run = ? AND thread = ? AND state = ?"
        named = list(digests) if len(digests) <= _MOST_DIGESTS_NAMED else []
        among = f" AND digest IN ({', '.join('?' * len(named))})" if named else ""
        rows = self._rows(f"{sql}{among} GROUP BY 1, 2", run, thread, CallState.ANSWERED, *named)
        return Counter({(namespace, digest): int(count) for namespace, digest, count in rows})

    def calls_by_tool_in_run(self, run: str) -> Counter[ToolName]:
        return count_by_tool(self._rows("SELECT tool, namespace, count(*) FROM calls WHERE run = ? GROUP BY 1, 2", run))

    def latest_statuses(self, run: str) -> dict[str, ResultStatus | None]:
        """For each tool that the run called, in each of its spellings, how its last call turned out."""
        rows = self._rows("SELECT tool, namespace, status FROM calls WHERE run = ? ORDER BY turn, position", run)
        return {
            spelling: status and ResultStatus(status)
            for tool, namespace, status in rows
            for spelling in stored_name(tool, namespace).spellings
        }


def count_by_tool(rows: Iterable[Sequence[Any]]) -> Counter[ToolName]:
    counts: Counter[ToolName] = Counter()
    for tool, namespace, count in rows:
        counts[stored_name(tool, namespace)] += int(count)
    return counts
