"""A workspace's shadow repository.

A snapshot is a commit with no parent, so that any of them can be dropped. Its tree has the workspace under `files`, and
in `details` what git does not record: permissions, empty folders and what was left out.
"""

import hashlib
import os
import re
import secrets
import stat
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

import msgspec

from checkrein.guard.snapshots import SnapshotError
from checkrein.sandbox.snapshots.git import Git
from checkrein.sandbox.snapshots.manifest import Manifest, Omission, SavedFile

LOCK_SECONDS = 60.0
_SNAPSHOT_ID = re.compile(r"\d{19}-[bt][0-9a-f]{6}")
_NEEDS_QUOTING = re.compile(rb'[\x00-\x1f"\\\x7f-\xff]')


def new_snapshot_id(boundary: bool) -> str:
    """Ids sort by time. The letter tells the boundary of a run from a turn in its middle."""
    return f"{time.time_ns():019}-{'b' if boundary else 't'}{secrets.token_hex(3)}"


def taken_at(snapshot: str) -> float:
    return int(snapshot.partition("-")[0]) / 1e9


def is_boundary(snapshot: str) -> bool:
    return "-b" in snapshot


class _Details(msgspec.Struct):
    usual_mode: int
    other_modes: dict[bytes, int]  # Every folder is here.
    left_out: dict[bytes, Omission]


class BaseTree(NamedTuple):
    """A stored tree and its files. A new tree is written as its differences from one."""

    id: str
    files: Mapping[bytes, SavedFile]


class TreeWriter:
    """Writes blobs and trees in the language of `git fast-import`."""

    def __init__(self, commands: IO[bytes], answers: IO[bytes]) -> None:
        self._commands = commands
        self._answers = answers

    def add_blob(self, content: bytes) -> str:
        self._commands.write(b"blob\n")
        self._write_data(content)
        blob = hashlib.sha1(b"blob %d\0" % len(content), usedforsecurity=False)
        blob.update(content)
        return blob.hexdigest()

    def commit(self, snapshot: str, manifest: Manifest, base: BaseTree | None = None) -> str:
        """Returns the id of the tree."""
        write = self._commands.write
        write(f"commit refs/snapshots/{snapshot}\n".encode())
        write(b"committer checkrein <> %d +0000\ndata 0\n" % taken_at(snapshot))
        old, new = base.files if base else {}, manifest.files
        if base:
            write(f'M 040000 {base.id} ""\n'.encode())
        for path, saved in old.items():
            if saved.blob and not (path in new and new[path].blob):
                write(b"D %s\n" % _quoted(path))
        for path, saved in new.items():
            if saved.blob and saved != old.get(path):
                write(b"M %s %s %s\n" % (saved.git_mode, saved.blob.encode(), _quoted(path)))
        write(b"M 100644 inline details\n")
        self._write_data(msgspec.msgpack.encode(_details_of(manifest)))
        write(b'ls ""\n')
        self._commands.flush()
        if not (answer := self._answers.readline()):
            raise BrokenPipeError
        return answer.split()[2].decode()

    def _write_data(self, content: bytes) -> None:
        self._commands.writelines([b"data %d\n" % len(content), content, b"\n"])


def _quoted(path: bytes) -> bytes:
    return b'"files/%s"' % _NEEDS_QUOTING.sub(lambda found: b"\\%03o" % ord(found[0]), path)


def _details_of(manifest: Manifest) -> _Details:
    modes = Counter(saved.mode for saved in manifest.files.values())
    usual = max(filter(stat.S_ISREG, modes), key=modes.__getitem__, default=0)
    others = {path: saved.mode for path, saved in manifest.files.items() if saved.mode != usual}
    return _Details(usual, others, manifest.left_out)


