"""The route behind the console's charts."""

import time

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.filters import OwnerQuery
from checkrein.admin.api.models import ApiModel, Timestamp, TotalsReply
from checkrein.admin.api.periods import PeriodQuery, ZoneName, zone_named
from checkrein.admin.api.services import AdminServices
from checkrein.admin.indexing import read_indexed
from checkrein.admin.roles import Audience
from checkrein.core.usage import Priced
from checkrein.runs.costs import cost_in_words
from checkrein.runs.rollups import Counts, Topic, add_counts, by_topic, percentile, totals_by_model
from checkrein.runs.totals import sum_of
from checkrein.store.repository import Repository
from checkrein.store.rollups import most_first

_TOP = 8


class OverviewQuery(PeriodQuery, OwnerQuery):
    zone: ZoneName = "UTC"


class NameCount(ApiModel):
    name: str
    count: int


class LatencySeries(ApiModel):
    p50: list[float | None]
    p95: list[float | None]


class OverviewReply(ApiModel):
    """Each series has one value for each of `times`."""

    since: Timestamp
    times: list[int]
    runs: list[int]
    outcomes: dict[str, list[int]]
    tokens: dict[str, list[int]]
    usd: list[float]
    priced: Priced
    priced_by_time: list[Priced]
    verdicts: dict[str, list[int]]
    latency: LatencySeries
    tools: list[NameCount]
    rules: list[NameCount]
    open_runs: int
    total: TotalsReply
    cost: str  # The total's, in words.
    earlier: TotalsReply  # The open runs that started before the period, and so are not in it.


def overview_routes(services: AdminServices) -> Endpoints:
    api = Endpoints()

    @api.get("/api/overview", Audience.TEAM)
    async def overview(query: OverviewQuery) -> OverviewReply:
        """What the runs that started in a period add up to, as series for charts."""
        return await read_indexed(services.guard, lambda repo: read_overview(repo, query, time.time()))

    return api


def read_overview(repo: Repository, query: OverviewQuery, now: float) -> OverviewReply:
    since, times = query.start(now), query.buckets(now, zone_named(query.zone))
    buckets = repo.counts(query.only._replace(since=since), times[1:])
    topics = list(map(by_topic, buckets))
    totals = [sum_of(totals_by_model(each).values()) for each in buckets]
    total = sum_of(totals)

    def series(topic: Topic) -> dict[str, list[int]]:
        names = sorted({name for each in topics for name in each[topic]})
        return {name: [each[topic].get(name, 0) for each in topics] for name in names}

    def top(topic: Topic) -> list[NameCount]:
        counts: Counts = {}
        for each in topics:
            add_counts(counts, each[topic])
        return [NameCount(name=name, count=count) for name, count in list(most_first(counts).items())[:_TOP]]

    def latency(share: float) -> list[float | None]:
        return [percentile(each[Topic.LATENCY], share) for each in topics]

    tokens = {"input": [each.input_tokens for each in totals], "output": [each.output_tokens for each in totals]}
    return OverviewReply(
        since=since,
        times=times,
        runs=[each.runs for each in totals],
        outcomes=series(Topic.OUTCOME),
        tokens=tokens if total.turns else {},
        usd=[each.micro_usd / 1e6 for each in totals],
        priced=total.priced,
        priced_by_time=[each.priced for each in totals],
        verdicts=series(Topic.VERDICT),
        latency=LatencySeries(p50=latency(0.5), p95=latency(0.95)),
        tools=top(Topic.TOOL),
        rules=top(Topic.RULE),
        open_runs=repo.count_open(query.only),
        total=TotalsReply.of("total", total),
        cost=cost_in_words(total.micro_usd / 1e6, total.priced),
        earlier=TotalsReply.of("earlier", repo.total_of(query.only._replace(until=since, is_open=True))),
    )
