"""Connections to PostgreSQL, and transactions on them."""

import logging
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.numeric import FloatLoader

from checkrein.core.errors import SetupError
from checkrein.store.base import LOCK_TIMEOUT

SERVER_TIMEOUTS = {"lock_timeout": LOCK_TIMEOUT, "statement_timeout": 10, "idle_in_transaction_session_timeout": 10}
MAX_ADVISORY_LOCKS = 20

# When a batch of rows meets a conflict, psycopg raises that and also warns that the rest of the batch was not run.
logging.getLogger("psycopg").addFilter(lambda record: not record.getMessage().endswith("pipeline aborted"))


class PostgresConnection:
    """Takes the SQL and the values that SQLite takes."""

    def __init__(self, url: str, application_name: str) -> None:
        defaults = {"connect_timeout": 3, "tcp_user_timeout": 10_000}
        settings: dict[str, Any] = defaults | conninfo_to_dict(url) | {"application_name": application_name}
        self.raw = psycopg.connect(**settings, autocommit=True)
        self.raw.adapters.register_loader("numeric", FloatLoader)
        self.raw.execute("; ".join(f"SET {name} = {int(seconds * 1000)}" for name, seconds in SERVER_TIMEOUTS.items()))

    def execute(self, sql: str, parameters: Sequence[Any] = (), /) -> Any:
        return self.raw.execute(_with_psycopg_placeholders(sql), _adapt(parameters))

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> None:
        if adapted := list(map(_adapt, rows)):
            self.raw.cursor().executemany(_with_psycopg_placeholders(sql), adapted)


@lru_cache(maxsize=512)
def _with_psycopg_placeholders(sql: str) -> str:
    return sql.replace("%", "%%").replace("?", "%s")


def _adapt(values: Sequence[Any]) -> list[Any]:
    """psycopg would write an enum by its name, and PostgreSQL takes no NUL in text."""
    return [str(each).replace("\0", "\ufffd") if isinstance(each, str) else each for each in values]


class ThreadConnections:
    """One connection for each thread, opened when the thread needs it.

    psycopg_pool connects in the background. While the server is down, each of its callers waits out the whole timeout
    and is told no cause, whereas connecting here fails in about a millisecond, with the cause.
    """

    def __init__(self, url: str, application_name: str) -> None:
        self._url, self._application_name = url, application_name
        self._by_thread: dict[int, PostgresConnection] = {}

    @contextmanager
    def transaction(self, isolation: str, advisory_locks: Iterable[str] = ()) -> Iterator[PostgresConnection]:
        locks = sorted(advisory_locks)[:MAX_ADVISORY_LOCKS]
        db = self._begin(isolation, locks)
        try:
            yield db
            db.raw.execute("COMMIT")
        except BaseException as error:
            # After a failover this server stays read-only, and a new connection may reach the new primary.
            if isinstance(error, errors.ReadOnlySqlTransaction):
                self.close_current()
            elif not db.raw.closed:
                db.raw.execute("ROLLBACK")
            raise
        finally:
            if locks and not db.raw.closed:
                db.raw.execute("SELECT pg_advisory_unlock_all()")

    def close_current(self) -> None:
        if db := self._by_thread.pop(threading.get_ident(), None):
            db.raw.close()

    def close_all(self) -> None:
        for db in list(self._by_thread.values()):
            db.raw.close()

    def _begin(self, isolation: str, locks: list[str]) -> PostgresConnection:
        thread = threading.get_ident()
        if (db := self._by_thread.get(thread)) and not db.raw.closed:
            try:
                return self._begin_on(db, isolation, locks)
            except psycopg.OperationalError:
                # A connection that was lost while idle, as when the server restarts, is replaced below.
                if not db.raw.broken:
                    raise
        db = self._by_thread[thread] = PostgresConnection(self._url, self._application_name)
        return self._begin_on(db, isolation, locks)

    def _begin_on(self, db: PostgresConnection, isolation: str, locks: list[str]) -> PostgresConnection:
        try:
            for name in locks:  # Before the snapshot is taken, so that it has what the last holder wrote.
                db.execute("SELECT pg_advisory_lock(hashtext(?))", [name])
            db.execute(f"BEGIN ISOLATION LEVEL {isolation}")
        except psycopg.OperationalError:
            if not db.raw.broken:
                self.close_current()  # This gives up the locks that it has already taken.
            raise
        return db


def url_without_credentials(url: str) -> str:
    """The error does not quote the URL, since a malformed one may have its password anywhere."""
    with suppress(psycopg.Error):
        parts = conninfo_to_dict(url)
        name = f"postgresql://{parts.get('host', '')}:{parts.get('port', 5432)}/{parts.get('dbname', '')}"
        if "@" not in name and re.fullmatch(r"[\d,]*", str(parts.get("port", ""))):
            return name
    raise SetupError(
        "The store's URL is not valid. Write postgresql://USER:PASSWORD@HOST/DATABASE, "
        "and percent-encode any / or @ in the password, or give it in PGPASSWORD."
    )
