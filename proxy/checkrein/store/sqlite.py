"""The store on SQLite.

Transactions run on the event loop. They take a tenth of a millisecond, and in a thread each statement would queue
for the interpreter's lock. Whatever can block is kept off it: a locked file is waited for between attempts, and the
log is checkpointed, which is the only time the disk is synced, in a thread. A commit thus survives the death of the
process at once, and a power cut after the next checkpoint.
"""

import asyncio
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from checkrein.core.errors import SetupError, StoreError
from checkrein.core.events import Record
from checkrein.core.masking import Masker
from checkrein.store.base import FOREIGN, LOCK_PATIENCE, NEWER_RELEASE, OnCommit, Store, T, migrations
from checkrein.store.ledger import Ledger

_LOCK_POLL = 0.01
_APPLICATION_ID = int.from_bytes(b"rein")


class SqliteStore(Store):
    is_shared = False

    def __init__(self, path: Path, on_commit: OnCommit) -> None:
        self._path, self.name = path, str(path)
        self._on_commit, self._changes_seen = on_commit, 0
        try:
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not path.exists():
                path.touch(mode=0o600)
            self._db = sqlite3.connect(path, isolation_level=None, timeout=LOCK_PATIENCE)
            _migrate(self._db)
            self._db.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA busy_timeout = 0;"
                # A backstop: under unbroken load, a checkpoint from outside never catches up with the log's end.
                "PRAGMA wal_autocheckpoint = 10000;"
            )
        except (OSError, sqlite3.Error) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise SetupError(f"Cannot use the store {path}: {cause}. Choose another with --store.") from None

    async def write(self, change: Callable[[Ledger], T], record: Record, masker: Masker) -> T:
        with _as_store_error():
            await self._begin()
            try:
                ledger = Ledger(self._db)
                outcome = change(ledger)
                changed = ledger.flush(record, masker)
                self._db.commit()
            except BaseException:
                self._db.rollback()
                raise
        for run in changed:
            # Soon rather than now, so that the agent does not wait for telemetry.
            asyncio.get_running_loop().call_soon(self._on_commit, run)
        return outcome

    async def read(self, query: Callable[[Ledger], T]) -> T:
        return await asyncio.to_thread(self._aside, lambda db: query(Ledger(db)))

    @contextmanager
    def session(self) -> Iterator[Ledger]:
        with closing(sqlite3.connect(self._path, timeout=LOCK_PATIENCE)) as db, db:
            yield Ledger(db)

    async def checkpoint(self) -> None:
        # The one change in a second of rest is our own sign of life, for which no disk need wake.
        changes, self._changes_seen = self._db.total_changes - self._changes_seen, self._db.total_changes
        if changes > 1:
            await asyncio.to_thread(self._aside, lambda db: db.execute("PRAGMA wal_checkpoint(PASSIVE)"))

    def close(self) -> None:
        self._db.close()

    async def _begin(self) -> None:
        for attempts_left in reversed(range(int(LOCK_PATIENCE / _LOCK_POLL))):
            try:
                self._db.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or not attempts_left:
                    raise
            await asyncio.sleep(_LOCK_POLL)

    def _aside(self, work: Callable[[sqlite3.Connection], T]) -> T:
        with _as_store_error(), closing(sqlite3.connect(self._path, timeout=LOCK_PATIENCE)) as db:
            return work(db)


@contextmanager
def _as_store_error() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise StoreError(str(error)) from error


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
