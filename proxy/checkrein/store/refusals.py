"""Digests of refused messages. They are rows of `edits` with no edit, under a scope in place of a session."""

from collections.abc import Iterable

from checkrein.runs.refused_messages import REFUSED_KEY, Refusal
from checkrein.store.queries import Queries

REFUSALS_KEPT = 1000

_OF_SCOPE = "FROM edits WHERE session = ? AND edit IS NULL AND anchor LIKE ?"
_ANY_REFUSAL = f"{REFUSED_KEY}%"
# Every scope starts with REFUSED_KEY. The bounds are letters alone, since PostgreSQL's collations may skip a slash.
_AROUND_ALL_SCOPES = ("refused", "refusee")


class RefusalQueries(Queries):
    def refusals(self, scope: str) -> dict[Refusal, float]:
        """Each with its time."""
        rows = self._rows(f"SELECT anchor, fingerprint {_OF_SCOPE}", scope, _ANY_REFUSAL)
        return {Refusal.from_key(key): float(at) for key, at in rows}

    def add_refusals(self, scope: str, refusals: Iterable[Refusal], now: float) -> None:
        self._db.executemany(
            "INSERT INTO edits (session, anchor, fingerprint) VALUES (?, ?, ?) "
            "ON CONFLICT (session, anchor) DO UPDATE SET fingerprint = excluded.fingerprint",
            [(scope, each.key, _sortable(now)) for each in refusals],
        )
        newest_too_old = f"SELECT fingerprint {_OF_SCOPE} ORDER BY fingerprint DESC LIMIT 1 OFFSET ?"
        for (at,) in self._rows(newest_too_old, scope, _ANY_REFUSAL, REFUSALS_KEPT):
            if at != _sortable(now):
                self._db.execute(f"DELETE {_OF_SCOPE} AND fingerprint <= ?", (scope, _ANY_REFUSAL, at))

    def remove_refusals(self, before: float) -> None:
        sql = "DELETE FROM edits WHERE session > ? AND session < ? AND anchor LIKE ? AND fingerprint < ?"
        self._db.execute(sql, (*_AROUND_ALL_SCOPES, _ANY_REFUSAL, _sortable(max(before, 0))))


def _sortable(at: float) -> str:
    return f"{at:018.6f}"
