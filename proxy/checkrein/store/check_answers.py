"""What checks, and people, have said of a session's texts. Each is kept under a digest, and no text is."""

from collections.abc import Iterable

from checkrein.store.queries import Queries, batches


class CheckAnswerQueries(Queries):
    def check_answers(self, session: str, keys: Iterable[str]) -> dict[str, bool]:
        """Whether it fired, for each key that has an answer."""
        sql = "SELECT key, fired FROM check_answers WHERE session = ? AND key IN "
        return {
            key: bool(fired)
            for placeholders, batch in batches(sorted(set(keys)))
            for key, fired in self._rows(sql + placeholders, session, *batch)
        }

    def save_check_answer(self, session: str, key: str, fired: bool) -> None:
        """Of two answers that were asked for at the same time, the first stands."""
        self._db.execute("INSERT INTO check_answers VALUES (?, ?, ?) ON CONFLICT DO NOTHING", (session, key, fired))
