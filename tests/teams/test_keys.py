"""Changing, rotating and expiring keys."""

import json

import pytest
from click.testing import CliRunner

from checkrein.cli.keys import keys
from checkrein.core.errors import SetupError
from tests.support.provider import call
from tests.support.proxy import TOKEN, eventually
from tests.teams.agents import agent, ask, bearing, listed, message_of, statuses

TEAMS = {"support": {}, "sales": {}}


def trail(proxy):
    entries = proxy.sql("SELECT action, details FROM audit WHERE action LIKE 'key.%' ORDER BY id")
    return [(action, json.loads(details)) for action, details in entries]


def test_a_change_touches_only_what_it_names(serve):
    proxy = serve(teams=TEAMS)
    key = proxy.new_key("bot", team="support", usd=5, turns=9, per="day", expires="30d")
    ask(proxy, key)
    before = listed(proxy, "keys")["bot"]

    after = proxy.admin("/api/keys/bot", "PATCH", usd=None, tokens=1000).json()

    in_words = {"usd": "$0.0004", "tokens": "120 of 1,000 tokens", "turns": "1 of 9 turns"}
    changed = {"budget": {"tokens": 1000, "turns": 9}, "remaining": {"tokens": 880, "turns": 8}}
    assert after == before | changed | {"use_in_words": in_words}
    assert trail(proxy)[1] == ("key.updated", {"usd": {"from": 5, "to": None}, "tokens": {"from": None, "to": 1000}})


def test_bad_changes_are_refused_and_change_nothing(serve):
    proxy = serve(teams=TEAMS)
    proxy.new_key("bot"), proxy.new_key("ann", approver=True, team="sales"), proxy.new_key("gone")
    proxy.admin("/api/keys/gone/revoke", "POST")
    before = listed(proxy, "keys"), trail(proxy)

    for method, path, body, status, words in [
        ("POST", "", {"name": "new", "team": "suport"}, 400, 'No team is named "suport". Did you mean "support"?'),
        ("PATCH", "/bot", {"usd": 1, "team": "legal"}, 400, "Expected one of: support, sales."),
        ("PATCH", "/bot", {"usd": -1}, 400, "usd"),
        ("PATCH", "/bot", {"approver": True}, 400, "approver"),
        ("PATCH", "/bot", {"policy": "nowhere.yaml"}, 400, "cannot read the file"),
        ("PATCH", "/bot", {"expires": "2001-01-01"}, 400, "that time has passed"),
        ("PATCH", "/bot", {"expires": 30}, 400, "is not a time"),
        ("PATCH", "/ann", {"turns": 1}, 400, "An approver has no policy or budget."),
        ("PATCH", "/nobody", {"turns": 1}, 404, "No key is known"),
        ("PATCH", "/gone", {"turns": 1}, 409, "revoked"),
        ("POST", "/gone/rotate", {}, 409, "revoked"),
        ("POST", "/%00/rotate", {}, 404, "No key is known"),
        ("POST", "/bot/rotate", {"overlap": "1000d"}, 400, "from 0 to 90d"),
    ]:
        refusal = proxy.admin(f"/api/keys{path}", method, **body)
        assert (refusal.status_code, words in message_of(refusal)) == (status, True), refusal.text
    assert (listed(proxy, "keys"), trail(proxy)) == before


def test_a_rotated_key_keeps_its_usage_and_its_run_and_both_secrets_work_for_a_while(serve, provider):
    provider.replies(call("get_order"))
    proxy = serve()
    conversation = agent(proxy, first := proxy.new_key("bot", turns=9))
    conversation.send()

    second = proxy.admin("/api/keys/bot/rotate", "POST").json()["key"]
    conversation.headers = bearing(second)

    assert proxy.run(conversation.answer().send())["turns"] == 2
    assert statuses(proxy, first, 1) == [200]
    third = proxy.admin("/api/keys/bot/rotate", "POST", overlap=0).json()
    assert third["used"]["turns"] == 3
    assert [ask(proxy, each).status_code for each in (first, second, third["key"])] == [401, 401, 200]
    assert not any(secret in proxy.stored_text() for secret in (first, second, third["key"]))

    proxy.admin("/api/keys/bot/rotate", "POST", overlap="0.2s")
    eventually(lambda: proxy.http.get(f"{proxy.url}/v1/models", headers=bearing(third["key"])).status_code == 401)


def test_an_expired_key_is_refused_until_it_is_given_more_time(serve):
    proxy = serve()
    key, token = proxy.new_key("bot", expires="0.3s"), proxy.new_key("ann", approver=True, expires="0.3s")

    eventually(lambda: proxy.http.get(f"{proxy.admin_url}/api/runs", headers=bearing(token)).status_code == 401)

    assert "expired" in message_of(ask(proxy, key))
    assert ask(proxy, None).status_code == 401
    assert proxy.admin("/api/keys/bot/rotate", "POST").status_code == 409
    proxy.admin("/api/keys/bot", "PATCH", expires=None)
    assert ask(proxy, key).status_code == 200


def test_a_key_that_moves_gets_its_new_teams_policy_in_a_new_run(serve, provider, tmp_path):
    provider.always(call("refund"))
    (tmp_path / "sales.yaml").write_text("{version: 1, default: deny}")
    proxy = serve(teams={"support": {}, "sales": {"policy": str(tmp_path / "sales.yaml")}})
    key = proxy.new_key("bot", team="support")
    assert "tool_calls" in ask(proxy, key, prefix="/run/job").text

    proxy.admin("/api/keys/bot", "PATCH", team="sales")

    assert "tool_calls" not in ask(proxy, key, prefix="/run/job").text
    assert [(run["team"], run["turns"]) for run in proxy.runs()] == [("support", 1), ("sales", 1)]
    assert [team["used"]["turns"] for team in listed(proxy, "teams").values()] == [1, 1]


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_the_commands_work_on_the_store_and_a_serving_proxy_follows(serve, tmp_path, monkeypatch):
    proxy = serve(teams=TEAMS)
    (config := tmp_path / "config.yaml").write_text(json.dumps({"store": proxy.store, "teams": TEAMS}))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))

    def command(*arguments):
        return CliRunner().invoke(keys, [*arguments, "--config", str(config)], catch_exceptions=False).stdout.strip()

    first = command("create", "bot", "--team", "support", "--turns", "1", "--usd", "3", "--expires", "2999-01-02")
    assert statuses(proxy, first, 2) == [200, 400]
    row = command("update", "bot", "--turns", "5", "--unset", "usd").splitlines()[1]
    assert " ".join(row.split()) == "bot agent active until 2999-01-02 00:00 UTC 5 turns a month 0.0004 - support"
    second = command("rotate", "bot", "--overlap", "0")
    assert [ask(proxy, each).status_code for each in (second, first)] == [200, 401]
    command("revoke", "bot")
    assert ask(proxy, second).status_code == 401

    assert [action for action, _ in trail(proxy)] == ["key.created", "key.updated", "key.rotated", "key.revoked"]
    with pytest.raises(SetupError, match='No team is named "legal"'):
        command("create", "other", "--team", "legal", "--approver")

    without_a_config = ["--store", proxy.store, "--admin-port", proxy.admin_url.rpartition(":")[2]]
    monkeypatch.setenv("CHECKREIN_ADMIN_TOKEN", TOKEN)
    CliRunner().invoke(keys, ["create", "late", "--team", "sales", *without_a_config], catch_exceptions=False)
    assert listed(proxy, "teams")["sales"]["keys"] == ["late"]
