"""How a request that is waiting learns that something was committed. Nothing here polls on its own behalf."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from checkrein.core.errors import Cause, ProxyError
from checkrein.guard.interrupts import Interrupt, Interruptible, StopWatching
from checkrein.runs.model import Run
from checkrein.runs.states import State

Listener = Callable[[Run], None]


class CancelledRunError(Exception):
    """An operator cancelled the run."""


class Signals:
    def __init__(self) -> None:
        self._listeners: defaultdict[str, list[Listener]] = defaultdict(list)
        self.seen: dict[str, int] = {}  # For each run with a listener, the last event that it was told of.
        self.is_paused = False
        self.unpaused_or_closing = asyncio.Event()
        self.seconds_paused = self._paused_at = 0.0
        self.is_closing = False
        self._woken_by_closing: set[asyncio.Event] = set()

    def on_commit(self, run: Run) -> None:
        if self.seen.get(run.id, run.seq) < run.seq:
            self.seen[run.id] = run.seq
            for listener in list(self._listeners[run.id]):
                listener(run)

    def set_paused(self, paused: bool) -> None:
        if paused and not self.is_paused:
            self._paused_at = time.monotonic()
            if not self.is_closing:
                self.unpaused_or_closing.clear()
        elif self.is_paused and not paused:
            self.seconds_paused += time.monotonic() - self._paused_at
            self.unpaused_or_closing.set()
        self.is_paused = paused

    def refuse_if_paused(self) -> None:
        if self.is_closing and self.is_paused:
            raise ProxyError(Cause.UNAVAILABLE, "The proxy is shutting down while agents are paused. Try again.")

    def close(self) -> None:
        self.is_closing = True
        self.unpaused_or_closing.set()
        for event in self._woken_by_closing:
            event.set()

    @contextmanager
    def waking_on_close(self, event: asyncio.Event) -> Iterator[None]:
        self._woken_by_closing.add(event)
        try:
            yield
        finally:
            self._woken_by_closing.discard(event)

    @contextmanager
    def listening(self, run_id: str, listener: Listener) -> Iterator[None]:
        self.add_listener(run_id, listener)
        try:
            yield
        finally:
            self.remove_listener(run_id, listener)

    def until_cancelled(self, run_id: str) -> Interruptible:
        return Interruptible(CancelledRunError, _CancellationWatch(self, run_id).start)

    def add_listener(self, run_id: str, listener: Listener) -> None:
        self._listeners[run_id].append(listener)
        self.seen.setdefault(run_id, 0)

    def remove_listener(self, run_id: str, listener: Listener) -> None:
        self._listeners[run_id].remove(listener)
        if not self._listeners[run_id]:
            del self._listeners[run_id], self.seen[run_id]


class _CancellationWatch:
    """Every stream has one for as long as it lasts, and closures would take more memory."""

    __slots__ = ("_interrupt", "_run_id", "_signals")

    def __init__(self, signals: Signals, run_id: str) -> None:
        self._signals, self._run_id = signals, run_id

    def start(self, interrupt: Interrupt) -> StopWatching:
        self._interrupt = interrupt
        self._signals.add_listener(self._run_id, self)
        return self._stop

    def __call__(self, run: Run) -> None:
        if run.state is State.CANCELLED:
            self._interrupt()

    def _stop(self) -> None:
        self._signals.remove_listener(self._run_id, self)
