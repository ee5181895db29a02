"""The store on PostgreSQL, which any number of replicas can share.

A transaction reads one snapshot and writes the row of each session that it changes. Of two that overlap on a session,
the later therefore fails, and is run again. The retry first takes an advisory lock on that session, so that many
writers of one session take turns and do not keep failing each other.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg
from psycopg import errors

from checkrein.core.errors import SetupError, StoreError
from checkrein.core.events import Record
from checkrein.core.masking import Masker
from checkrein.store.base import FOREIGN, NEWER_RELEASE, WRITERS, OnCommit, Store, StoreLockedError, T, migrations
from checkrein.store.postgres_connections import PostgresConnection, ThreadConnections, url_without_credentials
from checkrein.store.reading import EMPTY, with_current_runs
from checkrein.store.repository import Repository

READERS = 2
TIMEOUT = 15.0  # Covers the wait for a thread, and a server that has stopped answering.
_CONFLICTS = (errors.SerializationFailure, errors.DeadlockDetected, errors.UniqueViolation)


class _PostgresRepository(Repository):
    def has_left(self, replica: str) -> bool:
        return not self._rows("SELECT 1 FROM pg_stat_activity WHERE application_name = ?", _application_name(replica))


class PostgresStore(Store):
    writers_of_one_row = 1

    def __init__(self, url: str) -> None:
        self.name = url_without_credentials(url)
        self._connections = ThreadConnections(url, _application_name(self.replica))
        try:
            with self._connections.transaction("READ COMMITTED") as db:
                _migrate(db)
                db.execute("DELETE FROM replicas WHERE FALSE")  # Fails on a read-only standby, and says so.
        except (psycopg.Error, StoreError) as error:
            raise SetupError(f"Cannot use the store {self.name}: {_first_line(error)}.") from None
        finally:
            self._connections.close_current()
        self._writers, self._readers = ThreadPoolExecutor(WRITERS), ThreadPoolExecutor(READERS)

    async def write(self, change: Callable[[Repository], T], record: Record, masker: Masker, on_commit: OnCommit) -> T:
        loop = asyncio.get_running_loop()

        def commit(deadline: float) -> T:
            contended: set[str] = set()
            while True:
                repo = None  # Stays so if taking the advisory locks deadlocks.
                try:
                    with self._connections.transaction("REPEATABLE READ", contended) as db:
                        repo = _PostgresRepository(db)
                        outcome = change(repo)
                        repo.lock_sessions()
                        changed = self._flush(repo, record, masker)
                    break
                except _CONFLICTS:
                    if time.monotonic() > deadline:
                        raise
                    if repo:
                        contended = repo.contended()
            # This thread reports the commit, since the task that awaits it may have been cancelled.
            for run in changed:
                loop.call_soon_threadsafe(on_commit, run)
            return outcome

        return await self._in_thread(self._writers, commit)

    async def look_up(self, query: Callable[[Repository], T]) -> T:
        return await self._read(self._writers, query)  # The readers may all be busy with the console's long queries.

    async def read(self, query: Callable[[Repository], T]) -> T:
        return await self._read(self._readers, query)

    async def _read(self, threads: ThreadPoolExecutor, query: Callable[[Repository], T]) -> T:
        def run_query(deadline: float) -> T:
            with self._connections.transaction("REPEATABLE READ READ ONLY") as db:
                return query(Repository(db))

        return await self._in_thread(threads, run_query)

    @contextmanager
    def session(self) -> Iterator[Repository]:
        with self._connections.transaction("READ COMMITTED") as db:
            db.raw.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            yield Repository(db)

    def close(self) -> None:
        for pool in (self._writers, self._readers):
            pool.shutdown(wait=False, cancel_futures=True)
        self._connections.close_all()

    async def _in_thread(self, pool: ThreadPoolExecutor, work: Callable[[float], T]) -> T:
        try:
            async with asyncio.timeout(TIMEOUT):
                return await asyncio.get_running_loop().run_in_executor(pool, work, time.monotonic() + TIMEOUT)
        except TimeoutError:
            raise StoreError("it did not answer in time") from None
        except errors.LockNotAvailable as error:
            raise StoreLockedError(_first_line(error)) from error
        except psycopg.Error as error:
            raise StoreError(_first_line(error)) from error


@contextmanager
def read_postgres(url: str) -> Iterator[Repository]:
    name = url_without_credentials(url)
    try:
        db = PostgresConnection(url, _application_name("reader"))
        with closing(db.raw):
            db.execute("SET default_transaction_read_only = on")
            db.execute("SET default_transaction_isolation = 'repeatable read'")
            if db.execute("SELECT to_regclass('checkrein_version')").fetchone() == (None,):
                raise StoreError(EMPTY)
            (version,) = db.execute("SELECT version FROM checkrein_version").fetchone()
            yield _PostgresRepository(with_current_runs(db, version, "runs"))
    except (psycopg.Error, StoreError) as error:
        raise SetupError(f"Cannot read the store {name}: {_first_line(error)}.") from None


def _application_name(replica: str) -> str:
    """Other replicas look for this among the server's connections, to tell whether the process has ended."""
    return f"checkrein {replica}"


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _migrate(db: PostgresConnection) -> None:
    # Replicas that start together take turns.
    db.raw.execute("SET LOCAL lock_timeout = 0; SET LOCAL statement_timeout = 0")
    db.execute("SELECT pg_advisory_xact_lock(hashtext('checkrein migrations'))")
    tables = {name for (name,) in db.execute("SELECT tablename FROM pg_tables WHERE schemaname = current_schema()")}
    if "checkrein_version" not in tables:
        if tables & {"runs", "events", "keys"}:
            raise StoreError(FOREIGN)
        db.raw.execute("CREATE TABLE checkrein_version (version BIGINT); INSERT INTO checkrein_version VALUES (0)")
    (version,), scripts = db.execute("SELECT version FROM checkrein_version").fetchone(), migrations()
    if version > len(scripts):
        raise StoreError(NEWER_RELEASE)
    for script in scripts[version:]:
        db.raw.execute(";\n".join(script))
    db.execute("UPDATE checkrein_version SET version = ?", [len(scripts)])
