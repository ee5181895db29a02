"""End users: where they are taken from, and where they show."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from checkrein.wire.end_users import MAX_CHARS, end_user_of
from tests.support.provider import call
from tests.support.proxy import eventually, run_command
from tests.support.spans import received
from tests.teams.agents import agent, ask

SESSION = "0b9f3c1e-6a57-4d2b-9c11-52f0e8a7d364"
BY_WHO_ASKS = """
default: allow
rules:
  - {id: guests, effect: deny, tools: refund, when: 'run.user == "guest" && run.team == "support" && run.key == "bot"'}
requests:
  - {id: barred, effect: deny, when: 'run.user == "barred"'}
tests:
  - {tool: refund, run: {user: guest, team: support, key: bot}, expect: deny}
  - {tool: refund, run: {user: ann}, expect: allow}
"""


def as_claude_code(**fields):
    return {"metadata": {"user_id": json.dumps(fields | {"session_id": SESSION})}}


@pytest.mark.parametrize(
    ("header", "body", "user"),
    [
        (" ann ", {"safety_identifier": "b", "user": "c"}, "ann"),
        ("", {"safety_identifier": "b", "user": "c", "metadata": {"user_id": "d"}}, "b"),
        ("", {"safety_identifier": None, "user": "c", "metadata": {"user_id": "d"}}, "c"),
        ("", {"user": " ", "metadata": {"user_id": "d"}}, "d"),
        ("", {"user": 17}, "17"),
        ("", {"user": True, "metadata": ["d"]}, ""),
        ("", as_claude_code(device_id="d1", account_uuid=""), "d1"),
        ("", as_claude_code(device_id="d1", account_uuid="a1", parent_session_id="p"), "d1/a1"),
        ("", as_claude_code(), ""),
        ("", {"metadata": {"user_id": f"user_d1_account__session_{SESSION}"}}, "user_d1_account_"),
        ("", {"metadata": {"user_id": '{"id": 7}'}}, '{"id": 7}'),
        ("", {"metadata": {"user_id": "{" * 9}}, "{" * 9),
    ],
)
def test_the_user_is_the_first_that_a_request_names(header, body, user):
    assert end_user_of({"x-checkrein-user": header}, body) == user


@given(st.text(st.characters(exclude_categories=[]), min_size=1), st.sampled_from([1, 300]))
def test_a_name_is_short_printable_and_apart_from_others(text, times):
    first, second = (end_user_of({}, {"user": text * times + ending}) for ending in "ab")

    assert first != second
    assert (len(first) <= MAX_CHARS, first.isprintable()) == (True, True)


def test_the_user_key_and_team_are_on_runs_and_spans(serve, provider, collector):
    proxy = serve(environment=collector.environment, teams={"support": {}})
    key = proxy.new_key("bot", team="support")

    ask(proxy, key, "zoë".encode())
    ask(proxy, key, dialect="responses", safety_identifier="bob")
    ask(proxy, key, dialect="messages", **as_claude_code(device_id="d1"))

    assert [(run["user"], run["team"]) for run in proxy.runs()] == [(each, "support") for each in ("zoë", "bob", "d1")]
    assert "x-checkrein-user" not in provider.requests[0].headers
    eventually(lambda: len(received(collector)) >= 5)
    spans = [{each.key: each.value.string_value for each in span.attributes} for span in received(collector)]
    named = {(span["user.id"], span["checkrein.key"], span["checkrein.team"]) for span in spans}
    assert named == {(each, "bot", "support") for each in ("zoë", "bob", "d1")}


def test_conditions_see_the_user_of_each_request_live_and_in_explain_and_replay(serve, provider):
    provider.always(call("refund"))
    proxy = serve(BY_WHO_ASKS, teams={"support": {}})
    key = proxy.new_key("bot", team="support")

    replies = [agent(proxy, key, user, "/run/shared").send() for user in ("ann", "guest", "ann", "barred")]

    assert ["tool_calls" in each.text for each in replies[:3]] == [True, False, True]
    assert 'refused by rule \\"barred\\"' in replies[3].text
    replay = run_command(proxy.folder, "policy", "replay", "policy.yaml", "--store", proxy.store)
    assert replay.stdout == "0 of 3 verdicts would change.\n"
    who = "--user", "guest", "--key", "bot", "--team", "support"
    explained = run_command(proxy.folder, "policy", "explain", "policy.yaml", "refund", "--json", *who)
    assert json.loads(explained.stdout)["verdict"] == "deny"
