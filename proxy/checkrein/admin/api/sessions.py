"""The routes of sessions."""

from pydantic import Field

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.lookups import or_404
from checkrein.admin.api.models import Page, RunReply, WorkspaceReply
from checkrein.admin.api.requests import OperatorRequest
from checkrein.admin.api.services import AdminServices
from checkrein.admin.roles import Audience
from checkrein.guard import operators
from checkrein.policy.actions.marks import shown
from checkrein.policy.actions.paths import normalise
from checkrein.store.sessions import SessionNote


class _WorkspaceRequest(OperatorRequest):
    workspace: str = Field(pattern="^[^\0]+$", max_length=4096)


def session_routes(services: AdminServices) -> Endpoints:
    api = Endpoints()

    @api.post("/api/sessions/{session:path}/cancel", Audience.ADMIN)
    async def cancel_session(session: str, body: OperatorRequest) -> Page[RunReply]:
        """Cancel the session's open runs."""
        guard = await services.guard_for_run(lambda repo: or_404(repo.latest_run(session), "session", session))
        runs = await guard.commit(lambda tx: operators.cancel_session(tx, session, body.by))
        return Page(items=[RunReply.model_validate(run) for run in runs])

    @api.post("/api/sessions/{session:path}/workspace", Audience.ADMIN)
    async def set_workspace(session: str, body: _WorkspaceRequest) -> WorkspaceReply:
        """Say where the session works."""
        workspace = normalise(body.workspace, "/")
        await services.guard.commit(lambda tx: tx.repo.set_note(session, SessionNote.WORKSPACE, workspace))
        return WorkspaceReply(workspace=shown(workspace))

    return api
