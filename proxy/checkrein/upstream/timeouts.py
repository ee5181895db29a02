"""How long a provider may be silent, and how long it may go on."""

import asyncio
import time
from types import TracebackType
from typing import NamedTuple, Self


class Timeouts(NamedTuple):
    silence: float
    longest: float

    def watching(self) -> "Activity":
        return Activity(self)


class Activity:
    """Ends its block with TimeoutError. aiohttp's own timeouts would set a new timer for every piece of a stream."""

    last: float  # When the provider was last heard from, on the monotonic clock.

    def __init__(self, limits: Timeouts) -> None:
        self._limits, self._timeout = limits, asyncio.Timeout(None)

    async def __aenter__(self) -> Self:
        await self._timeout.__aenter__()
        self.last = self._began = time.monotonic()
        self._timer = asyncio.get_running_loop().call_later(min(self._limits), self._check)
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._timer.cancel()
        await self._timeout.__aexit__(kind, error, trace)

    def _check(self) -> None:
        silence, longest = self._limits
        if (left := min(self.last + silence, self._began + longest) - time.monotonic()) > 0:
            self._timer = asyncio.get_running_loop().call_later(left, self._check)
        else:
            self._timeout.reschedule(0)
