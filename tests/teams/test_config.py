"""Teams in the config file: mistakes, and reloading."""

import json
import re

import pytest

from checkrein.core.errors import SetupError
from checkrein.core.periods import Period
from checkrein.runs.teams import Team
from checkrein.server.process import Proxy
from checkrein.server.settings import read_settings
from tests.support.provider import Raw, call
from tests.support.proxy import eventually, run_command
from tests.teams.agents import agent, ask, listed, message_of, statuses


def test_a_team_is_read_as_people_write_it_with_paths_beside_the_file(tmp_path):
    written = "teams:\r\n  7:\r\n  Support: {Policy: own.yaml, USD: '$1,500', per: Day, upstreams: OpenAI}\r\n"
    (tmp_path / "config.yaml").write_text(written, "utf-8-sig")

    teams = read_settings(tmp_path / "config.yaml", {}).teams_by_name

    support = Team("Support", str(tmp_path / "own.yaml"), {"usd": 1500}, Period.DAY, ("openai",))
    assert teams == {"7": Team("7"), "Support": support}


@pytest.mark.parametrize(
    ("written", "line", "words"),
    [
        ("teams:\n  a:\n    usdd: 5", 4, 'unknown key "usdd". Did you mean "usd"?'),
        ("teams:\n  a:\n    per: week", 4, '"per" cannot be "week"'),
        ("teams:\n  a: {}\n  b c: {}", 4, '"b c" cannot be a team\'s name'),
        ("teams:\n  a: {}\n  a: {}", 4, "is repeated"),
        ("teams: [a, b]", 2, '"teams" must hold "key: value" lines'),
        ("teams:\n  a:\n    webhook: hooks.example/SECRET", 4, '"webhook" must be a URL'),
        ("teams:\n  a:\n    upstreams:", 4, '"upstreams" is empty'),
        ("teams:\n  A:\n    upstreams:\n      - openai\n      - antropic", 6, 'Did you mean "anthropic"?'),
        ("teams:\n  a:\n    policy: nowhere.yaml", 4, 'team "a": there is no policy file at'),
        ("teams:\n  a:\n    policy: pack:startr", 4, 'Did you mean "starter"?'),
        ("teams:\n  a:\n    policy: broken.yaml", 4, 'broken.yaml:2: unknown key "defalt"'),
        ("baseline: nowhere.yaml", 2, "there is no policy file at"),
        ("policy: nowhere.yaml", 2, "there is no policy file at"),
        ("routes:\n  gpt-*: openai\n  qwen*: locl", 4, 'no upstream is named "locl"'),
        ("provider_key:\n  openai: file:nowhere", 3, "Cannot read the key for openai"),
        ("provider_key:\n  opnai: env:KEY", 3, 'Did you mean "openai"?'),
    ],
)
def test_a_mistake_is_refused_with_its_line(written, line, words, tmp_path):
    (config := tmp_path / "config.yaml").write_text(f"# The proxy.\n{written}\n")
    (tmp_path / "broken.yaml").write_text("version: 1\ndefalt: allow")
    flags = {"store": str(tmp_path / "store.db"), "port": 0, "admin_port": 0}

    with pytest.raises(SetupError) as refusal:
        Proxy(read_settings(config, flags), str, config=config)

    assert str(refusal.value).startswith(f"{config}:{line}: ")
    assert (words in str(refusal.value), "SECRET" in str(refusal.value)) == (True, False)


def metric(proxy, name):
    return float(re.search(rf"^checkrein_{re.escape(name)} (\S+)", proxy.admin("/metrics").text, re.MULTILINE)[1])


