"""What is kept about a session beyond its runs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from enum import StrEnum
from typing import Any

from checkrein.core import jsontext
from checkrein.core.calls import Call, ToolName
from checkrein.core.conversation import ResultStatus
from checkrein.runs.turns import ANY_NAMESPACE, stored_name
from checkrein.store.queries import Queries, batches
from checkrein.store.turns import count_by_tool

_CALLS_IN_SESSION = (
    "FROM (SELECT run, tool, namespace, digest, coalesce(status, '') AS status, 1 AS times FROM calls "
    "WHERE run IN (SELECT id FROM runs WHERE session = ?) "
    "UNION ALL SELECT 'removed', tool, namespace, digest, status, times FROM removed_calls WHERE session = ?) AS made"
)


class SessionNote(StrEnum):
    WORKSPACE = "workspace"
    TEXT_PROTOCOL = "text_protocol"  # For requests that continue a stored reply and do not repeat their prompt.
    LAUNCH = "launch"  # For as long as `exec` runs the session's agent.
    TASK = "task"  # What `eval` asks of the session's agent, and what has come of it.
    DECIDED_HOSTS = "decided_hosts"  # What a person said of the hosts that the running calls connect to.
    UNTOLD_BLOCKS = "untold_blocks"  # Refused connections that the model has not been told of.
    NOTICES = "notices"  # The policy's own wordings that the session's agent has been sent.
    SCHEMAS = "schemas"  # For requests that continue a provider's thread and do not repeat its tools.


class SessionQueries(Queries):
    def note(self, session: str, topic: SessionNote) -> Any:
        rows = self._rows("SELECT note FROM session_notes WHERE session = ? AND topic = ?", session, topic)
        return jsontext.loads(rows[0][0]) if rows else None

    def set_note(self, session: str, topic: SessionNote, note: Any) -> None:
        self._db.execute(
            "INSERT INTO session_notes (session, topic, note) VALUES (?, ?, ?) ON CONFLICT (session, topic) "
            "DO UPDATE SET note = excluded.note WHERE session_notes.note <> excluded.note",
            (session, topic, jsontext.dumps(note).decode()),
        )

    def has_other_teams(self, session: str, team: str) -> bool:
        """Its key may have moved from one team to another."""
        return bool(self._rows("SELECT 1 FROM runs WHERE session = ? AND team <> ? LIMIT 1", session, team))

    def labels(self, session: str) -> set[str]:
        return {label for (label,) in self._rows("SELECT label FROM labels WHERE session = ?", session)}

    def add_label(self, session: str, label: str) -> bool:
        """False if the session had it."""
        sql = "INSERT INTO labels (session, label) VALUES (?, ?) ON CONFLICT (session, label) DO NOTHING"
        return bool(self._db.execute(sql, (session, label)).rowcount)

    def calls_by_tool_in_session(self, session: str) -> Counter[ToolName]:
        sql = f"SELECT tool, namespace, sum(times) {_CALLS_IN_SESSION} GROUP BY 1, 2"
        return count_by_tool(self._rows(sql, session, session))

    def tools_that_succeeded(self, session: str) -> set[str]:
        """The tools with a successful call in the session, in each of their spellings."""
        sql = f"SELECT DISTINCT tool, namespace {_CALLS_IN_SESSION} WHERE status IN (?, ?)"
        rows = self._rows(sql, session, session, ResultStatus.OK, ResultStatus.EMPTY)
        return {spelling for row in rows for spelling in stored_name(*row).spellings}

    def runs_that_made(self, session: str, calls: Sequence[Call]) -> list[list[str]]:
        """For each call, the runs that made it before. One that timed out or got no result may have run, so counts."""
        # The first release stored the digest of all the arguments.
        digests = sorted({digest for call in calls for digest in (call.digest, call.repeat_digest)})
        made: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        select = f"SELECT DISTINCT namespace, digest, run {_CALLS_IN_SESSION} WHERE status <> ? AND digest IN "
        for placeholders, batch in batches(digests):
            sql = select + placeholders
            for namespace, digest, run in self._rows(sql, session, session, ResultStatus.ERROR, *batch):
                made[namespace, digest].append(run)
        return [made[call.tool.namespace, call.repeat_digest] + made[ANY_NAMESPACE, call.digest] for call in calls]
