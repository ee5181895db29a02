"""Events: the append-only record of a run. docs/runs.md lists the fields of each."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum

from checkrein.core.jsontext import Json


class EventType(StrEnum):
    RUN_STARTED = "run.started"
    RUN_RESUMED = "run.resumed"
    RUN_COMPLETED = "run.completed"
    RUN_STOPPED = "run.stopped"
    TURN_STARTED = "turn.started"
    TURN_COMPLETED = "turn.completed"
    CALL_PROPOSED = "call.proposed"
    CALL_DECIDED = "call.decided"
    CALL_RELEASED = "call.released"
    CALL_WITHHELD = "call.withheld"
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
    REPEAT_WARNED = "repeat.warned"
    LIMIT_REPORTED = "limit.reported"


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

    def as_stored(self, record: Record) -> Json:
        if record is Record.FULL:
            return self.data | self.content
        if record is Record.CALLS and self.type is EventType.CALL_PROPOSED:
            return self.data | self.content
        return self.data

    def as_shown(self) -> Json:
        times = {key: timestamp(value) for key, value in self.data.items() if key.endswith("_at")}
        return {"seq": self.seq, "type": self.type, "at": timestamp(self.at)} | self.data | times


def timestamp(at: float | None) -> str | None:
    return None if at is None else datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
