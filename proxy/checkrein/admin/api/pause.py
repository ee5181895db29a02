"""The routes that pause and resume every agent."""

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.models import PauseReply
from checkrein.admin.api.services import AdminServices
from checkrein.admin.roles import Audience
from checkrein.guard import operators


def pause_routes(services: AdminServices) -> Endpoints:
    api = Endpoints()

    @api.post("/api/pause", Audience.ADMIN)
    async def pause() -> PauseReply:
        """Pause every agent."""
        return await set_paused(True)

    @api.post("/api/resume", Audience.ADMIN)
    async def resume() -> PauseReply:
        """End the pause."""
        return await set_paused(False)

    async def set_paused(paused: bool) -> PauseReply:
        await services.guard.commit(lambda tx: operators.set_paused(tx, paused))
        services.guard.signals.set_paused(paused)
        return PauseReply(paused=paused)

    return api
