"""Which mounts a policy gives. No sandbox is started."""

import json
import os
import socket
import sys
from contextlib import chdir

import pytest

from checkrein.core.errors import SetupError
from checkrein.policy.loader import load_policy
from checkrein.policy.patterns.paths import Site
from checkrein.sandbox.plan import AgentCommand, plan_sandbox
from checkrein.sandbox.probe import explain_failure, find_bubblewrap
from checkrein.sandbox.terms import Terms
from tests.support.proxy import run_command
from tests.support.sandbox import Machine

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sandbox needs Linux")


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    for name in (".ssh/id", ".ssh/known_hosts", ".codex/auth.json", ".claude/.credentials.json", "data/checkrein/db"):
        machine.write(name)
    for name in ("app/.env", "app/.env.example", "app/keys/a.pem", "app/keys/b.txt", "app/[id]/.env", "other/work"):
        machine.write(name)
    return machine


def plan(machine, policy, agent="sh"):
    path = machine.write("policy.yaml", f"version: 1\ndefault: allow\n{policy}")
    site = Site(str(machine.workspace), str(machine.home), (str(machine.home / "data/checkrein"),))
    terms = Terms.model_validate_json(Terms.of(load_policy(str(path), site=site)).model_dump_json())
    return plan_sandbox(terms, AgentCommand([agent], agent, str(machine.workspace), machine.environment))


def access(machine, planned, names):
    return {name: planned.confinement.mount_at(str(machine.home / name)).access for name in names}


PACK = "include: [pack:coding-agent]\n"


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (PACK, {".ssh/id": "hidden", ".aws/made-later": "hidden", "other/work": "read-only", "app/.env": "writable"}),
        (f"{PACK}sandbox: {{readable: ~/.ssh/known_hosts}}", {".ssh/id": "hidden", ".ssh/known_hosts": "read-only"}),
        (f"{PACK}sandbox: {{writable: '~'}}", {".ssh/id": "hidden", "other/work": "writable", ".zshrc": "read-only"}),
        (
            f"{PACK}overrides: [{{rule: no-credentials, except: {{reads: ~/.ssh/known_hosts}}}}]",
            {".ssh/id": "hidden", ".ssh/known_hosts": "read-only"},
        ),
        (f"{PACK}overrides: [{{rule: no-credentials, effect: ask}}]", {".ssh/id": "read-only"}),
        (
            "sandbox: {writable: [~/policy.yaml, ~/data/checkrein/db], readable: ~/data/checkrein}",
            {"policy.yaml": "read-only", "data/checkrein/db": "hidden"},
        ),
        ("sandbox: {writable: .mcp.json, readable: .}", {"app/.mcp.json": "writable", "app/.claude/x": "read-only"}),
        (
            "rules: [{effect: deny, reads: ['**/.env*', '!**/*.example']}]",
            {
                "app/.env": "hidden",
                "app/[id]/.env": "hidden",
                "app/.env.example": "writable",
                "app/.env.new": "writable",
            },
        ),
        ("rules: [{effect: deny, reads: keys/*.pem}]", {"app/keys/a.pem": "hidden", "app/keys/b.txt": "writable"}),
        ("rules: [{effect: deny, tools: Read(./keys/**)}]", {"app/keys/new": "hidden"}),
        ("rules: [{effect: deny, writes: ['/**', '!./keys/**']}]", {"app/.env": "read-only", "app/keys/a": "writable"}),
        ("rules: [{effect: deny, reads: ['~/**', '!./**']}]", {"other/work": "hidden", "app/.env": "writable"}),
        ("rules: [{effect: deny, reads: .env, mode: report}]", {"app/.env": "writable"}),
        ("rules: [{effect: deny, reads: .env, when: 'run.turns > 3'}]", {"app/.env": "writable"}),
    ],
)
def test_what_a_policy_opens_and_closes(machine, policy, expected):
    planned = plan(machine, policy)

    assert (access(machine, planned, expected), planned.warnings) == (expected, [])


