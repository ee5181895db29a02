"""Reading a store without changing it, for a command that runs beside a proxy or without one.

A store of an older release is not upgraded, since that release may still be serving it and could not open it again.
"""

from collections.abc import Iterable, Sequence
from dataclasses import MISSING, Field, fields
from typing import Any

from checkrein.core.errors import StoreError
from checkrein.runs.model import Run
from checkrein.store.base import NEWER_RELEASE, migrations
from checkrein.store.queries import Connection

EMPTY = "no proxy has ever used it"

FIRST_RELEASED_VERSION = 6
_FIRST_VERSION_WITH_FACTS = 12
_FIRST_VERSION_WITH_INDEX = 20
_NO_FACTS = "facts AS (SELECT '' AS session, '' AS name, '' AS key, 0 AS at, '' AS shown WHERE 1 = 0)"
_FIRST_VERSION_WITH_AUDIT = 15
_NO_AUDIT = (
    "audit AS (SELECT '' AS id, 0 AS at, '' AS actor, '' AS role, '' AS claimed, '' AS action, '' AS target, "
    "'' AS team, '' AS details WHERE 1 = 0)"
)
_NO_INDEX = [
    "run_index AS (SELECT '' AS run, 0 AS seq, 0 AS started_at, '' AS team, '' AS tags, '' AS prompt, "
    "'' AS first_call, '' AS of_events, '' AS of_run WHERE 1 = 0)",
    "call_index AS (SELECT '' AS run, 0 AS seq, 0 AS verdict_seq, '' AS tags, '' AS text WHERE 1 = 0)",
    "rollups AS (SELECT '' AS team, 0 AS seconds, 0 AS since, '' AS counts WHERE 1 = 0)",
]
# The columns that a migration fills from other rows. Any other starts as its field's default.
_DERIVED_COLUMNS = {
    "priced": "CASE WHEN input_tokens > 0 AND EXISTS (SELECT 1 FROM events WHERE events.run = stored.id "
    "AND type = 'turn.completed' AND data LIKE '%\"usd\":null%') THEN 'unknown' ELSE 'exact' END",
    "workspace": "coalesce((SELECT replace(substr(note, 2, length(note) - 2), '\\\"', '\"') FROM session_notes "
    "WHERE session_notes.session = stored.conversation AND topic = 'workspace'), '')",
}


def with_current_runs(db: Connection, version: int, runs_table: str) -> Connection:
    """A connection on which `runs` has all of today's columns, and `facts` and `audit` exist.

    `runs_table` names the stored table from inside a WITH.
    """
    if version > len(migrations()):
        raise StoreError(NEWER_RELEASE)
    if version < FIRST_RELEASED_VERSION:
        raise StoreError("it needs an upgrade, which `checkrein serve` makes when it starts")
    has_index = version >= _FIRST_VERSION_WITH_INDEX
    present = {column[0] for column in db.execute("SELECT * FROM runs LIMIT 0", ()).description}
    added = [
        f"{_DERIVED_COLUMNS.get(field.name) or _default_in_sql(field)} AS {field.name}"
        for field in fields(Run)
        if field.metadata.get("stored", True) and field.name not in present
    ]
    if not has_index:
        added.append("-1 AS indexed_seq")
    tables = [f"runs AS NOT MATERIALIZED (SELECT *, {', '.join(added)} FROM {runs_table} stored)"] if added else []
    if version < _FIRST_VERSION_WITH_FACTS:
        tables.append(_NO_FACTS)
    if version < _FIRST_VERSION_WITH_AUDIT:
        tables.append(_NO_AUDIT)
    if not has_index:
        tables += _NO_INDEX
    return _Prefixed(db, f"WITH {', '.join(tables)} ") if tables else db


def _default_in_sql(field: Field[Any]) -> str:
    default = field.default if field.default_factory is MISSING else str(field.default_factory())
    if default is None:
        return "CAST(NULL AS BIGINT)"  # PostgreSQL takes a bare NULL for text, which it cannot add up.
    return f"CAST('{default}' AS TEXT)" if isinstance(default, str) else str(default)


class _Prefixed:
    def __init__(self, db: Connection, prefix: str) -> None:
        self._db, self._prefix = db, prefix

    def execute(self, sql: str, parameters: Sequence[Any], /) -> Any:
        return self._db.execute(self._prefix + sql if sql.startswith("SELECT") else sql, parameters)

    def executemany(self, sql: str, rows: Iterable[Sequence[Any]], /) -> Any:
        return self._db.executemany(self._prefix + sql, rows)
