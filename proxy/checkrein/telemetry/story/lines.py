"""A line for each call, and one for anything else that a person would want to know."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum

from checkrein.core.calls import Source, ToolName
from checkrein.core.events import EventType
from checkrein.core.figures import time_between
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.telemetry.call_wording import arguments_in_words
from checkrein.telemetry.narration import deciding_file, is_routine, narrate, why_withheld

_MOST_CHARS = 300
_RESULTS = {"ok": "ok", "empty": "no output", "error": "failed", "timeout": "timed out"}


class WhyRefused(IntEnum):
    """Why a call was itself refused. Where a reply has several, the lowest says best why it was withheld."""

    DENIED = 1
    REJECTED = 2
    UNANSWERED = 3


@dataclass
class Line:
    """Each text is one printable line. Only a call has a verdict, rules and an outcome."""

    seq: int
    type: str
    at: str
    turn: int | None
    text: str
    verdict: str = ""
    rules: list[str] = field(default_factory=list)
    outcome: str = ""
    remarks: list[str] = field(default_factory=list)
    reason: str = ""  # The rule's.
    revision: str = ""
    approval: str = ""
    took: str = ""  # From its release until its result came back.
    refusal: WhyRefused | None = None
    decided_by: str = ""
    is_routine: bool = False  # Not for a call, whose verdict and remarks tell.
    is_approved: bool = False
    is_held: bool = False
    is_awaited: bool = False  # It was released, and its result has not come.
    is_connection: bool = False
    result_seq: int | None = None  # The event that has its result, if that was recorded.
    policy: str = ""  # The file that decided, if there is a baseline.

    def __str__(self) -> str:
        if not self.verdict:
            return self.text
        where = f" in {self.policy}" if self.policy else ""
        rules = f" (rule {', '.join(self.rules)}{where})" if self.rules else ""
        return f"{self.verdict} {self.text}{rules} -> {', '.join([self.outcome, *self.remarks])}"


def tell_story(events: Iterable[Json]) -> list[Line]:
    story = _Story()
    for event in events:
        story.add(event)
    return story.lines


class _Story:
    def __init__(self) -> None:
        self.lines: list[Line] = []
        # Events name a call in three ways. Where two calls share a name, it means the later one.
        self._by_place: dict[tuple[object, object], Line] = {}
        self._by_id: dict[object, Line] = {}
        self._by_approval: dict[str, Line] = {}

    def add(self, event: Json) -> None:
        if event["type"] == EventType.CALL_PROPOSED:
            self._propose(event)
            return
        call = self._call_of(event)
        if call and event["type"].startswith("approval."):
            self._by_approval[event["approval"]] = call
            _follow_approval(call, event)
            if event["type"] == EventType.APPROVAL_REQUESTED:  # The call's own line says so.
                return
        elif call and _follow_call(call, event):
            return
        if text := narrate(event["type"], event):
            line = _line_of(event, text)
            line.is_routine = is_routine(event["type"], event)
            is_snapshot = event["type"] in (EventType.SNAPSHOT_TAKEN, EventType.SNAPSHOT_FAILED)
            self.lines.insert(self._start_of_calls(line.turn) if is_snapshot else len(self.lines), line)

    def _start_of_calls(self, turn: int | None) -> int:
        """A snapshot is recorded after the verdicts on a turn's calls, but it is from before any of them ran."""
        at = len(self.lines)
        while turn and at and self.lines[at - 1].turn == turn and self.lines[at - 1].verdict:
            at -= 1
        return at

    def _propose(self, event: Json) -> None:
        tool = ToolName(event["tool"], event.get("namespace", ""))
        arguments = arguments_in_words(event["args"]) if "args" in event else ""
        text = printable(f"{tool}: {arguments}" if arguments else str(tool), _MOST_CHARS)
        line = _line_of(event, text)
        line.outcome, line.is_connection = "not released", event.get("source") == Source.SANDBOX
        if event.get("source") == Source.TEXT:
            line.remarks.append("written as text")
        self.lines.append(line)
        self._by_place[event["turn"], event["position"]] = self._by_id[event["call_id"]] = line

    def _call_of(self, event: Json) -> Line | None:
        place, call_id = (event.get("turn"), event.get("position")), event.get("call_id")
        if event["type"].startswith("approval."):
            return self._by_approval.get(event["approval"]) or self._by_place.get(place)
        if "position" in event:
            return self._by_place.get(place)
        return self._by_id.get(call_id) if call_id else None


