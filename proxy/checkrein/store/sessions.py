"""What is kept about a session beyond its runs."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any

from checkrein.core import jsontext
from checkrein.core.conversation import ResultStatus
from checkrein.store.queries import Queries

_CALLS_IN_SESSION = (
    "FROM (SELECT run, tool, digest, coalesce(status, '') AS status, 1 AS times FROM calls "
    "WHERE run IN (SELECT id FROM runs WHERE session = ?) "
    "UNION ALL SELECT 'removed', tool, digest, status, times FROM removed_calls WHERE session = ?) AS made"
)


class Topic(StrEnum):
    WORKSPACE = "workspace"
    SCHEMAS = "schemas"  # For requests that continue a provider's thread and do not repeat its tools.


class SessionQueries(Queries):
    def note(self, session: str, topic: Topic) -> Any:
        rows = self._rows("SELECT note FROM session_notes WHERE session = ? AND topic = ?", session, topic)
        return jsontext.loads(rows[0][0]) if rows else None

    def set_note(self, session: str, topic: Topic, note: Any) -> None:
        self._db.execute(
            "INSERT INTO session_notes (session, topic, note) VALUES (?, ?, ?) ON CONFLICT (session, topic) "
            "DO UPDATE SET note = excluded.note WHERE session_notes.note <> excluded.note",
            (session, topic, jsontext.dumps(note).decode()),
        )

    def labels(self, session: str) -> set[str]:
        return {label for (label,) in self._rows("SELECT label FROM labels WHERE session = ?", session)}

    def add_label(self, session: str, label: str) -> bool:
        """False if the session had it."""
        sql = "INSERT INTO labels (session, label) VALUES (?, ?) ON CONFLICT (session, label) DO NOTHING"
        return bool(self._db.execute(sql, (session, label)).rowcount)

    def calls_by_tool_in_session(self, session: str) -> dict[str, int]:
        rows = self._rows(f"SELECT tool, sum(times) {_CALLS_IN_SESSION} GROUP BY tool", session, session)
        return {tool: int(count) for tool, count in rows}

    def tools_that_succeeded(self, session: str) -> set[str]:
        sql = f"SELECT DISTINCT tool {_CALLS_IN_SESSION} WHERE status IN (?, ?)"
        return {tool for (tool,) in self._rows(sql, session, session, ResultStatus.OK, ResultStatus.EMPTY)}

    def runs_that_made(self, session: str, digests: Iterable[str]) -> dict[str, list[str]]:
        """A call that timed out or was never answered may well have had its effect, so it counts."""
        sql = f"SELECT DISTINCT run {_CALLS_IN_SESSION} WHERE digest = ? AND status <> ?"
        return {
            each: [run for (run,) in self._rows(sql, session, session, each, ResultStatus.ERROR)] for each in digests
        }