def test_teams_reload_and_a_bad_edit_keeps_the_last_good_ones(serve, provider):
    provider.always(call("refund"))
    proxy = serve(environment={}, teams={"support": {"turns": 1}, "sales": {}})
    support, sales = (proxy.new_key(name, team=name) for name in ("support", "sales"))
    assert statuses(proxy, support, 2) + statuses(proxy, sales, 1) == [200, 400, 200]

    def write(teams, **more):
        (proxy.folder / "config.yaml").write_text(json.dumps(proxy.settings | {"teams": teams} | more, indent=1))

    (proxy.folder / "config.yaml").write_text("")
    eventually(lambda: "config.yaml:1: the file is empty" in proxy.log)
    write({"support": {"turns": 9, "policy": "strict.yaml"}, "legal": {}}, max_requests=7)
    eventually(lambda: re.search(r'config.yaml:\d+: team "support": there is no policy file', proxy.log))
    assert metric(proxy, 'config_current{what="teams"}') == 0
    assert statuses(proxy, support, 1) + statuses(proxy, sales, 1) == [400, 200]

    (proxy.folder / "strict.yaml").write_text("{version: 1, default: deny}")
    eventually(lambda: metric(proxy, 'config_current{what="teams"}') == 1)

    assert (list(listed(proxy, "teams")), metric(proxy, 'config_load_failures_total{what="teams"}')) == (
        ["legal", "support"],
        2,
    )
    assert "Denied" in ask(proxy, support).text
    refusal = ask(proxy, sales)
    assert (refusal.status_code, 'the team "sales", which is not in' in message_of(refusal)) == (403, True)
    assert re.search("Restart the proxy for: .*max_requests", proxy.log)
    changes = proxy.sql("SELECT action, target FROM audit WHERE action LIKE 'team.%' ORDER BY id")
    assert changes == [("team.added", "legal"), ("team.removed", "sales"), ("team.changed", "support")]


def test_a_provider_key_file_is_reloaded_and_both_keys_stay_masked(serve, provider, tmp_path):
    old, new = "old-provider-key", "new-provider-key"
    (file := tmp_path / "key").write_text(old)
    proxy = serve(provider_key=[f"openai=file:{file}"], routes={"gpt-*": "openai"})

    def key_sent():
        return ask(proxy, None, dialect="messages", model="gpt-4o") and provider.requests[-1].headers["x-api-key"]

    provider.replies(call("note", text=old))
    assert key_sent() == old
    file.write_text("")
    eventually(lambda: metric(proxy, 'config_current{what="provider_keys"}') == 0)
    assert key_sent() == old

    file.write_text(f"{new}\n")
    eventually(lambda: metric(proxy, 'config_current{what="provider_keys"}') == 1)

    provider.replies(call("note", text=f"{old} and {new}"), Raw(f"Bad key {new}".encode(), status=401))
    assert key_sent() == new
    assert new not in ask(proxy, None).text
    stored = proxy.stored_rows()
    assert ("] and [" in stored, old in stored, new in stored) == (True, False, False)


def test_a_teams_runs_go_idle_by_its_policy_unless_their_key_has_its_own(serve, provider, tmp_path):
    provider.always(call("get_order"))
    (hasty := tmp_path / "hasty.yaml").write_text("{version: 1, default: allow, limits: {idle: 0.1s}}")
    proxy = serve(teams={"hasty": {"policy": str(hasty)}, "plain": {}})
    keys = [
        proxy.new_key("own", team="hasty", policy=str(proxy.policy_path)),
        proxy.new_key("plain", team="plain"),
        proxy.new_key("hasty", team="hasty"),
    ]

    last = [agent(proxy, key).send() for key in keys][-1]

    eventually(lambda: proxy.run(last)["stop_reason"] == "abandoned")
    assert [run["state"] for run in proxy.runs()[:2]] == ["running", "running"]


def test_a_sandbox_is_told_to_protect_the_policies_of_teams(serve, tmp_path):
    (included := tmp_path / "shared.yaml").write_text("{version: 1, default: deny}")
    (own := tmp_path / "own.yaml").write_text("{version: 1, include: [shared.yaml]}")
    proxy = serve(teams={"support": {"policy": str(own)}})

    assert {str(own), str(included)} <= set(proxy.admin("/api/sandbox").json()["policy_files"])


def test_exec_starts_a_proxy_from_a_config_with_teams(tmp_path):
    (tmp_path / "config.yaml").write_text("admin_port: 0\nteams: {support: {usd: 5, per: day}}")

    finished = run_command(tmp_path, "exec", "--config", "config.yaml", "--", "true")

    assert finished.returncode == 0, finished.stderr


def test_one_teams_good_edit_does_not_hide_a_baseline_that_does_not_load(serve, tmp_path):
    baseline, own = tmp_path / "company.yaml", tmp_path / "support.yaml"
    for path in (baseline, own):
        path.write_text("version: 1\ndefault: allow")
    proxy = serve(baseline=str(baseline), teams={"support": {"policy": str(own)}})
    assert (proxy.admin("/api/policy?team=support").json()["default"], metric(proxy, "policy_current")) == ("allow", 1)

    baseline.write_text("version: 1\ndefault: maybe")
    eventually(lambda: metric(proxy, "policy_current") == 0)
    own.write_text("version: 1\ndefault: deny")
    eventually(lambda: proxy.admin("/api/policy?team=support").json()["default"] == "deny")

    assert metric(proxy, "policy_current") == 0
