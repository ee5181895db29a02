"""Choosing the engine."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from checkrein.core.errors import SetupError
from checkrein.store.base import Store
from checkrein.store.repository import Repository
from checkrein.store.sqlite import SqliteStore, read_sqlite


def open_store(location: str | Path) -> Store:
    """Creates or upgrades the store if need be."""
    if isinstance(location, Path):
        return SqliteStore(location)
    with _needing_postgres(location):
        from checkrein.store.postgres import PostgresStore
    return PostgresStore(location)


def read_store(location: str | Path) -> AbstractContextManager[Repository]:
    """For reading runs and events. Nothing is created or upgraded, and no lock is held between queries."""
    if isinstance(location, Path):
        return read_sqlite(location)
    with _needing_postgres(location):
        from checkrein.store.postgres import read_postgres
    return read_postgres(location)


@contextmanager
def _needing_postgres(url: str) -> Iterator[None]:
    if not url.startswith(("postgresql://", "postgres://")):
        raise SetupError("The store must be the path of a SQLite file, or a URL that starts with postgresql://.")
    try:
        yield
    except ImportError:
        raise SetupError("PostgreSQL needs checkrein's postgres extra. Install it as checkrein[postgres].") from None
