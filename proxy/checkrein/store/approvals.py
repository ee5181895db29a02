"""Approvals and held replies."""

from checkrein.core import jsontext
from checkrein.core.events import Event, EventType
from checkrein.runs.approvals import Approval, ApprovalScope, ApprovalState, HeldReply, Hold
from checkrein.store.queries import Queries, newest_first
from checkrein.store.tables import Table

_APPROVALS = Table("approvals", Approval, key=("id",))
_HOLDS = Table("holds", Hold, key=("run", "turn"))
_REPLIES = Table("holds", HeldReply, key=("run", "turn"))
_TEAM = "(SELECT team FROM runs WHERE runs.id = approvals.run)"


class ApprovalQueries(Queries):
    def save_approval(self, approval: Approval) -> None:
        self._save(_APPROVALS, approval)

    def find_approval(self, id: str) -> Approval | None:
        return self._first(_APPROVALS, "WHERE id = ?", id)

    def approvals_starting_with(self, start: str, limit: int, team: str) -> list[Approval]:
        clause = f"WHERE substr(id, 1, ?) = ? AND ? IN ('', {_TEAM}) LIMIT ?"
        return self._select(_APPROVALS, clause, len(start), start, team, limit)

    def approvals(
        self, limit: int, before: str | None, state: str | None, run: str | None, team: str = ""
    ) -> list[Approval]:
        return self._select(_APPROVALS, *newest_first(limit, before, state=state, run=run, **{_TEAM: team}))

    def count_pending_approvals(self, team: str) -> int:
        sql = f"SELECT count(*) FROM approvals WHERE state = 'pending' AND (? = '' OR ? = {_TEAM})"
        return int(self._rows(sql, team, team)[0][0])

    def latest_ended_approvals(self, limit: int, team: str) -> list[Approval]:
        """By when they stopped being pending, however long before that they were asked for."""
        clause = f"WHERE state <> 'pending' AND (? = '' OR ? = {_TEAM}) ORDER BY coalesce(decided_at, closed_at) DESC"
        return self._select(_APPROVALS, f"{clause} LIMIT ?", team, team, limit)

    def events_that_closed(self, approval: Approval) -> list[Event]:
        """Those of the transaction that closed it, all of which have its time."""
        sql = "SELECT seq, type, at, data FROM events WHERE run = ? AND at = ? ORDER BY seq"
        rows = self._rows(sql, approval.run, approval.closed_at) if approval.closed_at else []
        return [Event(seq, EventType(type), at, jsontext.loads(data)) for seq, type, at, data in rows]

    def approvals_of_turn(self, run: str, turn: int) -> list[Approval]:
        return self._select(_APPROVALS, "WHERE run = ? AND turn = ? ORDER BY id", run, turn)

    def standing_approvals(self, run: str) -> list[Approval]:
        clause = "WHERE run = ? AND state = ? AND scope <> ?"
        return self._select(_APPROVALS, clause, run, ApprovalState.APPROVED, ApprovalScope.CALL)

    def open_approvals(self, session: str) -> list[Approval]:
        return self._select(_APPROVALS, "WHERE session = ? AND closed_at IS NULL ORDER BY id", session)

    def unattended_approvals(self, session: str) -> list[Approval]:
        """The open approvals that no agent is waiting on."""
        attended = "SELECT 1 FROM holds WHERE holds.run = approvals.run AND holds.turn = approvals.turn AND attended"
        clause = f"WHERE session = ? AND closed_at IS NULL AND NOT EXISTS ({attended}) ORDER BY id"
        return self._select(_APPROVALS, clause, session)

    def pending_approvals(self, now: float) -> dict[str, tuple[int, float]]:
        """For each team that has any, the number of pending approvals and the age of the oldest."""
        sql = f"SELECT {_TEAM}, count(*), min(requested_at) FROM approvals WHERE state = ? GROUP BY 1"
        return {team or "": (count, now - oldest) for team, count, oldest in self._rows(sql, ApprovalState.PENDING)}

    def lapsed_approvals(self, now: float, limit: int) -> list[Approval]:
        return self._select(_APPROVALS, "WHERE closed_at IS NULL AND expires_at <= ? LIMIT ?", now, limit)

    def add_hold(self, hold: Hold) -> None:
        """The hold has no reply until `keep_reply` gives it one."""
        self._db.execute(
            "INSERT INTO holds (run, turn, first_seq, deadline, expires_at, attended, replica, in_chat, "
            "request, fingerprint, status, headers, body) VALUES (?, ?, ?, ?, ?, ?, ?, ?, '', '', 0, '[]', ?)",
            (*_HOLDS.to_row(hold), b""),
        )

    def keep_reply(self, reply: HeldReply) -> None:
        run, turn, *values = _REPLIES.to_row(reply)
        self._db.execute(
            "UPDATE holds SET request = ?, fingerprint = ?, status = ?, headers = ?, body = ?, attempts = ?, form = ? "
            "WHERE run = ? AND turn = ?",
            (*values, run, turn),
        )

    def held_reply(self, hold: Hold) -> HeldReply:
        return self._select(_REPLIES, "WHERE run = ? AND turn = ?", hold.run, hold.turn)[0]

    def find_hold(self, run: str, turn: int) -> Hold | None:
        return self._first(_HOLDS, "WHERE run = ? AND turn = ?", run, turn)

    def move_to_chat(self, hold: Hold) -> None:
        sql = "UPDATE holds SET in_chat = TRUE, attended = FALSE, replica = '' WHERE run = ? AND turn = ?"
        self._db.execute(sql, (hold.run, hold.turn))

    def holds_for(self, request: str) -> list[Hold]:
        return self._select(_HOLDS, "WHERE request = ? ORDER BY deadline", request)

    def lapsed_holds(self, now: float, limit: int) -> list[Hold]:
        return self._select(_HOLDS, "WHERE NOT attended AND expires_at <= ? LIMIT ?", now, limit)

    def unattended_pending_holds(self, session: str, except_for: str) -> list[Hold]:
        """The holds with a pending approval and no agent waiting, other than those of the request `except_for`."""
        pending = "SELECT run, turn FROM approvals WHERE session = ? AND closed_at IS NULL AND state = ?"
        clause = f"WHERE (run, turn) IN ({pending}) AND NOT attended AND request <> ?"
        return self._select(_HOLDS, clause, session, ApprovalState.PENDING, except_for)

    def awaited_turns(self, run: str) -> list[int]:
        """The held turns that an agent is connected for, or that have been asked about in its chat."""
        return [turn for (turn,) in self._rows("SELECT turn FROM holds WHERE run = ? AND (attended OR in_chat)", run)]

    def set_waiting_replica(self, run: str, turn: int, replica: str) -> None:
        """Record which replica the waiting agent is connected to. An empty name means that none is waiting."""
        sql = "UPDATE holds SET attended = ?, replica = ? WHERE run = ? AND turn = ?"
        self._db.execute(sql, (bool(replica), replica, run, turn))

    def holds_attended_by(self, replica: str) -> set[tuple[str, int]]:
        return {
            (run, turn)
            for run, turn in self._rows("SELECT run, turn FROM holds WHERE attended AND replica = ?", replica)
        }

    def remove_hold(self, hold: Hold) -> None:
        self._db.execute("DELETE FROM holds WHERE run = ? AND turn = ?", (hold.run, hold.turn))
