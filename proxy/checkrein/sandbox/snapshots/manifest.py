"""What a snapshot holds, and what it leaves out."""

import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum, auto

import msgspec

from checkrein.core.text import printable

SQLITE_SUFFIXES = (b"-wal", b"-shm", b"-journal")


class SavedFile(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A file, link or folder. `mode` has the type and the permissions, and `blob` is git's id of the content."""

    mode: int
    blob: str = ""

    @property
    def git_mode(self) -> bytes:
        if stat.S_ISLNK(self.mode):
            return b"120000"
        return b"100755" if self.mode & stat.S_IXUSR else b"100644"


def is_folder(saved: SavedFile | None) -> bool:
    return saved is not None and stat.S_ISDIR(saved.mode)


class Omission(StrEnum):
    """Why a path is left out. The values are stored."""

    DOT_GIT = auto()
    REPOSITORY = auto()
    BUILD = auto()
    LARGE = auto()
    UNREADABLE = auto()
    CHANGING = auto()
    SPECIAL = auto()
    DEEP = auto()
    OWN = auto()
    DATABASE = auto()

    @property
    def in_words(self) -> str:
        return _OMISSIONS_IN_WORDS[self]


_OMISSIONS_IN_WORDS = {
    Omission.DOT_GIT: "git's own data",
    Omission.REPOSITORY: "git's own data",
    Omission.BUILD: "a build folder",
    Omission.LARGE: "too large",
    Omission.UNREADABLE: "could not be read",
    Omission.CHANGING: "kept changing while it was read",
    Omission.SPECIAL: "a pipe, socket or device",
    Omission.DEEP: "nested too deeply",
    Omission.OWN: "checkrein's own",
    Omission.DATABASE: "part of a database that could not be saved whole",
}


@dataclass
class Manifest:
    files: dict[bytes, SavedFile] = field(default_factory=dict)
    left_out: dict[bytes, Omission] = field(default_factory=dict)

    def omission(self, path: bytes) -> Omission | None:
        """Why the path, or a folder above it, was left out."""
        return next((self.left_out[each] for each in (path, *parents(path)) if each in self.left_out), None)


def parents(path: bytes) -> Iterator[bytes]:
    """The nearest first, and without the workspace itself."""
    while path := path.rpartition(b"/")[0]:
        yield path


def database_of(path: bytes) -> bytes:
    """The SQLite database whose side file this would be, or else the path itself."""
    return path.rpartition(b"-")[0] if path.endswith(SQLITE_SUFFIXES) else path


def with_side_files(database: bytes) -> list[bytes]:
    return [database, *(database + suffix for suffix in SQLITE_SUFFIXES)]


def shown(path: bytes) -> str:
    return printable(os.fsdecode(path), 1000)


def abridged(names: list[str], most: int) -> list[str]:
    return names if len(names) <= most else [*names[: most - 1], f"and {len(names) - most + 1:,} more"]
