"""Dataclasses as rows: a column for each field, with lists and objects as JSON text."""

from collections.abc import Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any, Generic, TypeVar, get_origin

import msgspec

from checkrein.core import jsontext

RowT = TypeVar("RowT")


class Table(Generic[RowT]):
    def __init__(self, name: str, row_type: type[RowT], key: tuple[str, ...], fixed: tuple[str, ...] = ()) -> None:
        """`fixed` columns are left out of updates, which spares their indexes."""
        stored = [field for field in fields(row_type) if field.metadata.get("stored", True)]  # type: ignore[arg-type]
        self._row_type = row_type
        self._fields = [field.name for field in stored]
        self._columns = [field.metadata.get("column", field.name) for field in stored]
        self._json = [at for at, field in enumerate(stored) if get_origin(field.type) in (list, dict)]
        self._values = attrgetter(*self._fields)
        columns = ", ".join(self._columns)
        changes = ", ".join(f"{column} = excluded.{column}" for column in self._columns if column not in key + fixed)
        self.select = f"SELECT {columns} FROM {name}"
        self.save = (
            f"INSERT INTO {name} ({columns}) VALUES ({', '.join('?' * len(stored))}) "
            f"ON CONFLICT ({', '.join(key)}) DO UPDATE SET {changes}"
        )

    def to_row(self, value: RowT) -> list[Any]:
        row = list(self._values(value))
        for at in self._json:
            row[at] = "[]" if row[at] == [] else jsontext.dumps(row[at]).decode()
        return row

    def from_row(self, row: Sequence[Any]) -> RowT:
        values = list(row)
        for at in self._json:
            values[at] = [] if values[at] == "[]" else jsontext.loads(values[at])
        return msgspec.convert(dict(zip(self._fields, values, strict=True)), self._row_type, strict=False)
