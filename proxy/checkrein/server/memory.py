"""A bound on the memory that the bodies of all requests in flight take together."""

import asyncio
from contextlib import suppress
from typing import Self

from checkrein.core.errors import Cause, ProxyError

LONGEST_WAIT = 30


class MemoryPool:
    """A body must leave room for smaller ones, so large requests that are slow or held never shut out the rest."""

    def __init__(self, capacity: int) -> None:
        # These three add up to the capacity, so waiting requests cannot deadlock on the memory that they hold.
        self.max_reservation = capacity * 3 // 4
        self._max_headroom = self._max_held_by_waiters = capacity // 8
        self._free, self._held_by_waiters = capacity, 0
        self._waiters: dict[MemoryReservation, tuple[int, asyncio.Event]] = {}

    async def grow(self, reservation: "MemoryReservation", size: int) -> None:
        """Waits for room, or raises ProxyError."""
        size = min(size, self.max_reservation)
        if size > reservation.size and not (self._try_grow(reservation, size) or await self._wait(reservation, size)):
            raise ProxyError(Cause.UNAVAILABLE, "The proxy has no memory free for a request of this size. Try again.")

    def can_spare(self, size: int) -> bool:
        """Whether three quarters of the pool would still be free."""
        return self._free - size >= self.max_reservation

    def release(self, reservation: "MemoryReservation") -> None:
        self._free += reservation.size
        reservation.size = 0
        for waiter, (size, granted) in self._waiters.items():
            if not granted.is_set() and self._try_grow(waiter, size):
                granted.set()

    def _try_grow(self, reservation: "MemoryReservation", size: int) -> bool:
        left = self._free + reservation.size - size
        if left < min(8 * size, self._max_headroom):
            return False
        self._free, reservation.size = left, size
        return True

    async def _wait(self, reservation: "MemoryReservation", size: int) -> bool:
        held, granted = reservation.size, asyncio.Event()
        if self._held_by_waiters + held > self._max_held_by_waiters:
            return False
        self._held_by_waiters += held
        self._waiters[reservation] = size, granted
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(granted.wait(), LONGEST_WAIT)
        finally:
            self._held_by_waiters -= held
            del self._waiters[reservation]
        return granted.is_set()


class MemoryReservation:
    """One request's part of the pool, which is released at the end of its `with` block."""

    def __init__(self, pool: MemoryPool) -> None:
        self._pool, self.size, self.limit = pool, 0, pool.max_reservation

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._pool.release(self)

    def can_spare(self, size: int) -> bool:
        return self._pool.can_spare(size - self.size)

    async def grow_to(self, size: int) -> None:
        await self._pool.grow(self, size)
