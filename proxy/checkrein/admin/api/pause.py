"""The routes that pause and resume every agent."""

from starlette.exceptions import HTTPException
from starlette.requests import Request

from checkrein.admin.api.actors import actor_of
from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.models import PauseReply
from checkrein.admin.api.requests import OperatorRequest, parse_body
from checkrein.admin.api.services import AdminServices
from checkrein.admin.roles import Audience, Operator
from checkrein.guard import operators


def pause_routes(services: AdminServices) -> Endpoints:
    api = Endpoints()

    @api.post("/api/pause", Audience.ADMIN)
    async def pause(operator: Operator, request: Request) -> PauseReply:
        """Pause every agent."""
        return await set_paused(True, operator, request)

    @api.post("/api/resume", Audience.ADMIN)
    async def resume(operator: Operator, request: Request) -> PauseReply:
        """End the pause."""
        return await set_paused(False, operator, request)

    async def set_paused(paused: bool, operator: Operator, request: Request) -> PauseReply:
        by = actor_of(operator, await _claimed_name(request))
        await services.guard.commit(lambda tx: operators.set_paused(tx, paused, by))
        services.guard.signals.set_paused(paused)
        return PauseReply(paused=paused)

    return api


async def _claimed_name(request: Request) -> str:
    """An emergency stop is never refused for its body."""
    try:
        return (await parse_body(request, OperatorRequest)).by
    except HTTPException:
        return ""
