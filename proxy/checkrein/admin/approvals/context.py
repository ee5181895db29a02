"""What led to an approval, and the calls that go with it."""

from collections.abc import Sequence

from checkrein.admin.api.models import ApiModel
from checkrein.core.events import EventType
from checkrein.core.jsontext import Json
from checkrein.runs.approvals import NO_TURN, Approval
from checkrein.telemetry.story.lines import Line, tell_story

_MOST_EARLIER_CALLS = 5
_MOST_CHARS = 2000


class ToldCall(ApiModel):
    text: str
    verdict: str
    outcome: str
    approval: str | None = None


class ApprovalContext(ApiModel):
    """The three texts are empty unless the policy has `record: full`."""

    prompt: str  # What the user last wrote.
    reasoning: str
    reply: str  # What the model wrote beside the call.
    earlier: list[ToldCall]  # The latest few of the run.
    together: list[ToldCall]  # The reply's other calls. All are delivered, or none.


def context_of(approval: Approval, of_its_turn: Sequence[Approval], events: Sequence[Json]) -> ApprovalContext:
    asked = max((each["seq"] for each in events if _is_request_for(approval, each)), default=0)
    before = [each for each in events if each["seq"] < asked]
    positions = {each["seq"]: each["position"] for each in before if each["type"] == EventType.CALL_PROPOSED}
    calls = [line for line in tell_story(events) if line.seq in positions]
    is_of_a_reply = approval.turn != NO_TURN
    own = [line for line in calls if line.turn == approval.turn]
    others = {each.position: each.id for each in of_its_turn}
    earlier = [line for line in calls if line.turn != approval.turn and (is_of_a_reply or not line.is_connection)]
    prompts = [
        "\n\n".join(each["prompt"])
        for each in before
        if each["type"] == EventType.TURN_STARTED and each.get("prompt") and each.get("attempt", 1) == 1
        if not is_of_a_reply or each.get("thread") == approval.thread
    ]
    replies = (each for each in events if each["type"] == EventType.TURN_COMPLETED and each["turn"] == approval.turn)
    reply = next(replies, {})
    return ApprovalContext(
        prompt=_end_of(prompts[-1] if prompts else ""),
        reasoning=_end_of(reply.get("reasoning", "")),
        reply=_end_of(reply.get("reply", "")),
        earlier=[_told(line) for line in earlier[-_MOST_EARLIER_CALLS:]],
        together=[
            _told(line, others.get(positions[line.seq])) for line in own if positions[line.seq] != approval.position
        ],
    )


def _is_request_for(approval: Approval, event: Json) -> bool:
    return bool(event["type"] == EventType.APPROVAL_REQUESTED and event["approval"] == approval.id)


def _told(line: Line, approval: str | None = None) -> ToldCall:
    return ToldCall(text=line.text, verdict=line.verdict, outcome=line.outcome, approval=approval)


def _end_of(text: str) -> str:
    """Clients put their own reminders before the user's words, and a model comes to its point last."""
    text = text.strip()
    return text if len(text) <= _MOST_CHARS else "…" + text[-_MOST_CHARS:]
