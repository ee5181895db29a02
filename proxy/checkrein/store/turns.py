"""Turns, and the calls that they released."""

from collections.abc import Iterable

from checkrein.core.conversation import ResultStatus
from checkrein.runs.model import CallState, ReleasedCall, Turn
from checkrein.store.queries import Queries
from checkrein.store.tables import Table

_TURNS = Table("turns", Turn, key=("run", "number"))
_CALLS = Table("calls", ReleasedCall, key=("run", "turn", "position"))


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
        """Each thread that began since then, with when it began and when its last turn ended."""
        sql = "SELECT thread, min(started_at), max(ended_at) FROM turns WHERE run = ? GROUP BY thread"
        return [(thread, began, ended) for thread, began, ended in self._rows(sql, run) if began >= since]

    def save_call(self, call: ReleasedCall) -> None:
        self._save(_CALLS, call)

    def calls_of_turn(self, turn: Turn) -> list[ReleasedCall]:
        return self._select(_CALLS, "WHERE run = ? AND turn = ? ORDER BY position", turn.run, turn.number)

    def calls_awaiting_results(self, run: str) -> list[ReleasedCall]:
        return self._select(_CALLS, "WHERE run = ? AND state = ? ORDER BY turn, position", run, CallState.RELEASED)

    def overdue_calls(self, now: float, limit: int) -> list[ReleasedCall]:
        return self._select(_CALLS, "WHERE state = 'released' AND due_at < ? LIMIT ?", now, limit)

    def count_answered(self, run: str, thread: int, digest: str) -> int:
        sql = "SELECT count(*) FROM calls WHERE run = ? AND thread = ? AND digest = ? AND state = ?"
        return int(self._rows(sql, run, thread, digest, CallState.ANSWERED)[0][0])

    def calls_by_tool_in_run(self, run: str) -> dict[str, int]:
        rows = self._rows("SELECT tool, count(*) FROM calls WHERE run = ? GROUP BY tool", run)
        return {tool: int(count) for tool, count in rows}

    def latest_statuses(self, run: str) -> dict[str, ResultStatus | None]:
        """For each tool that the run called, how its last call turned out."""
        rows = self._rows("SELECT tool, status FROM calls WHERE run = ? ORDER BY turn, position", run)
        return {tool: status and ResultStatus(status) for tool, status in rows}
