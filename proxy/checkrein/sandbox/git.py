"""What a sandbox must open so that git works in the workspace, and protect so that git runs nothing planted."""

import glob
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from checkrein.sandbox.defaults import FOLDER

TIMEOUT = 10
# `commondir` tells git where the hooks and the config are. This text says that they are where they would be anyway.
_OWN_COMMONDIR = ".\n"


class GitRepository:
    """The one that the workspace is in. With none, every list is empty."""

    def __init__(self, workspace: str, environment: Mapping[str, str]) -> None:
        self._workspace, self._environment = Path(workspace), environment
        self.root = next((each for each in (self._workspace, *self._workspace.parents) if _has_git(each)), None)
        self._own_folder = _git_folder(self.root) if self.root else None
        self.folder = self._own_folder and _common_folder(self._own_folder)

    def writable(self) -> list[Path]:
        """A `.git` file is believed only if the folder that it names points back, since an agent may have made it."""
        if not (self.root and self._own_folder and self.folder):
            return []
        if self.folder == self.root / ".git":
            return [self.folder]
        is_worktree = self._own_folder.parent == self.folder / "worktrees"
        if is_worktree and _path_in(self._own_folder / "gitdir") == self.root / ".git":
            return [self.folder]
        is_submodule = (self.folder / self._setting("core.worktree")).resolve() == self.root
        return [self.folder] if is_submodule and self.folder == self._own_folder else []

    def protected(self) -> Iterator[tuple[Path, str | None]]:
        """Each path, with the placeholder for it if it is missing."""
        # A workspace may also be a folder of projects. Deeper ones are often dependencies, which get deleted.
        for inner in glob.glob("*/.git", root_dir=self._workspace):
            if (path := self._workspace / inner).is_dir():
                yield from ((path / "hooks", FOLDER), (path / "config", ""), (path / "commondir", _OWN_COMMONDIR))
        if not (self.root and self.folder):
            return
        if (self.root / ".git").is_file():
            yield self.root / ".git", ""
        has_worktree_config = bool(self._setting("extensions.worktreeconfig"))
        for folder in (self.folder, *_submodule_folders(self.folder / "modules")):
            yield folder / "hooks", FOLDER
            yield folder / "config", ""
            for each in (folder, *folder.glob("worktrees/*")):
                yield each / "commondir", _OWN_COMMONDIR
                if has_worktree_config:
                    yield each / "config.worktree", ""
        if hooks := self._setting("core.hookspath"):
            yield self.root / self._expand_home(hooks), FOLDER
        for origin, key, value in self._config:
            if key.startswith("include") and key.endswith(".path") and origin.startswith("file:"):
                yield (self.root / origin.removeprefix("file:")).parent / self._expand_home(value), ""

    def tracked(self, paths: Sequence[str]) -> list[str]:
        """Those of the paths, which are in the workspace, that git tracks."""
        if not (self.root and paths):
            return []
        return self._git("--literal-pathspecs", "ls-files", "-z", "--", *paths)

    def ignore_file(self) -> Path | None:
        """The repository's own list of names to ignore, which is in no commit."""
        path = self.folder and self.folder / "info/exclude"
        return path if path and path.is_file() and path.resolve() == path else None

    def users_ignore_file(self, usual: str) -> Path:
        return Path(self._expand_home(self._setting("core.excludesfile") or usual))

    def _setting(self, name: str) -> str:
        return next((value for _, key, value in reversed(self._config) if key == name), "")

    @cached_property
    def _config(self) -> list[tuple[str, str, str]]:
        fields = self._git("config", "--list", "--show-origin", "-z")
        pairs = zip(fields[::2], (each.partition("\n") for each in fields[1::2]), strict=False)
        return [(origin, key, value) for origin, (key, _, value) in pairs]

    def _expand_home(self, path: str) -> str:
        return self._environment.get("HOME", "") + path[1:] if path.startswith("~/") else path

    def _git(self, *arguments: str) -> list[str]:
        # This runs outside the sandbox, so it must be no program that an agent could have left behind.
        folders = [Path(each).resolve() for each in os.get_exec_path(self._environment)]
        trusted = [str(each) for each in folders if not each.is_relative_to(self._workspace)]
        if git := shutil.which("git", path=os.pathsep.join([os.defpath, *trusted])):
            with suppress(OSError, subprocess.TimeoutExpired):
                done = subprocess.run(
                    [git, "-c", "core.fsmonitor=", *arguments],
                    cwd=self.root or self._workspace,
                    env=self._environment,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    timeout=TIMEOUT,
                )
                return os.fsdecode(done.stdout).split("\0")[:-1]
        return []


def _has_git(folder: Path) -> bool:
    return os.path.isfile(folder / ".git") or os.path.isfile(folder / ".git/HEAD")


def _git_folder(root: Path) -> Path | None:
    return (root / ".git").resolve() if (root / ".git").is_dir() else _path_in(root / ".git", "gitdir:")


def _common_folder(own: Path) -> Path | None:
    folder = _path_in(own / "commondir") or own
    return folder if os.path.isfile(folder / "HEAD") else None


def _path_in(file: Path, prefix: str = "") -> Path | None:
    """The path that a file holds, which may be relative to it."""
    try:
        if file.is_file():
            return (file.parent / os.fsdecode(file.read_bytes()).removeprefix(prefix).strip()).resolve()
    except (OSError, ValueError, RuntimeError):
        pass
    return None


def _submodule_folders(modules: Path) -> Iterator[Path]:
    """A submodule's name may have slashes, and it may have submodules of its own."""
    for folder, inside, files in os.walk(modules):
        if "HEAD" in files:
            inside[:] = [each for each in inside if each == "modules"]
            yield Path(folder)
