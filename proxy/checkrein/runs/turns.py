"""Turns and the calls that they released, as the store keeps them."""

from dataclasses import dataclass, field
from enum import StrEnum

from checkrein.core.calls import ToolName
from checkrein.core.conversation import ResultStatus, Withheld
from checkrein.core.jsontext import Json


@dataclass(slots=True)
class Turn:
    run: str
    number: int
    thread: int
    started_at: float
    alive_at: float | None  # Refreshed while the turn is open, so that a turn whose process died is noticed.
    estimated_input: int
    reserved_tokens: int
    reserved_micro_usd: int
    # The thread's latest steps, to find a loop in. The column keeps the name that it was released with.
    step_hashes: list[str] = field(default_factory=list, metadata={"column": "trail"})
    failures: dict[str, int] = field(default_factory=dict)  # How many times in a row each tool has failed.
    context_tokens: int = 0
    answered_with: str | None = None  # Digest of the user's text in the first request that answered its calls.
    withheld: list[Withheld] = field(default_factory=list)
    ended_at: float | None = None
    tool_edits: str = ""  # The key of the edits to its thread's tool list.
    upstream: str = ""  # Where its reply is kept, if the provider stores it.
    end_user: str = ""
    # These two say how it was admitted, and so how to charge it, whatever the policy is by then.
    counts_user: bool = False
    has_period_budget: bool = False


class CallState(StrEnum):
    RELEASED = "released"
    ANSWERED = "answered"
    TIMED_OUT = "timed_out"
    UNANSWERED = "unanswered"  # Its run ended first.


ANY_NAMESPACE = "*"  # Stands for the namespace of a call that was stored before namespaces were.


def stored_name(tool: str, namespace: str) -> ToolName:
    return ToolName(tool, "" if namespace == ANY_NAMESPACE else namespace)


@dataclass(slots=True)
class ReleasedCall:
    run: str
    turn: int
    position: int
    thread: int
    call_id: str
    tool: str
    digest: str
    released_at: float
    due_at: float | None  # When it times out, if it can.
    proposed_seq: int
    verdict: Json
    state: CallState = CallState.RELEASED
    status: ResultStatus | None = None
    namespace: str = ""
    may_repeat: bool = False  # The policy lets it poll.
    awaited: str = ""  # As JSON, what facts and grounding will need once its result comes.

    @property
    def tool_name(self) -> ToolName:
        return stored_name(self.tool, self.namespace)

    @property
    def identity(self) -> Json:
        """The fields that every event about the call has."""
        return {
            "turn": self.turn,
            "thread": self.thread,
            "position": self.position,
            "call_id": self.call_id,
            "tool": self.tool,
        }
