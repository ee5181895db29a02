"""The routes of runs, their events and their totals."""

from contextlib import suppress

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from checkrein.admin.api.lookups import get_run
from checkrein.admin.api.models import RunReply
from checkrein.admin.api.requests import OperatorRequest, parse_body, parse_query
from checkrein.admin.api.responses import ModelResponse
from checkrein.admin.api.run_reading import (
    EventsQuery,
    ReportQuery,
    RunsQuery,
    read_events,
    read_facts,
    read_report,
    read_run,
    read_runs,
)
from checkrein.admin.api.services import AdminServices
from checkrein.admin.api.tasks import task_routes
from checkrein.admin.rollups import store_rollups
from checkrein.core.errors import ProxyError
from checkrein.guard import operators
from checkrein.guard.transactions import Transaction
from checkrein.runs.model import Run


def run_routes(services: AdminServices) -> list[Route]:
    read = services.guard.store.read

    async def list_runs(request: Request) -> Response:
        query = parse_query(request, RunsQuery)
        if query.tags:
            await store_rollups(services.guard, services.telemetry)
        return ModelResponse(await read(lambda repo: read_runs(repo, query)))

    async def show_run(request: Request) -> Response:
        reply = await read(lambda repo: read_run(repo, request.path_params["run"]))
        key = await read(lambda repo: repo.find_key(reply.key)) if reply.key else None
        with suppress(ProxyError):  # If the key's policy no longer loads, the run is shown without its limits.
            limits = (await services.guard.for_key(key)).policy.settings.limits
            reply.limits = limits.run.model_dump(exclude={"per_tool"}, exclude_none=True)
        return ModelResponse(reply)

    async def list_events(request: Request) -> Response:
        query = parse_query(request, EventsQuery)
        return ModelResponse(await read(lambda repo: read_events(repo, request.path_params["run"], query)))

    async def list_facts(request: Request) -> Response:
        return ModelResponse(await read(lambda repo: read_facts(repo, request.path_params["run"])))

    async def report(request: Request) -> Response:
        query = parse_query(request, ReportQuery)
        return ModelResponse(await read(lambda repo: read_report(repo, query)))

    async def cancel_run(request: Request) -> Response:
        body, reference = await parse_body(request, OperatorRequest), request.path_params["run"]

        def cancel(tx: Transaction) -> Run:
            run = get_run(tx.repo, reference)
            operators.cancel_run(tx, run, body.by)
            return run

        guard = await services.guard_for_run(lambda repo: get_run(repo, reference))
        return ModelResponse(RunReply.model_validate(await guard.commit(cancel)))

    return [
        Route("/api/report", report),
        Route("/api/runs", list_runs),
        Route("/api/runs/{run}", show_run),
        Route("/api/runs/{run}/events", list_events),
        Route("/api/runs/{run}/facts", list_facts),
        Route("/api/runs/{run}/cancel", cancel_run, methods=["POST"]),
        *task_routes(services),
    ]
