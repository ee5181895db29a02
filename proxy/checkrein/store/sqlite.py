"""The store on SQLite.

Transactions run on the event loop. They take a tenth of a millisecond, and in a thread each statement would queue
for the interpreter's lock. Whatever can block is kept off it: a locked file is waited for between attempts, and the
log is checkpointed, which is the only time the disk is synced, in a thread. A commit thus survives the death of the
process at once, and a power cut after the next checkpoint.
"""

import asyncio
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from checkrein.core.errors import SetupError, StoreError
from checkrein.core.events import Record
from checkrein.core.masking import Masker
from checkrein.runs.model import Run
from checkrein.store.base import FOREIGN, LOCK_TIMEOUT, NEWER_RELEASE, OnCommit, Store, T, migrations
from checkrein.store.presence import Presence, connect
from checkrein.store.queries import Connection
from checkrein.store.reading import EMPTY, FIRST_RELEASED_VERSION, with_current_runs
from checkrein.store.repository import Repository
from checkrein.store.sqlite_writer import SqliteWriter, as_store_error

_HEARTBEAT_WAIT, _HEARTBEAT_POLL = 3.0, 0.01
_APPLICATION_ID = int.from_bytes(b"rein")


class _SqliteRepository(Repository):
    def __init__(self, db: Connection, presence: Presence) -> None:
        super().__init__(db)
        self._presence = presence

    def has_left(self, replica: str) -> bool:
        return self._presence.has_left(replica)

    def forget_replica(self, replica: str) -> None:
        if replica and self.has_left(replica):  # Finding that out also removes its lock file.
            super().forget_replica(replica)

    def forget_replicas(self, silent_since: float) -> None:
        """A replica whose process has ended is forgotten at once, without waiting for its silence."""
        ended = [(replica,) for (replica,) in self._rows("SELECT id FROM replicas") if self.has_left(replica)]
        self._db.executemany("DELETE FROM replicas WHERE id = ?", ended)
        super().forget_replicas(silent_since)


class _FirstReleaseRepository(Repository):
    """For reading only. That release's proxies hold no lock, so one is known to be alive only by its next heartbeat."""

    def has_left(self, replica: str) -> bool:
        sql = "SELECT alive_at FROM replicas WHERE id = ?"
        last, deadline = self._rows(sql, replica), time.monotonic() + _HEARTBEAT_WAIT
        while self._rows(sql, replica) == last:
            if time.monotonic() > deadline:
                return True
            time.sleep(_HEARTBEAT_POLL)
        return False


