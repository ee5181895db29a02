"""The routes of runs, their events and their totals."""

from checkrein.admin.api.actors import actor_of
from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.lookups import get_run
from checkrein.admin.api.models import EventReply, FactReply, Page, ReportReply, RunDetailReply, RunReply
from checkrein.admin.api.requests import OperatorRequest
from checkrein.admin.api.run_limits import limits_of
from checkrein.admin.api.run_list import ListedRun, RunsQuery, read_runs
from checkrein.admin.api.run_reading import (
    EventsQuery,
    ReportQuery,
    read_events,
    read_facts,
    read_report,
)
from checkrein.admin.api.services import AdminServices
from checkrein.admin.indexing import read_indexed
from checkrein.admin.roles import Audience, Operator
from checkrein.guard import operators
from checkrein.guard.transactions import Transaction
from checkrein.runs.model import Run


def run_routes(services: AdminServices) -> Endpoints:
    api, read = Endpoints(), services.guard.store.read

    @api.get("/api/runs", Audience.TEAM)
    async def list_runs(query: RunsQuery) -> Page[ListedRun]:
        """Runs, the newest first."""
        if query.model or any(query.call):
            return await read_indexed(services.guard, lambda repo: read_runs(repo, query))
        return await read(lambda repo: read_runs(repo, query))

    @api.get("/api/runs/{run}", Audience.TEAM)
    async def show_run(operator: Operator, run: str) -> RunDetailReply:
        """One run, by its id, the start of its id, or its name."""
        found = await read(lambda repo: get_run(repo, run, operator.team))
        reply = RunDetailReply.model_validate(found)
        reply.limits = await limits_of(services, found) or {}
        return reply

    @api.get("/api/runs/{run}/events", Audience.TEAM)
    async def list_events(operator: Operator, run: str, query: EventsQuery) -> Page[EventReply]:
        """The run's events, in order."""
        return await read(lambda repo: read_events(repo, run, query, operator.team))

    @api.get("/api/runs/{run}/facts", Audience.TEAM)
    async def list_facts(operator: Operator, run: str) -> Page[FactReply]:
        """The facts of the run's session, as they are now."""
        return await read(lambda repo: read_facts(repo, run, operator.team))

    @api.get("/api/report", Audience.TEAM)
    async def report(query: ReportQuery) -> ReportReply:
        """What runs add up to."""
        return await read_indexed(services.guard, lambda repo: read_report(repo, query))

    @api.post("/api/runs/{run}/cancel", Audience.ADMIN)
    async def cancel_run(operator: Operator, run: str, body: OperatorRequest) -> RunReply:
        """Cancel a run."""

        def cancel(tx: Transaction) -> Run:
            found = get_run(tx.repo, run, operator.team)
            operators.cancel_one_run(tx, found, actor_of(operator, body.by))
            return found

        guard = await services.guard_for_run(lambda repo: get_run(repo, run, operator.team))
        return RunReply.model_validate(await guard.commit(cancel))

    return api
