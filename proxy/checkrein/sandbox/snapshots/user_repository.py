"""What the user's own repositories track and ignore.

git is given their index and their .gitignore files but not their settings, which could make it run a program.
"""

import os
from pathlib import Path

from checkrein.guard.snapshots import SnapshotError
from checkrein.sandbox.snapshots.git import Git
from checkrein.sandbox.snapshots.manifest import parents

_GIT_SECONDS = 10


class UserRepositories:
    """Serves one snapshot, and reads each index at most once."""

    def __init__(self, git: Git, root: bytes) -> None:
        self._git = git
        self._root = Path(os.fsdecode(root))
        self._tracked: dict[Path, set[bytes] | None] = {}

    def tracks(self, path: bytes) -> bool | None:
        """Whether anything at or under the path is tracked. None if the index cannot be read."""
        top, relative = self._locate(path)
        if top not in self._tracked:
            self._tracked[top] = self._tracked_files_and_folders(top)
        tracked = self._tracked[top]
        return None if tracked is None else relative in tracked

    def ignores(self, path: bytes) -> bool:
        top, relative = self._locate(path)
        arguments, variables = ("check-ignore", "--no-index", "-z", "--stdin"), {"GIT_WORK_TREE": str(top)}
        try:
            return bool(
                self._git.run(*arguments, stdin=b"./%s\0" % relative, variables=variables, timeout=_GIT_SECONDS)
            )
        except SnapshotError:  # It also exits with 1 for a path that is not ignored.
            return False

    def _locate(self, path: bytes) -> tuple[Path, bytes]:
        """The top of the nearest repository, or else the workspace, and the path from there."""
        absolute = self._root / os.fsdecode(path)
        top = next((folder for folder in absolute.parents if os.path.lexists(folder / ".git")), self._root)
        return top, os.fsencode(absolute.relative_to(top))

    def _tracked_files_and_folders(self, top: Path) -> set[bytes] | None:
        try:
            variables = {"GIT_INDEX_FILE": str(_git_folder(top) / "index"), "GIT_WORK_TREE": str(top)}
            files = self._git.run("ls-files", "-z", variables=variables, timeout=_GIT_SECONDS).split(b"\0")
        except (OSError, SnapshotError):
            return None
        folders = {path.rpartition(b"/")[0] for path in files}
        return {*files, *folders, *(parent for folder in folders for parent in parents(folder))}


def _git_folder(top: Path) -> Path:
    """In a submodule or a linked worktree, `.git` is a file that names the folder."""
    dot_git = top / ".git"
    if not dot_git.is_file():
        return dot_git
    with os.fdopen(os.open(dot_git, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        return top / os.fsdecode(file.readline(4096).removeprefix(b"gitdir:").strip().replace(b"\0", b""))
