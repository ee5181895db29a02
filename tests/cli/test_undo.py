"""`checkrein diff` and `checkrein undo`, after an agent has worked under `checkrein exec`."""

import json
import os
import pty
import re
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.sandbox.snapshots.workspace import commit_all, git, state_of, write
from tests.support.provider import call, text
from tests.support.proxy import clean_environment, eventually, free_port

# Each argument is a task, in a conversation of its own.
AGENT = """
import json, os, subprocess, sys, urllib.request
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
tools = [{"type": "function", "function": {"name": "Bash", "parameters": {"type": "object"}}}]
for task in sys.argv[1:]:
    messages = [{"role": "user", "content": task}]
    while True:
        body = json.dumps({"model": "gpt-4o", "messages": messages, "tools": tools}).encode()
        request = urllib.request.Request(url, body, {"content-type": "application/json", "authorization": "Bearer k"})
        reply = json.load(urllib.request.urlopen(request))["choices"][0]["message"]
        if not reply.get("tool_calls"):
            break
        messages.append(reply)
        for each in reply["tool_calls"]:
            code = subprocess.call(json.loads(each["function"]["arguments"])["command"], shell=True)
            messages.append({"role": "tool", "tool_call_id": each["id"], "content": f"exit {code}"})
"""
ALLOW_ALL = "{version: 1, default: allow, snapshots: true}"


class Project:
    """A folder to work in. No proxy is serving, so each `exec` starts its own."""

    def __init__(self, home, provider):
        self.home, self.path, self.provider = home, home / "project", provider
        self.path.mkdir()
        self.environment = clean_environment(
            home, CHECKREIN_ADMIN_PORT=str(free_port()), OPENAI_BASE_URL=f"{provider.url}/v1"
        )

    def start(self, *arguments, folder=".", **streams):
        command = [sys.executable, "-m", "checkrein", *map(str, arguments)]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
        return subprocess.Popen(command, cwd=self.path / folder, env=self.environment, **streams)

    def checkrein(self, *arguments, code=0, **options):
        """Returns what it printed, and its notes."""
        process = self.start(*arguments, **options)
        output, notes = (each.decode(errors="surrogateescape") for each in process.communicate(timeout=60))
        assert process.returncode == code, output + notes
        return output, notes

    def exec_arguments(self, *tasks, policy=ALLOW_ALL):
        """Each task is a list of shell commands, one for each turn."""
        write(self.home, {"policy.yaml": policy})
        self.provider.replies(
            *(turn for task in tasks for turn in [*(call("Bash", command=each) for each in task), text("Done.")])
        )
        prompts = [f"Task {number}: {task}" for number, task in enumerate(tasks)]
        return ["exec", "--policy", self.home / "policy.yaml", "--", sys.executable, "-c", AGENT, *prompts]

    def work(self, *tasks, policy=ALLOW_ALL, **options):
        return self.checkrein(*self.exec_arguments(*tasks, policy=policy), **options)[1]

    @contextmanager
    def on_a_terminal(self, *arguments):
        ours, theirs = pty.openpty()
        with self.start(*arguments, stdin=theirs, stdout=theirs, stderr=theirs), os.fdopen(ours, "r+b", 0) as terminal:
            os.close(theirs)
            yield terminal


def read(terminal, until=b"the end of the output"):
    seen = b""
    with suppress(OSError):  # Linux's way of saying that the other end has closed.
        while until not in seen and (more := terminal.read(4096)):
            seen += more
    return seen.decode()


@pytest.fixture
def project(tmp_path, provider):
    return Project(tmp_path, provider)


def test_uncommitted_work_that_git_restore_destroyed_comes_back(project):
    write(project.path, {"src/app.py": "committed\n", "README": "old\n", ".gitignore": ".env\nnode_modules\n"})
    commit_all(project.path)
    write(project.path, {"src/app.py": "a day's work\n", ".env": "KEY=1\n", "node_modules/a.js": ""})

    def files():
        return {path: state for path, state in state_of(project.path).items() if not path.startswith(".git/")}

    before = files()
    summary = project.work(
        ["ls", "git restore src/", "echo new > README"], policy="{version: 1, include: pack:coding-agent}"
    )
    after, repository = files(), state_of(project.path / ".git")

    assert (after["src/app.py"][1], "checkrein undo" in summary) == (b"committed\n", True)
    stat, notes = project.checkrein("diff", "--stat", folder="src")
    assert (re.findall(r"(\S+) +\|", stat), "node_modules (a build folder)" in notes) == (
        ["README", "src/app.py"],
        True,
    )
    assert re.findall(r"^[+-][^+-].*", project.checkrein("diff", "--turn", 2)[0], re.M) == [
        "-a day's work",
        "+committed",
    ]

    plan, refusal = project.checkrein("undo", code=1)
    assert ("restore  src/app.py" in plan, "--yes" in refusal, files()) == (True, True, after)
    project.checkrein("undo", "--turn", 3, "--yes")
    assert files() == after | {"README": before["README"]}
    store = project.home / "data/checkrein/checkrein.db"
    assert f"`checkrein undo --redo --store {store}`" in project.checkrein("undo", "--yes", "--store", store)[0]
    assert (files(), state_of(project.path / ".git")) == (before, repository)
    assert "already undone" in project.checkrein("undo", "--yes")[0]
    project.checkrein("undo", "--redo", "--yes")
    assert files() == after | {"README": before["README"]}


