"""Which paths a snapshot leaves out because of what they are."""

import os
import stat
from collections.abc import Collection
from dataclasses import dataclass

from checkrein.sandbox.snapshots.folders import TEMPORARY_NAME
from checkrein.sandbox.snapshots.manifest import Manifest, Omission, is_folder
from checkrein.sandbox.snapshots.user_repository import UserRepositories

MAX_DEPTH = 100
_BUILD_FOLDERS = frozenset(
    b"node_modules bower_components __pycache__ .venv .tox .nox .mypy_cache .pytest_cache .ruff_cache .gradle .next"
    b" .nuxt .svelte-kit .turbo .parcel-cache .terraform .dart_tool .stack-work .zig-cache".split()
)
# People keep source under these names too.
_BUILD_FOLDERS_IF_IGNORED = frozenset(b"build _build .build dist target out obj vendor Pods coverage .cache".split())
_BUILD_MARKERS = frozenset({"pyvenv.cfg", "CACHEDIR.TAG"})
_GIT_MARKERS = frozenset({"HEAD", "objects", "refs"})
# The sandbox makes placeholders to mount on, and marks them with these modes.
_PLACEHOLDER_FILE, _PLACEHOLDER_FOLDER = stat.S_IFREG | 0o1600, stat.S_IFDIR | 0o1700
_MAX_PLACEHOLDER_BYTES = 200


@dataclass(frozen=True)
class Exclusions:
    own_paths: Collection[bytes]
    previous: Manifest
    wanted: Collection[bytes]
    user_repositories: UserRepositories

    def is_transient(self, path: bytes, name: bytes, status: os.stat_result) -> bool:
        """Whether it is there only for a while, for checkrein's own sake. It then counts as absent."""
        if status.st_mode == _PLACEHOLDER_FILE:
            return status.st_size <= _MAX_PLACEHOLDER_BYTES and path not in self.previous.files
        return status.st_mode & ~stat.S_ISGID == _PLACEHOLDER_FOLDER or name == TEMPORARY_NAME

    def of_path(self, path: bytes, name: bytes, mode: int) -> Omission | None:
        if path in self.own_paths:
            return Omission.OWN
        if name.lower() == b".git":
            return Omission.DOT_GIT
        if stat.S_ISREG(mode) or stat.S_ISDIR(mode):
            return None
        if not stat.S_ISLNK(mode):
            return Omission.SPECIAL
        return Omission.REPOSITORY if name.lower() == b".gitmodules" else None  # git refuses to store such a link.

    def of_folder(self, path: bytes, name: bytes, names_inside: set[str]) -> Omission | None:
        # A folder that is saved stays saved, so no edit of .gitignore and no marker file can take it out.
        if is_folder(self.previous.files.get(path)) or path in self.wanted:
            return None
        if path.count(b"/") >= MAX_DEPTH:
            return Omission.DEEP
        repositories = self.user_repositories
        if names_inside >= _GIT_MARKERS:  # A bare repository, or a .git under another name.
            return None if repositories.tracks(path) else Omission.REPOSITORY
        if name in _BUILD_FOLDERS or names_inside & _BUILD_MARKERS:
            return None if repositories.tracks(path) else Omission.BUILD
        if name in _BUILD_FOLDERS_IF_IGNORED and repositories.tracks(path) is False:
            was_left_out = self.previous.left_out.get(path) is Omission.BUILD
            return Omission.BUILD if was_left_out or repositories.ignores(path) else None
        return None
