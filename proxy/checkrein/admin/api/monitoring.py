"""The routes for health checks and metrics, which need no token."""

import time

from starlette.requests import Request
from starlette.responses import Response

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.models import HealthReply, ReadinessReply
from checkrein.admin.api.services import AdminServices
from checkrein.admin.roles import Audience
from checkrein.core.errors import StoreError


def monitoring_routes(services: AdminServices, agent_port: int, temporary: bool) -> Endpoints:
    api, guard, telemetry = Endpoints(), services.guard, services.telemetry

    @api.get("/healthz", Audience.PUBLIC)
    async def healthz() -> HealthReply:
        """Whether the process is serving."""
        return HealthReply(agent_port=agent_port, temporary=temporary)

    @api.get("/readyz", Audience.PUBLIC)
    async def readyz() -> ReadinessReply:
        """Whether the store can be written."""
        # A read would succeed on a store whose disk is full.
        await guard.commit(lambda tx: tx.repo.report_alive(tx.replica, tx.now))
        return ReadinessReply(policy_revision=guard.policy.revision, paused=guard.signals.is_paused)

    @api.get("/metrics", Audience.PUBLIC, "text/plain")
    async def metrics(request: Request) -> Response:
        """Prometheus metrics."""
        try:
            telemetry.metrics.note_store(await guard.store.read(lambda repo: repo.pending_approvals(time.time())))
        except StoreError:
            telemetry.metrics.note_store(None)
        is_prometheus = "x-prometheus-scrape-timeout-seconds" in request.headers
        return Response(telemetry.scrape(will_return=is_prometheus), media_type=telemetry.metrics.content_type)

    return api
