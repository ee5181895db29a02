"""The overview and reports say what the stored runs add up to."""

import json
import random
from bisect import bisect_right
from collections import Counter
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import httpx
import pytest

from checkrein.admin import indexing
from checkrein.admin.api.overview import OverviewQuery, read_overview
from checkrein.admin.api.run_reading import ReportQuery, read_report
from checkrein.server import jobs
from tests.store.made_runs import History
from tests.support.bodies import Conversation
from tests.support.provider import call
from tests.support.proxy import NO_DELETES, eventually

PERIODS = {"1h": 3600, "6h": 21_600, "24h": 86_400, "7d": 604_800, "30d": 2_592_000}
# Soon after the clocks changed, if they do. Santiago's skip midnight, and Lord Howe's move by half an hour.
NOWS = {
    "Asia/Kathmandu": "2026-03-01T20:27:13.25",
    "America/St_Johns": "2026-11-01T09:10:11",
    "America/Santiago": "2026-09-06T12:00:00",
    "Australia/Lord_Howe": "2026-04-05T18:59:59.5",
}


def nonzero(series):
    return Counter({(key, at): count for key in series for at, count in enumerate(series[key]) if count})


@pytest.mark.parametrize("zone", NOWS)
def test_an_overview_is_the_sum_of_its_runs_in_any_zone(zone, new_store):
    chance, now = random.Random(zone), datetime.fromisoformat(NOWS[zone]).replace(tzinfo=ZoneInfo(zone)).timestamp()

    def start_time():
        length = chance.choice([*PERIODS.values()])
        at = now - chance.uniform(0, length)
        return chance.choice([at, at // 900 * 900, at // 900 * 900 - 0.01, now - length + chance.uniform(-20, 20)])

    with History(new_store, chance, start_time) as history:
        for _ in range(4):
            history.go_on(steps=50)
            history.remove_runs(now - chance.choice([*PERIODS.values()]))
            for period, length in PERIODS.items():
                whose = chance.choice([{}, {}, {"team": "a"}, {"user": "ana"}])
                runs = [made for made in history.runs.values() if is_of(made.run, now - length, **whose)]
                with history.store.session() as repo:
                    overview = read_overview(repo, OverviewQuery(period=period, zone=zone, **whose), now)
                    by_model = read_report(repo, ReportQuery(by="model", since=now - length, **whose))
                check_overview(overview, runs)
                assert overview.times[0] <= now - length < overview.times[1] < overview.times[-1] <= now
                tokens = {item.name: item.input_tokens + item.output_tokens for item in by_model.items}
                assert tokens == sum((made.models for made in runs), Counter())

    first_seconds = [
        [datetime.fromtimestamp(at + step, ZoneInfo(zone)).toordinal() for step in (-1, 0)] for at in overview.times
    ]
    today = datetime.fromisoformat(NOWS[zone]).toordinal()
    assert first_seconds == [[day - 1, day] for day in range(today - 30, today + 1)]


def is_of(run, since, team="", user=""):
    return run.started_at >= since and team in ("", run.team) and user in ("", run.end_user)


def check_overview(overview, runs):
    outcomes, verdicts, figures, tools, rules = (Counter() for _ in range(5))
    for made in runs:
        run, at = made.run, bisect_right(overview.times, made.run.started_at) - 1
        outcomes.update([(run.stop_reason, at)] if run.stop_reason else [])
        verdicts.update((each.verdicts[-1], at) for each in made.calls)
        tools.update(each.tool for each in made.calls)
        rules.update(rule for each in made.calls for rule in each.rules)
        figures += {("runs", at): 1, ("usd", at): run.micro_usd, ("unknown", at): run.priced == "unknown"}
        figures += {("input", at): run.input_tokens, ("output", at): run.output_tokens}
    assert (nonzero(overview.outcomes), nonzero(overview.verdicts)) == (outcomes, verdicts)
    usd, unknown = [round(each * 1e6) for each in overview.usd], [each == "unknown" for each in overview.priced_by_time]
    assert nonzero({"runs": overview.runs, "usd": usd, "unknown": unknown} | overview.tokens) == {
        key: min(amount, 1) if key[0] == "unknown" else amount for key, amount in figures.items()
    }
    assert [{each.name: each.count for each in top} for top in (overview.tools, overview.rules)] == [tools, rules]
    assert overview.total.turns == sum(made.run.turns for made in runs)


def test_totals_are_exact_after_a_kill(serve, provider, meanwhile):
    chance = random.Random(9)
    replies = [call("get_order"), call("delete_order"), "Done."]
    provider.always(lambda request: chance.choice(replies))
    proxy = serve(NO_DELETES, environment={})

    def work():
        with suppress(httpx.TransportError):
            for _ in range(5000):
                Conversation(proxy, str(chance.random())).work()

    for _ in range(2):
        indexed = len(proxy.sql("SELECT 1 FROM run_index"))
        agents = [meanwhile(work) for _ in range(2)]
        eventually(lambda: len(proxy.sql("SELECT 1 FROM run_index")) > indexed)  # noqa: B023
        proxy.kill()
        [each.result() for each in agents]
        proxy.start()

    runs = [row for (row,) in proxy.sql("SELECT coalesce(stop_reason, 'open') FROM runs")]
    ((tokens, micro_usd),) = proxy.sql("SELECT sum(input_tokens + output_tokens), sum(micro_usd) FROM runs")
    decided = proxy.sql("SELECT data FROM events WHERE type = 'call.decided'")
    verdicts = Counter(json.loads(data)["verdict"] for (data,) in decided)
    overview = proxy.admin("/api/overview?period=1h&zone=Asia/Kolkata").json()
    sums = {name: {key: sum(each) for key, each in overview[name].items()} for name in ("outcomes", "verdicts")}
    assert Counter(sums["outcomes"], open=overview["open_runs"]) == Counter(runs)
    assert sums["verdicts"] == verdicts
    assert (sum(map(sum, overview["tokens"].values())), round(sum(overview["usd"]) * 1e6)) == (tokens, micro_usd)


def test_a_reader_waits_for_an_index_that_is_far_behind(serve, new_store, monkeypatch):
    monkeypatch.setattr(jobs, "INTERVAL", 600)
    monkeypatch.setattr(indexing, "MOST_RUNS_BEHIND", 4)
    monkeypatch.setattr(indexing, "RUNS_AT_ONCE", 3)
    with History(new_store, random.Random(1)) as history:
        history.go_on(steps=60)
        with history.store.session() as repo:
            repo._db.execute("UPDATE runs SET indexed_seq = -1", ())
    proxy = serve(store=new_store)

    assert proxy.admin("/api/report?by=model").json()["total"]["runs"] == len(history.runs)
    assert len(proxy.sql("SELECT id FROM runs WHERE ended_at IS NOT NULL AND indexed_seq < seq")) < 4
    for bad in ("Mars/Olympus", "../etc/passwd", "America", "%00", "%2B25:00"):
        assert "is not a time zone" in proxy.admin(f"/api/overview?zone={bad}").json()["error"]["message"]
