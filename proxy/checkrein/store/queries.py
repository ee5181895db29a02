"""What every group of queries is built on. The SQL is not particular to one engine."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from checkrein.store.tables import RowT, Table


class RunsUnder(NamedTuple):
    """The runs that one policy governs: those whose key names it, or else whose key's team does."""

    policy: str  # Empty for the proxy's own, which has all the other runs.
    teams: Sequence[str] = ()  # Those that name it, or for the proxy's own those that name any.

    def condition(self) -> tuple[str, list[str]]:
        """For a query over runs."""
        in_teams = f"keys.team IN ({', '.join('?' * len(self.teams))})" if self.teams else "1 = 0"
        its_key = "EXISTS (SELECT 1 FROM keys WHERE keys.name = runs.key AND"
        if self.policy:
            return f"{its_key} (policy = ? OR (policy = '' AND {in_teams})))", [self.policy, *self.teams]
        return f"NOT {its_key} (policy <> '' OR {in_teams}))", [*self.teams]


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
