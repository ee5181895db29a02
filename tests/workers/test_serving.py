"""Two workers act as one proxy. The tests share one on each engine."""

import json
import re
import socket
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from checkrein.telemetry.metrics import Metrics
from tests.stateful.clients import AgentSocket
from tests.support.bodies import Conversation, opening
from tests.support.provider import Pause, Provider, Raw, call
from tests.support.proxy import ASK_ABOUT_REFUNDS, TOKEN, eventually, run_command
from tests.support.sandbox import Machine, skip_without_a_sandbox

POLICY = ASK_ABOUT_REFUNDS + "limits: {session: {turns: 7}}\nsnapshots: true\n"
MAX_REQUESTS = 24
AGENT = """
import json, os, sys, urllib.request
messages = [{"role": "user", "content": "Write a file."}]
def send():
    body = json.dumps({"model": "gpt-4o", "messages": messages}).encode()
    reply = urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
    messages.append(json.load(reply)["choices"][0]["message"])
send()
open("made.txt", "w").close()
for snapshots in sys.argv[1:]:
    os.rename(snapshots, "../moved")
    open(snapshots, "w").close()
messages.append({"role": "tool", "tool_call_id": messages[-1]["tool_calls"][0]["id"], "content": "ok"})
send()
"""

on_one_engine = pytest.mark.parametrize("proxy", ["sqlite"], indirect=True)


@pytest.fixture(scope="module")
def hook():
    with Provider() as hook:
        hook.always(Raw(b"{}"))
        yield hook


@pytest.fixture(scope="module")
def by_engine():
    return {}


@pytest.fixture(params=["sqlite", "postgres"])
def proxy(request, by_engine, start_workers, hook, tmp_path_factory):
    """Shared, so a test that cannot put it back as it was stops it."""
    if not (proxy := by_engine.get(request.param)) or proxy.process.poll() is not None:
        folder = tmp_path_factory.mktemp("proxy")
        (folder / "key").write_text("old-provider-key")
        store = request.getfixturevalue("postgres").new_database() if request.param == "postgres" else None
        settings = {"max_requests": MAX_REQUESTS, "webhook": hook.url, "provider_key": [f"openai=file:{folder}/key"]}
        proxy = by_engine[request.param] = start_workers(
            POLICY, store, folder=folder, teams={"support": {}}, **settings
        )
    return proxy


@pytest.fixture
def each(proxy):
    yield proxy.one_connection_to_each()
    proxy.hang_up()


def samples(proxy):
    families = text_string_to_metric_families(proxy.admin("/metrics").text)
    found = [((each.name, *each.labels.values()), each.value) for family in families for each in family.samples]
    assert len(found) == len(dict(found))
    return dict(found)


def test_it_announces_itself_once_with_the_port_that_the_system_chose(proxy):
    assert (proxy.log.count("checkrein is serving."), len(proxy.workers)) == (1, 2)
    assert re.search(r"^  workers +2$", proxy.log, re.MULTILINE)
    assert proxy.admin("/healthz").json()["agent_port"] == int(proxy.port)


def test_connections_are_spread_over_the_workers(proxy):
    def counts():
        connections = [worker.net_connections() for worker in proxy.workers]
        return [sum(each.laddr.port == int(proxy.port) and bool(each.raddr) for each in its) for its in connections]

    with ExitStack() as stack:
        for _ in range(100):
            stack.enter_context(socket.create_connection(("127.0.0.1", int(proxy.port))))
        eventually(lambda: sum(counts()) == 100)

        assert min(counts()) > 0  # A worker that a busy machine holds up rightly gets fewer.


def test_exactly_the_limit_is_admitted(proxy, provider):
    provider.always([Pause(0.05), "Done."])

    with ThreadPoolExecutor(20) as pool:
        replies = pool.map(lambda n: Conversation(proxy, prefix=f"/run/job{n}/session/crowd").send(), range(60))

    assert Counter(reply.status_code for reply in replies) == {200: 7, 400: 53}
    assert len(provider.requests) == 7


def test_max_requests_is_for_all_workers_together(proxy, each, provider, meanwhile):
    provider.always([Pause(finish := threading.Event()), "Done."])
    held = [meanwhile(Conversation(proxy, f"Task {number}").send) for number in range(MAX_REQUESTS)]
    eventually(lambda: len(provider.requests) == MAX_REQUESTS)

    refusals = [Conversation(connection).send().status_code for connection in each]
    finish.set()

    assert (refusals, {reply.result(20).status_code for reply in held}) == ([503, 503], {200})


