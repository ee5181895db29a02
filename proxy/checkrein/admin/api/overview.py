"""The route behind the console's charts."""

from collections import defaultdict

from checkrein.admin.api.endpoints import Endpoints
from checkrein.admin.api.models import LatencySeries, NameCount, OverviewReply
from checkrein.admin.api.periods import PeriodQuery
from checkrein.admin.api.services import AdminServices
from checkrein.admin.roles import Audience
from checkrein.admin.rollups import store_rollups
from checkrein.runs.costs import least_known
from checkrein.runs.rollups import Topic, percentile
from checkrein.store.repository import Repository

_TOP = 8


def overview_routes(services: AdminServices) -> Endpoints:
    api = Endpoints()

    @api.get("/api/overview", Audience.ALL_TEAMS)
    async def overview(query: PeriodQuery) -> OverviewReply:
        """Series for charts."""
        await store_rollups(services.guard, services.telemetry)
        return await services.guard.store.read(lambda repo: _overview(repo, query.buckets()))

    return api


def _overview(repo: Repository, buckets: range) -> OverviewReply:
    def series(topic: Topic) -> dict[str, list[int]]:
        by_name: defaultdict[str, list[int]] = defaultdict(lambda: [0] * len(buckets))
        for number, name, amount in repo.series(topic, buckets.start, buckets.step):
            by_name[name][min(number, len(buckets) - 1)] += amount
        return dict(by_name)

    def top(topic: Topic) -> list[NameCount]:
        totals = list(repo.totals(topic, buckets.start, buckets.step).items())
        return [NameCount(name=name, count=count) for name, count in totals[:_TOP]]

    bands = series(Topic.LATENCY)
    histograms = [{band: counts[at] for band, counts in bands.items() if counts[at]} for at in range(len(buckets))]
    return OverviewReply(
        times=list(buckets),
        outcomes=series(Topic.OUTCOME),
        tokens=series(Topic.TOKENS),
        usd=[each / 1e6 for each in series(Topic.MICRO_USD).get("all", [0] * len(buckets))],
        priced=least_known(series(Topic.PRICED)),
        verdicts=series(Topic.VERDICT),
        latency=LatencySeries(
            p50=[percentile(each, 0.5) for each in histograms], p95=[percentile(each, 0.95) for each in histograms]
        ),
        tools=top(Topic.TOOL),
        rules=top(Topic.RULE),
        open_runs=repo.count_open_runs(),
    )
