"""Background turns, and conversations that a provider keeps."""

from checkrein.runs.background import BackgroundTurn, Conversation
from checkrein.store.queries import Queries, RunsUnder
from checkrein.store.tables import Table

_TURNS = Table("background_turns", BackgroundTurn, key=("run", "turn"), fixed=("reply",))
_CONVERSATIONS = Table("conversations", Conversation, key=("id",))


class BackgroundQueries(Queries):
    def background_turn(self, reply: str) -> BackgroundTurn | None:
        return self._first(_TURNS, "WHERE reply = ? ORDER BY run DESC, turn DESC", reply)

    def save_background_turn(self, turn: BackgroundTurn) -> None:
        self._save(_TURNS, turn)

    def overdue_background_turns(self, now: float, under: RunsUnder, limit: int) -> list[BackgroundTurn]:
        is_under, values = under.condition()
        clause = f"WHERE due_at < ? AND (SELECT {is_under} FROM runs WHERE runs.id = background_turns.run)"
        return self._select(_TURNS, f"{clause} LIMIT ?", now, *values, limit)

    def conversation(self, id: str) -> Conversation | None:
        return self._first(_CONVERSATIONS, "WHERE id = ?", id)

    def save_conversation(self, conversation: Conversation) -> None:
        self._save(_CONVERSATIONS, conversation)
