"""Carrying out a plan in the workspace.

A file is replaced by a rename. So it is never half written, and nothing is written through a link, hard or symbolic.
"""

import os
import stat
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from checkrein.sandbox.snapshots.changes import FileChange
from checkrein.sandbox.snapshots.folders import TEMPORARY_NAME, open_folder, open_subfolder
from checkrein.sandbox.snapshots.manifest import Manifest, SavedFile, is_folder
from checkrein.sandbox.snapshots.repository import BlobReader


def read_only_parents(steps: Iterable[bytes], present: Manifest) -> dict[bytes, FileChange]:
    """Steps that change nothing in the end, for the folders that must be made writable for a while."""
    folders = {parent: present.files.get(parent) for parent in {path.rpartition(b"/")[0] for path in steps}}
    return {
        path: FileChange(saved, saved)
        for path, saved in folders.items()
        if saved and is_folder(saved) and not saved.mode & stat.S_IWUSR
    }


def could_be_left_by(step: FileChange, now: SavedFile | None) -> bool:
    """Whether a kill before, during or after this step would explain what is there."""
    if now in (step.before, step.after):
        return True
    if now is None:
        return is_folder(step.before) != is_folder(step.after)
    return is_folder(now) and (is_folder(step.before) or is_folder(step.after))


def remove_temporary_files(root: bytes, steps: Iterable[bytes]) -> None:
    for parent in {path.rpartition(b"/")[0] for path in steps}:
        with suppress(OSError), open_folder(root, parent) as folder:
            os.unlink(TEMPORARY_NAME, dir_fd=folder)


@dataclass
class Restorer:
    root: bytes
    steps: Mapping[bytes, FileChange]
    blobs: BlobReader
    _failures: dict[bytes, str] = field(default_factory=dict)

    def run(self) -> dict[bytes, str]:
        """Returns the paths that failed, with the reason. The others are restored all the same."""
        downwards = sorted(self.steps)
        self._each(downwards, self._make_writable)
        self._each(reversed(downwards), self._remove)
        self._each(downwards, self._create)
        self._each(reversed(downwards), self._set_folder_mode)
        return self._failures

    def _each(self, paths: Iterable[bytes], act: Callable[[bytes, FileChange], None]) -> None:
        for path in paths:
            try:
                if path not in self._failures:
                    act(path, self.steps[path])
            except OSError as error:
                self._failures[path] = error.strerror or str(error)

    def _make_writable(self, path: bytes, step: FileChange) -> None:
        if step.before and is_folder(step.before) and not step.before.mode & stat.S_IWUSR:
            self._change_mode(path, step.before.mode | stat.S_IRWXU)

    def _remove(self, path: bytes, step: FileChange) -> None:
        if step.before and (step.after is None or is_folder(step.before) != is_folder(step.after)):
            parent, _, name = path.rpartition(b"/")
            remove = os.rmdir if is_folder(step.before) else os.unlink
            with open_folder(self.root, parent) as folder:
                remove(name, dir_fd=folder)

    def _create(self, path: bytes, step: FileChange) -> None:
        if step.after is None or (is_folder(step.before) and is_folder(step.after)):
            return
        parent, _, name = path.rpartition(b"/")
        with open_folder(self.root, parent) as folder:
            if is_folder(step.after):
                _make_folder(folder, name)
            else:
                _replace(folder, name, step.after.mode, self.blobs.read(step.after.blob))

    def _set_folder_mode(self, path: bytes, step: FileChange) -> None:
        if step.after and is_folder(step.after):
            self._change_mode(path, step.after.mode)

    def _change_mode(self, path: bytes, mode: int) -> None:
        with open_folder(self.root, path) as folder:
            os.fchmod(folder, stat.S_IMODE(mode))


def _make_folder(parent: int, name: bytes) -> None:
    os.mkdir(name, 0o700, dir_fd=parent)
    folder = open_subfolder(parent, name)
    try:
        _give_away(folder, os.fstat(parent))
    finally:
        os.close(folder)


def _replace(folder: int, name: bytes, mode: int, content: bytes) -> None:
    try:
        owner = os.stat(name, dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        owner = os.fstat(folder)
    try:
        if stat.S_ISLNK(mode):
            os.symlink(content, TEMPORARY_NAME, dir_fd=folder)
        else:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with os.fdopen(os.open(TEMPORARY_NAME, flags, 0o600, dir_fd=folder), "wb") as file:
                file.write(content)
                _give_away(file.fileno(), owner)
                os.fchmod(file.fileno(), stat.S_IMODE(mode))
        os.replace(TEMPORARY_NAME, name, src_dir_fd=folder, dst_dir_fd=folder)
    except OSError:
        with suppress(OSError):
            os.unlink(TEMPORARY_NAME, dir_fd=folder)
        raise


def _give_away(descriptor: int, owner: os.stat_result) -> None:
    """An undo by root, as in a container, must not leave a user's files owned by root."""
    if os.geteuid() == 0:
        with suppress(OSError):  # Some file systems have no owners.
            os.fchown(descriptor, owner.st_uid, owner.st_gid)
