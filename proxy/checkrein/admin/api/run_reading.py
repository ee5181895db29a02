"""What the API says about runs. Commands call this too when they read a store, so both give the same JSON."""

from typing import TypeVar

from pydantic import BaseModel, Field

from checkrein.admin.api.lookups import get_run
from checkrein.admin.api.models import EventReply, FactReply, Page, ReportReply, RunDetailReply, RunReply, TotalsReply
from checkrein.admin.api.periods import Moment
from checkrein.admin.api.requests import ListQuery
from checkrein.core.usage import Priced
from checkrein.runs.model import Run
from checkrein.runs.rollups import tag
from checkrein.runs.states import State
from checkrein.runs.totals import Grouping, Totals
from checkrein.store.repository import Repository
from checkrein.store.run_filter import RunFilter

ReplyT = TypeVar("ReplyT", bound=RunReply)


class FilterQuery(BaseModel, defer_build=True, extra="forbid"):
    """Whose runs, where and when."""

    key: str = ""
    team: str = ""
    user: str = ""
    workspace: str = ""
    since: Moment | None = None
    until: Moment | None = None

    @property
    def only(self) -> RunFilter:
        return RunFilter(**{name: value for name, value in self if name in RunFilter._fields and value != ""})


class RunsQuery(ListQuery, FilterQuery):
    state: State | None = None
    session: str | None = None
    model: str = ""
    tool: str = ""
    rule: str = ""

    @property
    def tags(self) -> list[str]:
        return [tag(kind, name) for kind in ("rule", "tool", "model") if (name := getattr(self, kind))]


class EventsQuery(BaseModel, defer_build=True):
    limit: int = Field(1000, ge=1, le=10_000)
    cursor: int = Field(0, ge=0, lt=2**62)


class ReportQuery(FilterQuery):
    by: Grouping = Grouping.WORKSPACE


def read_runs(repo: Repository, query: RunsQuery, is_served: bool = True) -> Page[RunReply]:
    """`is_served` says whether any proxy is serving the store."""
    runs = repo.matching_runs(query.only, query.limit + 1, query.cursor, query.tags)
    return Page.of([_reply(RunReply, run, is_served) for run in runs], query.limit, lambda run: run.id)


def read_run(repo: Repository, reference: str, is_served: bool = True, team: str = "") -> RunDetailReply:
    """Its `limits` are left empty, since they are in the policy and not in the store."""
    return _reply(RunDetailReply, get_run(repo, reference, team), is_served)


def read_events(repo: Repository, reference: str, query: EventsQuery, team: str = "") -> Page[EventReply]:
    events = repo.events(get_run(repo, reference, team).id, query.cursor, query.limit + 1)
    replies = [EventReply.model_validate(event.as_shown()) for event in events]
    return Page.of(replies, query.limit, lambda event: event.seq)


def read_facts(repo: Repository, reference: str, team: str = "") -> Page[FactReply]:
    """Of the run's session, as they are now. Each was masked under the policy that was in force when it was set."""
    return Page(items=[FactReply(**shown) for shown in repo.shown_facts(get_run(repo, reference, team).session)])


def read_report(repo: Repository, query: ReportQuery, is_served: bool = True) -> ReportReply:
    """Times are listed in order, and anything else by its cost, the highest first."""
    groups = repo.run_totals(query.by, query.only, is_served)
    names, total = sorted(groups), Totals()
    if query.by is not Grouping.QUARTER_HOUR:
        names.sort(key=lambda name: -groups[name].micro_usd)
    for totals in groups.values():
        total.add(totals)
    items = [TotalsReply.of(name, groups[name]) for name in names]
    return ReportReply(**dict(query), items=items, total=TotalsReply.of("total", total))


def _reply(model: type[ReplyT], run: Run, is_served: bool) -> ReplyT:
    reply = model.model_validate(run)
    reply.orphaned = run.is_open and not is_served
    if reply.orphaned and run.open_turns:  # The provider charges for a turn whose end nobody recorded.
        reply.priced = Priced.UNKNOWN
    return reply
