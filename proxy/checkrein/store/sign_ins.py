"""The console's links that have been used, and its cookies that have been signed out."""

from checkrein.store.queries import Queries

# A replica whose clock is behind would still accept one that has expired by ours.
_CLOCK_ALLOWANCE = 86400


class SignInQueries(Queries):
    def is_ticket_spent(self, id: str) -> bool:
        return bool(self._rows("SELECT 1 FROM spent_tickets WHERE id = ?", id))

    def spend_ticket(self, id: str, expires_at: float, now: float) -> bool:
        """False if it was spent already."""
        self._db.execute("DELETE FROM spent_tickets WHERE expires_at < ?", (now - _CLOCK_ALLOWANCE,))
        sql = "INSERT INTO spent_tickets (id, expires_at) VALUES (?, ?) ON CONFLICT DO NOTHING"
        return bool(self._db.execute(sql, (id, expires_at)).rowcount)
