"""Finding runs by their calls, before and after they are indexed."""

import random
from urllib.parse import urlencode

import pytest

from checkrein.admin import indexing
from checkrein.admin.api.run_list import RunsQuery, read_runs
from checkrein.core.masking import MASK
from checkrein.server import jobs
from checkrein.store import run_index, search
from tests.store.made_runs import MODELS, RULES, TOOLS, WORDS, History
from tests.store.test_reading import restore_first_release
from tests.support.bodies import CHAT, Conversation
from tests.support.provider import call
from tests.support.proxy import ASK_ABOUT_REFUNDS, eventually

POLICY = """
default: allow
rules:
  - {id: no-secrets, effect: deny, tools: [read_file, write_file], when: 'args.path == "secret"', reason: Private.}
requests:
  - {id: no-mini, effect: deny, models: [gpt-4o-mini]}
outputs: {secrets: ['PIN-\\d+']}
"""


@pytest.fixture(params=["indexed", "not yet indexed"])
def settle(request, monkeypatch):
    """Waits for the index, or keeps the proxy from making it."""
    is_indexed = request.param == "indexed"
    monkeypatch.setattr(jobs, "INTERVAL", 0.02 if is_indexed else 600)
    monkeypatch.setattr(run_index, "QUIET_AFTER", 0)
    return lambda proxy: eventually(lambda: bool(proxy.sql("SELECT 1 FROM runs WHERE indexed_seq < seq")) != is_indexed)


def rows(proxy, **filters):
    return proxy.admin(f"/api/runs?{urlencode(filters)}").raise_for_status().json()["items"]


