"""The time as a proxy in a thread reads it, so that no test has to be quicker than a limit that it has set."""

import itertools
import re
import sys
import time
from contextlib import contextmanager


class Clock:
    """Stands in for the `time` module, and stands still unless a test moves it.

    The event loop's timers keep real time. So after `advance`, what the proxy polls for happens at its next round, and
    what it sleeps for happens when it wakes.
    """

    def __init__(self):
        self._wall, self._monotonic = time.time(), time.monotonic()
        self._passed = lambda: 0.0
        self._readings = itertools.count()

    def install(self, monkeypatch):
        for name, module in list(sys.modules.items()):
            # The store only times its waits for locks, which have to end.
            if re.match(r"checkrein\.(?!store)", name) and vars(module).get("time") is time:
                monkeypatch.setattr(module, "time", self)

    def advance(self, seconds):
        passed = self._passed() + seconds
        self._passed = lambda: passed

    @contextmanager
    def running(self):
        zero = time.monotonic() - self._passed()
        self._passed = lambda: time.monotonic() - zero
        try:
            yield
        finally:
            self.advance(0)

    def time(self):
        return self._wall + self._passed() + next(self._readings) * 1e-6  # Ids and lists are ordered by it.

    def monotonic(self):
        return self._monotonic + self._passed()

    def __getattr__(self, name):
        return getattr(time, name)
