"""The order in which waiting transactions reach the store."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from copy import copy

from checkrein.core.errors import StoreError

KEYLESS_AT_ONCE = 6


class OnePerTick:
    """Of a crowd of transactions, one runs in each round of the event loop, so that text flows between them."""

    def __init__(self) -> None:
        self._lock = asyncio.Lock()

    async def wait(self) -> None:
        await self._lock.acquire()
        asyncio.get_running_loop().call_soon(self._lock.release)


class KeyQueue:
    """Where one key's transactions wait, so that the store sees each busy key in turn.

    They go one at a time: all write the key's usage, so of two at once on PostgreSQL, one would be run again anyway.
    The wait has no deadline while the queue moves, since a store that is merely busy is not unavailable.
    """

    def __init__(self, key: str, within: "KeyQueue | None" = None) -> None:
        """`within` is the queue of its team, whose usage all the team's keys write."""
        self._within = within
        self._places = asyncio.Semaphore(1 if key else KEYLESS_AT_ONCE)
        self._failures = self._failures_in_a_row = 0
        self._last_failure = StoreError()

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        failures_before = self._failures
        async with self._places:
            # The store is down, and each of those who waited must not take its own time to find that out.
            if self._failures_in_a_row > 1 and self._failures > failures_before:
                raise copy(self._last_failure)
            try:
                async with self._within.place() if self._within else nullcontext():
                    yield
            except StoreError as error:
                self._failures += 1
                self._failures_in_a_row += 1
                self._last_failure = copy(error)  # Without its traceback, which holds a request's body.
                raise
            self._failures_in_a_row = 0
