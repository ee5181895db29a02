"""The routes of sessions."""

from pydantic import Field

from checkrein.admin.api.actors import actor_of
from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.lookups import or_404
from checkrein.admin.api.models import Page, RunReply, WorkspaceReply
from checkrein.admin.api.requests import OperatorRequest
from checkrein.admin.api.services import AdminServices
from checkrein.admin.roles import Audience, Operator
from checkrein.guard import operators
from checkrein.policy.actions.marks import shown
from checkrein.policy.actions.paths import normalise


class _WorkspaceRequest(OperatorRequest):
    workspace: str = Field(pattern="^[^\0]+$", max_length=4096)


def session_routes(services: AdminServices) -> Endpoints:
    api = Endpoints()

    @api.post("/api/sessions/{session:path}/cancel", Audience.ADMIN)
    async def cancel_session(operator: Operator, session: str, body: OperatorRequest) -> Page[RunReply]:
        """Cancel the session's open runs."""
        guard = await services.guard_for_run(lambda repo: or_404(repo.latest_run(session), "session", session))
        runs = await guard.commit(lambda tx: operators.cancel_session(tx, session, actor_of(operator, body.by)))
        return Page(items=[RunReply.model_validate(run) for run in runs])

    @api.post("/api/sessions/{session:path}/workspace", Audience.ADMIN)
    async def set_workspace(operator: Operator, session: str, body: _WorkspaceRequest) -> WorkspaceReply:
        """Say where the session works."""
        workspace, by = normalise(body.workspace, "/"), actor_of(operator, body.by)
        await services.guard.commit(lambda tx: operators.set_workspace(tx, session, workspace, by))
        return WorkspaceReply(workspace=shown(workspace))

    return api
