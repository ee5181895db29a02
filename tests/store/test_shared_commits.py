"""Writes that wait together on SQLite share one commit, and each still succeeds or fails on its own terms."""

import asyncio
import random
import sqlite3
from contextlib import closing

import pytest

from checkrein.core.errors import StoreError
from checkrein.store import sqlite_writer
from checkrein.store.base import StoreLockedError
from checkrein.store.sqlite_writer import SqliteWriter


class Database:
    def __init__(self, path):
        self.db, self.other = (sqlite3.connect(path, timeout=0, isolation_level=None) for _ in range(2))
        self.db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE numbers (number INTEGER PRIMARY KEY)")
        self.statements, self.told, self.fault = [], [], None
        self.db.set_trace_callback(self.statements.append)
        self.writer = SqliteWriter(self.db, self.check_files)

    def check_files(self):
        if self.fault:
            raise self.fault

    def committed(self):
        return {number for (number,) in self.other.execute("SELECT number FROM numbers")}

    async def add(self, number, then=lambda: None):
        def step():
            self.db.execute("INSERT INTO numbers VALUES (?)", (number,))
            then()
            return number, [number]

        outcome = await self.writer.write(step, self.told.append)
        assert outcome in self.committed()
        return outcome


@pytest.fixture
def database(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite_writer, "SHARED_SECONDS", 60)
    database = Database(tmp_path / "numbers.db")
    with closing(database.db), closing(database.other):
        yield database


def together(*writes):
    async def gather():
        outcomes = await asyncio.gather(*writes, return_exceptions=True)
        await asyncio.sleep(0)
        return outcomes

    return asyncio.run(gather())


def refuse():
    raise ValueError


def test_the_first_commits_at_once_and_the_rest_share_a_commit(database):
    assert together(*map(database.add, range(10))) == database.told == list(range(10))
    assert database.statements.count("COMMIT") == 2


def test_slow_steps_do_not_share_so_that_text_flows_between_them(database, monkeypatch):
    monkeypatch.setattr(sqlite_writer, "SHARED_SECONDS", -1)

    assert together(*map(database.add, range(5))) == list(range(5))
    assert database.statements.count("COMMIT") == 5


@pytest.mark.parametrize("seed", range(10))
def test_a_step_that_raises_is_undone_alone(seed, database):
    failing = set(random.Random(seed).sample(range(20), 6))

    outcomes = together(*(database.add(n, refuse) if n in failing else database.add(n) for n in range(20)))

    assert {n for n, outcome in enumerate(outcomes) if isinstance(outcome, ValueError)} == failing
    assert database.committed() == set(database.told) == set(range(20)) - failing


@pytest.mark.parametrize("fault", ["the commit fails", "SQLite undoes everything"])
def test_if_the_shared_transaction_is_lost_none_of_its_writes_succeeds(fault, database):
    def spoil():
        if fault == "the commit fails":
            database.fault = OSError("gone")
        else:
            database.db.execute("INSERT OR ROLLBACK INTO numbers VALUES (0)")

    first, *shared = together(database.add(0), database.add(1), database.add(2, spoil))

    assert first == 0
    assert [type(each) for each in shared] == [StoreError] * 2
    assert database.committed() == set(database.told) == {0}
    database.fault = None
    assert together(database.add(3)) == [3]


def test_a_write_that_is_cancelled_while_it_waits_is_not_made(database):
    async def cancel_one():
        tasks = [asyncio.ensure_future(database.add(n)) for n in range(3)]
        await asyncio.sleep(0)
        tasks[1].cancel()
        await asyncio.wait(tasks)

    asyncio.run(cancel_one())

    assert database.committed() == {0, 2}


def test_writes_wait_for_another_programs_lock_but_not_for_ever(database, monkeypatch):
    async def unlock():
        await asyncio.sleep(0.02)
        database.other.execute("COMMIT")

    monkeypatch.setattr(sqlite_writer, "LOCK_TIMEOUT", 60)
    database.other.execute("BEGIN IMMEDIATE")
    assert together(database.add(0), database.add(1), unlock()) == [0, 1, None]

    monkeypatch.setattr(sqlite_writer, "LOCK_TIMEOUT", 0.02)
    database.writer = SqliteWriter(database.db, database.check_files)
    database.other.execute("BEGIN IMMEDIATE")
    assert [type(each) for each in together(database.add(2), database.add(3))] == [StoreLockedError] * 2
