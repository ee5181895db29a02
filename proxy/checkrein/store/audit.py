"""The audit trail. Nothing changes or removes an entry."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from checkrein.runs.audit import Actor, AuditAction, AuditEntry
from checkrein.runs.model import new_id
from checkrein.store.queries import where
from checkrein.store.revisions import RevisionQueries
from checkrein.store.tables import Table

_AUDIT = Table("audit", AuditEntry, key=("id",))


class AuditFilter(NamedTuple):
    by: str = ""
    actions: Sequence[AuditAction] = ()
    target: str = ""
    team: str = ""
    since: float | None = None
    until: float | None = None


class AuditQueries(RevisionQueries):
    def audit(self, at: float, by: Actor, action: AuditAction, target: str, /, team: str = "", **details: Any) -> None:
        """Call it in the action's own transaction. The team's approvers can read `details`, so it holds no secret."""
        ((latest,),) = self._rows("SELECT max(id) FROM audit")
        id = new_id("aud", at, after=latest or "")
        self._save(_AUDIT, AuditEntry(id, at, by.name, by.role, by.claimed, action, target, team, details))

    def audit_entries(self, only: AuditFilter, limit: int, before: str | None) -> list[AuditEntry]:
        """The newest first."""
        filters = {"actor = ?": only.by, "target = ?": only.target, "team = ?": only.team, "id < ?": before}
        bounds = {"at >= ?": only.since, "at < ?": only.until}
        given = {clause: value for clause, value in (filters | bounds).items() if value not in ("", None)}
        among = [f"action IN ({', '.join('?' * len(only.actions))})"] if only.actions else []
        clause = f"{where([*given, *among])} ORDER BY id DESC LIMIT ?"
        return self._select(_AUDIT, clause, *given.values(), *only.actions, limit)
