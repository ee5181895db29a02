"""What undo reverts, and what it leaves alone."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from checkrein.guard.snapshots import SnapshotError
from checkrein.sandbox.snapshots.limits import SnapshotLimits
from checkrein.sandbox.snapshots.timeline import RunTimeline
from tests.sandbox.snapshots.workspace import Workspace, commit_all, git, state_of, write


def test_a_file_changed_after_the_run_is_left_alone_unless_forced(workspace):
    workspace.write({"theirs": "1", "both": "1", "mine": "1"})
    workspace.run({"theirs": "2", "both": "2", "new/theirs": "2"})
    workspace.write({"both": "3", "mine": "3", "new/mine": "3"})

    assert workspace.undo().plan.left_alone == {b"both": "changed after the run", b"new": "holds something that stays"}
    assert list(map(workspace.read, ["theirs", "both", "mine", "new/mine"])) == ["1", "3", "3", "3"]
    assert workspace.undo(force=True).plan.forced == {b"both"}
    assert list(map(workspace.read, ["theirs", "both", "mine", "new/mine"])) == ["1", "1", "3", "3"]
    workspace.redo()
    assert list(map(workspace.read, ["theirs", "both"])) == ["1", "3"]


def test_a_second_undo_does_nothing_and_keeps_the_redo(workspace):
    workspace.run({"a": "the run's"})
    workspace.undo()

    again = workspace.undo()
    workspace.redo()

    assert (again.was_done_before, again.plan.steps, workspace.read("a")) == (True, {}, "the run's")
    with pytest.raises(SnapshotError, match="no undo to take back"):
        workspace.redo()


def test_redo_leaves_alone_what_changed_after_the_undo_until_it_is_forced(workspace):
    workspace.write({"a": "1", "b": "1"})
    workspace.run({"a": "2", "b": "2"})
    workspace.undo()
    workspace.write({"a": "3"})

    assert workspace.redo().plan.left_alone == {b"a": "changed after the undo"}
    assert (workspace.read("a"), workspace.read("b")) == ("3", "2")
    workspace.redo(force=True)
    assert workspace.read("a") == "2"


def test_what_a_person_did_between_two_parts_of_a_run_is_not_the_runs(workspace):
    workspace.write({"first": "1", "second": "1", "mine": "1", "all": "1"})
    workspace.run({"first": "2", "all": "2"})
    workspace.write({"mine": "3", "second": "3", "all": "3"})
    workspace.events.append({"type": "run.resumed"})
    workspace.take(2)
    workspace.write({"second": "4", "all": "4"})
    workspace.take()

    assert list(workspace.undo().plan.left_alone) == [b"all"]
    assert list(map(workspace.read, ["first", "second", "mine", "all"])) == ["1", "3", "3", "4"]


@pytest.mark.parametrize("resumed", [False, True])
def test_with_no_closing_snapshot_the_last_changes_need_force(resumed, workspace):
    workspace.write({"early": "1", "late": "1"})
    workspace.take(1)
    workspace.write({"early": "2"})
    workspace.take(2)
    workspace.write({"late": "2", "whose": "2"})
    if resumed:
        workspace.events.append({"type": "run.resumed"})
        workspace.take(3)
        workspace.take()

    assert set(workspace.undo().plan.left_alone) == {b"late", b"whose"}
    assert (workspace.read("early"), workspace.read("late")) == ("1", "2")
    workspace.undo(force=True)
    assert {name: content for name, (_, content) in workspace.state().items()} == {"early": b"1", "late": b"1"}
    assert workspace.undo(force=True).plan.steps == {}


def test_a_failed_snapshot_is_missing_only_if_no_earlier_one_spans_its_turn():
    failed, taken = {"type": "snapshot.failed", "reason": "full"}, {"type": "snapshot.taken", "snapshot": "id"}
    events = [failed | {"turn": 1}, taken | {"turn": 2}, failed | {"turn": 3}, failed | {"turn": None}]

    timeline = RunTimeline.from_events(events)

    assert (timeline.missing_turns, timeline.of_turns(range(3, 9)).missing_turns, timeline.is_unclosed) == (
        [1],
        [3],
        True,
    )


def test_nothing_is_deleted_or_overwritten_for_being_too_large(tmp_path):
    workspace = Workspace(tmp_path, limits=SnapshotLimits(file_bytes=10))
    workspace.write({"grows": "small", "shrinks": "far too large", "vanishes": "far too large"})
    workspace.run({"grows": "far too large", "shrinks": "small", "vanishes": None, "new/large": "far too large"})
    after = workspace.state()

    undo = workspace.undo()

    assert workspace.state() == after
    assert (set(undo.plan.left_alone), set(undo.changes.lost)) == ({b"grows", b"new"}, {b"vanishes"})
    workspace.undo(force=True)
    assert workspace.state() == after | {"grows": (after["grows"][0], b"small")}
    workspace.redo()
    assert workspace.state() == after


@pytest.mark.parametrize("linked_by", ["the run", "a person"])
def test_undo_never_writes_through_a_link(linked_by, workspace, tmp_path):
    write(tmp_path / "outside", {"file": "not ours", "hard": "not ours"})
    workspace.write({"folder/file": "1", "file": "1", "hard": "1"})
    before, outside = workspace.state(), state_of(tmp_path / "outside")

    def link():
        workspace.write({"folder": None, "file": None, "hard": None})
        (workspace.path / "folder").symlink_to(tmp_path / "outside")
        (workspace.path / "file").symlink_to(tmp_path / "outside/file")
        (workspace.path / "hard").hardlink_to(tmp_path / "outside/hard")

    if linked_by == "the run":
        workspace.run(link)
    else:
        workspace.run({"folder/file": None, "file": "2", "hard": "2"})
        link()
        assert workspace.undo().plan.steps == {}
    workspace.undo(force=True)

    assert (workspace.state(), state_of(tmp_path / "outside")) == (before, outside)


@pytest.mark.parametrize("git_folder", [".git", "renamed"])
def test_the_users_repository_is_not_touched(git_folder, workspace):
    workspace.write({"a": "1"})
    commit_all(workspace.path)

    def commit():
        workspace.write({"a": "2"})
        git(workspace.path, "commit", "-qam", "The agent's")
        (workspace.path / ".git").rename(workspace.path / git_folder)

    workspace.run(commit)
    repository = state_of(workspace.path / git_folder)
    workspace.undo(force=True)

    assert (workspace.read("a"), state_of(workspace.path / git_folder)) == ("1", repository)


def test_a_deleted_workspace_comes_back(workspace):
    workspace.write({"src/a": "1"})
    before = workspace.state()

    workspace.run(lambda: shutil.rmtree(workspace.path))
    workspace.undo()

    assert workspace.state() == before


def test_a_restored_build_folder_can_be_taken_away_again(workspace):
    workspace.write({"dist/a.js": "1"})
    workspace.run({"dist": None, ".gitignore": "dist"})
    workspace.write({".gitignore": "dist\nmine"})
    after = workspace.state()

    workspace.undo()
    assert workspace.read("dist/a.js") == "1"
    workspace.redo()

    assert workspace.state() == after


def open_database(workspace):
    return closing(sqlite3.connect(workspace.path / "app.db", isolation_level=None))


def crash_after(workspace, script):
    """Leaves the database as a killed program would, with its last changes only in the log."""
    with open_database(workspace) as database:
        database.executescript(f"PRAGMA journal_mode=WAL; {script}")
        files = {name: content for name, (_, content) in workspace.state().items()}
    workspace.write(files)


def rows_in(workspace):
    with open_database(workspace) as database:
        return [value for (value,) in database.execute("SELECT * FROM t")]


def test_a_database_comes_back_with_what_was_only_in_its_log(workspace):
    crash_after(workspace, "CREATE TABLE t AS SELECT 1")

    def drop_the_table():
        with open_database(workspace) as database:
            database.execute("DROP TABLE t")

    workspace.run(drop_the_table)
    workspace.undo()

    assert rows_in(workspace) == [1]


def test_a_database_is_never_restored_beside_a_later_log(workspace):
    def insert(value):
        with open_database(workspace) as database:
            database.executescript(
                f"PRAGMA journal_mode=WAL; CREATE TABLE IF NOT EXISTS t(v); INSERT INTO t VALUES ({value})"
            )

    insert(1)
    workspace.run(lambda: insert(2))
    crash_after(workspace, "INSERT INTO t VALUES (3)")

    assert workspace.undo().plan.steps == {}
    workspace.undo(force=True)
    assert rows_in(workspace) == [1]
    workspace.redo(force=True)
    assert rows_in(workspace) == [1, 2, 3]


def test_a_file_that_is_only_named_like_a_log_is_its_own(workspace):
    workspace.write({"work": "1"})
    workspace.run({"work": "2"})
    workspace.write({"work-journal": "mine"})

    workspace.undo(force=True)

    assert (workspace.read("work"), workspace.read("work-journal")) == ("1", "mine")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_an_undo_by_root_leaves_files_with_their_owner(workspace):
    workspace.write({"src/a": "1"})
    os.chown(workspace.path, 1234, 1234)

    workspace.run({"src": None})
    workspace.undo()

    assert (workspace.path / "src/a").stat().st_uid == 1234
