"""What the API says about runs. Commands call this too when they read a store, so both give the same JSON."""

from typing import TypeVar

from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from checkrein.admin.api.filters import FilterQuery
from checkrein.admin.api.lookups import get_run
from checkrein.admin.api.models import EventReply, FactReply, Page, ReportReply, RunDetailReply, RunReply, TotalsReply
from checkrein.core.usage import Priced
from checkrein.runs.model import Run
from checkrein.runs.totals import Grouping, sum_of
from checkrein.store.repository import Repository

ReplyT = TypeVar("ReplyT", bound=RunReply)


class EventsQuery(BaseModel, defer_build=True):
    limit: int = Field(1000, ge=1, le=10_000)
    cursor: int = Field(0, ge=0, lt=2**62)


class ReportQuery(FilterQuery):
    by: Grouping = Grouping.WORKSPACE


def read_run(repo: Repository, reference: str, is_served: bool = True, team: str = "") -> RunDetailReply:
    """An open run's `limits` are left empty, since they are in the policy and not in the store."""
    run = get_run(repo, reference, team)
    reply = run_reply(RunDetailReply, run, is_served)
    reply.limits = {} if run.is_open else repo.last_ending(run.id).get("limits", {})
    return reply


def read_events(repo: Repository, reference: str, query: EventsQuery, team: str = "") -> Page[EventReply]:
    events = repo.events(get_run(repo, reference, team).id, query.cursor, query.limit + 1)
    replies = [EventReply.model_validate(event.as_shown()) for event in events]
    return Page.of(replies, query.limit, lambda event: event.seq)


def read_facts(repo: Repository, reference: str, team: str = "") -> Page[FactReply]:
    """Of the run's session, as they are now. Each was masked under the policy that was in force when it was set."""
    session = get_run(repo, reference, team).session
    if team and repo.has_other_teams(session, team):
        raise HTTPException(403, "This session's key has changed teams, so not all of its facts are your team's.")
    return Page(items=[FactReply(**shown) for shown in repo.shown_facts(session)])


def read_report(repo: Repository, query: ReportQuery, is_served: bool = True) -> ReportReply:
    """Times are listed in order, and anything else by its cost, the highest first."""
    groups = repo.run_totals(query.by, query.only, is_served)
    names, total = sorted(groups), sum_of(groups.values())
    if query.by is not Grouping.QUARTER_HOUR:
        names.sort(key=lambda name: -groups[name].micro_usd)
    items = [TotalsReply.of(name, groups[name]) for name in names]
    return ReportReply(**dict(query), items=items, total=TotalsReply.of("total", total))


def run_reply(model: type[ReplyT], run: Run, is_served: bool) -> ReplyT:
    """`is_served` says whether any proxy is serving the store."""
    reply = model.model_validate(run)
    reply.orphaned = run.is_open and not is_served
    if reply.orphaned and run.open_turns:  # The provider charges for a turn whose end nobody recorded.
        reply.priced = Priced.UNKNOWN
    return reply
