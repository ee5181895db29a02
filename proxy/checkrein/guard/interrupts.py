"""Ending a block from outside, with an error of its own."""

import asyncio
from collections.abc import Callable
from types import TracebackType

Interrupt = Callable[[], None]
StopWatching = Callable[[], object]


class Interruptible:
    """`watch` is given a function that ends the block with `error`, at its next wait.

    Each turn has two of these, and `asynccontextmanager` would cost several times as much.
    """

    def __init__(self, error: type[Exception], watch: Callable[[Interrupt], StopWatching]) -> None:
        self._error, self._watch = error, watch
        # A timeout is asyncio's one way to interrupt a block and tell that apart from being cancelled.
        self._timeout = asyncio.Timeout(None)

    async def __aenter__(self) -> None:
        await self._timeout.__aenter__()
        self._is_inside = True
        self._stop_watching = self._watch(self._interrupt)

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._is_inside = False
        self._stop_watching()
        try:
            await self._timeout.__aexit__(kind, error, trace)
        except TimeoutError:
            raise self._error from None
        if isinstance(error, TimeoutError) and self._timeout.expired():
            raise self._error from None

    def _interrupt(self) -> None:
        if self._is_inside and not self._timeout.expired():
            self._timeout.reschedule(0)
