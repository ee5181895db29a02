"""The commands for working on a policy."""

import json
import sys

import pytest
import yaml

from tests.support.bodies import Conversation
from tests.support.provider import call, text
from tests.support.proxy import TOKEN, run_command


@pytest.fixture
def policy(tmp_path):
    def run(*arguments, **files):
        for name, content in files.items():
            (tmp_path / f"{name}.yaml").write_text(f"version: 1\n{content}", "utf-8")
        return run_command(tmp_path, "policy", *arguments)

    return run


@pytest.fixture
def store(serve, provider):
    proxy = serve("default: allow\nmode: report\nrules: {id: no-rm, effect: deny, commands: rm}")
    commands = ["git status && cat src/a.py", "python -m pytest > /tmp/log", "curl https://docs.test/a", "rm a", "$a"]
    provider.replies(
        *(call("bash", command=each) for each in commands), call("get_order", id=1), call("*"), text("Done.")
    )
    Conversation(proxy).work()
    return proxy.store


def test_test_exits_by_what_went_wrong(policy):
    files = {
        "good": "default: deny\ntests: {tool: a, expect: deny}",
        "failing": "default: deny\ntests: {tool: a, expect: allow}",
        "broken": "default: deny\ntest: []",
    }
    results = [policy("test", f"{name}.yaml", **files) for name in files]

    assert [each.returncode for each in results] == [0, 1, 2]
    assert results[1].stdout.startswith("failing.yaml:3: expected allow for a, and got deny")


def test_explain_shows_actions_rules_and_the_verdict_as_plain_text(policy):
    shown = policy(
        "explain", "pack:coding-agent", "-c", "ls '\x1b[2J' > /etc/a && git -C d push", "--workspace", "/w"
    ).stdout

    assert "write  /etc/a\n           matches outside-the-workspace: ask" in shown
    assert "ask by outside-the-workspace, publishing" in shown
    assert "\x1b" not in shown
    assert (
        "missing from ARGS"
        in policy("explain", "pack:support-agent", "refund", '{"amont": 5}', "--after", "get_a").stdout
    )
    assert "Put --command" in policy("explain", "pack:starter", "rm -rf /").stderr
    story = json.loads(
        policy("explain", "pack:support-agent", "refund", '{"amount": 5}', "--after", "get_a", "--json").stdout
    )
    assert (story["verdict"], story["rules"]) == ("allow", ["changes"])


def test_replay_lists_the_verdicts_that_would_change(policy, store):
    candidate = (
        "default: allow\non_doubt: deny\nrules: [{hosts: '*', label: web}, {effect: ask, tools: get_*, labelled: web}]"
    )

    result = policy("replay", "new.yaml", "--store", store, "--json", "--exit-code", new=candidate)

    changes = [(each["args"], each["from"], each["to"]) for each in map(json.loads, result.stdout.splitlines())]
    assert changes == [
        ({"command": "rm a"}, "deny", "allow"),
        ({"command": "$a"}, "ask", "allow"),
        ({"id": 1}, "allow", "ask"),
    ]
    assert (result.returncode, result.stderr) == (1, "3 of 7 verdicts would change.\n")


def test_suggest_drafts_a_policy_that_allows_what_was_seen_and_no_more(policy, store, tmp_path):
    draft = policy("suggest", "--store", store).stdout
    (tmp_path / "draft.yaml").write_text(draft, "utf-8")

    rules = {rule["id"]: rule[rule["id"].removeprefix("seen-")] for rule in yaml.safe_load(draft)["rules"]}
    assert rules["seen-commands"] == ["cat", "curl", "git status", "python -m pytest"]
    assert (rules["seen-tools"], rules["seen-hosts"], rules["seen-writes"]) == (
        ["get_order"],
        ["docs.test"],
        ["/tmp/**"],
    )
    assert yaml.safe_load(draft)["limits"]["run"]["turns"] == 20
    replayed = policy("replay", "draft.yaml", "--store", store, "--json").stdout.splitlines()
    assert [json.loads(each)["args"] for each in replayed] == [{"command": "$a"}, {}]


