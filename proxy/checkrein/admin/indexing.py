"""Bringing the index of runs up to date, in transactions short enough that no agent notices them."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeVar

from checkrein.guard.guard import Guard
from checkrein.guard.transactions import Transaction
from checkrein.store.repository import Repository

T = TypeVar("T")

RUNS_AT_ONCE, EVENTS_AT_ONCE = 50, 500
# A reader works out in memory what the index lacks. Beyond this, as after an upgrade, it waits for the index.
MOST_RUNS_BEHIND = 1000


async def index_runs(guard: Guard, for_seconds: float) -> None:
    deadline = time.monotonic() + for_seconds
    while True:
        due = await _runs_due(guard)
        for batch in _in_batches(due):
            await guard.commit(partial(_index, ids=batch))
            if time.monotonic() > deadline:
                return
        if len(due) < MOST_RUNS_BEHIND:
            return


async def read_indexed(guard: Guard, query: Callable[[Repository], T]) -> T:
    while len(due := await _runs_due(guard)) == MOST_RUNS_BEHIND:
        for batch in _in_batches(due):
            await guard.commit(partial(_index, ids=batch))
    return await guard.store.read(query)


async def _runs_due(guard: Guard) -> dict[str, int]:
    return await guard.store.look_up(lambda repo: repo.runs_to_index(time.time(), MOST_RUNS_BEHIND))


def _index(tx: Transaction, ids: list[str]) -> None:
    tx.repo.index_runs(ids, tx.now)


def _in_batches(due: dict[str, int]) -> Iterator[list[str]]:
    """`due` says how many events each run's entry lacks."""
    batch: list[str] = []
    events = 0
    for id, lacking in due.items():
        batch.append(id)
        if (events := events + lacking) >= EVENTS_AT_ONCE or len(batch) == RUNS_AT_ONCE:
            yield batch
            batch, events = [], 0
    if batch:
        yield batch
