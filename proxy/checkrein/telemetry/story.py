"""A run's events as a story: a line for each call, and one for anything else that a person would want to know.

It takes events as the admin API gives them, from any release, and does no I/O.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from checkrein.core.calls import Source, ToolName
from checkrein.core.events import EventType
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.telemetry.call_wording import arguments_in_words
from checkrein.telemetry.narration import deciding_file, narrate

_MOST_CHARS = 300
_MOST_NAMES = 5
_RESULTS = {"ok": "ok", "empty": "no output", "error": "failed", "timeout": "timed out"}
_WITHHELD_BECAUSE = {
    "denied": "another call in its reply was refused",
    "unapproved": "nobody answered in time",
    "simulated": "another call in its reply was simulated",
    "undecided": "a check gave no verdict",
    "stopped": "the run was stopped",
}
_UNFINISHED_TURNS = {
    "hung_up": "the agent hung up before the reply ended",
    "cancelled": "the reply was cut off",
    "lost": "the proxy died before the reply ended",
}


@dataclass
class Line:
    """Each text is one printable line. Only a call has a verdict, rules and an outcome."""

    at: str
    turn: int | None
    text: str
    verdict: str = ""
    rules: list[str] = field(default_factory=list)
    outcome: str = ""
    remarks: list[str] = field(default_factory=list)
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


def _block_in_words(event: Json) -> str:
    """For `sandbox.blocked`, which has no reason under `record: none`."""
    if "reason" not in event:
        return "the sandbox blocked something."
    return printable(f"blocked: {event['reason']}", 2 * _MOST_CHARS)


@dataclass
class _ToldCall:
    line: Line
    is_connection: bool
    refusal: str = ""  # What a person said, if they rejected it.


class _Story:
    def __init__(self) -> None:
        self.lines: list[Line] = []
        # Events name a call in three ways. Where two calls share a name, it means the later one.
        self._by_place: dict[tuple[object, object], _ToldCall] = {}
        self._by_id: dict[object, _ToldCall] = {}
        self._by_approval: dict[str, _ToldCall] = {}

    def add(self, event: Json) -> None:
        if event["type"] == EventType.CALL_PROPOSED:
            self._propose(event)
            return
        call = self._call_of(event)
        if call and event["type"].startswith("approval."):
            self._by_approval[event["approval"]] = call
            _follow_approval(call, event)
        elif call and _follow_call(call, event):
            return
        if text := _other_line(event):
            line = Line(event["at"], event.get("turn") or None, printable(text, 2 * _MOST_CHARS))
            is_snapshot = event["type"] in (EventType.SNAPSHOT_TAKEN, EventType.SNAPSHOT_FAILED)
            self.lines.insert(self._start_of_calls(line.turn) if is_snapshot else len(self.lines), line)

    def _start_of_calls(self, turn: int | None) -> int:
        """A snapshot is recorded after the verdicts on a turn's calls, but it is from before any of them ran."""
        at = len(self.lines)
        while turn and at and self.lines[at - 1].turn == turn and self.lines[at - 1].verdict:
            at -= 1
        return at

    def _propose(self, event: Json) -> None:
        is_connection = event.get("source") == Source.SANDBOX
        tool = ToolName(event["tool"], event.get("namespace", ""))
        arguments = arguments_in_words(event["args"]) if "args" in event else ""
        text = printable(f"{tool}: {arguments}" if arguments else str(tool), _MOST_CHARS)
        line = Line(event["at"], event["turn"] or None, text, outcome="not released")
        if event.get("source") == Source.TEXT:
            line.remarks.append("written as text")
        self.lines.append(line)
        self._by_place[event["turn"], event["position"]] = self._by_id[event["call_id"]] = _ToldCall(
            line, is_connection
        )

    def _call_of(self, event: Json) -> _ToldCall | None:
        place, call_id = (event.get("turn"), event.get("position")), event.get("call_id")
        if event["type"].startswith("approval."):
            return self._by_approval.get(event["approval"]) or self._by_place.get(place)
        if "position" in event:
            return self._by_place.get(place)
        return self._by_id.get(call_id) if call_id else None


