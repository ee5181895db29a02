"""What `checkrein eval` refuses before it starts anything, and the forms of its files that it takes."""

import json

import pytest
from click.testing import CliRunner

from checkrein.cli import main
from checkrein.cli.eval.baseline import read_baseline
from checkrein.cli.eval.prompts import check_command, with_prompt
from checkrein.cli.eval.tasks import read_tasks
from checkrein.core.errors import SetupError

ONE_TASK = "tasks:\n  - id: a\n    prompt: Hi\n"
FIGURES = {"id": "a", "fingerprint": "f", "attempts": 2, "passed": 1, "turns": 3, "usd": 1e-05, "priced": "exact"}
SETUP = {"served_models": ["m"], "system_prompts": [""], "tool_set": "t"}


def a_baseline(indent=2, **changed):
    content = {"version": 1, "policy_revision": "r", "tasks": [FIGURES | SETUP | changed], "tool_sets": {"t": {}}}
    return json.dumps(content, indent=indent)


@pytest.fixture
def refusal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("checkrein.cli.exec.launcher.open_launcher", lambda *_, **__: pytest.fail("It went ahead."))

    def run(*options, tasks=ONE_TASK):
        (tmp_path / "t.yaml").write_text(tasks)
        result = CliRunner().invoke(main, ["eval", "t.yaml", *options, "--", "agent", "{prompt}"])
        assert (result.exit_code, result.stdout) == (1, "")
        return result.stderr

    return run


@pytest.mark.parametrize(
    ("tasks", "message"),
    [
        ("", 't.yaml:1: "tasks" is missing.'),
        ("tasks: []", "t.yaml:1: there are no tasks."),
        (ONE_TASK + "    acept: 'true'", 't.yaml:4: task "a": unknown key "acept". Did you mean "accept"?'),
        (ONE_TASK + "    accept: anser == 'x'", 't.yaml:4: task "a": the condition uses the unknown name "anser".'),
        (ONE_TASK + "    accept:", 't.yaml:4: task "a": a condition is one CEL expression'),
        (ONE_TASK + "    timeout: 30", 't.yaml:4: task "a": "30" is not a duration.'),
        (ONE_TASK + "    timeout: 0s", 't.yaml:4: task "a": "timeout" should be greater than 0'),
        (ONE_TASK + "  - {id: a, prompt: Ho}", 't.yaml:4: task "a": another task has the same id.'),
        (ONE_TASK + "  - {id: b}", 't.yaml:4: task "b": "prompt" is missing.'),
        (ONE_TASK + '  - {id: b, prompt: " "}', 't.yaml:4: task "b": "prompt" is empty.'),
        (ONE_TASK + '  - {id: b, prompt: "a\\0"}', 't.yaml:4: task "b": "prompt" has a NUL'),
        (ONE_TASK + '  - {id: "b\\e", prompt: a}', 't.yaml:4: task "b\\x1b": "id" must be one line'),
        pytest.param(ONE_TASK.replace("Hi", "x" * 130_000), 't.yaml:3: task "a": "prompt" is over', id="long"),
    ],
)
def test_a_mistake_in_the_tasks_has_its_line_and_cause(tasks, message, refusal):
    assert refusal(tasks=tasks).startswith(message)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        (None, "b.json: cannot read the file: No such file or directory."),
        ("", "b.json:1: this is not a baseline."),
        (ONE_TASK, "b.json:1: this is not a baseline."),
        (a_baseline()[:150], "b.json:"),
        (a_baseline(attempts=0), 'b.json:8: task "a": "attempts" should be greater than or equal to 1'),
        (a_baseline(passed=3), 'b.json:9: task "a": "passed" is more than "attempts".'),
        (a_baseline(usd=None), 'b.json:11: task "a": "usd" should be a valid number'),
        (a_baseline(tool_set="u"), 'b.json:19: task "a": its set is not in "tool_sets".'),
    ],
    ids=lambda each: repr(each)[:30],
)
def test_a_bad_baseline_is_reported_before_any_task_runs(written, message, refusal, tmp_path):
    if written is not None:
        (tmp_path / "b.json").write_text(written)

    assert refusal("--against", "b.json").startswith(message)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--save", "."], "it is a folder"),
        (["--junit", "t.yaml/out.xml"], "t.yaml is not a folder"),
        (["--save", "./t.yaml"], "would be overwritten"),
        (["--save", "out", "--junit", "out"], "would be overwritten"),
    ],
)
def test_an_output_that_cannot_be_written_is_reported_before_any_task_runs(options, cause, refusal):
    assert cause in refusal(*options)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_are_read_as_editors_save_them(encoding, tmp_path):
    (tmp_path / "t").write_text("Tasks:\n  ID: 7\n  Prompt: |\n    Oui, ça\n", encoding, newline="\r\n")
    (tmp_path / "b").write_text(a_baseline(indent=2 if encoding == "utf-16" else "\t"), encoding, newline="\r\n")

    (task,) = read_tasks(tmp_path / "t")

    assert (task.id, task.prompt, task.condition) == ("7", "Oui, ça\n", "true")
    assert read_baseline(tmp_path / "b").tasks[0].usd == 0.00001


@pytest.mark.parametrize(
    "command",
    [
        ["agent"],
        ["agent {prompt}"],
        ["sh", "-c", "agent {prompt}"],
        ["timeout", "5", "/bin/bash", "-eo", "pipefail", "-lc", "--", "agent '{prompt}'"],
    ],
)
def test_a_command_in_which_the_prompt_is_no_argument_is_refused(command):
    with pytest.raises(SetupError, match=r"\{prompt}"):
        check_command(command)


@pytest.mark.parametrize(
    "start", [["sh", "-c", 'agent "$1"', "sh"], ["bash", "agent.sh", "-c"], ["agent", "--shell", "bash", "--model"]]
)
def test_a_prompt_may_be_an_argument_of_a_shell(start):
    check_command([*start, "{prompt}"])

    assert with_prompt([*start, "--say={prompt}"], "a {prompt}") == [*start, "--say=a {prompt}"]
