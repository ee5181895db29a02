"""A scratch workspace with a pretended run in it, and ways to look at it that share no code with checkrein."""

import os
import shutil
import stat
import subprocess
from pathlib import Path

from checkrein.sandbox.snapshots import GitSnapshots
from checkrein.sandbox.snapshots.timeline import RunTimeline
from checkrein.sandbox.snapshots.undoing import Redo, Undo

# Root ignores permissions, unless it gives up its capabilities.
BOUND_BY_PERMISSIONS = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if os.geteuid() == 0 else []


def state_of(folder, prefix=""):
    """Each path's mode and content."""
    state = {}
    for path in Path(folder).iterdir():
        mode, name = path.lstat().st_mode, prefix + path.name
        if stat.S_ISDIR(mode):
            state |= {name: (mode, None)} | state_of(path, f"{name}/")
        elif stat.S_ISLNK(mode):
            state[name] = (mode, os.readlink(path))  # noqa: PTH115 (Path would tidy the target.)
        else:
            state[name] = (mode, path.read_bytes() if stat.S_ISREG(mode) else None)
    return state


def write(folder, files):
    """None removes a path."""
    for name, content in files.items():
        path = folder / name
        if content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        elif path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def git(folder, *arguments, stdin=None):
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    result = subprocess.run(command, cwd=folder, env=environment, input=stdin, capture_output=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def commit_all(folder):
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "All"]):
        git(folder, *command)


class Workspace:
    def __init__(self, base, **options):
        self.path, self.folder = base / "project", base / "snapshots"
        self.path.mkdir(parents=True, exist_ok=True)
        self.snapshots = GitSnapshots(self.folder, **options)
        self.events = []

    def write(self, files):
        write(self.path, files)

    def read(self, name):
        return (self.path / name).read_text()

    def state(self):
        return state_of(self.path)

    def take(self, turn=None, **options):
        snapshot = self.snapshots.take(str(self.path), **options)
        self.events.append({"type": "snapshot.taken", "snapshot": snapshot.id, "turn": turn})
        return snapshot

    def run(self, *turns):
        """Each turn is a dict of files to write, or a function."""
        for number, turn in enumerate(turns, 1):
            self.take(number)
            if callable(turn):
                turn()
            else:
                self.write(turn)
        return self.take()

    def spans(self, turn=1):
        return RunTimeline.from_events(self.events).of_turns(range(turn, 1000)).joined_spans()

    def undo(self, turn=1, force=False):
        with self.snapshots.history(str(self.path)) as history:
            undo = Undo(history, "run", self.spans(turn), force)
            assert undo.carry_out() == {}
        return undo

    def redo(self, force=False):
        with self.snapshots.history(str(self.path)) as history:
            redo = Redo(history, force)
            assert redo.carry_out() == {}
        return redo
