"""The routes with which `eval` gives a session its task, and learns what came of it."""

from pydantic import field_validator

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.lookups import or_404
from checkrein.admin.api.models import TaskReply, TaskStartReply
from checkrein.admin.api.requests import OperatorRequest
from checkrein.admin.api.services import AdminServices
from checkrein.admin.roles import Audience
from checkrein.guard.launches.tasks import accept_condition, find_attempt, save_attempt
from checkrein.guard.limits.run_budget import run_limits
from checkrein.runs.tasks import TaskAttempt


class _TaskRequest(OperatorRequest):
    accept: str

    @field_validator("accept")
    @classmethod
    def _must_compile(cls, source: str) -> str:
        return accept_condition(source).source


def task_routes(services: AdminServices) -> Endpoints:
    api, guard = Endpoints(), services.guard

    @api.post("/api/sessions/{session:path}/task", Audience.ADMIN)
    async def set_task(session: str, body: _TaskRequest) -> TaskStartReply:
        """Give a session that is yet to be launched the condition for accepting its work."""
        await guard.commit(lambda tx: save_attempt(tx.repo, session, TaskAttempt(body.accept)))
        return TaskStartReply(time_limit=run_limits(guard.policy).get("time"))

    @api.get("/api/sessions/{session:path}/task", Audience.ALL_TEAMS)
    async def show_task(session: str) -> TaskReply:
        """What has come of the session's task so far."""
        attempt = await guard.store.read(lambda repo: or_404(find_attempt(repo, session), "task", session))
        return TaskReply.model_validate(attempt)

    return api
