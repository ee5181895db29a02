"""The routes of approvals."""

import json
import time
from typing import TypeVar

from pydantic import Field
from starlette.exceptions import HTTPException

from checkrein.admin.api.actors import actor_of
from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.lookups import get_approval
from checkrein.admin.api.models import ApprovalDetailReply, ApprovalReply, Page
from checkrein.admin.api.requests import ListQuery, OperatorRequest
from checkrein.admin.api.services import AdminServices
from checkrein.admin.approvals.progress import ApprovalProgress, progress_of
from checkrein.admin.roles import Audience, Operator
from checkrein.core.calls import Call
from checkrein.core.jsontext import Json
from checkrein.guard import operators
from checkrein.guard.transactions import Transaction
from checkrein.policy.explaining import describe
from checkrein.policy.inputs import PolicyInput, SessionFacts
from checkrein.runs.approvals import Approval, ApprovalScope, ApprovalState
from checkrein.store.repository import Repository
from checkrein.store.sessions import SessionNote


class _ApprovalWithProgress(ApprovalReply):
    progress: ApprovalProgress | None = None


class _DetailWithProgress(_ApprovalWithProgress, ApprovalDetailReply):
    pass


ReplyT = TypeVar("ReplyT", bound=_ApprovalWithProgress)


class _ApprovalsQuery(ListQuery):
    state: ApprovalState | None = None
    run: str | None = None
    team: str = ""
    progress: bool = False  # It changes with time, and a program may compare two lists to see if anything is new.


class _DecisionRequest(OperatorRequest):
    note: str = Field("", max_length=2000)
    version: str | None = None
    progress: bool = False


class _ApproveRequest(_DecisionRequest):
    scope: ApprovalScope = ApprovalScope.CALL


def approval_routes(services: AdminServices) -> Endpoints:
    api, read = Endpoints(), services.guard.store.read

    @api.get("/api/approvals", Audience.TEAM)
    async def list_approvals(query: _ApprovalsQuery) -> Page[_ApprovalWithProgress]:
        """Approvals, the newest first."""

        def describe_all(repo: Repository) -> list[_ApprovalWithProgress]:
            found = repo.approvals(query.limit + 1, query.cursor, query.state, query.run, query.team)
            return [_describe(repo, each, _ApprovalWithProgress, query.progress) for each in found]

        return Page.of(await read(describe_all), query.limit, lambda each: each.id)

    @api.get("/api/approvals/{approval}", Audience.TEAM)
    async def show_approval(operator: Operator, approval: str) -> _DetailWithProgress:
        """One approval, with the actions of its calls."""
        found = await read(lambda repo: get_approval(repo, approval, operator.team))
        reply = await read(lambda repo: _describe(repo, found, _DetailWithProgress))
        is_from_first_release = "args" in found.shown and "calls" not in found.shown
        reply.calls = await read_actions_now(found) if is_from_first_release else found.shown.get("calls", [])
        return reply

    async def read_actions_now(approval: Approval) -> list[Json]:
        def facts(repo: Repository) -> SessionFacts:
            run = repo.run(approval.run)
            workspace = repo.note(run.conversation, SessionNote.WORKSPACE) or ""
            return SessionFacts(workspace, frozenset(repo.labels(run.session)))

        session, guard = await read(facts), await services.guard_for_run(lambda repo: repo.run(approval.run))
        call = Call("", approval.tool, approval.shown["args"], approval.namespace)
        calls: list[Json] = describe(guard.policy, PolicyInput(call, session=session))["calls"]
        return calls

    @api.post("/api/approvals/{approval}/approve", Audience.TEAM)
    async def approve(operator: Operator, approval: str, body: _ApproveRequest) -> _ApprovalWithProgress:
        """Approve a held call."""
        return await decide(operator, approval, ApprovalState.APPROVED, body.scope, body)

    @api.post("/api/approvals/{approval}/reject", Audience.TEAM)
    async def reject(operator: Operator, approval: str, body: _DecisionRequest) -> _ApprovalWithProgress:
        """Reject a held call."""
        return await decide(operator, approval, ApprovalState.REJECTED, ApprovalScope.CALL, body)

    async def decide(
        operator: Operator, reference: str, state: ApprovalState, scope: ApprovalScope, body: _DecisionRequest
    ) -> _ApprovalWithProgress:
        def record(tx: Transaction) -> _ApprovalWithProgress:
            approval = get_approval(tx.repo, reference, operator.team)
            if body.version not in (None, approval.version):
                raise HTTPException(409, "The approval has changed since it was shown. Look at it again.")
            operators.decide(tx, approval, state, scope, actor_of(operator, body.by), body.note)
            return _describe(tx.repo, approval, _ApprovalWithProgress, body.progress)

        guard = await services.guard_for_run(lambda repo: repo.run(get_approval(repo, reference, operator.team).run))
        return await guard.commit(record)

    return api


def _describe(repo: Repository, approval: Approval, model: type[ReplyT], with_progress: bool = True) -> ReplyT:
    reply = model.model_validate(approval)
    reply.progress = progress_of(repo, approval, time.time()) if with_progress else None
    reply.args = approval.shown.get("args")
    reply.args_json = approval.shown.get("args_json") or json.dumps(reply.args, ensure_ascii=False)
    return reply