class SqliteStore(Store):
    def __init__(self, path: Path) -> None:
        self._path, self.name = path, str(path)
        self._changes_seen = 0
        try:
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not path.exists():
                path.touch(mode=0o600)
            self._db = connect(path, LOCK_TIMEOUT)
            self._db.isolation_level = None
            _migrate(self._db)
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                # A read opens the log's files.
                "PRAGMA user_version; PRAGMA busy_timeout = 0;"
                # A backstop: under unbroken load, a checkpoint from outside never catches up with the log's end.
                "PRAGMA wal_autocheckpoint = 10000;"
            )
            # SQLite keeps the log beside the file itself, and not beside a link to it.
            self._files = [str(path), *(f"{path.resolve()}{suffix}" for suffix in ("-wal", "-shm"))]
            self._opened = list(map(_file_identity, self._files))
            self._presence = Presence(path.resolve(), self.replica)
            # It is kept open, since a new connection would first read the whole schema.
            self._checkpointer, self._checkpointing = connect(path, LOCK_TIMEOUT, any_thread=True), threading.Lock()
            self._writer = SqliteWriter(self._db, self._check_files)
        except (OSError, sqlite3.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise SetupError(f"Cannot use the store {path}: {cause}. Choose another with --store.") from None

    def start_serving(self) -> None:
        with _as_store_error():
            self._presence.enter()

    async def write(self, change: Callable[[Repository], T], record: Record, masker: Masker, on_commit: OnCommit) -> T:
        def step() -> tuple[T, list[Run]]:
            repo = _SqliteRepository(self._db, self._presence)
            return change(repo), self._flush(repo, record, masker)

        return await self._writer.write(step, on_commit)

    async def look_up(self, query: Callable[[Repository], T]) -> T:
        with _as_store_error():
            return query(Repository(self._db))

    async def read(self, query: Callable[[Repository], T]) -> T:
        def run_query(db: sqlite3.Connection) -> T:
            with (repo := Repository(db)).snapshot():
                return query(repo)

        return await asyncio.to_thread(self._on_new_connection, run_query)

    @contextmanager
    def session(self) -> Iterator[Repository]:
        with closing(self._new_connection()) as db, db:
            yield Repository(db)

    async def checkpoint(self) -> None:
        # An idle proxy makes one change a second, its heartbeat, which is not worth a sync to disk.
        changes, self._changes_seen = self._db.total_changes - self._changes_seen, self._db.total_changes
        if changes > 1:
            await asyncio.to_thread(self._checkpoint)

    def _checkpoint(self) -> None:
        with _as_store_error(), self._checkpointing:
            self._checkpointer.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def close(self) -> None:
        with self._checkpointing:
            self._checkpointer.close()
        self._db.close()
        self._presence.leave()

    def _check_files(self) -> None:
        """A deleted file can still be written to, and nobody would ever read what it was given."""
        for file, opened in zip(self._files, self._opened, strict=True):
            if _file_identity(file) != opened:
                raise StoreError(
                    f"{Path(file).name} was deleted or replaced while in use, so the proxy must be restarted"
                )

    def _new_connection(self) -> sqlite3.Connection:
        self._check_files()
        return connect(self._path, LOCK_TIMEOUT)

    def _on_new_connection(self, work: Callable[[sqlite3.Connection], T]) -> T:
        with _as_store_error(), closing(self._new_connection()) as db:
            return work(db)


@contextmanager
def read_sqlite(path: Path) -> Iterator[Repository]:
    try:
        with closing(_connect_to_read(path.resolve())) as db:
            db.execute("PRAGMA query_only = ON")
            if db.execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
                raise StoreError(FOREIGN if db.execute("SELECT 1 FROM sqlite_master").fetchone() else EMPTY)
            (version,) = db.execute("PRAGMA user_version").fetchone()
            current = with_current_runs(db, version, "main.runs")
            if version == FIRST_RELEASED_VERSION:
                yield _FirstReleaseRepository(current)
            else:
                yield _SqliteRepository(current, Presence(path.resolve(), replica=""))
    except (sqlite3.Error, StoreError) as error:
        raise SetupError(f"Cannot read the store {path}: {error}.") from None


def _connect_to_read(path: Path) -> sqlite3.Connection:
    if os.access(path.parent, os.W_OK) or Path(f"{path}-wal").exists():
        return connect(path, LOCK_TIMEOUT)
    # SQLite would fail to make its log in a read-only folder. With no log there, no proxy has the file open.
    return sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)


def _file_identity(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)  # noqa: PTH116
    except FileNotFoundError:
        return None
    return status.st_dev, status.st_ino


@contextmanager
def _as_store_error() -> Iterator[None]:
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        raise as_store_error(error) from error


def _migrate(db: sqlite3.Connection) -> None:
    scripts = migrations()
    with db:
        db.execute("BEGIN IMMEDIATE")
        (version,) = db.execute("PRAGMA user_version").fetchone()
        (application,) = db.execute("PRAGMA application_id").fetchone()
        if application != _APPLICATION_ID and db.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise sqlite3.DatabaseError(FOREIGN)
        if version > len(scripts):
            raise sqlite3.DatabaseError(NEWER_RELEASE)
        for script in scripts[version:]:
            for statement in script:
                # A table kept in its key's order has one page to write for a new row, and not two.
                db.execute(f"{statement} WITHOUT ROWID" if "CREATE TABLE" in statement else statement)
        # Written even when nothing changed, which shows at start that the file can be written.
        db.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {len(scripts)}")
