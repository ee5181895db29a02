"""What an operator has switched on: the pause, and the cancellation of a session."""

from checkrein.store.queries import Queries

PAUSE = "pause"


def cancellation_of(session: str) -> str:
    return f"cancel:{session}"


class SwitchQueries(Queries):
    def is_on(self, switch: str) -> bool:
        return bool(self._rows("SELECT 1 FROM switches WHERE name = ?", switch))

    def turn_on(self, switch: str) -> None:
        self._db.execute("INSERT INTO switches (name) VALUES (?)", (switch,))

    def turn_off(self, switch: str) -> None:
        self._db.execute("DELETE FROM switches WHERE name = ?", (switch,))
