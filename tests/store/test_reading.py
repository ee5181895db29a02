"""The commands that read runs, with a proxy and straight from its store."""

import json
import lzma
import random
import threading
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest
from click.testing import CliRunner

from checkrein.cli import main
from checkrein.core.events import Record
from checkrein.core.masking import MASK, Masker
from checkrein.core.usage import Priced
from checkrein.runs.model import Run, new_id
from checkrein.store import sqlite
from checkrein.store.opening import open_store
from tests.support.bodies import CHAT, Conversation
from tests.support.provider import call
from tests.support.proxy import NO_DELETES, TOKEN, connect, eventually, free_port

MIDNIGHT = datetime(2026, 3, 1, tzinfo=UTC).timestamp()


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Runs a command in this process. It finds `proxy`, or with none a port on which nothing listens."""
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("HOME", str(tmp_path))

    def run(*arguments, proxy=None, **environment):
        port = proxy.admin_url.rpartition(":")[2] if proxy else str(free_port())
        environment |= {"CHECKREIN_ADMIN_PORT": port, "CHECKREIN_ADMIN_TOKEN": TOKEN}
        return CliRunner().invoke(main, list(map(str, arguments)), env=environment, catch_exceptions=False)

    def as_json(*arguments, **more):
        result = run(*arguments, "--json", **more)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    run.json = as_json
    return run


@pytest.fixture
def local_zone(monkeypatch):
    def set_zone(name):
        monkeypatch.setenv("TZ", name)
        time.tzset()

    yield set_zone
    monkeypatch.undo()
    time.tzset()


def fill(store, runs):
    with closing(open_store(store if "://" in store else Path(store))) as opened, opened.session() as repo:
        for run in runs:
            run.is_changed = True
            repo.add_run(run)
        repo.flush(Record.CALLS, Masker())


def ended_run(at, **fields):
    return Run(new_id("run", at), "session", at, at, ended_at=at, **{"state": "succeeded"} | fields)


def ask(proxy, model, run):
    body = {"model": model, "messages": [{"role": "user", "content": f"{run} {time.time()}"}]}
    proxy.post(f"/run/{run}{CHAT}", body).raise_for_status()


def test_the_store_gives_what_its_proxy_gives(cli, serve, provider):
    provider.replies(call("get_order", id=2**70 + 1, note="\ud83d"), "Done.", call("delete_order"), call("get_order"))
    proxy, other = serve(NO_DELETES), serve()
    Conversation(proxy, prefix="/session/a").work()
    Conversation(proxy, prefix="/session/b").work()
    Conversation(proxy, prefix="/session/open").send()
    first = proxy.runs()[0]["id"]

    for command in (
        ["runs", "list", "--json"],
        ["runs", "list", "--rule", "no-deletes", "--since", "1h"],
        ["runs", "list", "--verdict", "allow", "--text", str(2**70 + 1)],
        ["runs", "show", first, "--json"],
        ["runs", "show", first[:-3]],
        ["runs", "show", first, "--events"],
        ["runs", "show", "absent"],
        ["runs", "export"],
        ["runs", "compare", "a", "b"],
        ["report", "--json"],
        ["report", "--by", "model", "--json"],
        ["report", "--by", "day"],
    ):
        served, stored = cli(*command, proxy=proxy), cli(*command, "--store", proxy.store, proxy=other)
        assert (stored.exit_code, stored.output) == (served.exit_code, served.output), command
        assert served.output.strip() not in ("", "[]", "No runs match."), command
    assert [run["orphaned"] for run in cli.json("runs", "list", "--store", proxy.store)] == [False] * 3
    assert "is not valid utf-8" in cli("runs", "show", "\udcff", proxy=proxy).stderr
    assert cli.json("runs", "list", proxy=other, CHECKREIN_STORE=proxy.store) == []


def test_commands_keep_to_a_team_a_user_or_a_key(cli, serve, provider, tmp_path):
    provider.always(call("get_order"))
    proxy = serve(teams={"sales": {}, "support": {}})
    owners = [("a", "sales", "ana"), ("b", "support", "ana"), ("c", "support", "bo")]
    for key, team, user in owners:
        headers = {"authorization": f"Bearer {proxy.new_key(key, team=team)}", "x-checkrein-user": user}
        Conversation(proxy, headers=headers).send().raise_for_status()
    ids = {run["key"]: run["id"] for run in proxy.runs()}
    (stricter := tmp_path / "stricter.yaml").write_text("version: 1\ndefault: deny")

    for flags, keys in (
        ("--team support", "cb"),
        ("--user ana", "ba"),
        ("--key c", "c"),
        ("--team sales --user bo", ""),
    ):
        expected = [ids[key] for key in keys]
        for given, source in ((flags.split(), proxy), ([*flags.split(), "--store", proxy.store], None)):
            exported = cli("runs", "export", *given, proxy=source).stdout.splitlines()
            assert [json.loads(line)["id"] for line in exported] == expected
            assert [run["id"] for run in cli.json("runs", "list", *given, proxy=source)] == expected
            assert cli.json("report", *given, proxy=source)["total"]["runs"] == len(keys)
        replayed = cli("policy", "replay", stricter, "--json", *given).stdout.splitlines()
        assert [json.loads(line)["run"] for line in replayed] == expected[::-1]
    for by, expected in (("team", {"support": 2, "sales": 1}), ("user", {"ana": 2, "bo": 1})):
        assert {each["name"]: each["runs"] for each in cli.json("report", "--by", by, proxy=proxy)["items"]} == expected


def test_a_sessions_facts_are_shown_masked_with_a_proxy_and_without(cli, serve, provider):
    proxy = serve("""default: allow
