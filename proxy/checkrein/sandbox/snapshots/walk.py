"""Listing a workspace, without reading any file."""

import os
import stat
from dataclasses import dataclass, field

from checkrein.guard.snapshots import SnapshotError
from checkrein.sandbox.snapshots.exclusions import Exclusions
from checkrein.sandbox.snapshots.folders import open_subfolder
from checkrein.sandbox.snapshots.manifest import Omission, shown


@dataclass
class WorkspaceListing:
    found: dict[bytes, os.stat_result] = field(default_factory=dict)
    left_out: dict[bytes, Omission] = field(default_factory=dict)


@dataclass
class WorkspaceWalk:
    root: bytes
    exclusions: Exclusions
    max_files: int
    _listing: WorkspaceListing = field(default_factory=WorkspaceListing)
    _seen: int = 0

    def run(self) -> WorkspaceListing:
        try:
            folder = open_subfolder(None, self.root)
        except FileNotFoundError:
            return self._listing  # A run can delete the workspace itself.
        try:
            self._list(folder, b"", list(os.scandir(folder)))
        finally:
            os.close(folder)
        return self._listing

    def _list(self, folder: int, prefix: bytes, children: list[os.DirEntry[str]]) -> None:
        found, left_out = self._listing.found, self._listing.left_out
        self._seen += len(children)
        if self._seen > self.max_files:
            raise SnapshotError(
                f"{shown(self.root)} has more than {self.max_files:,} files, which is too many to save."
            )
        for child in children:
            name = os.fsencode(child.name)
            path = prefix + name
            try:
                status = child.stat(follow_symlinks=False)
                if omission := self.exclusions.of_path(path, name, status.st_mode):
                    left_out[path] = omission
                elif stat.S_ISDIR(status.st_mode):
                    self._enter(folder, name, path, status)
                elif not self.exclusions.is_transient(path, name, status):
                    found[path] = status
            except FileNotFoundError:
                continue
            except OSError:
                left_out[path] = Omission.UNREADABLE

    def _enter(self, parent: int, name: bytes, path: bytes, status: os.stat_result) -> None:
        folder = open_subfolder(parent, name)
        try:
            children = list(os.scandir(folder))
            if omission := self.exclusions.of_folder(path, name, {child.name for child in children}):
                self._listing.left_out[path] = omission
            else:
                found_before = len(self._listing.found)
                self._list(folder, path + b"/", children)
                if len(self._listing.found) > found_before or not self.exclusions.is_transient(path, name, status):
                    self._listing.found[path] = status
        finally:
            os.close(folder)
