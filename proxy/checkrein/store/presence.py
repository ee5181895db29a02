"""Which of the proxies that use one SQLite file are alive.

Each holds a lock on an empty file beside the store, and the system frees it however the process ends. SQLite does the
locking, since its locks work on every system, and between two stores in one process too.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path


def connect(path: Path, timeout: float, any_thread: bool = False) -> sqlite3.Connection:
    """Open an existing file only, since SQLite would create one that everyone can read."""
    uri = f"{path.absolute().as_uri()}?mode=rw"
    return sqlite3.connect(uri, uri=True, timeout=timeout, check_same_thread=not any_thread)


def is_busy(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY


class Presence:
    def __init__(self, store: Path, replica: str) -> None:
        self._store, self._replica = store, replica
        self._lock: sqlite3.Connection | None = None

    def enter(self) -> None:
        path = self._file_of(self._replica)
        path.touch(mode=0o600)
        self._lock = connect(path, timeout=0)
        self._lock.executescript("PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE")

    def leave(self) -> None:
        if self._lock:
            self._lock.close()
            self._remove_file_of(self._replica)

    def has_left(self, replica: str) -> bool:
        if replica == self._replica:
            return False
        try:
            with closing(connect(self._file_of(replica), timeout=0)) as probe:
                probe.execute("PRAGMA user_version")
        except sqlite3.Error as error:
            # A file that is there and cannot be opened proves nothing.
            return not is_busy(error) and not self._file_of(replica).exists()
        self._remove_file_of(replica)
        return True

    def _file_of(self, replica: str) -> Path:
        return self._store.with_name(f"{self._store.name}-proxy-{replica}")

    def _remove_file_of(self, replica: str) -> None:
        with suppress(OSError):
            self._file_of(replica).unlink()