def test_a_terminal_gets_text_and_a_question_and_a_pipe_gets_exact_bytes(project):
    write(project.path, {"mine": "1\n", "secret": ""})
    before = state_of(project.path)
    project.work(
        [
            r"""printf '\033[2J\377\r\n' > "$(printf 'a\033]0;b')" """,
            r"""printf '\0' > binary; chmod 600 secret; echo 2 > mine""",
        ]
    )
    after = state_of(project.path)

    patch, notes = project.checkrein("diff")
    assert "secret (mode 644 to 600)" in notes
    with project.on_a_terminal("diff") as terminal:
        shown = re.sub(r"\x1b\[\d+m", "", read(terminal))
    assert (r"+\x1b[2J\xff\r" in shown, "\x1b" in shown) == (True, False)

    with project.on_a_terminal("undo") as terminal:
        assert r"delete   a\x1b]0;b" in read(terminal, until=b"Go ahead?")
        write(project.path, {"mine": "edited during the question\n"})
        terminal.write(b"y\n")
        assert "nothing was done" in read(terminal)
    with project.on_a_terminal("undo", "--force") as terminal:
        assert "restore  mine (by force)" in read(terminal, until=b"Go ahead?")
        terminal.write(b"y\n")
        assert "Undid the changes to 4 files" in read(terminal)
    assert state_of(project.path) == before

    git(project.path, "apply", stdin=os.fsencode(patch))
    assert state_of(project.path) == after | {"secret": before["secret"]}


def test_the_default_is_the_latest_sessions_last_run_that_changed_files(project):
    assert "no store" in project.checkrein("undo", "--yes", code=1)[1]
    project.work(["touch first"], ["touch second"], [])
    third, second, first = (run["id"] for run in json.loads(project.checkrein("runs", "list", "--json")[0]))

    _, notes = project.checkrein("undo", "--yes")
    assert (list(state_of(project.path)), f"checkrein undo {first}" in notes) == (["first"], True)
    assert "has no turn 9" in project.checkrein("diff", second, "--turn", 9, code=1)[1]
    assert "No run has worked in" in project.checkrein("diff", folder="..", code=1)[1]

    project.checkrein("undo", "--redo", "--yes")
    project.work([])
    output, notes = project.checkrein("undo", "--yes")
    assert (len(state_of(project.path)), "Nothing to undo" in output, second in notes, third in notes) == (
        2,
        True,
        True,
        False,
    )


def test_a_run_is_not_undone_while_it_works_and_only_with_care_once_it_is_killed(project):
    waiting = "touch late; while [ ! -e ../released ]; do sleep 0.05; done"
    with project.start(*project.exec_arguments(["touch early", waiting]), stdout=None, stderr=None) as launcher:
        try:
            eventually((project.path / "late").exists, within=60)
            assert "still working" in project.checkrein("undo", "--yes", code=1)[1]
            [proxy] = [each for each in psutil.Process(launcher.pid).children() if "serve" in each.cmdline()]
            launcher.kill()
            proxy.kill()
        finally:
            write(project.home, {"released": ""})

    assert "whoever made them" in project.checkrein("diff")[1]
    plan, notes = project.checkrein("undo", "--yes")
    assert (list(state_of(project.path)), "leave    late" in plan, "no snapshot of its end" in notes) == (
        ["late"],
        True,
        True,
    )
    project.checkrein("undo", "--yes", "--force")
    assert state_of(project.path) == {}


def test_in_a_home_folder_there_is_no_snapshot_and_exec_and_undo_say_why(project):
    assert "whole home folder" in project.work(["touch made"], folder="..")
    assert "whole home folder" in project.checkrein("undo", "--yes", folder="..", code=1)[1]