def test_an_approval_wakes_its_worker_and_is_counted_and_announced_once(proxy, each, provider, hook, meanwhile):
    provider.always(call("refund"))
    waiting = [meanwhile(Conversation(connection, f"Refund {n}").send) for n, connection in enumerate(each)]
    eventually(lambda: len(proxy.approvals()) == 2)
    assert samples(proxy)["checkrein_approvals_pending",] == 2

    decided = [proxy.decide("approve") for _ in each]

    assert ['"refund"' in reply.result(10).text for reply in waiting] == [True, True]
    for approval in decided:

        def told(run=approval["run"]):
            return [body["event"]["type"] for post in hook.requests if (body := post.json)["run"] == run]

        assert eventually(lambda: len(told()) > 1 and told()) == ["approval.requested", "approval.decided"]


def test_a_cancellation_ends_a_turn_in_each_worker(proxy, each, provider, meanwhile):
    provider.always([Pause(threading.Event()), call("get_order")])
    waiting = [meanwhile(Conversation(one, prefix=f"/run/r{n}/session/doomed").send) for n, one in enumerate(each)]
    eventually(lambda: len(provider.requests) == 2)

    proxy.admin("/api/sessions/doomed/cancel", "POST").raise_for_status()

    assert ["cancelled" in reply.result(10).text for reply in waiting] == [True, True]


def test_a_pause_holds_in_each_worker_once_it_is_confirmed(proxy, each, provider, meanwhile):
    proxy.admin("/api/pause", "POST").raise_for_status()
    waiting = [meanwhile(Conversation(connection, f"Paused {n}").send) for n, connection in enumerate(each)]
    with pytest.raises(TimeoutError):
        waiting[-1].result(0.3)
    assert provider.requests == []

    proxy.admin("/api/resume", "POST")

    assert [reply.result(10).status_code for reply in waiting] == [200, 200]


def test_an_idempotency_key_is_answered_once(each, provider, meanwhile):
    provider.always([Pause(0.1), call("get_order")])

    replies = [meanwhile(one.post, *opening("chat", prompt="Once"), headers={"idempotency-key": "k"}) for one in each]

    assert len({reply.result(10).text for reply in replies}) == len(provider.requests) == 1


def test_one_scrape_has_every_workers_counts_under_the_same_names(proxy, each, provider):
    provider.always(call("counted"))
    before = samples(proxy)

    for number, connection in enumerate(each * 2):
        Conversation(connection, f"Count {number}").send().raise_for_status()

    first, second = samples(proxy), samples(proxy)
    for series in [("checkrein_turns_total", "chat", "replied"), ("checkrein_turn_duration_seconds_count", "chat")]:
        assert second[series] - before.get(series, 0) == 4
    (new,) = (series for series in second if series[0] == "checkrein_verdicts_total" and "counted" in series)
    assert (first[new], second[new], second["checkrein_policy_current",]) == (0, 4, 1)
    assert second["process_resident_memory_bytes",] > sum(worker.memory_info().rss for worker in proxy.workers)
    types = (re.findall(r"# TYPE (.*)", text) for text in (Metrics().render().decode(), proxy.admin("/metrics").text))
    of_one, of_many = ({each for each in found if "_created" not in each} for found in types)
    assert of_many == of_one


def test_a_websocket_waits_for_an_approval(proxy, provider):
    provider.replies(call("refund"))
    agent = AgentSocket(proxy).create("Refund it over a socket.")

    with closing(agent.socket):
        proxy.decide("approve")

        assert [item["name"] for item in agent.ending()["response"]["output"]] == ["refund"]


@on_one_engine
def test_a_sandbox_is_served(proxy, provider, tmp_path):
    skip_without_a_sandbox()
    provider.replies(call("Bash", command="touch made.txt"), "Done.")
    (machine := Machine(tmp_path)).use(proxy)

    done = machine.exec(sys.executable, "-c", AGENT)

    assert (done.returncode, len(provider.requests)) == (0, 2), done.stderr


