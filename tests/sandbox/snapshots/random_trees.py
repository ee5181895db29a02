"""Restores random trees, with and without kills. It is a program, since it forks and must be bound by permissions.

Usage: python -m tests.sandbox.snapshots.random_trees FOLDER SCENARIO SEED...
"""

import os
import random
import shutil
import signal
import sys
import traceback
from itertools import count
from pathlib import Path

from checkrein.guard.snapshots import SnapshotError
from checkrein.sandbox.snapshots.patches import git_diff

from .workspace import Workspace, git, state_of

NAMES = [
    "a",
    "b",
    "a-wal",
    "a.b",
    "A",
    "-rf",
    " a",
    "new\nline",
    '"q"',
    "back\\slash",
    "é",
    "\udcff",
    "*",
    ":(top)",
    "git~1",
]
CONTENTS = [b"", b"one\n", b"no newline", b"dos\r\nlines\r\n", b"\0\1\xff", b"$Id$\n", b"done\n"]
FILE_MODES = [0o644, 0o600, 0o755, 0o444, 0o664, 0o500]
FOLDER_MODES = [0o755, 0o700, 0o555, 0o775, 0o1777]
DISK_EVENTS = {"open", "os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.chmod", "os.symlink", "subprocess.Popen"}


def folders_in(root):
    return [root, *(root / name for name, (_, content) in sorted(state_of(root).items()) if content is None)]


def change_at_random(chance, root, times):
    for folder in folders_in(root):
        folder.chmod(folder.stat().st_mode | 0o700)
    for _ in range(times):
        path = chance.choice(folders_in(root)) / chance.choice(NAMES)
        if existing := sorted(state_of(root)):
            path = chance.choice([path, path, root / chance.choice(existing)])
        kind = chance.choice(["file", "file", "file", "folder", "folder", "link", "mode", "nothing"])
        if kind == "mode" and path.is_file() and not path.is_symlink():
            path.chmod(chance.choice(FILE_MODES))
            continue
        if not path.is_symlink() and path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
        if kind == "file":
            path.write_bytes(chance.choice([*CONTENTS, chance.randbytes(chance.randrange(100_000))]))
            path.chmod(chance.choice(FILE_MODES))
        elif kind == "folder":
            path.mkdir()
        elif kind == "link":
            path.symlink_to(chance.choice([*NAMES, "..", root.parent / "outside", root.parent / "outside/file"]))
    for folder in folders_in(root)[1:]:
        if chance.random() < 0.5:
            folder.chmod(chance.choice(FOLDER_MODES))


def is_killed(action, after_events):
    """Runs it in a child, which gets SIGKILL just before its nth use of the disk. False if it ended sooner."""
    if not (child := os.fork()):
        events = count()

        def kill_in_time(event, _):
            if event in DISK_EVENTS and next(events) == after_events:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(kill_in_time)
        try:
            action()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert code in (0, -signal.SIGKILL)
    return code != 0


def assert_is(workspace, expected):
    found = workspace.state()
    assert found == expected, [path for path in {*found, *expected} if found.get(path) != expected.get(path)]


def random_run(chance, workspace, turns):
    """Returns the state before each turn, and at the end."""
    change_at_random(chance, workspace.path, 40)
    states = []
    for turn in range(1, turns + 1):
        states.append(workspace.state())
        workspace.take(turn)
        change_at_random(chance, workspace.path, 12)
    workspace.take()
    return [*states, workspace.state()]


def undo_and_redo(chance, workspace):
    states = random_run(chance, workspace, turns=3)
    for turn in (3, 2, 1):
        workspace.undo(turn)
        assert_is(workspace, states[turn - 1])
    for state in states[1:]:
        workspace.redo()
        assert_is(workspace, state)


def forced_undo(chance, workspace):
    """Whatever has happened since, a redo brings it back."""
    random_run(chance, workspace, turns=1)
    change_at_random(chance, workspace.path, 12)
    since = workspace.state()
    if workspace.undo(force=chance.random() < 0.7).plan.steps:
        workspace.redo()
    assert_is(workspace, since)


def applied_diff(chance, workspace):
    def as_git_sees(state):
        return {path: (mode & 0o170100, content) for path, (mode, content) in state.items() if content is not None}

    _, after = random_run(chance, workspace, turns=1)
    with workspace.snapshots.history(str(workspace.path)) as history:
        patch = git_diff(history.repository, history.changes_in(workspace.spans()).changes, ["--patch", "--binary"])
    workspace.undo()
    for folder in folders_in(workspace.path):
        folder.chmod(0o755)
    for folder in reversed(folders_in(workspace.path)[1:]):
        if not any(folder.iterdir()):
            folder.rmdir()  # git apply cannot put a file in the place of a folder that holds an empty one.
    git(workspace.path, "-c", "core.protectNTFS=false", "apply", "--allow-empty", stdin=patch)
    assert as_git_sees(workspace.state()) == as_git_sees(after)


def killed_snapshots(chance, workspace):
    change_at_random(chance, workspace.path, 40)
    before, kills = workspace.state(), 0
    for turn in (1, None):
        events = chance.randrange(10)
        while is_killed(workspace.take, events):
            events, kills = events + chance.randrange(1, 20), kills + 1
        workspace.take(turn)
        if turn:
            change_at_random(chance, workspace.path, 12)
    workspace.undo()
    assert kills
    assert_is(workspace, before)


def killed_undos(chance, workspace):
    before, after = random_run(chance, workspace, turns=1)

    def redo_if_any():
        try:
            workspace.redo()
        except SnapshotError as error:  # The undo was killed before it began.
            assert "no undo" in str(error)  # noqa: PT017

    events, kills_in_the_middle = 40, 0
    while is_killed(workspace.undo, events):
        kills_in_the_middle += workspace.state() not in (before, after)
        if chance.random() < 0.5:
            is_killed(workspace.undo, events + chance.randrange(20))
            workspace.undo()
            assert_is(workspace, before)
        is_killed(redo_if_any, events)
        redo_if_any()
        assert_is(workspace, after)
        events += chance.randrange(1, 25)
    assert_is(workspace, before)
    assert kills_in_the_middle


SCENARIOS = {each.__name__: each for each in (undo_and_redo, forced_undo, applied_diff, killed_snapshots, killed_undos)}


def main(folder, scenario, *seeds):
    for seed in seeds:
        print("seed", seed, file=sys.stderr, flush=True)
        base = Path(folder, seed)
        workspace = Workspace(base)
        (base / "outside").mkdir()
        (base / "outside/file").write_text("not ours")
        outside = state_of(base / "outside")
        SCENARIOS[scenario](random.Random(seed), workspace)
        assert state_of(base / "outside") == outside


if __name__ == "__main__":
    main(*sys.argv[1:])
