"""What every group of queries is built on. The SQL is not particular to one engine."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, Protocol

from checkrein.store.tables import RowT, Table

# For a query over runs: the policy that the run's key names, or nothing.
KEY_POLICY_OF_RUN = "coalesce((SELECT policy FROM keys WHERE keys.name = runs.key), '')"


class Connection(Protocol):
    def execute(self, sql: str, parameters: Sequence[Any], /) -> Any: ...
    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> Any: ...


class Queries:
    def __init__(self, connection: Connection) -> None:
        self._db = connection
        self._contended: set[str] = set()

    def _rows(self, sql: str, *values: Any) -> list[Sequence[Any]]:
        rows: list[Sequence[Any]] = self._db.execute(sql, values).fetchall()
        return rows

    def _select(self, table: Table[RowT], clause: str, *values: Any) -> list[RowT]:
        return list(map(table.from_row, self._rows(f"{table.select} {clause}", *values)))

    def _first(self, table: Table[RowT], clause: str, *values: Any) -> RowT | None:
        return next(iter(self._select(table, f"{clause} LIMIT 1", *values)), None)

    def _save(self, table: Table[RowT], value: RowT) -> None:
        self._db.execute(table.save, table.to_row(value))


def newest_first(limit: int, before: str | None, **equal: str | None) -> tuple[Any, ...]:
    """The clause and values for one page of a list. Filters that are None are left out."""
    filters = {"id < ?": before} | {f"{column} = ?": value for column, value in equal.items()}
    given = {clause: value for clause, value in filters.items() if value}
    return f"{where(given)} ORDER BY id DESC LIMIT ?", *given.values(), limit


def where(conditions: Collection[str]) -> str:
    return f"WHERE {' AND '.join(conditions)}" if conditions else ""


def batches(values: Sequence[str], size: int = 500) -> Iterator[tuple[str, Sequence[str]]]:
    """Split the values of an IN into batches that every engine accepts. Yields (placeholders, batch)."""
    for at in range(0, len(values), size):
        batch = values[at : at + size]
        yield f"({', '.join('?' * len(batch))})", batch
