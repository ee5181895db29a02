"""How far an approval has come: whether its agent still waits, who decided, and what came of that."""

from enum import StrEnum

from checkrein.admin.api.models import ApiModel, Timestamp
from checkrein.core.conversation import ResultStatus
from checkrein.core.events import Event, EventType
from checkrein.core.text import printable
from checkrein.policy.check_schema import Of
from checkrein.runs.approvals import NO_TURN, POLLING, Approval, ApprovalScope, ApprovalState, Hold
from checkrein.runs.turns import CallState
from checkrein.store.repository import Repository

_IF_IT_COMES_AGAIN = "if the agent makes the same call again in this session, before the approval expires"
_SCOPES = {
    ApprovalScope.CALL: "",
    ApprovalScope.SIMILAR: ", with similar calls in its run",
    ApprovalScope.RUN: ", with all such calls in its run",
}
_RESULTS = {
    ResultStatus.OK: "the agent sent back its result",
    ResultStatus.EMPTY: "the agent sent back an empty result",
    ResultStatus.ERROR: "the agent reported that it failed",
}


class ApprovalStage(StrEnum):
    WAITING = "waiting"
    UNATTENDED = "unattended"  # It can be decided, and no agent is known to be waiting for that.
    APPROVED = "approved"  # And not delivered yet.
    DELIVERED = "delivered"
    UNDELIVERED = "undelivered"  # It was approved, and never will be delivered.
    REJECTED = "rejected"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


class ApprovalProgress(ApiModel):
    stage: ApprovalStage
    label: str
    text: str
    obstacle: str = ""  # The part of `text` that says why an approved call is not delivered at once.
    waits_until: Timestamp | None = None


def progress_of(repo: Repository, approval: Approval, now: float) -> ApprovalProgress:
    if approval.state is ApprovalState.REJECTED:
        return ApprovalProgress(stage=ApprovalStage.REJECTED, label="Rejected", text=_decision(approval, "Rejected"))
    if not (approval.is_open(now) or (approval.is_standing and approval.closed_at is None)):
        return _ended(repo, approval)
    hold = repo.find_hold(approval.run, approval.turn)
    return _approved(repo, approval, hold) if approval.decided_at else _undecided(repo, approval, hold, now)


def _undecided(repo: Repository, approval: Approval, hold: Hold | None, now: float) -> ApprovalProgress:
    if approval.turn == NO_TURN:
        text = "Whatever asked waits for as long as approvals.wait allows. A later decision holds for its next try."
        return ApprovalProgress(stage=ApprovalStage.WAITING, label="Undecided", text=text)
    if hold and hold.in_chat:
        text = 'The user has been asked in the chat. If you approve here, it is delivered once they answer "yes".'
        return ApprovalProgress(stage=ApprovalStage.WAITING, label="Asked in the chat", text=text)
    if hold and _is_attended(repo, hold):
        until = hold.deadline if hold.deadline > now else None  # A pause puts it off.
        return ApprovalProgress(
            stage=ApprovalStage.WAITING, label="Waiting", text="The agent is waiting.", waits_until=until
        )
    text = f"The agent is no longer waiting, so approving runs nothing now. A decision is used {_IF_IT_COMES_AGAIN}."
    return ApprovalProgress(stage=ApprovalStage.UNATTENDED, label="Not waiting", text=text)


def _approved(repo: Repository, approval: Approval, hold: Hold | None) -> ApprovalProgress:
    if approval.turn == NO_TURN:  # What goes through under a standing approval of this kind leaves it open.
        return ApprovalProgress(stage=ApprovalStage.APPROVED, label="Approved", text=_decision(approval, "Approved"))
    obstacle = _obstacle(repo, approval, hold)
    text = f"{_decision(approval, 'Approved')} {obstacle or 'It is about to be delivered.'}"
    return ApprovalProgress(stage=ApprovalStage.APPROVED, label="Approved, not run yet", text=text, obstacle=obstacle)