def test_only_the_launched_agent_gets_its_login_and_state_but_not_its_settings(machine):
    expected = {
        ".codex/auth.json": "writable",
        ".codex/sessions/new": "writable",
        ".codex/config.toml": "read-only",
        ".claude/.credentials.json": "hidden",
        ".claude/projects": "read-only",
    }

    assert access(machine, plan(machine, PACK, "codex"), expected) == expected


def test_the_person_is_told_that_codex_could_not_save_its_trust_in_a_new_folder(machine, monkeypatch):
    monkeypatch.setattr(os, "isatty", lambda descriptor: True)
    assert "Answer it once without the sandbox" in plan(machine, "", "codex").warnings[0]

    machine.write(".codex/config.toml", f'[projects."{machine.workspace}"]\ntrust_level = "trusted"\n')
    assert plan(machine, "", "codex").warnings == []


def test_what_an_earlier_run_may_have_left_opens_nothing(machine):
    machine.outside("git init -q ~/other; echo 'gitdir: ../other/.git' > .git; ln -s ~/.ssh build")

    planned = plan(machine, f"{PACK}sandbox: {{writable: build}}")

    expected = {"other/.git/HEAD": "read-only", ".ssh/id": "hidden"}
    assert access(machine, planned, expected) == expected
    assert "is not opened" in planned.warnings[0]


def test_a_socket_that_the_kernel_lists_by_no_whole_path_is_hidden_too(machine):
    with chdir(machine.workspace), socket.socket(socket.AF_UNIX) as service:
        service.bind("db.sock")

        assert access(machine, plan(machine, ""), ["app/db.sock"]) == {"app/db.sock": "hidden"}


def test_a_name_that_is_not_text_is_still_hidden(machine):
    secret = machine.write(os.fsdecode(b"app/\xff/.env"))

    planned = plan(machine, "rules: [{effect: deny, reads: '**/.env'}]")

    assert str(secret) in [mount.path for mount in planned.mounts]
    assert planned.confinement.model_dump_json()


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ("sandbox: {ports: 4101}", "the admin port"),
        ("sandbox: {ports: 80}", "below 1024"),
        ("workspace: /", "cannot be a sandbox's workspace"),
        ("workspace: data/checkrein", "checkrein's own data"),
        ("include: app/linked.yaml", "which the agent could replace"),
    ],
)
def test_a_sandbox_that_could_not_keep_its_promises_is_refused(machine, policy, words):
    (machine.workspace / "linked.yaml").symlink_to(machine.write("real.yaml", "version: 1"))

    with pytest.raises(SetupError, match=words):
        plan(machine, policy)


def test_each_cause_of_a_failure_has_its_remedy(tmp_path, monkeypatch):
    said = "bwrap: setting up uid map: Permission denied\n"
    assert "container" in str(explain_failure(said, tmp_path))

    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel/apparmor_restrict_unprivileged_userns").write_text("1\n")
    assert "AppArmor" in str(explain_failure(said, tmp_path))

    monkeypatch.setattr(sys, "platform", "darwin")
    with pytest.raises(SetupError, match="needs Linux"):
        find_bubblewrap(os.environ)


def test_explain_says_which_rules_the_sandbox_enforces(machine):
    rules = """
  - {id: keys, effect: deny, reads: ~/.ssh, hosts: example.com}
  - {id: env, effect: deny, reads: ["**/.env", ~/.aws]}
  - {id: push, effect: ask, commands: git push}
"""
    machine.write("policy.yaml", f"version: 1\ndefault: allow\nsandbox:\nrules:{rules}")

    def explain(*more):
        return run_command(machine.home, "policy", "explain", "policy.yaml", "--workspace", "app", *more).stdout

    every_rule, of_a_call = explain("--sandbox"), json.loads(explain("-c", "cat ~/.ssh/id", "--json"))["sandbox"]

    for line in ("keys (deny): enforced\n", "env (deny): enforced in part\n", "not enforced  reads: **/.env\n"):
        assert line in every_rule
    assert "push (ask): not enforced" in every_rule
    assert ([each["rule"] for each in of_a_call["rules"]], len(of_a_call["blocks"])) == (["keys"], 1)
