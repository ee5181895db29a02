"""What `exec` says at the end about changed files, the sandbox and a run that it could not guard."""

import pytest

from checkrein.admin.api.models import RunReply
from checkrein.cli.exec.summary import failures_in, summary
from checkrein.runs.model import Run


def a_run(**fields):
    return RunReply.model_validate(Run("run_1", "s", 0, 0, **{"turns": 1, "model": "m"} | fields)).as_json()


def lines_after_usage(run, events=(), store=""):
    lines = summary("s", [run], failures_in([run]), [], events, store).splitlines()
    return [line.removeprefix("checkrein: ") for line in lines[1:]]


@pytest.mark.parametrize(
    ("fields", "start"),
    [
        ({"first_snapshot": "a", "files_changed": 2}, "2 files changed."),
        ({"first_snapshot": "a"}, "files may have changed."),
        ({"first_snapshot": "a", "files_changed": 0}, None),
        ({}, None),
    ],
)
def test_diff_and_undo_are_offered_only_if_there_may_be_something_to_take_back(fields, start):
    expected = f"{start} See: checkrein diff run_1  Take back: checkrein undo run_1"

    assert lines_after_usage(a_run(**fields)) == ([expected] if start else [])


@pytest.mark.parametrize(("store", "shown"), [("my runs.db", "'my runs.db'"), ("postgresql://u:secret@h/db", "URL")])
def test_the_suggested_commands_name_the_store_but_not_its_password(store, shown):
    (line,) = lines_after_usage(a_run(first_snapshot="a", files_changed=1), store=store)

    assert line.count(f"run_1 --store {shown}") == 2


def test_blocks_are_counted_and_not_told_again():
    lines = lines_after_usage(a_run(sandboxed=True, blocked=13), store="my.db")

    assert lines == ["the sandbox blocked something 13 times. See: checkrein runs show run_1 --store my.db"]


def test_a_connection_is_not_taken_for_a_request_to_a_model():
    runs = [a_run(sandboxed=True, turns=0, model="", blocked=1, state="failed", stop_reason="abandoned")]

    said = summary("s", runs, [], [])

    assert failures_in(runs) == []
    assert "no request reached the proxy" in said
    assert "the sandbox blocked something 1 time" in said


@pytest.mark.parametrize("sandboxed", [False, True])
def test_an_unguarded_run_says_what_to_do(sandboxed):
    event = {"type": "run.unguarded", "reason": "It acts on text."}

    (line,) = lines_after_usage(a_run(unguarded=True, sandboxed=sandboxed), [event])

    assert 'It acts on text. Describe its format under "text_calls"' in line
    assert ("exec --sandbox" in line) is not sandboxed
