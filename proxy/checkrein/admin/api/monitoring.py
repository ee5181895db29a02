"""The routes for health checks and metrics, which need no token."""

import time
from collections.abc import Mapping

from starlette.requests import Request
from starlette.responses import Response

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.models import HealthReply, ReadinessReply
from checkrein.admin.api.services import AdminServices
from checkrein.admin.budgets import budgets_in_use
from checkrein.admin.roles import Audience
from checkrein.core.errors import StoreError
from checkrein.runs.teams import Team
from checkrein.store.repository import Repository
from checkrein.telemetry.store_gauges import BudgetLevel, StoreReading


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
        teams = guard.policies.teams
        try:
            reading = await guard.store.read(lambda repo: _read_gauges(repo, teams, time.time()))
        except StoreError:
            reading = None
        telemetry.metrics.store_gauges.note(reading)
        telemetry.metrics.start_team_series(teams)
        is_prometheus = "x-prometheus-scrape-timeout-seconds" in request.headers
        return Response(telemetry.scrape(will_return=is_prometheus), media_type=telemetry.metrics.content_type)

    return api


def _read_gauges(repo: Repository, teams: Mapping[str, Team], now: float) -> StoreReading:
    budgets = [
        BudgetLevel(each.team, each.name if each.scope == "key" else "", each.budget, each.remaining)
        for each in budgets_in_use(repo, teams, now)
    ]
    return StoreReading(dict.fromkeys(teams, (0, 0.0)) | repo.pending_approvals(now), budgets)
