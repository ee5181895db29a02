"""A session's facts, and the hashed words of what was said in it. Both are bounded."""

from collections.abc import Sequence
from typing import Any

from checkrein.core import jsontext
from checkrein.core.jsontext import Json
from checkrein.store.queries import Queries

MOST_VALUES = 5000  # In a session. Sums are never forgotten, since that would put them back to 0.
MOST_TEXTS = 2000
MAX_SEEN_BYTES = 4_000_000

_TEXT_COLUMNS = "speaker, words, tool, namespace, echoed"


class MemoryQueries(Queries):
    def facts(self, session: str) -> dict[tuple[str, str], str]:
        """By name and key, the oldest first."""
        rows = self._rows("SELECT name, key, value FROM facts WHERE session = ? ORDER BY at, name, key", session)
        return {(name, key): value for name, key, value in rows}

    def fact(self, session: str, name: str, key: str) -> str | None:
        rows = self._rows("SELECT value FROM facts WHERE session = ? AND name = ? AND key = ?", session, name, key)
        return rows[0][0] if rows else None

    def shown_facts(self, session: str) -> list[Json]:
        """With their secrets masked, so that they can be shown where no policy is at hand."""
        rows = self._rows("SELECT shown FROM facts WHERE session = ? ORDER BY name, at, key", session)
        return [jsontext.loads(shown) for (shown,) in rows]

    def save_fact(self, session: str, name: str, key: str, value: str, shown: Json, now: float) -> None:
        """An empty value removes it."""
        is_sum = shown["is_sum"]
        self._db.execute("DELETE FROM facts WHERE session = ? AND name = ? AND key = ?", (session, name, key))
        if value:
            row = (session, name, key, value, is_sum, jsontext.dumps(shown).decode(), now)
            self._db.execute("INSERT INTO facts VALUES (?, ?, ?, ?, ?, ?, ?)", row)
        newest = "SELECT at FROM facts WHERE session = ? AND NOT is_sum ORDER BY at DESC LIMIT 1 OFFSET ?"
        if not is_sum and (too_old := self._rows(newest, session, MOST_VALUES)):
            self._db.execute("DELETE FROM facts WHERE session = ? AND NOT is_sum AND at <= ?", (session, too_old[0][0]))

    def seen_texts(self, session: str) -> list[Sequence[Any]]:
        """Rows of (speaker, words, tool, namespace, echoed), the oldest first."""
        return self._rows(f"SELECT {_TEXT_COLUMNS} FROM seen_texts WHERE session = ? ORDER BY number", session)

    def has_seen(self, session: str, digest: str = "") -> bool:
        """That text, or with no digest any."""
        sql = "SELECT 1 FROM seen_texts WHERE session = ?"
        return bool(
            self._rows(f"{sql} AND digest = ?", session, digest) if digest else self._rows(f"{sql} LIMIT 1", session)
        )

    def add_seen_text(self, session: str, digest: str, row: Sequence[Any], is_trusted: bool, number: int = 0) -> None:
        """`row` is as `seen_texts` gives it. Without a number, it is the newest."""
        newest = "SELECT coalesce(max(number), 0) + 1 FROM seen_texts WHERE session = ?"
        self._db.execute(
            f"INSERT INTO seen_texts (session, digest, number, size, is_trusted, {_TEXT_COLUMNS}) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (session, digest) DO NOTHING",
            (session, digest, number or self._rows(newest, session)[0][0], len(row[1]) + len(row[4]), is_trusted, *row),
        )

    def forget_seen_texts(self, session: str) -> int:
        """Make room: what grounds nothing goes first, then results, then what people wrote, each the oldest first.

        Returns the number of the oldest that was removed, or 0.
        """
        rows = self._rows(
            "SELECT digest, number, size FROM seen_texts WHERE session = ? AND size > 0 "
            "ORDER BY is_trusted, speaker <> 'tool', number",
            session,
        )
        total, removed = sum(size for *_, size in rows), list[Sequence[Any]]()
        while total > MAX_SEEN_BYTES or len(rows) - len(removed) > MOST_TEXTS:
            removed.append(rows[len(removed)])
            total -= removed[-1][2]
        self._db.executemany(
            "DELETE FROM seen_texts WHERE session = ? AND digest = ?", [(session, row[0]) for row in removed]
        )
        return int(min((row[1] for row in removed), default=0))

    def inherit_memory(self, session: str, parent_session: str) -> None:
        """For a history that has moved to a session which has none of its own."""
        for table, columns in (
            ("facts", "name, key, value, is_sum, shown, at"),
            ("seen_texts", "digest, number, speaker, tool, namespace, size, is_trusted, words, echoed"),
        ):
            self._db.execute(
                f"INSERT INTO {table} SELECT ?, {columns} FROM {table} WHERE session = ? ON CONFLICT DO NOTHING",
                (session, parent_session),
            )
