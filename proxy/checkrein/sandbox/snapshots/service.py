"""The snapshots of all workspaces, as the guard and the commands use them.

Every proxy has this object and most never use it, so the rest of the package is imported on demand.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from checkrein.core.text import digest, printable
from checkrein.guard.snapshots import SnapshotError
from checkrein.sandbox.snapshots.limits import SnapshotLimits

if TYPE_CHECKING:
    from checkrein.sandbox.snapshots.history import WorkspaceHistory
    from checkrein.sandbox.snapshots.snapshot import GitSnapshot


class GitSnapshots:
    """Every method blocks. Any number of threads and processes may share the folder."""

    def __init__(self, folder: Path, own_paths: Iterable[Path] = (), limits: SnapshotLimits | None = None) -> None:
        """`own_paths` are never read or restored. Closing the store's file would release SQLite's locks on it."""
        self._folder = Path(os.path.realpath(folder))
        self._own_paths = [self._folder, *(Path(os.path.realpath(path)) for path in own_paths)]
        self._limits = limits or SnapshotLimits()

    def take(self, workspace: str, *, boundary: bool = True) -> "GitSnapshot":
        """`boundary` is for the first and last snapshots of a run, which are kept longest when space runs out."""
        from checkrein.sandbox.snapshots.pruning import shrink

        with self.history(workspace) as history:
            if not history.root.is_dir() and not history.repository.snapshots():
                raise SnapshotError(f"The workspace {printable(workspace)} is not a folder on this machine.")
            snapshot = history.take(boundary)
            shrink(history.repository, self._limits.repository_bytes)
            return snapshot

    def changed_files(self, workspace: str, first: str, last: str) -> int:
        from checkrein.sandbox.snapshots.changes import ChangeSet

        changes = ChangeSet()
        with self.history(workspace) as history:
            changes.add(history.manifest(first), history.manifest(last))
        return changes.file_count

    def prune(self) -> None:
        if sys.platform != "win32" and self._folder.exists():
            from checkrein.sandbox.snapshots.pruning import prune_all

            prune_all(self._folder, self._limits)

    @contextmanager
    def history(self, workspace: str) -> Iterator["WorkspaceHistory"]:
        from checkrein.sandbox.snapshots.git import find_git
        from checkrein.sandbox.snapshots.history import WorkspaceHistory
        from checkrein.sandbox.snapshots.manifest import with_side_files
        from checkrein.sandbox.snapshots.repository import locked_repository

        root = self._root_of(workspace)
        inside = [os.fsencode(path.relative_to(root)) for path in self._own_paths if path.is_relative_to(root)]
        own_paths = {each for path in inside for each in with_side_files(path)}
        find_git()
        try:
            with locked_repository(self._folder / digest(str(root))) as repository:
                yield WorkspaceHistory(root, repository, own_paths, self._limits)
        except OSError as error:
            place = f" {printable(os.fsdecode(error.filename))}" if isinstance(error.filename, str | bytes) else ""
            raise SnapshotError(f"Snapshots cannot use{place or ' the disk'}: {error.strerror or error}.") from error

    def _root_of(self, workspace: str) -> Path:
        if sys.platform == "win32":
            raise SnapshotError("Snapshots are not taken on Windows. Use WSL, or set `snapshots: false`.")
        if not Path(workspace).is_absolute() or "\0" in workspace:
            raise SnapshotError(f"The workspace {printable(workspace)} is not an absolute path.")
        root = Path(os.path.realpath(workspace))
        home = Path(os.path.realpath(os.path.expanduser("~")))
        if home.is_relative_to(root):
            raise SnapshotError(
                f"No snapshots are taken of {printable(workspace)}, because it holds a whole home folder. "
                "Start the agent in a project's folder."
            )
        if root.is_relative_to(self._folder) or root in self._own_paths:
            raise SnapshotError(f"No snapshots are taken of {printable(workspace)}, because it is checkrein's own.")
        return root