@on_one_engine
def test_exec_waits_for_the_snapshot_that_a_worker_takes_and_hears_of_a_failed_one(proxy, provider, tmp_path):
    (project := tmp_path / "project").mkdir()
    arguments = ("exec", "--admin-port", proxy.admin_port, "--", sys.executable, "-c", AGENT)
    places = {"HOME": str(tmp_path), "XDG_DATA_HOME": str(proxy.folder / "data"), "CHECKREIN_ADMIN_TOKEN": TOKEN}
    provider.replies(*[call("Bash", command="touch made.txt"), "Done."] * 2)

    assert "1 file" in run_command(project, *arguments, **places).stderr

    snapshots = proxy.folder / "data/checkrein/snapshots"  # The agent spoils it before its last turn.
    assert "no snapshot was taken at the run's end" in run_command(project, *arguments, snapshots, **places).stderr
    snapshots.unlink()


def test_edits_reach_each_worker_and_a_dead_ones_successor(proxy, each, provider, meanwhile):
    provider.always(call("get_order"))
    (proxy.folder / "key").write_text("new-provider-key")
    proxy.reload(POLICY.replace("default: allow", "default: deny"))
    eventually(lambda: "provider key reloaded" in proxy.log and proxy.admin("/readyz"))

    assert ["Denied" in Conversation(one, f"Edited {n}").send().text for n, one in enumerate(each)] == [True, True]
    assert {request.headers["authorization"] for request in provider.requests} == {"Bearer new-provider-key"}
    assert proxy.log.count("policy reloaded") == 1
    assert proxy.sql("SELECT count(*) FROM audit WHERE action = 'policy.loaded'") == [(2,)]

    proxy.write_policy("default: [")
    eventually(lambda: "policy not loaded" in proxy.log)
    provider.replies(call("refund"), [Pause(threading.Event()), "Never."])
    dying = each[0].worker
    also_dying = next(one for _ in range(9) for one in proxy.one_connection_to_each() if one.worker == dying)
    held = meanwhile(Conversation(each[0], "Held").send)
    eventually(proxy.approvals)
    lost = meanwhile(Conversation(also_dying, prefix="/run/lost").send)
    eventually(lambda: len(provider.requests) == 4)
    before = samples(proxy)
    dying.kill()

    assert all(isinstance(request.exception(10), httpx.TransportError) for request in (held, lost))
    eventually(lambda: "is serving again" in proxy.log, within=60)
    assert re.search(r"Worker \d has ended, and is being replaced: it got signal 9", proxy.log)
    after = samples(proxy)
    assert [name for name in before if name[0].endswith(("_total", "_bucket")) and after[name] < before[name]] == []
    assert after["checkrein_policy_load_failures_total",] == 1
    both = proxy.one_connection_to_each()
    assert ["Denied" in Conversation(one, f"After {n}").send().text for n, one in enumerate(both)] == [True, True]
    proxy.decide("approve")
    assert ('"refund"' in Conversation(proxy, "Held").send().text, len(provider.requests)) == (True, 6)
    proxy.sql("UPDATE turns SET alive_at = alive_at - 60")  # It is otherwise taken for lost after 15 s.
    eventually(lambda: any(count for series, count in samples(proxy).items() if series[-1] == "lost"))
    proxy.reload(POLICY)


def test_keys_hold_in_each_worker_once_they_are_confirmed(proxy, each, provider):
    provider.always(call("get_order"))
    (strict := proxy.folder / "strict.yaml").write_text("{version: 1, default: deny}")

    def replies(key):
        return [Conversation(one, f"Keyed {n}", headers={"x-api-key": key}).send() for n, one in enumerate(each)]

    key = proxy.new_key("agent", team="support", policy=str(strict))
    assert [reply.status_code for reply in replies("none")] == [401, 401]
    assert ["Denied" in reply.text for reply in replies(key)] == [True, True]

    config = proxy.settings | {"teams": {}}
    (proxy.folder / "config.yaml").write_text(json.dumps(config))
    eventually(lambda: not proxy.admin("/api/teams").json()["items"])
    assert [reply.status_code for reply in replies(key)] == [403, 403]
    assert len(eventually(lambda: proxy.sql("SELECT 1 FROM audit WHERE action = 'team.removed'"))) == 1

    proxy.admin("/api/keys/agent/revoke", "POST")
    assert [reply.status_code for reply in replies(key)] == [401, 401]
    proxy.stop()
    assert "Traceback" not in proxy.log