def _obstacle(repo: Repository, approval: Approval, hold: Hold | None) -> str:
    if hold and hold.in_chat:
        return 'It is delivered once the user answers "yes" in the chat.'
    if not (hold and _is_attended(repo, hold)):
        return f"The agent is no longer waiting, so nothing has run. It is delivered {_IF_IT_COMES_AGAIN}."
    if any(each.state is ApprovalState.PENDING for each in repo.approvals_of_turn(approval.run, approval.turn)):
        return "It is held until the other calls of its reply are approved too."
    return ""


def _ended(repo: Repository, approval: Approval) -> ApprovalProgress:
    events = repo.events_that_closed(approval)
    has_expired = approval.state is ApprovalState.EXPIRED or approval.closed_at is None
    if not approval.decided_at:
        if has_expired:
            return ApprovalProgress(
                stage=ApprovalStage.EXPIRED, label="Expired", text="Nobody decided before it expired."
            )
        text = f"It was cancelled before anyone decided, because {_why_cancelled(repo, approval, events)}"
        return ApprovalProgress(stage=ApprovalStage.CANCELLED, label="Cancelled", text=text)
    decision = _decision(approval, "Approved")
    if outcome := _outcome(repo, approval, events):
        return ApprovalProgress(stage=ApprovalStage.DELIVERED, label="Approved", text=f"{decision} {outcome}")
    cause = "the approval expired first." if has_expired else _why_cancelled(repo, approval, events)
    text = f"{decision} It was never delivered, because {cause}"
    return ApprovalProgress(stage=ApprovalStage.UNDELIVERED, label="Approved, never run", text=text)


def _outcome(repo: Repository, approval: Approval, events: list[Event]) -> str:
    """Empty if it was not delivered."""
    if approval.state is not ApprovalState.APPROVED:
        return ""
    releases = [each.data for each in events if each.type is EventType.CALL_RELEASED]
    release = next((each for each in releases if each["approval"] == approval.id), None)
    if approval.turn == NO_TURN or approval.tool == f"({Of.ANSWER})":
        return "It was let through."
    if release is None:
        # It was for another reading of a call. Or it is a standing one, which stays approved even if it goes unused.
        return "It was delivered to the agent." if releases else ""
    calls = repo.calls_of_turn(repo.turn(approval.run, release["turn"]))
    call = next(each for each in calls if each.position == release["position"])
    missing = "no result has come yet" if call.state is CallState.RELEASED else "no result came back"
    return f"It was delivered, and {(call.status and _RESULTS.get(call.status)) or missing}."


def _why_cancelled(repo: Repository, approval: Approval, events: list[Event]) -> str:
    others = repo.approvals_of_turn(approval.run, approval.turn) if approval.turn != NO_TURN else []
    if rejected := next((each for each in others if each.state is ApprovalState.REJECTED), None):
        return f"{printable(rejected.decided_by)} rejected another call of the same reply."
    withheld = [each.data for each in events if each.type is EventType.CALL_WITHHELD]
    if denied := next((each for each in withheld if each["verdict"] == "deny" and each["enforced"]), None):
        return f"{denied['tool']} was then denied by {printable(', '.join(denied['rules']))}."
    if stop := next((each.data for each in events if each.type is EventType.RUN_STOPPED), None):
        if "by" in stop:
            return f"{printable(stop['by'])} cancelled the run."
        return f"the run was stopped by {printable(stop.get('limit') or stop['stop_reason'])}."
    return "the conversation went on without it, or was ended."


def _decision(approval: Approval, verb: str) -> str:
    note = f" Note: “{printable(approval.note, 2000)}”" if approval.note else ""
    return f"{verb} by {printable(approval.decided_by)}{_SCOPES[approval.scope]}.{note}"


def _is_attended(repo: Repository, hold: Hold) -> bool:
    return hold.attended and (hold.replica == POLLING or not repo.has_left(hold.replica))
