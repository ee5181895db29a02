"""The order in which waiting transactions reach the store."""

import asyncio
from collections.abc import Awaitable, Callable
from copy import copy
from typing import TypeVar

from checkrein.core.errors import StoreError

T = TypeVar("T")


class KeyQueue:
    """Where one key's transactions wait, so that the store sees each busy key in turn.

    The wait has no deadline while the queue moves, since a store that is merely busy is not unavailable.
    """

    def __init__(self, at_once: int, within: "KeyQueue | None" = None) -> None:
        """`within` is the queue of its team, whose usage all the team's keys write."""
        self._within = within
        self._places = asyncio.Semaphore(at_once)
        self._failures = self._failures_in_a_row = 0
        self._last_failure = StoreError()

    async def run(self, transaction: Callable[[], Awaitable[T]]) -> T:
        failures_before = self._failures
        async with self._places:
            # The store is down, and each of those who waited must not take its own time to find that out.
            if self._failures_in_a_row > 1 and self._failures > failures_before:
                raise copy(self._last_failure)
            try:
                outcome = await (self._within.run(transaction) if self._within else transaction())
            except StoreError as error:
                self._failures += 1
                self._failures_in_a_row += 1
                self._last_failure = copy(error)  # Without its traceback, which holds a request's body.
                raise
            self._failures_in_a_row = 0
            return outcome
