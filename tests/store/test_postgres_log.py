"""A conflict on PostgreSQL is routine, and is retried without a word."""

import pytest
from psycopg.errors import UniqueViolation

from checkrein.store.postgres_connections import PostgresConnection


def test_a_conflict_in_a_batch_of_rows_is_raised_and_not_logged(postgres, caplog):
    db = PostgresConnection(postgres.new_database(), "test")
    db.execute("CREATE TABLE taken (number BIGINT PRIMARY KEY)")

    with db.raw, pytest.raises(UniqueViolation):
        db.executemany("INSERT INTO taken VALUES (?)", [(1,)] * 2000)

    assert caplog.messages == []
