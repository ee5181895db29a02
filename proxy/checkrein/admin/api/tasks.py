"""The routes with which `eval` gives a session its task, and learns what came of it."""

from pydantic import field_validator
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from checkrein.admin.api.lookups import or_404
from checkrein.admin.api.models import TaskReply, TaskStartReply
from checkrein.admin.api.requests import OperatorRequest, parse_body
from checkrein.admin.api.responses import ModelResponse
from checkrein.admin.api.services import AdminServices
from checkrein.guard.launches.tasks import accept_condition, find_attempt, save_attempt
from checkrein.runs.tasks import TaskAttempt


class _TaskRequest(OperatorRequest):
    accept: str

    @field_validator("accept")
    @classmethod
    def _must_compile(cls, source: str) -> str:
        return accept_condition(source).source


def task_routes(services: AdminServices) -> list[Route]:
    guard = services.guard

    async def set_task(request: Request) -> Response:
        body, session = await parse_body(request, _TaskRequest), request.path_params["session"]
        await guard.commit(lambda tx: save_attempt(tx.repo, session, TaskAttempt(body.accept)))
        return ModelResponse(TaskStartReply(time_limit=guard.policy.settings.limits.run.time))

    async def show_task(request: Request) -> Response:
        session = request.path_params["session"]
        attempt = await guard.store.read(lambda repo: or_404(find_attempt(repo, session), "task", session))
        return ModelResponse(TaskReply.model_validate(attempt))

    return [
        Route("/api/sessions/{session:path}/task", set_task, methods=["POST"]),
        Route("/api/sessions/{session:path}/task", show_task),
    ]
