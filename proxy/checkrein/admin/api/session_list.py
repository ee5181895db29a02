"""The routes that list sessions and show one."""

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.filters import FilterQuery
from checkrein.admin.api.lookups import or_404
from checkrein.admin.api.models import ApiModel, Page, Timestamp, TotalsReply
from checkrein.admin.api.requests import ListQuery
from checkrein.admin.api.services import AdminServices
from checkrein.admin.roles import Audience, Operator
from checkrein.runs.costs import cost_in_words
from checkrein.runs.search import CallFilter
from checkrein.runs.states import State, StopReason
from checkrein.store.repository import Repository
from checkrein.store.run_filter import RunFilter

_OF_THE_LATEST_RUN = ("agent", "key", "team", "workspace", "state", "stop_reason", "unguarded")


class _SessionsQuery(ListQuery, FilterQuery):
    pass


class SessionReply(ApiModel):
    """`about` is its first run's. The fields from `agent` to `unguarded` are its latest run's."""

    id: str
    about: str
    agent: str
    key: str
    team: str
    user: str
    workspace: str
    state: State
    stop_reason: StopReason | None
    unguarded: bool
    latest_run: str
    started_at: Timestamp
    updated_at: Timestamp
    totals: TotalsReply
    cost: str


class SessionDetailReply(SessionReply):
    labels: list[str]


def session_list_routes(services: AdminServices) -> Endpoints:
    """A session's id may have a slash, so these come after every other route under /api/sessions."""
    api, read = Endpoints(), services.guard.store.read

    @api.get("/api/sessions", Audience.TEAM)
    async def list_sessions(query: _SessionsQuery) -> Page[SessionReply]:
        """The sessions that have a matching run, by the newest such run."""

        def page(repo: Repository) -> Page[SessionReply]:
            ids = repo.latest_runs_of_sessions(query.only, query.limit + 1, query.cursor)
            items = [_session(repo, repo.run(id).session, query.team) for id in ids[: query.limit]]
            return Page(items=items, next=ids[-2] if len(ids) > query.limit else None)

        return await read(page)

    @api.get("/api/sessions/{session:path}", Audience.TEAM)
    async def show_session(operator: Operator, session: str) -> SessionDetailReply:
        """One session, with its labels."""

        def detail(repo: Repository) -> SessionDetailReply:
            shown = vars(_session(repo, session, operator.team))
            return SessionDetailReply.model_construct(**shown, labels=sorted(repo.labels(session)))

        return await read(detail)

    return api


def _session(repo: Repository, session: str, team: str) -> SessionReply:
    """With a `team`, only that team's runs count, since a key may have moved from one team to another."""
    only = RunFilter(session=session, team=team)
    first, last, updated_at = or_404(repo.session_extent(only) if session else None, "session", session)
    latest, (about, _) = repo.run(last), repo.describe([first], CallFilter())[first]
    totals = TotalsReply.of(session, repo.total_of(only))
    return SessionReply(
        **{name: getattr(latest, name) for name in _OF_THE_LATEST_RUN},
        id=session,
        about=about,
        user=latest.end_user,
        latest_run=last,
        started_at=repo.run(first).started_at,
        updated_at=updated_at,
        totals=totals,
        cost=cost_in_words(totals.usd, totals.priced),
    )
