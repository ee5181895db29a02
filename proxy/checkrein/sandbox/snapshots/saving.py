"""Taking one snapshot: reading the files that have changed since the last, and storing them."""

import os
import stat
import time
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from checkrein.guard.snapshots import SnapshotError
from checkrein.sandbox.snapshots.exclusions import Exclusions
from checkrein.sandbox.snapshots.folders import open_folder
from checkrein.sandbox.snapshots.limits import SnapshotLimits
from checkrein.sandbox.snapshots.manifest import (
    SQLITE_SUFFIXES,
    Manifest,
    Omission,
    SavedFile,
    database_of,
    shown,
    with_side_files,
)
from checkrein.sandbox.snapshots.repository import BaseTree, ShadowRepository, TreeWriter, new_snapshot_id
from checkrein.sandbox.snapshots.snapshot import GitSnapshot
from checkrein.sandbox.snapshots.user_repository import UserRepositories
from checkrein.sandbox.snapshots.walk import WorkspaceListing, WorkspaceWalk

_CACHE_FILE = "last-snapshot"
_READ_ATTEMPTS = 3
_TICK_NS, _COARSE_TICK_NS = 50 * 10**6, 2 * 10**9

# A program can set the time of modification, but not the time of change.
Fingerprint = tuple[int, int, int, int, int]


def _fingerprint(status: os.stat_result) -> Fingerprint:
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class _LastSnapshot(msgspec.Struct):
    """A file whose fingerprint is still the one here need not be read again."""

    id: str = ""
    tree: str = ""
    manifest: Manifest = msgspec.field(default_factory=Manifest)
    fingerprints: dict[bytes, Fingerprint] = {}


