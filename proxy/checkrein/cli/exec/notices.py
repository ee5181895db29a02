"""Telling the person at once what the agent's own output would not show."""

import threading
from collections import Counter
from contextlib import suppress

import click

from checkrein.core.text import printable

MAX_NOTICES = 200


class Notices:
    """One that repeats is shown the first time, and then for the tenth, the hundredth and so on."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._lock = threading.Lock()

    def tell(self, notice: str) -> None:
        line = printable(notice, 1000)
        with self._lock, suppress(OSError):  # The terminal may be gone.
            if line not in self._counts and len(self._counts) >= MAX_NOTICES:
                line = "further notices are not shown. They are among the run's events."
            self._counts[line] += 1
            times = self._counts[line]
            if str(times).rstrip("0") == "1":
                click.echo(f"checkrein: {line}" + (f" ({times} times)" if times > 1 else ""), err=True)
