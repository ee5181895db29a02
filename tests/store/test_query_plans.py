"""What runs every second must cost the same however much the store holds."""

import re
import sqlite3

from checkrein.server import jobs
from checkrein.store import postgres_connections, queries
from tests.support.bodies import Conversation
from tests.support.provider import call
from tests.support.proxy import connect, eventually

# These have a row for each proxy, request in flight or key, and do not grow with use.
SMALL = {"replicas", "claims", "keys"}


class Noting:
    def __init__(self, db, statements):
        self._db, self._statements = db, statements

    def execute(self, sql, values):
        self._statements[sql] = values
        return self._db.execute(sql, values)

    def executemany(self, sql, rows):
        rows = list(rows)
        self._statements.update((sql, row) for row in rows)
        return self._db.executemany(sql, rows)


def tables_read_whole(db, sql, values):
    if isinstance(db, sqlite3.Connection):
        plan = "\n".join(row[-1] for row in db.execute(f"EXPLAIN QUERY PLAN {sql}", values))
        partial = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE sql LIKE '% WHERE %'")}
        scans = re.findall(r"SCAN (\w+)(?: USING (?:COVERING )?INDEX (\w+))?", plan)
        return {table for table, index in scans if index not in partial}
    db.execute("SET enable_seqscan = off")  # Tables this small are otherwise always read whole.
    rows = db.execute(
        f"EXPLAIN {postgres_connections._with_psycopg_placeholders(sql)}", postgres_connections._adapt(values)
    )
    return set(re.findall(r"Seq Scan on (\w+)", "\n".join(line for (line,) in rows)))


def test_no_statement_of_retention_or_the_sweep_reads_a_whole_table(serve, provider, monkeypatch):
    statements, construct = {}, queries.Queries.__init__
    monkeypatch.setattr(queries.Queries, "__init__", lambda self, db: construct(self, Noting(db, statements)))
    monkeypatch.setattr(jobs, "INTERVAL", 0.05)
    provider.replies(call("get_order"))
    proxy = serve("default: allow\nlimits: {idle: 0.5s}\ntool_timeout: 0.1s", retention="0.1s")
    Conversation(proxy, headers={"idempotency-key": "k"}).send()

    eventually(lambda: not proxy.sql("SELECT 1 FROM runs"))

    with connect(proxy.store) as db:
        scans = {sql: tables_read_whole(db, sql, values) - SMALL for sql, values in statements.copy().items()}
    assert {sql: tables for sql, tables in scans.items() if tables} == {}
    assert {"DELETE FROM keyed_replies WHERE run = ?", "DELETE FROM call_index WHERE run = ?"} <= scans.keys()
