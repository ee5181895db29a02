"""`checkrein exec`, and the commands with which a person steps in."""

import json
import re
import shlex
import socket
import subprocess
import sys

import pytest

from checkrein.cli.exec.notices import Notices
from tests.support.bodies import Conversation
from tests.support.provider import call
from tests.support.proxy import (
    ASK_ABOUT_REFUNDS,
    NO_DELETES,
    TOKEN,
    clean_environment,
    eventually,
    free_port,
    run_command,
)

SAY_HELLO = "import openai; print(openai.OpenAI(api_key='k').responses.create(model='gpt-4o', input='Hi').output_text)"
AGENTS = {
    "openai": SAY_HELLO,
    "anthropic": """import anthropic
anthropic.Anthropic(api_key='k').messages.create(model='m', max_tokens=9, messages=[{'role': 'user', 'content': 'Hi'}])
""",
    "gemini": """from google import genai
client = genai.Client(api_key='k')
client.models.generate_content(model='m', contents='Hi')
""",
}


@pytest.fixture
def admin_port():
    return str(free_port())


@pytest.fixture
def command(serve):
    """A proxy that asks about refunds, and a way to run commands against it."""
    proxy = serve(ASK_ABOUT_REFUNDS + "  - {effect: deny, tools: delete_*}")

    def run(*arguments):
        port = proxy.admin_url.rpartition(":")[2]
        return run_command(
            proxy.folder, *arguments, CHECKREIN_ADMIN_PORT=port, CHECKREIN_ADMIN_TOKEN=TOKEN, LOGNAME="on-call"
        )

    run.proxy = proxy
    return run


@pytest.mark.parametrize("agent", AGENTS)
def test_a_denied_run_exits_non_zero_though_its_agent_does_not(agent, command, provider):
    provider.replies(call("delete_order", id=7))

    result = command("exec", "--", sys.executable, "-c", AGENTS[agent])

    assert result.returncode == 3, result.stderr
    assert "turns 1, tool calls 0, tokens 120" in result.stderr
    assert f"denials 1, session {command.proxy.run()['session']}\ncheckrein: stopped: denied" in result.stderr


def test_a_flag_that_the_serving_proxy_will_not_follow_is_named(command):
    result = command("exec", "--require-key", "--host", "127.0.0.1", "--", sys.executable, "-c", "pass")

    assert "--require-key is ignored, since a proxy is serving already." in result.stderr
    assert (result.returncode, result.stderr.count("is ignored")) == (0, 1)


def test_the_agent_keeps_its_exit_code_and_never_sees_the_token(command):
    result = command("exec", sys.executable, "-c", "import json, os; print(json.dumps(dict(os.environ))); exit(7)")

    assert (result.returncode, TOKEN in result.stdout, "no request reached" in result.stderr) == (7, False, True)
    environment = json.loads(result.stdout)
    opencode = json.loads(environment["OPENCODE_CONFIG_CONTENT"])["provider"]["openai"]["options"]["baseURL"]
    assert opencode == environment["OPENAI_BASE_URL"] == environment["ANTHROPIC_BASE_URL"] + "/v1"
    assert command("exec", "no-such-agent").returncode == 127


def test_with_no_proxy_serving_one_is_started_for_the_agents_own_host_and_then_stopped(tmp_path, provider, admin_port):
    (tmp_path / "policy.yaml").write_text(f"version: 1{NO_DELETES}")
    arguments = ["exec", "--policy", "policy.yaml", "--admin-port", admin_port, "--", sys.executable, "-c", SAY_HELLO]

    result = run_command(tmp_path, *arguments, OPENAI_BASE_URL=f"{provider.url}/v1")

    assert (result.returncode, result.stdout, len(provider.requests)) == (0, "Done.\n", 1), result.stderr
    assert "cost $0.00" in result.stderr
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(admin_port)))


@pytest.mark.parametrize("spec", ["openai=env:SECRET", "openai= env:SECRET "])
def test_the_agent_does_not_get_a_key_that_the_proxy_holds(spec, tmp_path, provider, admin_port):
    options = ["--provider-key", spec, "--upstream", provider.url, "--admin-port", admin_port]
    agent = [sys.executable, "-c", "import os; print(os.environ['SECRET'])"]

    result = run_command(tmp_path, "exec", *options, "--", *agent, SECRET="the-real-key")

    assert result.stdout == "held-by-checkrein\n", result.stderr


def test_a_bad_policy_is_reported_and_the_agent_is_not_run(tmp_path, admin_port):
    result = run_command(
        tmp_path, "exec", "--policy=absent.yaml", "--admin-port", admin_port, sys.executable, "-c", "print(1)"
    )

    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("absent.yaml: cannot read the file")


def test_a_person_lists_and_decides_from_the_terminal(command, provider, meanwhile):
    provider.always(call("refund", to="\x1b[2J\u202e" + "x" * 5000 + "END"))
    responses = [meanwhile(Conversation(command.proxy).send) for _ in range(2)]
    eventually(lambda: len(command.proxy.approvals()) == 2)
    first, second = (each["id"] for each in command.proxy.approvals())

    listing = command("approvals", "list").stdout
    command("approvals", "approve", first, "--for-run")
    command("approvals", "reject", second, "--note", "Not this one.")
    again = command("approvals", "approve", second)

    assert (listing.startswith(f"{first}  refund"), listing.count("END"), listing.replace("\n", "").isprintable()) == (
        True,
        2,
        True,
    )
    assert sorted("Not this one." in each.result(20).text for each in responses) == [False, True]
    assert [(each["decided_by"], each["scope"]) for each in command.proxy.approvals("approved")] == [("on-call", "run")]
    assert (again.returncode, again.stderr) == (1, "The approval is already rejected.\n")


