"""Events: the append-only record of a run. docs/reference/runs.md lists the fields of each."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum

from checkrein.core.jsontext import Json
from checkrein.core.masking import Masker

_FREE_TEXT = frozenset(["reason", "note", "message", "fault", "tool", "model", "name"])


class EventType(StrEnum):
    RUN_STARTED = "run.started"
    RUN_RESUMED = "run.resumed"
    RUN_COMPLETED = "run.completed"
    RUN_STOPPED = "run.stopped"
    RUN_UNGUARDED = "run.unguarded"
    TURN_STARTED = "turn.started"
    TURN_COMPLETED = "turn.completed"
    TURN_STEERED = "turn.steered"
    CALL_PROPOSED = "call.proposed"
    CALL_DECIDED = "call.decided"
    CALL_RELEASED = "call.released"
    CALL_WITHHELD = "call.withheld"
    CALL_SIMULATED = "call.simulated"
    CALL_TIMED_OUT = "call.timed_out"
    CALL_RESULT_SEEN = "call.result_seen"
    CALL_UNANSWERED = "call.unanswered"
    APPROVAL_REQUESTED = "approval.requested"
    APPROVAL_DECIDED = "approval.decided"
    APPROVAL_CLOSED = "approval.closed"
    SESSION_LABELLED = "session.labelled"
    REQUEST_REFUSED = "request.refused"
    REQUEST_EDITED = "request.edited"
    OUTPUT_CAPPED = "output.capped"
    OUTPUT_REDACTED = "output.redacted"
    OUTPUT_MARKED = "output.marked"
    OUTPUT_WITHHELD = "output.withheld"
    CHECK_COMPLETED = "check.completed"
    CONTEXT_CLEARED = "context.cleared"
    CONTEXT_SUMMARIZED = "context.summarized"
    SUMMARY_FAILED = "summary.failed"
    SUMMARY_SKIPPED = "summary.skipped"
    TOOLS_EDITED = "tools.edited"
    TOOLS_CROWDED = "tools.crowded"
    BUDGET_WARNED = "budget.warned"
    BUDGET_NEARLY_SPENT = "budget.nearly_spent"
    REPEAT_WARNED = "repeat.warned"
    DRIFT_DETECTED = "drift.detected"
    LIMIT_REPORTED = "limit.reported"
    FACT_CHANGED = "fact.changed"
    SANDBOX_BLOCKED = "sandbox.blocked"
    SNAPSHOT_TAKEN = "snapshot.taken"
    SNAPSHOT_FAILED = "snapshot.failed"
    TASK_JUDGED = "task.judged"


# Beside turns, these carry tokens and cost.
SIDE_REQUESTS = (EventType.CHECK_COMPLETED, EventType.CONTEXT_SUMMARIZED, EventType.SUMMARY_FAILED)
# The events whose content is a call's arguments, or a path or host that it named.
_ABOUT_ARGUMENTS = (EventType.CALL_PROPOSED, EventType.SANDBOX_BLOCKED)


class Record(StrEnum):
    """How much of what agents, models and tools said is stored."""

    NONE = "none"
    CALLS = "calls"
    FULL = "full"


@dataclass(slots=True)
class Event:
    seq: int
    type: EventType
    at: float
    data: Json
    # Arguments, prompts, replies and results are kept apart, so that each reader must choose to take them.
    content: Json = field(default_factory=dict)

    def mask(self, masker: Masker) -> None:
        """Mask `data` only. Most `content` is never read, so its readers mask it themselves."""
        for key in _FREE_TEXT.intersection(self.data):
            if self.data[key]:
                self.data[key] = masker.mask(self.data[key])

    def as_stored(self, record: Record, masker: Masker) -> Json:
        if record is Record.FULL or (record is Record.CALLS and self.type in _ABOUT_ARGUMENTS):
            return self.data | {key: masker.mask(value) for key, value in self.content.items()}
        return self.data

    def as_shown(self) -> Json:
        times = {key: timestamp(value) for key, value in self.data.items() if key.endswith("_at")}
        return {"seq": self.seq, "type": self.type, "at": timestamp(self.at)} | self.data | times


def timestamp(at: float | None) -> str | None:
    return None if at is None else datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