record: none
outputs: {secrets: ['PIN-\\d+']}
facts:
  order: {tools: [get_order], key: args.id, value: result}
  refunded: {tools: [refund], add: args.amount}
""")
    orders = [call("get_order", id=id) for id in ("PIN-1", "PIN-2")]
    provider.replies(*orders, call("refund", amount=0.1), call("refund", amount=0.2), "Done.")
    Conversation(proxy, prefix="/session/a").work(lambda: json.dumps({"total": 20, "note": "PIN-77 \x1b"}))
    Conversation(proxy, "Thanks.", prefix="/session/a").work()
    Conversation(proxy, prefix="/session/b").work()
    _, later, other = (run["id"] for run in proxy.runs())
    order = {"fact": "order", "key": MASK, "is_sum": False, "value": {"total": 20, "note": f"{MASK} \x1b"}}
    refunded = {"fact": "refunded", "key": "", "is_sum": True, "value": 0.3}

    for flags, source in (([], proxy), (["--store", proxy.store], None)):
        assert cli.json("runs", "show", later, *flags, proxy=source)["facts"] == [order, order, refunded]
        shown = cli("runs", "show", later, *flags, proxy=source).stdout
        assert shown.splitlines()[-1].split() == ["refunded", "-", "0.3", "(sum)"]
        assert "PIN" not in shown
        assert "facts" not in cli("runs", "show", other, *flags, proxy=source).stdout


def test_after_a_kill_an_open_run_is_orphaned_and_its_turn_in_flight_has_no_known_cost(
    cli, serve, provider, meanwhile, tmp_path
):
    release = threading.Event()
    provider.replies("Done.", lambda request: release.wait(30) and "Late.")
    proxy = serve(environment={})
    Conversation(proxy).send()
    meanwhile(Conversation(proxy, "Again").send)
    eventually(lambda: len(provider.requests) == 2)
    (config := tmp_path / "config.yaml").write_text(json.dumps({"store": proxy.store}))
    assert "orphaned" not in cli("runs", "list", "--config", config).output

    proxy.kill()
    release.set()

    eventually(lambda: "orphaned" in cli("runs", "list", "--config", config).stdout, within=5)
    killed, finished = cli.json("runs", "list", CHECKREIN_STORE=proxy.store)
    assert [(run["orphaned"], run["priced"]) for run in (killed, finished)] == [(True, "unknown"), (False, "exact")]
    assert "no proxy is serving" in cli("runs", "show", killed["id"], "--store", proxy.store).stdout
    for by in ("workspace", "model"):
        total = cli.json("report", "--by", by, "--store", proxy.store)["total"]
        assert (total["orphaned"], total["priced"], total["usd"], total["turns"]) == (1, "unknown", finished["usd"], 2)


def restore_first_release(store, engine):
    released = json.loads(lzma.decompress((Path(__file__).parent / f"released/{engine}.json.xz").read_bytes()))
    with connect(store) as db:
        (db.executescript if engine == "sqlite" else db.execute)(released["dump"])


def test_a_proxy_of_the_first_release_that_has_just_died_serves_nothing(cli, new_store, engine, monkeypatch):
    monkeypatch.setattr(sqlite, "_HEARTBEAT_WAIT", 0.05)
    restore_first_release(new_store, engine)
    with connect(new_store) as db:
        db.execute(f"INSERT INTO replicas VALUES ('killed', {time.time()})")

    runs = cli.json("runs", "list", "--store", new_store)

    assert {run["orphaned"] for run in runs if not run["ended_at"]} == {True}


def test_a_store_of_the_first_release_reads_as_it_will_after_its_upgrade_and_is_left_as_it_was(cli, new_store, engine):
    restore_first_release(new_store, engine)
    with connect(new_store) as db:
        db.execute("UPDATE replicas SET alive_at = 0")
        (run,) = db.execute("SELECT min(id) FROM runs").fetchone()
        db.execute(f"UPDATE runs SET conversation = 'launched' WHERE id = '{run}'")
        db.execute("""INSERT INTO session_notes VALUES ('launched', 'workspace', '"/work/\\"a\\""')""")
        db.execute(f"""UPDATE events SET data = replace(data, '"usd":', '"usd":null,"was":') WHERE run = '{run}'""")

    def read():
        reports = [cli.json("report", "--by", by, "--store", new_store) for by in ("workspace", "model", "day")]
        in_workspace = cli.json("runs", "list", "--workspace", '/work/"a"', "--store", new_store)
        stories = [cli("runs", "show", each["id"], "--store", new_store).stdout for each in in_workspace]
        return cli("runs", "export", "--store", new_store).stdout, reports, in_workspace, stories

    before = read()
    assert cli.json("audit", "--store", new_store, "--since", "7d", "--action", "key") == []
    assert "verdicts would change" in cli("policy", "replay", "pack:read-only", "--store", new_store).stdout
    assert "seen-tools" in cli("policy", "suggest", "--all", "--store", new_store).stdout

    with connect(new_store) as db:
        assert "priced" not in [column[0] for column in db.execute("SELECT * FROM runs").description]
    assert [(each["id"], each["priced"]) for each in before[2]] == [(run, "unknown")]
    fill(new_store, [])
    assert read() == before


def test_a_store_that_is_missing_or_newer_is_named_and_left_alone(cli, new_store, engine, tmp_path):
    for command in (["runs", "list"], ["runs", "show", "x"], ["runs", "export"], ["report"]):
        result = cli(*command, "--store", new_store)
        assert result.exit_code == 1
        assert ("There is no store at" if engine == "sqlite" else "no proxy has ever used it") in result.stderr
    assert "No proxy answers" in cli("report").stderr
    assert list(tmp_path.iterdir()) == []

    fill(new_store, [])
    with connect(new_store) as db:
        db.execute("PRAGMA user_version = 999" if engine == "sqlite" else "UPDATE checkrein_version SET version = 999")

    refused = cli("report", "--store", new_store).stderr
    assert "newer release" in refused
    assert "password" not in refused


def test_a_report_adds_up_to_the_stored_runs_in_local_days(cli, new_store, local_zone):
    local_zone("NPT-5:45")
    zone, chance = timezone(timedelta(hours=5, minutes=45)), random.Random(15)
    local_midnight = MIDNIGHT - zone.utcoffset(None).total_seconds()
    times = [local_midnight + days * 86400 + near for days in range(4) for near in (-0.001, 0, 450)]
    runs = [
        ended_run(
            at,
            **{field: chance.choice(["", "a", "b'\x1b"]) for field in ("workspace", "agent", "model", "key")},
            **{field: chance.randrange(5) for field in ("denials", "unanswered", "turns")},
            micro_usd=chance.randrange(10**6),
            files_changed=chance.choice([None, 0, 3]),
        )
        for at in times + [MIDNIGHT + chance.uniform(-2, 5) * 86400 for _ in range(250)]
    ]
    fill(new_store, runs)
    period = ["--since", "2026-03-01", "--until", "2026-03-04", "--store", new_store]
    within = [run for run in runs if local_midnight <= run.started_at < local_midnight + 3 * 86400]

    assert len(cli.json("runs", "list", "--limit", 1000, *period)) == len(within) > 100
    for by in ("workspace", "agent", "model", "key", "day"):
        expected = Counter()
        for run in within:
            name = str(datetime.fromtimestamp(run.started_at, zone).date()) if by == "day" else getattr(run, by)
            expected[name, "runs"] += 1
            for field in ("denials", "unanswered", "turns", "micro_usd", "files_changed"):
                expected[name, field] += getattr(run, field) or 0
        report = cli.json("report", "--by", by, *period)
        items = {item["name"]: item | {"micro_usd": round(item["usd"] * 1e6)} for item in report["items"]}
        assert {(name, field): items[name][field] for name, field in expected} == expected, by
        assert (len(items), report["total"]["usd"]) == (3, sum(run.micro_usd for run in within) / 1e6)
        assert "\x1b" not in cli("report", "--by", by, *period).stdout


def test_what_is_not_known_is_not_shown_as_nothing(cli, new_store):
    fill(
        new_store,
        [
            ended_run(MIDNIGHT, agent="local", priced=Priced.UNKNOWN, first_snapshot="abc"),
            ended_run(MIDNIGHT, agent="hosted", micro_usd=1_500_000, first_snapshot="abc", files_changed=2),
            ended_run(MIDNIGHT, micro_usd=10_000, priced=Priced.ESTIMATED, unguarded=True),
        ],
    )

    lines = [
        " ".join(line.split()) for line in cli("report", "--by", "agent", "--store", new_store).stdout.splitlines()
    ]

    assert lines[3:7] == [
        "hosted 1 0 0 1.5000 0 0 2",
        "(none) 1 0 0 0.0100 (estimated) 0 0 -",
        "local 1 0 0 unknown 0 0 unknown",
        "total 3 0 0 1.5100 + unknown 0 0 2 + unknown",
    ]
    assert lines[-1].startswith("Unguarded: 1 run")


def test_each_model_of_a_run_is_charged_its_own_turns_and_the_run_counts_once(cli, serve, provider):
    provider.always("Done.")
    proxy = serve()
    for model in ("home-brew", "gpt-4o", "gpt-4o", "gpt-4o-mini"):
        ask(proxy, model, run="mixed")
    ask(proxy, "gpt-4o-mini", run="plain")
    costs = Counter()
    for run in proxy.runs():
        for turn in proxy.events("turn.completed", run):
            costs[turn["model"]] += turn["usd"] or 0

    def by_model():
        items = cli.json("report", "--by", "model", "--store", proxy.store)["items"]
        return {item["name"]: (item["runs"], item["turns"], item["usd"], item["priced"]) for item in items}

    expected = {
        "gpt-4o": (1, 2, pytest.approx(costs["gpt-4o"]), "exact"),
        "gpt-4o-mini": (1, 2, pytest.approx(costs["gpt-4o-mini"]), "exact"),
        "home-brew": (0, 1, 0, "unknown"),
    }
    assert by_model() == expected


def test_the_api_filters_by_time_and_workspace(serve, new_store):
    places = enumerate(["/a", "/a/b", "/a"])
    fill(new_store, [ended_run(MIDNIGHT + hour * 3600, name=str(hour), workspace=each) for hour, each in places])
    proxy = serve(store=new_store)

    def names(query):
        return [run["name"] for run in proxy.admin(f"/api/runs?{query}").json()["items"]]

    assert names("workspace=/a") == ["2", "0"]
    assert names("since=2026-03-01T01:00:00Z") == names(f"since={MIDNIGHT + 1}") == ["2", "1"]
    assert names("since=2026-03-01&until=2026-03-01T03:00%2B02:00") == ["0"]
    assert (names("since=1s"), names("since=99999999d&limit=1")) == ([], ["2"])
    for bad in ("runs?since=soon", "runs?until=2026-13-01", "runs?since=nan", "report?by=colour", "report?sinse=1h"):
        assert proxy.admin(f"/api/{bad}").status_code == 400, bad