def test_a_tool_a_rule_a_verdict_and_text_describe_one_call(serve, provider, settle):
    proxy = serve(POLICY)
    odd = 'Straße 100% a_b "C:\\dir" é\ud83d\0 PIN-1234'
    for name, denied in (("read", "read_file"), ("write", "write_file")):
        provider.replies(
            call("note", text="x " * 200 + odd), call("write_file", path=name), call(denied, path="secret")
        )
        Conversation(proxy, prefix=f"/run/{name}").work()
    proxy.post(f"/run/refused{CHAT}", {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Hi"}]})
    settle(proxy)

    def names(**filters):
        return [row["name"] for row in rows(proxy, **filters)]

    assert names(tool="write_file", state="", verdict="", since="") == ["write", "read"]
    assert names(tool="write_file", rule="no-secrets") == names(tool="write_file", verdict="deny") == ["write"]
    assert names(tool="write_file", q="secret") == ["write"]
    assert names(verdict="deny") == ["refused", "write", "read"]
    assert names(rule="no-mini") == names(model="gpt-4o-mini", rule="no-mini") == ["refused"]
    for text in ("STRASSE", "100%", "a_b", '"C:\\dir"', "e\u0301", "\0", MASK):
        assert names(q=text) == ["write", "read"], text
    for text in ("1%0", "S_raße", "x.*a", "!", "PIN-1234", "' OR 1=1 --"):
        assert names(q=text) == [], text
    assert names(tool="Write_File") == names(tool="write") == names(rule="no-secrets", verdict="allow") == []

    (row,) = rows(proxy, tool="write_file", verdict="deny")
    shown = [row["match"][field] for field in ("turn", "tool", "rules", "reason", "text", "count")]
    assert shown == [3, "write_file", ["no-secrets"], "Private.", "path: secret", 1]
    assert row["about"].startswith("note text: x x")
    assert "Straße 100%" in rows(proxy, q="strasse")[0]["match"]["text"]
    assert rows(proxy, rule="no-mini")[0]["match"]["model"] == "gpt-4o-mini"
    for bad in ("verdict=denied", "tools=x", f"q={'x' * 201}"):
        assert proxy.admin(f"/api/runs?{bad}").status_code == 400


@pytest.mark.parametrize(
    ("record", "about", "is_found"),
    [("none", "get_order", False), ("calls", "get_order id: 77701", True), ("full", f"My code is {MASK}", True)],
)
def test_only_what_was_recorded_is_found_and_shown(record, about, is_found, serve, provider, monkeypatch):
    monkeypatch.setattr(jobs, "INTERVAL", 0.02)
    provider.replies(call("get_order", id=77701), "Done.")
    proxy = serve(f"{POLICY}record: {record}")
    Conversation(proxy, "My code is\nPIN-1234").work()
    eventually(lambda: proxy.sql("SELECT 1 FROM runs WHERE indexed_seq = seq"))

    assert [row["about"] for row in rows(proxy)] == [about]
    assert bool(rows(proxy, q="77701")) == ("id: 77701" in proxy.stored_rows()) == is_found
    assert "pin-1234" not in proxy.stored_rows().lower()


def test_a_rejected_call_is_one_call_with_both_its_verdicts(serve, provider, meanwhile, settle):
    provider.replies(call("refund", amount=5))
    proxy = serve(ASK_ABOUT_REFUNDS)
    reply = meanwhile(Conversation(proxy).send)
    eventually(proxy.approvals)
    settle(proxy)
    proxy.decide("reject")
    reply.result()
    settle(proxy)

    for verdict in ("ask", "deny"):
        (row,) = rows(proxy, verdict=verdict, q="amount: 5")
        assert (row["match"]["verdict"], row["match"]["count"]) == ("deny", 1)
    overview = proxy.admin("/api/overview").json()
    assert {verdict: sum(counts) for verdict, counts in overview["verdicts"].items()} == {"deny": 1}
    assert overview["tools"] == [{"name": "refund", "count": 1}]
    assert proxy.admin("/api/policy").json()["fired"] == {"refunds": 1}


def test_an_event_that_cannot_be_parsed_does_not_hold_up_the_index(serve, provider, monkeypatch):
    monkeypatch.setattr(jobs, "INTERVAL", 600)
    monkeypatch.setattr(indexing, "MOST_RUNS_BEHIND", 1)
    provider.replies(call("get_order"), "Done.")
    proxy = serve()
    Conversation(proxy).work()
    proxy.sql(f"UPDATE events SET data = '{'[' * 100_000}' WHERE type = 'call.proposed'")

    assert [row["match"]["tool"] for row in rows(proxy, verdict="allow")] == ["get_order"]
    assert proxy.sql("SELECT count(*) FROM runs WHERE indexed_seq = seq") == [(1,)]


def test_runs_of_the_first_release_are_found(serve, new_store, engine, settle):
    restore_first_release(new_store, engine)
    proxy = serve(store=new_store)
    settle(proxy)
    proposed = {run["id"]: proxy.events("call.proposed", run) for run in proxy.runs()}
    refunds = {run for run, calls in proposed.items() if any(each["tool"] == "refund" for each in calls)}
    (argument, *_) = next(each["args"] for each in proposed[min(refunds)] if each["tool"] == "refund")

    assert {row["id"] for row in rows(proxy, tool="refund", verdict="ask", q=argument)} == refunds
    assert len(refunds) < len(proposed) == len(rows(proxy, model=""))


def test_any_filters_find_the_runs_that_a_plain_reading_finds(new_store, monkeypatch):
    chance = random.Random(20)
    with History(new_store, chance) as history:
        for _ in range(6):
            history.go_on(steps=25)
            for _ in range(12):
                monkeypatch.setattr(search, "_FEW_RUNS", chance.choice([2, 1000]))
                choices = {"tool": TOOLS, "rule": RULES, "verdict": ["allow", "ask", "deny"], "q": WORDS}
                choices |= {"model": MODELS, "team": ["a", "b"]}
                filters = {name: chance.choice(choices[name]) for name in chance.sample([*choices], 2)}
                found, cursor = [], None
                with history.store.session() as repo:
                    while (page := read_runs(repo, RunsQuery(**filters, limit=7, cursor=cursor))).items:
                        found += [(row.id, row.match.count if row.match else None) for row in page.items]
                        if not (cursor := page.next):
                            break
                assert found == list(plain_reading(history, **filters)), filters


def plain_reading(history, tool="", rule="", verdict="", q="", model="", team=""):
    for made in sorted(history.runs.values(), key=lambda made: made.run.id, reverse=True):
        calls = [
            each
            for each in made.calls
            if tool in ("", each.tool) and rule in ("", *each.rules) and verdict in ("", *each.verdicts)
            if q.lower() in each.text.lower()
        ]
        looks_for_calls = tool or rule or verdict or q
        if team in ("", made.run.team) and model in ("", *made.models) and (calls or not looks_for_calls):
            yield made.run.id, len(calls) if looks_for_calls else None
