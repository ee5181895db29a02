"""The audit trail: what operators did, and which policies were loaded."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from checkrein.core.jsontext import Json


class AuditAction(StrEnum):
    KEY_CREATED = "key.created"
    KEY_UPDATED = "key.updated"
    KEY_ROTATED = "key.rotated"
    KEY_REVOKED = "key.revoked"
    TEAM_ADDED = "team.added"
    TEAM_CHANGED = "team.changed"
    TEAM_REMOVED = "team.removed"
    PAUSED = "agents.paused"
    RESUMED = "agents.resumed"
    RUN_CANCELLED = "run.cancelled"
    SESSION_CANCELLED = "session.cancelled"
    WORKSPACE_SET = "session.workspace_set"
    APPROVED = "approval.approved"
    REJECTED = "approval.rejected"
    SIGNED_IN = "console.signed_in"
    SIGNED_OUT = "console.signed_out"
    POLICY_LOADED = "policy.loaded"
    POLICY_FAILED = "policy.load_failed"
    POLICY_REMOVED = "policy.removed"


class ActorRole(StrEnum):
    """How the actor is known. It tells an approver whose key is named "admin" from the admin."""

    ADMIN = "admin"
    APPROVER = "approver"
    CHAT = "chat"  # Whoever writes the agent's user messages.
    PROXY = "proxy"
    LOCAL = "local"  # A command that opened the store itself.


class Actor(NamedTuple):
    name: str  # Who authenticated.
    role: ActorRole
    claimed: str = ""  # The name that they gave, which nothing proves.

    @property
    def shown(self) -> str:
        """The name on a run's events. Only the admin may choose it."""
        return (self.claimed if self.role is ActorRole.ADMIN else "") or self.name


THE_PROXY = Actor("checkrein", ActorRole.PROXY)


@dataclass(frozen=True, slots=True)
class AuditEntry:
    id: str
    at: float
    actor: str
    role: ActorRole
    claimed: str
    action: AuditAction
    target: str
    team: str
    details: Json