def _follow_call(call: _ToldCall, event: Json) -> bool:
    """Put what the event says on the call's own line. False if it has no place there."""
    line, is_enforced = call.line, event.get("enforced", True)
    match event["type"]:
        case EventType.CALL_DECIDED:
            verdict = event["verdict"]
            line.verdict = verdict if is_enforced or verdict == "allow" else f"would {verdict}"
            line.rules = [printable(rule) for rule in event["rules"]]
            line.policy = printable(deciding_file(event), _MOST_CHARS)
        case EventType.CALL_RELEASED:
            line.outcome = "let through" if call.is_connection else "released, no result seen"
            if event.get("approval"):
                line.remarks.append("approved")
        case EventType.CALL_WITHHELD:
            why = call.refusal or _why_withheld(event)
            word = "refused" if call.is_connection else "withheld"
            line.outcome = printable(f"{word}: {why}" if why else word, _MOST_CHARS)
        case EventType.CALL_SIMULATED:
            line.outcome = "withheld, and the model got the rule's result"
        case EventType.CALL_RESULT_SEEN:
            line.outcome = _RESULTS.get(event["status"], str(event["status"]))
        case EventType.CALL_TIMED_OUT:
            line.outcome = "timed out"
        case EventType.CALL_UNANSWERED:
            line.outcome = "released, no result before the run ended"
        case EventType.OUTPUT_CAPPED if is_enforced:
            line.remarks.append(f"result cut from {event['chars']:,} to {event['max_chars']:,} characters")
        case EventType.OUTPUT_REDACTED if is_enforced:
            line.remarks.append("secrets masked")
        case _:
            return False
    return True


def _why_withheld(event: Json) -> str:
    cause = event["cause"]
    if event["verdict"] == "deny" and event.get("enforced", True):
        return str(event["reason"])
    if cause == "unapproved" and event["verdict"] != "ask":
        return "another call in its reply was not approved"
    return _WITHHELD_BECAUSE.get(cause, str(cause))


def _follow_approval(call: _ToldCall, event: Json) -> None:
    if event["type"] == EventType.APPROVAL_REQUESTED:
        call.line.outcome = f"held for approval {event['approval']}"
    elif event["state"] == "rejected":
        call.refusal = f"rejected by {event['by']}"
    if event["type"] != EventType.APPROVAL_REQUESTED and call.line.outcome.startswith("held for approval"):
        call.line.outcome = "not released"


def _other_line(event: Json) -> str:
    match event["type"]:
        case EventType.APPROVAL_REQUESTED:  # The call's own line says so.
            return ""
        case EventType.APPROVAL_DECIDED:
            scope = {"run": " for the rest of the run", "similar": " and similar calls"}.get(event["scope"], "")
            note = f": {event['note']}" if event["note"] else ""
            return f"{event['by']} {event['state']} {event['tool']}{scope} ({event['approval']}){note}"
        case EventType.SANDBOX_BLOCKED:
            return _block_in_words(event)
        case EventType.SNAPSHOT_TAKEN:
            when = f"before the calls of turn {event['turn']}" if event["turn"] else "at the end"
            left_out = f", without {_first_names(event['left_out'])}" if event["left_out"] else ""
            return f"snapshot {when}{left_out}"
        case EventType.TURN_COMPLETED if event["outcome"] in _UNFINISHED_TURNS:
            return _UNFINISHED_TURNS[event["outcome"]]
        case EventType.TURN_STEERED if event["cause"] == "answer_rejected":
            return "the answer was rejected, and the model was asked again"
        case EventType.TURN_STEERED:
            return "the model was told, and asked again"
        case EventType.SESSION_LABELLED:
            return f"the session is labelled {event['label']}"
        case EventType.TASK_JUDGED:
            return f"the task's accept on this answer: {event['acceptance']}"
        case EventType.RUN_RESUMED:
            return "the run went on after all"
        case EventType.RUN_STOPPED if "by" in event:
            return f"{narrate(event['type'], event)} by {event['by']}"
        case _:
            return narrate(event["type"], event)


def _first_names(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more
