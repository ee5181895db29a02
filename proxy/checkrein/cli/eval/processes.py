"""Waiting for an agent that nobody attends, and leaving nothing of it running."""

import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

from checkrein.cli.exec.running import AgentProcess

GRACE = 2.0  # Seconds between asking an agent to end and killing it.
KEPT_BYTES = 64_000
_POLL_INTERVAL = 0.02
_PR_SET_CHILD_SUBREAPER = 36
_STOPPING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")


class StopSignal:
    """Inside the block, Ctrl-C and its like only set `number`, so that no clean-up is broken off halfway."""

    number = 0

    def __enter__(self) -> Self:
        numbers = [getattr(signal, name) for name in _STOPPING_SIGNALS if hasattr(signal, name)]
        self._handlers = {number: signal.getsignal(number) for number in numbers}
        for number, handler in self._handlers.items():
            if handler is not signal.SIG_IGN or number == signal.SIGINT:  # nohup ignores SIGHUP for us.
                signal.signal(number, self._note)
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _note(self, number: int, frame: object) -> None:
        self.number = number


class OutputTail:
    """A pipe for an agent's output, of which only the end is kept."""

    def __enter__(self) -> Self:
        reading, self.descriptor = os.pipe()
        self.kept = b""
        self._reader = threading.Thread(target=self._read, args=[reading], daemon=True)
        self._reader.start()
        return self

    def __exit__(self, *error: object) -> None:
        os.close(self.descriptor)
        self._reader.join(1)  # A process that escaped may still hold the pipe.

    def _read(self, reading: int) -> None:
        while chunk := os.read(reading, KEPT_BYTES):
            self.kept = (self.kept + chunk)[-KEPT_BYTES:]
        os.close(reading)


def wait_or_end(agent: AgentProcess, timeout: float, stop: StopSignal) -> int | None:
    """The exit code, or None if the agent had to be ended. Either way, its process group is gone afterwards."""
    try:
        _wait_until(lambda: agent.poll() is not None or bool(stop.number), timeout)
        return agent.poll()
    finally:
        _end_group(agent)


@contextmanager
def ending_strays() -> Iterator[None]:
    """Kills what was started in the block and left its process group, as coding agents' shell commands do.

    Only Linux can find such processes: it makes each our child when its own parent has ended.
    """
    if sys.platform != "linux":
        yield
        return
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    spared = _children()
    try:
        yield
    finally:
        while strays := _children() - spared:
            for pid in strays:
                try:
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)
                except OSError:  # It runs as another user.
                    spared.add(pid)


def _end_group(agent: AgentProcess) -> None:
    if sys.platform == "win32":
        if agent.poll() is None:
            subprocess.run(["taskkill", "/T", "/F", "/PID", str(agent.pid)], capture_output=True, check=False)
    else:
        if agent.poll() is None:
            _signal_group(agent, signal.SIGTERM)
            _wait_until(lambda: agent.poll() is not None, GRACE)
        _signal_group(agent, signal.SIGKILL)
    agent.wait()


def _signal_group(agent: AgentProcess, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(agent.pid, number)


def _wait_until(is_done: Callable[[], bool], timeout: float) -> None:
    deadline = time.monotonic() + timeout
    while not is_done() and time.monotonic() < deadline:
        time.sleep(_POLL_INTERVAL)


def _children() -> set[int]:
    found = set()
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # It has just ended.
            if int((folder / "stat").read_bytes().rpartition(b") ")[2].split()[1]) == os.getpid():
                found.add(int(folder.name))
    return found
