"""The audit trail. Nothing changes or removes an entry."""

from typing import Any

from checkrein.runs.audit import Actor, AuditAction, AuditEntry
from checkrein.runs.model import new_id
from checkrein.store.queries import Queries
from checkrein.store.tables import Table

_AUDIT = Table("audit", AuditEntry, key=("id",))


class AuditQueries(Queries):
    def audit(self, at: float, by: Actor, action: AuditAction, target: str, /, team: str = "", **details: Any) -> None:
        """Call it in the action's own transaction. The team's approvers can read `details`, so it holds no secret."""
        ((latest,),) = self._rows("SELECT max(id) FROM audit")
        id = new_id("aud", at, after=latest or "")
        self._save(_AUDIT, AuditEntry(id, at, by.name, by.role, by.claimed, action, target, team, details))