def test_a_missing_store_is_not_made(policy, tmp_path):
    result = policy("suggest", "--store", "none.db")

    assert (result.returncode, "no store" in result.stderr, (tmp_path / "none.db").exists()) == (1, True, False)


def test_the_workspace_is_where_exec_was_run(serve, provider, tmp_path):
    proxy = serve("default: allow\nrules: {effect: deny, writes: ./kept}")
    provider.always(call("Write", file_path=str(tmp_path / "kept")))
    agent = "import openai; openai.OpenAI(api_key='k').responses.create(model='gpt-4o', input='Hi')"
    admin = {"CHECKREIN_ADMIN_PORT": proxy.admin_url.rpartition(":")[2], "CHECKREIN_ADMIN_TOKEN": TOKEN}

    assert run_command(tmp_path, "exec", "--", sys.executable, "-c", agent, **admin).returncode == 3
    assert "checkrein]" not in Conversation(proxy).send().text


def test_check_does_not_say_ok_of_a_pattern_that_can_match_nothing(policy):
    result = policy("check", "a.yaml", a="default: allow\nrules: {effect: deny, tools: Agent(Explore)}")

    warning, summary = result.stdout.splitlines()
    assert warning.startswith('warning: a.yaml:3: "Agent(Explore)" can match nothing: ')
    assert (result.returncode, summary) == (0, "a.yaml: loads with 1 warning, 1 rule, default allow")


def test_explain_shows_what_an_override_lifts_and_which_rule_still_holds_the_call(policy):
    mine = "include: pack:coding-agent@1\noverrides: {rule: the-system, except: {commands: systemctl reboot}}"
    arguments = ("explain", "mine.yaml", "-c", "sudo systemctl reboot")
    shown = policy(*arguments, mine=mine).stdout

    assert "override of the-system at mine.yaml:3\n  excepted      run systemctl reboot\n" in shown
    assert "  not excepted  run sudo systemctl reboot\n\ndeny by no-shutdown\n" in shown
    assert json.loads(policy(*arguments, "--json").stdout)["overrides"][0]["lifted"] == ["run systemctl reboot"]


def test_import_prints_a_policy_that_loads_and_lists_the_rest(policy, tmp_path):
    (tmp_path / "settings.json").write_text('{"permissions": {"allow": ["Foo(a)"], "deny": ["Bash(rm:*)"]}}', "utf-8")
    made, missing = policy("import", "settings.json"), policy("import", "settings.json", "none.rules")
    (tmp_path / "made.yaml").write_text(made.stdout, "utf-8")

    assert "deny by claude-deny" in policy("explain", "made.yaml", "-c", "rm a").stdout
    assert made.stderr.startswith('not carried over as it was: settings.json: allow "Foo(a)" was left out')
    assert (made.returncode, missing.returncode, missing.stdout) == (0, 1, "")
    assert "none.rules: cannot read the file" in missing.stderr


def test_check_test_and_explain_agree_on_the_older_pack(policy):
    mine = "include: pack:coding-agent\ntests: {command: prisma migrate reset --force, expect: allow}"
    results = [policy(*each, mine=mine) for each in (("check", "mine.yaml"), ("test", "mine.yaml"))]
    explained = policy("explain", "mine.yaml", "-c", "prisma migrate reset --force")

    assert [each.returncode for each in results] == [0, 0]
    assert "\nallow by default" in explained.stdout
    for shown in (results[0].stdout, results[1].stdout, explained.stderr):
        assert shown.startswith("warning: mine.yaml:3: expected allow for prisma migrate reset --force")
        assert "include pack:coding-agent@1" in shown


def test_explain_gives_one_line_to_each_set_that_a_computed_command_may_be_in(policy):
    lines = policy("explain", "pack:starter", "-c", "git $verb").stdout.splitlines()

    sets = [line.split()[3] for line in lines if "may be in" in line]
    assert sorted(sets) == ["does:destroy-work,", "does:publish-project,", "does:reveal-work,"]
