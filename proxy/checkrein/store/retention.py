"""Removing old runs."""

from checkrein.runs.keys import DAY
from checkrein.runs.model import new_id
from checkrein.store.refusals import RefusalQueries
from checkrein.store.run_index import IndexQueries

_RUN_TABLES = (
    "events",
    "turns",
    "calls",
    "marks",
    "approvals",
    "holds",
    "run_index",
    "call_index",
    "keyed_replies",
    "background_turns",
)
_SESSION_TABLES = (
    "edits",
    "labels",
    "facts",
    "seen_texts",
    "check_answers",
    "session_notes",
    "session_versions",
    "removed_runs",
    "removed_calls",
)
_MONTH = 31 * DAY
_SUMS = ("turns", "tool_calls", "tokens", "micro_usd", "seconds")
_KEEP_SUMS = (
    "INSERT INTO removed_runs SELECT session, turns, tool_calls, input_tokens + output_tokens, micro_usd, seconds "
    "FROM runs WHERE id = ? ON CONFLICT (session) DO UPDATE SET "
    + ", ".join(f"{each} = removed_runs.{each} + excluded.{each}" for each in _SUMS)
)
_KEEP_CALLS = (
    "INSERT INTO removed_calls SELECT session, tool, namespace, digest, coalesce(status, ''), count(*) "
    "FROM calls JOIN runs ON id = run WHERE run = ? GROUP BY 1, 2, 3, 4, 5 "
    "ON CONFLICT (session, tool, namespace, digest, status) "
    "DO UPDATE SET times = removed_calls.times + excluded.times"
)


class RetentionQueries(IndexQueries, RefusalQueries):
    def remove_runs(self, before: float, session_idle_since: float, limit: int) -> int:
        """A session's last run is how its next request finds it, so that stays for as long as the session is live."""
        old = self._rows(
            "SELECT id, session FROM runs WHERE id < ? AND ended_at IS NOT NULL AND updated_at < ? "
            "AND open_turns = '[]' AND (updated_at < ? OR EXISTS "
            "(SELECT 1 FROM runs later WHERE later.session = runs.session AND later.id > runs.id)) LIMIT ?",
            *(new_id("run", max(before, 0)), before, session_idle_since, limit),
        )
        run_ids = [(run_id,) for run_id, _ in old]
        for sql in (_KEEP_SUMS, _KEEP_CALLS):
            self._db.executemany(sql, run_ids)
        self.remove_from_rollups([run_id for run_id, _ in old])
        for table in _RUN_TABLES:
            self._db.executemany(f"DELETE FROM {table} WHERE run = ?", run_ids)
        self._db.executemany("DELETE FROM runs WHERE id = ?", run_ids)
        sessions = {session for _, session in old}
        emptied = [(each,) for each in sessions if not self._rows("SELECT 1 FROM runs WHERE session = ? LIMIT 1", each)]
        for table in _SESSION_TABLES:
            self._db.executemany(f"DELETE FROM {table} WHERE session = ?", emptied)
        return len(old)

    def remove_sums(self, before: float) -> None:
        """Sums are small and serve a month's budgets, so they are kept a month longer than runs."""
        self.remove_refusals(before)
        before -= _MONTH
        self._db.execute("DELETE FROM baselines WHERE at < ?", (before,))
        self._db.execute("DELETE FROM conversations WHERE used_at < ?", (before,))
        self._db.execute("DELETE FROM key_usage WHERE day < ?", (int(before // DAY),))
