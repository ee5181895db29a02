"""Approvals, and the replies that are held for them."""

from dataclasses import dataclass, field
from enum import StrEnum

from checkrein.core.calls import Verdict
from checkrein.core.events import EventType
from checkrein.core.jsontext import Json
from checkrein.core.text import digest
from checkrein.runs.model import Run
from checkrein.runs.states import IllegalTransitionError

NO_TURN = 0  # The turn of a sandbox's connection, in its approval and its events.
# In place of a replica, for a hold whose agent polls for the reply: it is waiting, though not connected to any.
POLLING = "polling"
BY_CHAT = "chat"  # In place of an operator's name, for a decision that the agent's user gave.


class ApprovalState(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    EXPIRED = "expired"
    CANCELLED = "cancelled"  # Its call can no longer be released, whatever is decided.


class ApprovalScope(StrEnum):
    CALL = "call"
    SIMILAR = "similar"  # Also the run's later calls that are the same, or the same with smaller amounts.
    RUN = "run"  # Also the run's later calls of the same tool that the same rules ask about, whatever their arguments.


@dataclass(slots=True)
class Approval:
    """A permission to deliver one exact call once. It is open until its decision is used or it lapses."""

    id: str
    session: str
    run: str  # With `turn` and `position`, the call that it was last asked for.
    turn: int
    position: int
    tool: str
    namespace: str
    digest: str
    shown: Json  # Its `args`, `args_json` and `calls`. Under `record: none` they go when the approval closes.
    rules: list[str]
    reason: str
    requested_at: float
    expires_at: float
    state: ApprovalState = ApprovalState.PENDING
    scope: ApprovalScope = ApprovalScope.CALL
    decided_at: float | None = None
    decided_by: str = ""
    note: str = ""
    closed_at: float | None = None
    thread: int = 0
    is_recorded: bool = True  # The policy that asked, which may be a key's own, records arguments.
    likeness: Json = field(default_factory=dict)  # Later calls are compared with this to see if they are similar.
    policy: str = ""  # The file that asked, and its revision.
    revision: str = ""
    baseline_rules: list[str] = field(default_factory=list)  # Those of `rules` that are the baseline's.

    @property
    def identity(self) -> Json:
        return {
            "approval": self.id,
            "turn": self.turn,
            "thread": self.thread,
            "position": self.position,
            "tool": self.tool,
        }

    @property
    def version(self) -> str:
        """Changes with anything that a person is shown of the call, so that a decision can be bound to that."""
        return digest(self.digest, self.namespace, self.run, *self.rules)[:16]

    @property
    def is_standing(self) -> bool:
        return self.state is ApprovalState.APPROVED and self.scope is not ApprovalScope.CALL

    def covers(self, verdict: Verdict) -> bool:
        """Whether it was asked for under every rule of the verdict."""
        return set(verdict.rules) <= set(self.rules) and set(verdict.baseline_rules) <= set(self.baseline_rules)

    def is_open(self, now: float) -> bool:
        return self.closed_at is None and now < self.expires_at

    def permits(self, now: float) -> bool:
        return self.is_standing or (self.state is ApprovalState.APPROVED and self.is_open(now))

    def decide(self, run: Run, state: ApprovalState, scope: ApprovalScope, by: str, note: str, now: float) -> None:
        if self.state is not ApprovalState.PENDING or not self.is_open(now):
            already = ApprovalState.EXPIRED if self.state is ApprovalState.PENDING else self.state
            raise IllegalTransitionError(f"The approval is already {already}.")
        self.state, self.scope, self.decided_by, self.note, self.decided_at = state, scope, by, note, now
        run.set_unattended(False)
        run.record(
            EventType.APPROVAL_DECIDED,
            now,
            None,
            **self.identity,
            state=state,
            scope=scope,
            by=by,
            note=note,
            requested_at=self.requested_at,
        )

    def lapse(self, run: Run, state: ApprovalState, now: float) -> None:
        """A rejection that was never used stays a rejection."""
        if self.state is not ApprovalState.REJECTED:
            waited_since = self.requested_at if self.state is ApprovalState.PENDING else None
            self.state = state
            run.record(EventType.APPROVAL_CLOSED, now, None, **self.identity, state=state, requested_at=waited_since)


@dataclass(frozen=True, slots=True)
class Hold:
    """A turn whose calls wait for a person."""

    run: str
    turn: int
    first_seq: int  # The number of the event that proposed its first call.
    deadline: float
    expires_at: float
    attended: bool = True  # An agent is connected and waiting for it.
    replica: str = ""  # The process that the agent is connected to.
    in_chat: bool = False  # Its turn ended with the question, for the user's next message to answer.


@dataclass(frozen=True, slots=True)
class HeldReply:
    """The reply of a held turn, exactly as it came, so that a retry of its request can collect it."""

    run: str
    turn: int
    request: str  # The request's correlation id, to find the reply by.
    fingerprint: str  # The digest of the request's bytes, which confirms the match.
    status: int
    headers: list[tuple[str, str]]
    body: bytes
    attempts: Json  # The earlier attempts, if the model was asked again.
    form: str  # Its dialect, and how it is streamed.
