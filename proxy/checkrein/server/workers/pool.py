"""Starting the workers, replacing those that end, and stopping them."""

import asyncio
import logging
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Protocol

from checkrein.core.errors import SetupError, StoreError
from checkrein.server.http_server import SHUTDOWN_TIMEOUT
from checkrein.server.workers.channel import Channel
from checkrein.server.workers.load_table import NOT_ACCEPTING, LoadTable
from checkrein.server.workers.messages import CannotStart, Drain, Ready

START_TIMEOUT = 120
EXIT_TIMEOUT = 10
FIRST_DELAY, LONGEST_DELAY = 0.1, 10.0
HEALTHY_AFTER = 10.0  # A worker that lasted this long is replaced after the first delay.

log = logging.getLogger("checkrein")


@dataclass(eq=False)
class WorkerProcess:
    row: int  # In the load table, and its number in the log.
    process: subprocess.Popen[bytes]
    channel: Channel
    replica: str = ""  # Known once it has started.
    is_serving: bool = False
    failure: str = ""

    def kill(self, cause: str) -> None:
        self.failure = cause
        self.process.kill()


class PoolOwner(Protocol):
    def greet(self, worker: WorkerProcess) -> None: ...

    async def handle(self, worker: WorkerProcess, message: Any) -> Any: ...

    def on_exit(self, worker: WorkerProcess) -> None: ...

    async def make_way_for_a_successor(self, worker: WorkerProcess) -> None:
        """Raises StoreError if none should be started yet."""


class WorkerPool:
    """Workers are new interpreters. A fork would share this process's threads, locks and connections to the store."""

    def __init__(
        self, size: int, listener: socket.socket, table: LoadTable, owner: PoolOwner, is_stopping: Callable[[], bool]
    ) -> None:
        self._size, self._listener, self._table = size, listener, table
        self._owner, self._is_stopping = owner, is_stopping
        self._workers: dict[int, WorkerProcess] = {}
        self._keepers: dict[int, asyncio.Task[None]] = {}
        self._has_started = False

    @property
    def started(self) -> list[WorkerProcess]:
        return [worker for worker in self._workers.values() if worker.replica]

    @property
    def accepting(self) -> list[WorkerProcess]:
        """Those that take new connections, which one that is starting or draining does not."""
        return [worker for row, worker in self._workers.items() if self._table.connections[row] != NOT_ACCEPTING]

    async def __aenter__(self) -> None:
        """Returns once all are serving, or the proxy is told to stop. Raises SetupError if one cannot start."""
        self._keepers = {row: asyncio.create_task(self._keep_one_running(row)) for row in range(1, self._size + 1)}
        try:
            while len(self.accepting) < self._size and not self._is_stopping():
                ended, _ = await asyncio.wait(self._keepers.values(), timeout=0.01)
                for keeper in ended:
                    keeper.result()
        except BaseException:
            await self.__aexit__()
            raise
        self._has_started = True

    async def __aexit__(self, *error: object) -> None:
        """Kills any that are left."""
        for keeper in self._keepers.values():
            keeper.cancel()
        await asyncio.gather(*self._keepers.values(), return_exceptions=True)

    def drain(self) -> None:
        self._listener.close()
        for row, keeper in self._keepers.items():
            if not (worker := self._workers.get(row)):
                keeper.cancel()
            elif worker.replica:
                worker.channel.tell(Drain())
            else:
                worker.process.kill()

    async def wait_until_drained(self, is_forced: Callable[[], bool]) -> None:
        deadline = time.monotonic() + SHUTDOWN_TIMEOUT + EXIT_TIMEOUT / 2
        while self._workers and time.monotonic() < deadline and not is_forced():
            await asyncio.wait(self._keepers.values(), timeout=0.1)

    async def _keep_one_running(self, row: int) -> None:
        delay, last_complaint = FIRST_DELAY, ""
        worker: WorkerProcess | None = None
        while not self._is_stopping():
            began, has_served = time.monotonic(), False
            try:
                if worker:
                    await self._owner.make_way_for_a_successor(worker)
                worker = await self._run(row)
                cause, has_served = worker.failure or _describe_exit(worker.process.returncode), worker.is_serving
            except StoreError as error:
                cause = f"the store failed: {error}"
            except OSError as error:
                cause = error.strerror or str(error)
            if self._is_stopping():
                return
            cause = cause.rstrip(".")
            if not self._has_started:
                raise SetupError(f"A worker could not start: {cause}. To serve from one process, give --workers 1.")
            if has_served:
                log.error("Worker %d has ended, and is being replaced: %s.", row, cause)
            elif cause != last_complaint:
                log.error("Worker %d could not start, and will be tried again: %s.", row, cause)
            last_complaint = "" if has_served else cause
            if worker and has_served:
                with suppress(StoreError):  # Its agents retry now, and must find their idempotency keys free.
                    await self._owner.make_way_for_a_successor(worker)
            if has_served and time.monotonic() - began > HEALTHY_AFTER:
                delay = FIRST_DELAY
            await asyncio.sleep(delay)
            delay = min(2 * delay, LONGEST_DELAY)

    async def _run(self, row: int) -> WorkerProcess:
        """One worker, from its start to its end."""
        ours, theirs = socket.socketpair()
        with theirs:
            channel = await Channel.over(ours)
            try:
                worker = self._workers[row] = WorkerProcess(row, self._spawn(row, theirs), channel)
            except OSError:
                await channel.close()
                raise
        too_slow = asyncio.get_running_loop().call_later(START_TIMEOUT, _kill_unless_serving, worker)
        try:
            self._owner.greet(worker)
            await channel.serve(self._handler_for(worker))
            with suppress(subprocess.TimeoutExpired):
                await asyncio.to_thread(worker.process.wait, EXIT_TIMEOUT)
        finally:
            too_slow.cancel()
            worker.process.kill()
            worker.process.wait()
            del self._workers[row]
            self._table.clear(row)
            self._owner.on_exit(worker)
        return worker

    def _spawn(self, row: int, channel: socket.socket) -> subprocess.Popen[bytes]:
        descriptors = (channel.fileno(), self._listener.fileno(), self._table.descriptor)
        command = [sys.executable, "-P", "-m", "checkrein.cli.worker", *map(str, (row, *descriptors))]
        # Ctrl-C reaches the whole process group, and only we are to count it. A child inherits what is blocked.
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=descriptors)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def _handler_for(self, worker: WorkerProcess) -> Callable[[Any], Awaitable[Any]]:
        async def handle(message: Any) -> Any:
            if isinstance(message, CannotStart):
                worker.failure = message.cause
                return None
            answer = await self._owner.handle(worker, message)
            if isinstance(message, Ready):
                worker.is_serving = True
                if self._has_started:
                    log.info("Worker %d is serving again, as process %d.", worker.row, worker.process.pid)
            return answer

        return handle


def _kill_unless_serving(worker: WorkerProcess) -> None:
    if not worker.is_serving:
        worker.kill(f"it was not ready after {START_TIMEOUT} s")


def _describe_exit(status: int) -> str:
    return f"it got signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"its exit status was {status}"
