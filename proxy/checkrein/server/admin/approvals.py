"""The routes of approvals."""

from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from checkrein.core.calls import Call
from checkrein.core.jsontext import Json
from checkrein.exchange import operator
from checkrein.exchange.parties import Services
from checkrein.exchange.transaction import Transaction
from checkrein.policy.explaining import describe
from checkrein.policy.memory import Question, SessionFacts
from checkrein.runs.approvals import Approval, ApprovalScope, ApprovalState
from checkrein.server.admin.shapes import Act, JsonResponse, ListQuery, body_of, fields_of, found, page, query_of
from checkrein.store.ledger import Ledger
from checkrein.store.sessions import Topic


class _ApprovalsQuery(ListQuery):
    state: ApprovalState | None = None
    run: str | None = None


class _Rejection(Act):
    note: str = Field("", max_length=2000)
    version: str | None = None


class _Grant(_Rejection):
    scope: ApprovalScope = ApprovalScope.CALL


def approval_routes(services: Services) -> list[Route]:
    read = services.store.read

    async def list_approvals(request: Request) -> Response:
        query = query_of(request, _ApprovalsQuery)
        approvals = await read(lambda ledger: ledger.approvals(query.limit + 1, query.cursor, query.state, query.run))
        return page(list(map(_describe, approvals)), query.limit, "id")

    async def show(request: Request) -> Response:
        def with_actions(ledger: Ledger) -> Json:
            approval = _approval_in(request, ledger)
            call = Call("", approval.tool, approval.shown.get("args", {}), approval.namespace)
            session = SessionFacts(
                ledger.note(approval.session, Topic.WORKSPACE) or "", frozenset(ledger.labels(approval.session))
            )
            return _describe(approval) | {
                "calls": describe(services.policy(), Question(call, session=session))["calls"]
            }

        return JsonResponse(await read(with_actions))

    async def approve(request: Request) -> Response:
        grant = await body_of(request, _Grant)
        return await decide(request, ApprovalState.APPROVED, grant.scope, grant)

    async def reject(request: Request) -> Response:
        return await decide(request, ApprovalState.REJECTED, ApprovalScope.CALL, await body_of(request, _Rejection))

    async def decide(request: Request, state: ApprovalState, scope: ApprovalScope, said: _Rejection) -> Response:
        def record(tx: Transaction) -> Approval:
            approval = _approval_in(request, tx.ledger)
            if said.version not in (None, approval.version):
                raise HTTPException(409, "The approval has changed since it was shown. Look at it again.")
            operator.decide(tx, approval, state, scope, request.user or said.by, said.note)
            return approval

        return JsonResponse(_describe(await services.commit(record)))

    return [
        Route("/api/approvals", list_approvals),
        Route("/api/approvals/{approval}", show),
        Route("/api/approvals/{approval}/approve", approve, methods=["POST"]),
        Route("/api/approvals/{approval}/reject", reject, methods=["POST"]),
    ]


def _approval_in(request: Request, ledger: Ledger) -> Approval:
    key = request.path_params["approval"]
    return found(ledger.find_approval(key), "approval", key)


def _describe(approval: Approval) -> Json:
    names = "id run session state tool namespace rules reason scope decided_by note"
    names += " requested_at expires_at decided_at closed_at version"
    return fields_of(approval, names) | {"args": approval.shown.get("args")}
