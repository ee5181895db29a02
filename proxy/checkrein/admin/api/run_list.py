"""The list of runs: finding them, and saying in each row what the run was about and which call matched."""

from pydantic import Field

from checkrein.admin.api.filters import FilterQuery
from checkrein.admin.api.models import ApiModel, Page, RunReply
from checkrein.admin.api.requests import ListQuery
from checkrein.admin.api.run_reading import run_reply
from checkrein.core.events import EventType
from checkrein.runs.costs import cost_in_words
from checkrein.runs.search import CallFilter, VerdictName, arguments_as_text, one_line
from checkrein.runs.states import State
from checkrein.store.repository import Repository
from checkrein.store.search import MatchingCalls


class RunsQuery(ListQuery, FilterQuery):
    state: State | None = None
    is_open: bool = False
    unguarded: bool = False
    session: str = ""
    model: str = ""
    tool: str = ""
    rule: str = ""
    verdict: VerdictName | None = None
    q: str = Field("", max_length=200)

    @property
    def call(self) -> CallFilter:
        return CallFilter(self.tool, self.verdict or "", self.rule, self.q)


class CallMatch(ApiModel):
    """The first call that matched, or a refused request."""

    seq: int
    turn: int | None
    tool: str
    model: str
    verdict: str
    enforced: bool
    rules: list[str]
    reason: str
    text: str
    count: int


class ListedRun(RunReply):
    about: str = ""
    cost: str = ""
    match: CallMatch | None = None


def read_runs(repo: Repository, query: RunsQuery, is_served: bool = True) -> Page[ListedRun]:
    """`is_served` says whether any proxy is serving the store."""
    if query.model or any(query.call):
        runs = list(map(repo.run, repo.search(query.only, query.model, query.call, query.limit + 1, query.cursor)))
    else:
        runs = repo.matching_runs(query.only, query.limit + 1, query.cursor)
    page = Page.of([run_reply(ListedRun, run, is_served) for run in runs], query.limit, lambda run: run.id)
    described = repo.describe([row.id for row in page.items], query.call)
    for row in page.items:
        row.about, matching = described[row.id]
        row.cost = cost_in_words(row.usd, row.priced)
        row.match = matching and _match(repo, row.id, matching, query.q)
    return page


def _match(repo: Repository, run: str, matching: MatchingCalls, around: str) -> CallMatch:
    (first,), (judged,) = (repo.events(run, seq - 1, 1) for seq in (matching.seq, matching.verdict_seq))
    verdict, is_request = judged.data, judged.type is EventType.REQUEST_REFUSED
    return CallMatch(
        seq=first.seq,
        turn=verdict.get("turn") or None,
        tool="" if is_request else verdict["tool"],
        model=verdict.get("model", ""),
        verdict=VerdictName.DENY if is_request else verdict["verdict"],
        enforced=verdict.get("enforced", True),
        rules=verdict.get("rules", []),
        reason=verdict.get("message" if is_request else "reason") or "",
        text=one_line(arguments_as_text(first.data.get("args")), around),
        count=matching.calls,
    )
