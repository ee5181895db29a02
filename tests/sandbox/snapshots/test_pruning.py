"""Snapshots stay within their age and size."""

import random
import time

import pytest

from checkrein.guard.snapshots import SnapshotError
from checkrein.sandbox.snapshots import GitSnapshots, pruning
from checkrein.sandbox.snapshots.limits import SnapshotLimits
from tests.sandbox.snapshots.workspace import Workspace, git, write


def size_of(folder):
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def noise(seed):
    return random.Random(seed).randbytes(100_000)


@pytest.fixture
def days_ago(monkeypatch):
    now = time.time_ns
    return lambda days: monkeypatch.setattr(time, "time_ns", lambda: now() - days * 86400 * 10**9)


def test_old_snapshots_go_with_their_contents_and_undo_says_so(workspace, days_ago):
    days_ago(15)
    workspace.write({"old": noise(0), "kept": "1"})
    workspace.run({"old": None})
    days_ago(13)
    recent = workspace.snapshots.take(str(workspace.path))

    workspace.snapshots.prune()

    assert size_of(workspace.folder) < 10_000
    assert workspace.snapshots.changed_files(str(workspace.path), recent.id, recent.id) == 0
    with pytest.raises(SnapshotError, match=r"have been pruned.*14 days"):
        workspace.undo()


def test_a_workspace_that_is_no_longer_used_leaves_nothing_and_can_start_again(workspace, days_ago):
    days_ago(15)
    workspace.write({"a": "1"})
    workspace.snapshots.take(str(workspace.path))
    days_ago(0)

    workspace.snapshots.prune()

    assert list(workspace.folder.iterdir()) == []
    workspace.run({"a": "2"})
    workspace.undo()
    assert workspace.read("a") == "1"


def test_a_long_run_stays_within_the_size_and_keeps_its_start(tmp_path):
    workspace = Workspace(tmp_path, limits=SnapshotLimits(repository_bytes=500_000))
    for turn in range(1, 15):
        workspace.write({"model": noise(turn)})
        workspace.take(turn, boundary=turn == 1)
        assert size_of(workspace.folder) < 520_000
    workspace.take()

    workspace.undo()

    assert (workspace.path / "model").read_bytes() == noise(1)


def test_the_workspaces_used_longest_ago_give_way(tmp_path):
    snapshots = GitSnapshots(tmp_path / "snapshots", limits=SnapshotLimits(total_bytes=250_000))
    taken = {}
    for name in "abc":
        write(tmp_path / name, {"file": noise(name)})
        taken[name] = snapshots.take(str(tmp_path / name)).id

    snapshots.prune()

    assert size_of(tmp_path / "snapshots") < 250_000
    assert [snapshots.changed_files(str(tmp_path / name), taken[name], taken[name]) for name in "bc"] == [0, 0]


def test_many_packs_become_one_and_what_a_killed_git_left_goes(workspace, monkeypatch):
    monkeypatch.setattr(pruning, "MAX_PACKS", 2)
    workspace.run({"a": "1"}, {"a": "2"}, {"a": "3"})
    [repository] = workspace.folder.iterdir()
    write(repository, {"objects/pack/tmp_pack_1": noise(0)})

    workspace.snapshots.prune()

    assert sorted(file.suffix for file in repository.glob("objects/pack/*") if file.suffix != ".rev") == [
        ".idx",
        ".pack",
    ]
    git(repository, "fsck", "--full")
    workspace.undo(turn=3)
    assert workspace.read("a") == "2"