def _line_of(event: Json, text: str) -> Line:
    return Line(event["seq"], event["type"], event["at"], event.get("turn") or None, text)


def _follow_call(line: Line, event: Json) -> bool:
    """Put what the event says on the call's own line. False if it has no place there."""
    is_enforced = event.get("enforced", True)
    match event["type"]:
        case EventType.CALL_DECIDED:
            verdict = event["verdict"]
            line.verdict = verdict if is_enforced or verdict == "allow" else f"would {verdict}"
            line.rules = [printable(rule) for rule in event["rules"]]
            line.policy = printable(deciding_file(event), _MOST_CHARS)
            line.reason, line.revision = printable(event["reason"], _MOST_CHARS), event.get("revision", "")
        case EventType.CALL_RELEASED:
            line.outcome = "let through" if line.is_connection else "released, no result seen"
            line.is_held, line.is_awaited = False, not line.is_connection
            if event.get("approval"):
                line.remarks.append("approved")
        case EventType.CALL_WITHHELD:
            _follow_withholding(line, event)
        case EventType.CALL_SIMULATED:
            line.outcome = "withheld, and the model got the rule's result"
            line.result_seq = event["seq"] if "result" in event else None
        case EventType.CALL_RESULT_SEEN:
            line.outcome, line.is_awaited = _RESULTS.get(event["status"], str(event["status"])), False
            line.took = time_between(event["released_at"], event["at"]) if event.get("released_at") else ""
            line.result_seq = event["seq"] if "result" in event else None
        case EventType.CALL_TIMED_OUT:
            line.outcome, line.is_awaited = "timed out", False
        case EventType.CALL_UNANSWERED:
            line.outcome, line.is_awaited = "released, no result before the run ended", False
        case EventType.OUTPUT_CAPPED if is_enforced:
            line.remarks.append(f"result cut from {event['chars']:,} to {event['max_chars']:,} characters")
        case EventType.OUTPUT_REDACTED if is_enforced:
            line.remarks.append("secrets masked")
        case EventType.OUTPUT_MARKED:  # That it was empty or failed is in its outcome.
            line.remarks += [f"marked {each}" for each in event["marks"] if is_enforced and "untrusted" in each]
        case _:
            return False
    return True


def _follow_withholding(line: Line, event: Json) -> None:
    why, line.is_held = why_withheld(event), False
    if line.refusal is WhyRefused.REJECTED:
        why = f"rejected by {line.decided_by}"
    elif event["verdict"] == "deny" and event.get("enforced", True):
        why, line.refusal = event["reason"], WhyRefused.DENIED
    elif event["cause"] == "unapproved" and line.is_approved:
        why = why_withheld(event | {"verdict": "allow"})
    elif event["cause"] == "unapproved" and line.verdict == "ask":
        line.refusal = WhyRefused.UNANSWERED
    word = "refused" if line.is_connection else "withheld"
    line.outcome = printable(f"{word}: {why}" if why else word, _MOST_CHARS)


def _follow_approval(line: Line, event: Json) -> None:
    line.approval = event["approval"]
    if event["type"] == EventType.APPROVAL_REQUESTED:
        line.outcome, line.is_held = f"held for approval {event['approval']}", True
        return
    if line.is_held:
        line.outcome, line.is_held = "not released", False
    if event["type"] == EventType.APPROVAL_DECIDED:
        line.decided_by, line.is_approved = printable(event["by"]), event["state"] == "approved"
        if not line.is_approved:
            line.refusal = WhyRefused.REJECTED
