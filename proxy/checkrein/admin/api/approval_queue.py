"""The routes that put approvals into words, for a person who is to decide on them."""

import time

from pydantic import BaseModel, Field

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.lookups import get_approval
from checkrein.admin.api.models import ApiModel, Timestamp
from checkrein.admin.api.services import AdminServices
from checkrein.admin.approvals.arguments import ShownArgument, show_arguments
from checkrein.admin.approvals.context import ApprovalContext, context_of
from checkrein.admin.approvals.progress import ApprovalProgress, progress_of
from checkrein.admin.roles import Audience, Operator
from checkrein.core.calls import ToolName
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.runs.approvals import Approval, ApprovalState
from checkrein.store.repository import Repository
from checkrein.telemetry.call_wording import arguments_in_words

_MOST_CHARS_OF_A_SUMMARY = 160


class _QueueQuery(BaseModel, defer_build=True, extra="forbid"):
    team: str = ""
    pending: int = Field(100, ge=0, le=1000)
    ended: int = Field(0, ge=0, le=100)
    follow: str = Field("", max_length=5000)  # Ids, with commas between them.


class _QueuedApproval(ApiModel):
    id: str
    version: str
    summary: str  # Not enough to decide on.
    requested_at: Timestamp


class _FollowedApproval(_QueuedApproval):
    progress: ApprovalProgress
    ended_at: Timestamp | None  # When it stopped being pending.


class _QueueReply(ApiModel):
    waiting: int  # All that are pending, however many are listed.
    pending: list[_QueuedApproval]  # The newest first.
    ended: list[_FollowedApproval]  # The latest to be decided or to lapse first.
    followed: list[_FollowedApproval]


class _ApprovalStoryReply(_FollowedApproval):
    tool: str
    rules: list[str]
    reason: str
    policy: str
    revision: str
    is_by_baseline: bool
    expires_at: Timestamp
    run: str
    turn: int
    run_name: str | None
    key: str
    team: str
    user: str
    workspace: str
    arguments: list[ShownArgument] | None  # Null if they were not kept.
    calls: list[Json]  # As in an approval's own reply.
    context: ApprovalContext


def approval_queue_routes(services: AdminServices) -> Endpoints:
    api, read = Endpoints(), services.guard.store.read

    @api.get("/api/approvals/queue", Audience.TEAM)
    async def show_queue(query: _QueueQuery) -> _QueueReply:
        """What waits and what has lately ended, each in a line, and how far the approvals in `follow` have come."""
        return await read(lambda repo: _read_queue(repo, query, time.time()))

    @api.get("/api/approvals/{approval}/story", Audience.TEAM)
    async def show_approval_story(operator: Operator, approval: str) -> _ApprovalStoryReply:
        """An approval as a person would read it, with what led to it and what came of it."""
        return await read(lambda repo: _read_story(repo, get_approval(repo, approval, operator.team), time.time()))

    return api


def _read_queue(repo: Repository, query: _QueueQuery, now: float) -> _QueueReply:
    found = filter(None, (repo.find_approval(id) for id in query.follow.split(",") if id.isidentifier()))
    followed = [each for each in found if query.team in ("", repo.run(each.run).team)]
    pending = repo.approvals(query.pending, None, ApprovalState.PENDING, None, query.team)
    return _QueueReply(
        waiting=repo.count_pending_approvals(query.team),
        pending=[_QueuedApproval(**_in_short(each)) for each in pending],
        ended=[_follow(repo, each, now) for each in repo.latest_ended_approvals(query.ended, query.team)],
        followed=[_follow(repo, each, now) for each in followed],
    )


def _read_story(repo: Repository, approval: Approval, now: float) -> _ApprovalStoryReply:
    run = repo.run(approval.run)
    events = [event.as_shown() for event in repo.events(run.id, 0, run.seq)]
    return _ApprovalStoryReply(
        **_in_short(approval),
        **_progress(repo, approval, now),
        tool=str(ToolName(approval.tool, approval.namespace)),
        rules=approval.rules,
        reason=approval.reason,
        policy=approval.policy,
        revision=approval.revision,
        is_by_baseline=bool(approval.baseline_rules),
        expires_at=approval.expires_at,
        run=run.id,
        turn=approval.turn,
        run_name=run.name,
        key=run.key,
        team=run.team,
        user=run.end_user,
        workspace=run.workspace,
        arguments=show_arguments(approval.shown),
        calls=approval.shown.get("calls", []),
        context=context_of(approval, repo.approvals_of_turn(run.id, approval.turn), events),
    )


def _follow(repo: Repository, approval: Approval, now: float) -> _FollowedApproval:
    return _FollowedApproval(**_in_short(approval), **_progress(repo, approval, now))


def _progress(repo: Repository, approval: Approval, now: float) -> Json:
    return {"progress": progress_of(repo, approval, now), "ended_at": approval.decided_at or approval.closed_at}


def _in_short(approval: Approval) -> Json:
    tool = ToolName(approval.tool, approval.namespace)
    arguments = arguments_in_words(approval.shown["args"]) if "args" in approval.shown else ""
    summary = printable(f"{tool}: {arguments}" if arguments else str(tool), _MOST_CHARS_OF_A_SUMMARY)
    return {"id": approval.id, "version": approval.version, "summary": summary, "requested_at": approval.requested_at}
