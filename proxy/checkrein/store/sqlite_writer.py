"""Transactions on SQLite, which concurrent turns share.

The first write in a round of the event loop commits at once. Those that come after it wait for the next round, so that
text flows in between, and then share one commit. No caller hears of its outcome before that commit.
"""

import asyncio
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from checkrein.core.errors import StoreError
from checkrein.runs.model import Run
from checkrein.store.base import LOCK_TIMEOUT, OnCommit, StoreLockedError, T
from checkrein.store.presence import is_busy

# A shared transaction takes no more writes once it has held up the event loop for this long.
SHARED_SECONDS = 0.003
SHORTEST_LOCK_POLL, LONGEST_LOCK_POLL = 0.001, 0.01

Step = Callable[[], tuple[T, list[Run]]]  # It returns its outcome, and the runs that it changed.


class _Write(NamedTuple):
    step: Step[Any]
    on_commit: OnCommit
    outcome: asyncio.Future[Any]
    queued_at: float


class SqliteWriter:
    def __init__(self, db: sqlite3.Connection, check_files: Callable[[], None]) -> None:
        self._db, self._check_files = db, check_files
        self._waiting: deque[_Write] = deque()
        self._is_scheduled = False

    async def write(self, step: Step[T], on_commit: OnCommit) -> T:
        loop = asyncio.get_running_loop()
        if not self._is_scheduled:
            self._is_scheduled = True
            loop.call_soon(self._next_round)
            if self._begin():
                outcome, changed = self._commit(step)
                for run in changed:
                    loop.call_soon(on_commit, run)  # Not now, so that the agent does not wait for telemetry.
                return outcome
        future: asyncio.Future[T] = loop.create_future()
        self._waiting.append(_Write(step, on_commit, future, time.monotonic()))
        return await future

    def _next_round(self) -> None:
        if not self._waiting:
            self._is_scheduled = False
            return
        loop, taken = asyncio.get_running_loop(), list[_Write]()
        try:
            if not self._begin():
                loop.call_later(self._give_up_on_the_late(), self._next_round)
                return
            results = self._commit(partial(self._run_waiting, taken))
        except Exception as error:
            for write in taken or [self._waiting.popleft()]:
                _fail(write, error)
        else:
            for write, (outcome, _) in results:
                write.outcome.set_result(outcome)
            for write, (_, changed) in results:
                for run in changed:
                    loop.call_soon(write.on_commit, run)
        loop.call_soon(self._next_round)

    def _run_waiting(self, taken: list[_Write]) -> list[tuple[_Write, tuple[Any, list[Run]]]]:
        """A step that raises is undone alone. Each write is added to `taken` before it is run."""
        results, deadline = [], time.monotonic() + SHARED_SECONDS
        while self._waiting and not (taken and time.monotonic() > deadline):
            taken.append(write := self._waiting.popleft())
            if write.outcome.cancelled():
                continue
            self._db.execute("SAVEPOINT step")
            try:
                results.append((write, write.step()))
            except Exception as error:
                if not self._db.in_transaction:  # After some faults, such as a full disk, SQLite undoes everything.
                    raise
                self._db.execute("ROLLBACK TO step")
                _fail(write, error)
            self._db.execute("RELEASE step")
        return results

    def _begin(self) -> bool:
        """False if another process has the lock."""
        try:
            self._db.execute("BEGIN IMMEDIATE")
        except sqlite3.Error as error:
            if is_busy(error):
                return False
            raise as_store_error(error) from error
        return True

    def _commit(self, work: Callable[[], T]) -> T:
        try:
            with self._db:
                outcome = work()
                self._check_files()
        except (sqlite3.Error, OSError) as error:
            raise as_store_error(error) from error
        return outcome

    def _give_up_on_the_late(self) -> float:
        """Returns the time until the next attempt, which grows with the wait, since most locks are held briefly."""
        now = time.monotonic()
        while self._waiting and now - self._waiting[0].queued_at > LOCK_TIMEOUT:
            _fail(self._waiting.popleft(), StoreLockedError("database is locked"))
        waited = now - self._waiting[0].queued_at if self._waiting else 0
        return min(max(waited / 4, SHORTEST_LOCK_POLL), LONGEST_LOCK_POLL)


def as_store_error(error: sqlite3.Error | OSError) -> StoreError:
    is_locked = isinstance(error, sqlite3.Error) and is_busy(error)
    return (StoreLockedError if is_locked else StoreError)(str(error))


def _fail(write: _Write, error: Exception) -> None:
    if not write.outcome.done():
        write.outcome.set_exception(as_store_error(error) if isinstance(error, sqlite3.Error | OSError) else error)
