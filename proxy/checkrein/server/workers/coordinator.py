"""The main process's side of the channels: keeping every worker in step with it, and with each other."""

import asyncio
import socket
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import ParamSpec, assert_never

import uvicorn

from checkrein.core.errors import StoreError
from checkrein.core.masking import Masker
from checkrein.runs.model import Run
from checkrein.server.agent_side import AgentSide
from checkrein.server.workers import messages
from checkrein.server.workers.channel import ChannelClosedError
from checkrein.server.workers.configuration import Configuration
from checkrein.server.workers.load_table import LoadTable
from checkrein.server.workers.pool import WorkerPool, WorkerProcess

# A worker that is slower than this holds up no operator. It still gets the message, before any later one.
PATIENCE = 2.0
POLL = 2.0
# Counted in polls, so that a machine that has slept does not take its workers for stuck.
STUCK_AFTER_POLLS = 30

P = ParamSpec("P")


class Coordinator:
    def __init__(
        self,
        side: AgentSide,
        server: uvicorn.Server,
        setup: messages.WorkerSetup,
        listener: socket.socket,
        table: LoadTable,
        on_webhook_due: Callable[[], None],
    ) -> None:
        self._side, self._setup, self._on_webhook_due = side, setup, on_webhook_due
        self.pool = WorkerPool(setup.settings.workers, listener, table, self, lambda: server.should_exit)
        self._sent: dict[WorkerProcess, tuple[Configuration, asyncio.Task[None], float]] = {}
        self._missed_polls: dict[WorkerProcess, int] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        side.observers.append(self._on_commit)
        if side.guard.saver:
            side.guard.saver.finish_elsewhere = self._finish_snapshots

    @property
    def is_serving(self) -> bool:
        """A worker that hangs is listed as accepting until it is killed, so it must also have answered."""
        return any(worker not in self._missed_polls for worker in self.pool.accepting)

    async def run(self) -> None:
        """Collecting metrics between scrapes bounds what a killed worker takes with it, and finds a stuck one."""
        while True:
            await asyncio.sleep(POLL)
            self.send_configuration()
            for worker in await self.collect_metrics():
                self._missed_polls[worker] = self._missed_polls.get(worker, 0) + 1
                if self._missed_polls[worker] >= STUCK_AFTER_POLLS and worker.is_serving:
                    worker.kill("it stopped answering")

    async def collect_metrics(self) -> list[WorkerProcess]:
        """Returns those that were too slow, whose last report stands."""
        return await self._ask_all(messages.SendMetrics(), PATIENCE)

    async def catch_up(self) -> None:
        await self._ask_all(messages.CatchUp(), PATIENCE)

    def send_configuration(self) -> None:
        now = self._configuration()
        for worker in self.pool.started:
            if worker not in self._sent or self._sent[worker][0] != now:
                self._sent[worker] = now, self._ask(worker, now), time.monotonic() + PATIENCE

    async def wait_until_configured(self) -> None:
        self.send_configuration()
        for _, answer, deadline in list(self._sent.values()):
            if not answer.done() and (seconds := deadline - time.monotonic()) > 0:
                await asyncio.wait([answer], timeout=seconds)

    def sharing_after(self, on_load: Callable[P, None]) -> Callable[P, None]:
        """`on_load`, which any thread may call, and then `send_configuration`."""
        loop = asyncio.get_running_loop()

        def note_and_share(*args: P.args, **kwargs: P.kwargs) -> None:
            on_load(*args, **kwargs)
            with suppress(RuntimeError):  # A watcher's thread can outlast the loop.
                loop.call_soon_threadsafe(self.send_configuration)

        return note_and_share

    def greet(self, worker: WorkerProcess) -> None:
        worker.channel.tell(self._setup)
        worker.channel.tell(self._configuration())

    async def handle(self, worker: WorkerProcess, message: messages.ToMain) -> None:
        guard = self._side.guard
        match message:
            case messages.Ready():
                worker.replica = message.replica
                await self._configure(worker)
                await self._ask(worker, messages.CatchUp())
            case messages.RunChanged():
                self._tell((each for each in self.pool.started if each is not worker), message)
                await self._side.jobs.hear_of(message.run)
            case messages.MetricsReport():
                self._missed_polls.pop(worker, None)
                self._side.telemetry.metrics.of_workers.note(worker.row, message.families)
            case messages.LoadPolicy():
                await guard.policies.named_by_a_key(message.reference)
                await self._configure(worker)
            case messages.RecordPolicies():
                assert guard.policies.record
                await guard.policies.record()
            case messages.NoticeForExec():
                guard.notices.add(message.session, message.line)
            case messages.WebhookDue():
                self._on_webhook_due()
            case _:
                assert_never(message)

    def on_exit(self, worker: WorkerProcess) -> None:
        self._side.telemetry.metrics.of_workers.retire(worker.row)
        self._sent.pop(worker, None)
        self._missed_polls.pop(worker, None)

    async def make_way_for_a_successor(self, worker: WorkerProcess) -> None:
        """Frees its holds and claims. If our SQLite file is gone this fails, and no worker makes an empty one."""
        await self._side.guard.commit(lambda tx: tx.repo.forget_replica(worker.replica))

    def _configuration(self) -> Configuration:
        return Configuration.in_force(self._side.guard.policies, self._side.targets)

    async def _configure(self, worker: WorkerProcess) -> None:
        self.send_configuration()
        if sent := self._sent.get(worker):
            await asyncio.shield(sent[1])

    def _on_commit(self, run: Run, masker: Masker) -> None:
        if messages.RunChanged.is_due_for(run):
            self._tell(self.pool.started, messages.RunChanged(run.id))

    async def _finish_snapshots(self, runs: list[str]) -> None:
        await self._ask_all(messages.FinishSnapshots(runs), None)

    def _tell(self, workers: Iterable[WorkerProcess], message: messages.ToWorker) -> None:
        for worker in workers:
            worker.channel.tell(message)

    async def _ask_all(self, message: messages.ToWorker, seconds: float | None) -> list[WorkerProcess]:
        """Returns those that have not answered in time."""
        if answers := {worker: self._ask(worker, message) for worker in self.pool.started}:
            await asyncio.wait(answers.values(), timeout=seconds)
        return [worker for worker, answer in answers.items() if not answer.done()]

    def _ask(self, worker: WorkerProcess, message: messages.ToWorker) -> asyncio.Task[None]:
        async def ask() -> None:
            with suppress(ChannelClosedError, StoreError):  # The pool reports the one, and background jobs the other.
                await worker.channel.ask(message)

        self._tasks.add(task := asyncio.create_task(ask()))
        task.add_done_callback(self._tasks.discard)
        return task