class ShadowRepository:
    """Made by `locked_repository`, and used only while the lock is held."""

    def __init__(self, folder: Path, lock: int) -> None:
        self.folder = folder
        self.git = Git(folder, lock)
        self._refs = folder / "refs" / "snapshots"
        self._packs = folder / "objects" / "pack"
        if not (folder / "HEAD").exists():
            # `git init` would copy templates, and its formats of ids and refs vary with the version.
            for part in (self._refs.parent, self._refs, self._packs.parent, self._packs):
                part.mkdir(mode=0o700, exist_ok=True)
            self.write_file("config", b"[core]\nrepositoryformatversion = 0\nbare = true\n")
            self.write_file("HEAD", b"ref: refs/heads/unused\n")

    def snapshots(self) -> list[str]:
        """The oldest first."""
        return sorted(ref.name for ref in self._refs.glob("*") if _SNAPSHOT_ID.fullmatch(ref.name))

    def has(self, snapshot: str) -> bool:
        return bool(_SNAPSHOT_ID.fullmatch(snapshot)) and (self._refs / snapshot).exists()

    def drop(self, snapshot: str) -> None:
        """Its space is freed by `compact`."""
        (self._refs / snapshot).unlink()

    @contextmanager
    def writer(self) -> Iterator[TreeWriter]:
        """Stores nothing unless the block ends well."""
        with self.git.pipes("fast-import", "--quiet", "--done", "--depth=0") as (commands, answers):
            yield TreeWriter(commands, answers)
            commands.write(b"done\n")

    def manifest(self, snapshot: str) -> Manifest:
        ref = f"refs/snapshots/{snapshot}"
        details = msgspec.msgpack.decode(self.git.run("cat-file", "blob", f"{ref}:details"), type=_Details)
        files = {path: SavedFile(mode) for path, mode in details.other_modes.items()}
        for line in self.git.run("ls-tree", "-r", "-z", ref, "files/").split(b"\0")[:-1]:
            description, _, path = line.partition(b"\tfiles/")
            files[path] = SavedFile(details.other_modes.get(path, details.usual_mode), description[-40:].decode())
        return Manifest(files, details.left_out)

    @contextmanager
    def blobs(self) -> Iterator["BlobReader"]:
        with self.git.pipes("cat-file", "--batch") as (requests, answers):
            yield BlobReader(requests, answers, self.folder)

    def pack_sizes(self) -> list[int]:
        return [file.stat().st_size for file in self._packs.glob("*pack*") if file.suffix in (".pack", "")]

    def compact(self) -> None:
        """Frees what no snapshot needs, and what a killed git has left behind."""
        leftovers = ("objects/pack/tmp_*", "objects/pack/.tmp-*", "objects/pack/*.keep", "refs/snapshots/*.lock")
        for pattern in (*leftovers, "fast_import_crash_*"):
            for file in self.folder.glob(pattern):
                file.unlink()
        self.git.run("repack", "-a", "-d", "-n", "-q", "--window=0", "--no-write-bitmap-index")

    def read_file(self, name: str) -> bytes | None:
        try:
            return (self.folder / name).read_bytes()
        except FileNotFoundError:
            return None

    def write_file(self, name: str, content: bytes, sync: bool = True) -> None:
        """One of our own files beside git's. A kill leaves the old content or the new."""
        temporary = self.folder / f"{name}.new"
        with os.fdopen(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(content)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(self.folder / name)


class BlobReader:
    def __init__(self, requests: IO[bytes], answers: IO[bytes], folder: Path) -> None:
        self._requests = requests
        self._answers = answers
        self._folder = folder

    def read(self, blob: str) -> bytes:
        self._requests.write(f"{blob}\n".encode())
        self._requests.flush()
        header = self._answers.readline().split()
        if len(header) == 3:
            content = self._answers.read(int(header[2]))
            if self._answers.read(1) == b"\n":
                return content
        raise SnapshotError(f"The snapshots in {self._folder} are damaged: the content {blob} cannot be read.")


@contextmanager
def locked_repository(folder: Path, wait_seconds: float = LOCK_SECONDS) -> Iterator[ShadowRepository]:
    """Makes the repository if there is none. The kernel holds the lock, so a killed process leaves no stale one."""
    deadline = time.monotonic() + wait_seconds
    while (lock := _try_to_lock(folder)) is None:
        if time.monotonic() >= deadline:
            raise SnapshotError(f"Another checkrein process is still using the snapshots in {folder}.")
        time.sleep(0.01)
    try:
        yield ShadowRepository(folder, lock)
    finally:
        os.close(lock)


def _try_to_lock(folder: Path) -> int | None:
    import fcntl  # Windows has none, and must still be able to import this module.

    for part in (folder.parent.parent, folder.parent, folder):
        part.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = os.open(folder, os.O_RDONLY)
    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if os.path.samestat(os.fstat(lock), folder.stat()):  # Pruning may have just removed the folder.
            return lock
    os.close(lock)
    return None