@dataclass
class SnapshotTaker:
    repository: ShadowRepository
    root: bytes
    own_paths: Collection[bytes]
    limits: SnapshotLimits
    wanted: Collection[bytes]
    of_any_size: bool

    def take(self, boundary: bool) -> GitSnapshot:
        last = self._last_snapshot()
        started = time.time_ns()
        user_repositories = UserRepositories(self.repository.git, self.root)
        exclusions = Exclusions(self.own_paths, last.manifest, self.wanted, user_repositories)
        listing = WorkspaceWalk(self.root, exclusions, self.limits.files).run()
        new = _LastSnapshot(new_snapshot_id(boundary), manifest=Manifest(left_out=listing.left_out))
        to_read = self._reuse_unchanged(listing, last, new)
        with self.repository.writer() as writer:
            for paths in _read_together(to_read, listing):
                self._save(paths, writer, new, started)
            base = BaseTree(last.tree, last.manifest.files) if last.tree else None
            new.tree = writer.commit(new.id, new.manifest, base)
        self.repository.write_file(_CACHE_FILE, msgspec.msgpack.encode(new), sync=False)
        missing = [path for path, omission in new.manifest.left_out.items() if omission is not Omission.DOT_GIT]
        untracked = {path for path in missing if user_repositories.tracks(path) is False}
        return GitSnapshot(new.id, Path(os.fsdecode(self.root)), new.manifest, untracked)

    def _last_snapshot(self) -> _LastSnapshot:
        try:
            last = msgspec.msgpack.decode(self.repository.read_file(_CACHE_FILE) or b"", type=_LastSnapshot)
        except msgspec.DecodeError:
            return _LastSnapshot()
        # Once that snapshot is pruned, its contents are gone.
        return last if self.repository.has(last.id) else _LastSnapshot()

    def _reuse_unchanged(self, listing: WorkspaceListing, last: _LastSnapshot, new: _LastSnapshot) -> list[bytes]:
        """Returns the other files."""
        to_read, size = [], 0
        for path, status in listing.found.items():
            if stat.S_ISDIR(status.st_mode):
                new.manifest.files[path] = SavedFile(status.st_mode)
                continue
            if status.st_size <= self.limits.file_bytes:
                size += status.st_size
            if (fingerprint := _fingerprint(status)) == last.fingerprints.get(path):
                new.manifest.files[path] = last.manifest.files[path]
                new.fingerprints[path] = fingerprint
            else:
                to_read.append(path)
        if size > self.limits.snapshot_bytes:
            most = f"{self.limits.snapshot_bytes / 10**6:,g} MB"
            raise SnapshotError(f"{shown(self.root)} has more than {most} of files, which is too much to save.")
        return to_read

    def _save(self, paths: list[bytes], writer: TreeWriter, new: _LastSnapshot, started: int) -> None:
        for path in paths:
            new.manifest.files.pop(path, None)
            new.fingerprints.pop(path, None)
        read = self._read_at_one_moment(paths)
        if isinstance(read, Omission):
            new.manifest.left_out |= dict.fromkeys(paths[1:], Omission.DATABASE) | {paths[0]: read}
            return
        for path, (status, content) in read.items():
            # The owner is not saved, so a set-id bit could come back as somebody else's.
            mode = stat.S_IFLNK if stat.S_ISLNK(status.st_mode) else status.st_mode & ~(stat.S_ISUID | stat.S_ISGID)
            new.manifest.files[path] = SavedFile(mode, writer.add_blob(content))
            if _is_settled(status, started) and len(content) <= self.limits.file_bytes:
                new.fingerprints[path] = _fingerprint(status)

    def _read_at_one_moment(self, paths: list[bytes]) -> dict[bytes, tuple[os.stat_result, bytes]] | Omission:
        """The paths are in one folder. One that has vanished is not in the result."""
        names = {path: path.rpartition(b"/")[2] for path in paths}
        for _ in range(_READ_ATTEMPTS):
            try:
                with open_folder(self.root, paths[0].rpartition(b"/")[0]) as folder:
                    before = _statuses(folder, names)
                    if any(status.st_size > self._size_limit(path) for path, status in before.items()):
                        return Omission.LARGE
                    contents = {path: _content(folder, names[path], status) for path, status in before.items()}
                    after = _statuses(folder, names)
            except FileNotFoundError:
                continue
            except OSError:
                return Omission.UNREADABLE
            if list(map(_fingerprint, before.values())) == list(map(_fingerprint, after.values())):
                return {path: (before[path], content) for path, content in contents.items()}
        return Omission.CHANGING

    def _size_limit(self, path: bytes) -> int:
        is_wanted = self.of_any_size and (path in self.wanted or database_of(path) in self.wanted)
        return self.limits.snapshot_bytes if is_wanted else self.limits.file_bytes


def _read_together(to_read: list[bytes], listing: WorkspaceListing) -> Iterable[list[bytes]]:
    """Each file alone, but a SQLite database with its side files: one without the others loses data."""

    def is_file(path: bytes) -> bool:
        return path in listing.found and stat.S_ISREG(listing.found[path].st_mode)

    groups = {}
    for path in to_read:
        database = database_of(path)
        if is_file(path) and is_file(database) and any(is_file(database + suffix) for suffix in SQLITE_SUFFIXES):
            groups[database] = list(filter(is_file, with_side_files(database)))
        else:
            groups[path] = [path]
    return groups.values()


def _statuses(folder: int, names: dict[bytes, bytes]) -> dict[bytes, os.stat_result]:
    statuses = {}
    for path, name in names.items():
        try:
            statuses[path] = os.stat(name, dir_fd=folder, follow_symlinks=False)
        except FileNotFoundError:
            continue
    return statuses


def _content(folder: int, name: bytes, status: os.stat_result) -> bytes:
    if stat.S_ISLNK(status.st_mode):
        return os.readlink(name, dir_fd=folder)
    # By now it may be a link, which must not be followed, or a pipe, which must not be waited for.
    descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise OSError("not a regular file")
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            return file.read(status.st_size)
    finally:
        os.close(descriptor)


def _is_settled(status: os.stat_result, now_ns: int) -> bool:
    """A second change within one tick of the file system's clock would leave the fingerprint as it is."""
    tick = _TICK_NS if status.st_ctime_ns % 10**9 else _COARSE_TICK_NS
    return status.st_ctime_ns < now_ns - tick