def test_a_person_pauses_resumes_and_cancels_a_session(command):
    Conversation(command.proxy, prefix="/session/s1").send()

    codes = [command(*each.split()).returncode for each in ("pause", "pause", "resume", "runs cancel --session s1")]

    assert codes == [0, 1, 0, 0]
    assert "cancelled" in Conversation(command.proxy, prefix="/session/s1").send().text


def test_a_config_files_policy_is_not_passed_over_for_the_one_being_served(command, provider):
    provider.replies(call("get_order", id=7))
    (command.proxy.folder / "strict.yaml").write_text("version: 1\ndefault: deny")
    (command.proxy.folder / "config.yaml").write_text(f"policy: strict.yaml\nupstream: {provider.url}")

    result = command("exec", "--config", "config.yaml", sys.executable, "-c", SAY_HELLO)

    assert (result.returncode, "No rule allows" in result.stdout, command.proxy.runs()) == (3, True, [])


@pytest.mark.parametrize(
    ("agent", "variable", "base"),
    [
        ("openai", "OPENAI_BASE_URL", "/serving-endpoints"),
        ("openai", "OPENAI_BASE_URL", "/team/llm/"),
        ("anthropic", "ANTHROPIC_BASE_URL", "/v1/account/gateway/anthropic"),
        ("gemini", "GOOGLE_GEMINI_BASE_URL", "/v1/account/gateway/google-ai-studio"),
    ],
)
def test_the_provider_gets_the_path_that_the_sdk_sends_with_no_proxy(
    agent, variable, base, tmp_path, provider, admin_port
):
    program, environment = [sys.executable, "-c", AGENTS[agent]], {variable: provider.url + base}
    subprocess.run(program, env=clean_environment(tmp_path, **environment), timeout=60)

    result = run_command(tmp_path, "exec", "--admin-port", admin_port, "--", *program, **environment)

    direct, proxied = provider.requests
    assert (proxied.path, "turns 1" in result.stderr) == (direct.path, True)


def stand_in(folder, name):
    """A program that prints its arguments."""
    (path := folder / name).write_text('#!/bin/sh\necho "$@"\n')
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("launcher", ["timeout 8h", "env -u A B=1 nice -n 5 timeout -s KILL 1.5m"])
def test_codex_is_redirected_behind_a_launcher(launcher, command, tmp_path):
    result = command("exec", "--", *launcher.split(), stand_in(tmp_path, "codex"), "exec", "Hi")

    assert re.fullmatch(rf'-c openai_base_url="{command.proxy.url}/session/[\w-]+/v1" exec Hi\n', result.stdout)


@pytest.mark.parametrize(
    ("line", "is_told"),
    [("sh -c 'true || codex exec Hi'", True), ("env -i true", True), ("sh -c 'true codex/notes.md'", False)],
)
def test_a_command_that_cannot_be_redirected_is_told_of_before_it_runs(line, is_told, command):
    told_before = command("exec", "--", *shlex.split(line)).stderr.partition("checkrein: no request")[0]

    assert ("unguarded" in told_before) == is_told


def test_a_windows_shim_is_found_and_given_nothing_that_cmd_would_act_on(tmp_path, admin_port):
    stand_in(tmp_path, "codex.cmd")
    windows = {"PATH": str(tmp_path), "PATHEXT": ".COM;.EXE;.BAT;.CMD"}

    found, refused = (
        run_command(tmp_path, "exec", "--admin-port", admin_port, "codex", prompt, **windows)
        for prompt in ("Hi", "a&b")
    )

    assert (found.returncode, found.stdout.startswith("-c openai_base_url=")) == (0, True), found.stderr
    assert (refused.returncode, refused.stdout, "cmd.exe" in refused.stderr) == (1, "", True)


def test_a_notice_is_cleaned_and_its_repeats_are_folded(capsys):
    notices = Notices()

    for _ in range(12):
        notices.tell("a\x1b[2J\nb")

    assert capsys.readouterr().err == "checkrein: a\\x1b[2J\\nb\ncheckrein: a\\x1b[2J\\nb (10 times)\n"


def test_with_no_sandbox_the_person_is_still_told_at_once_of_a_failed_snapshot(serve, tmp_path):
    proxy = serve("default: allow\nsnapshots: true", environment={})
    environment = clean_environment(tmp_path, CHECKREIN_ADMIN_PORT=proxy.admin_port, CHECKREIN_ADMIN_TOKEN=TOKEN)
    command = [sys.executable, "-m", "checkrein", "exec", sys.executable, "-c", "input()"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}

    with subprocess.Popen(command, cwd=proxy.folder, env=environment, **pipes) as process:  # The proxy's home.
        told = process.stderr.readline()
        process.communicate("\n")

    assert "no snapshot was taken" in told
