"""One worker: the agent port and nothing else."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import assert_never

from starlette.applications import Starlette
from starlette.types import Receive, Scope, Send

from checkrein.core.errors import SetupError, StoreError
from checkrein.core.held_keys import HeldKeys
from checkrein.core.masking import Masker
from checkrein.runs.model import Run
from checkrein.server.agent_side import AgentSide, tune_interpreter
from checkrein.server.auth import RequestCounts
from checkrein.server.http_server import HttpServer
from checkrein.server.landing_page import LandingPage
from checkrein.server.reloading import use_provider_key
from checkrein.server.webhooks.outbox import Outbox
from checkrein.server.webhooks.sender import has_messages
from checkrein.server.workers import messages
from checkrein.server.workers.accepting import FairAcceptor
from checkrein.server.workers.channel import Channel, ChannelClosedError
from checkrein.server.workers.configuration import Configuration, MirroredPolicies
from checkrein.server.workers.load_table import LoadTable
from checkrein.upstream.targets import parse_targets

log = logging.getLogger("checkrein")


async def work(row: int, end: socket.socket, listener: socket.socket, table: LoadTable) -> int:
    """Until told to drain, or until the main process ends. Returns the exit status."""
    logging.getLogger("checkrein.policies").disabled = True  # The main process has said it all.
    channel = await Channel.over(end)
    try:
        worker = AgentWorker(await channel.receive(), await channel.receive(), channel, row, listener, table)
        await worker.start()
    except Exception as error:  # The main process reports it, once for all its workers.
        channel.tell(messages.CannotStart(str(error) if isinstance(error, SetupError | StoreError) else repr(error)))
        await channel.close()
        return 1
    await worker.serve()
    return 0


class AgentWorker:
    def __init__(
        self,
        setup: messages.WorkerSetup,
        first: Configuration,
        channel: Channel,
        row: int,
        listener: socket.socket,
        table: LoadTable,
    ) -> None:
        settings, outbound_proxies = setup.settings, setup.outbound_proxies
        assert isinstance(setup.site.secrets, HeldKeys)
        self._channel, self._held_keys = channel, setup.site.secrets
        self._policies = MirroredPolicies(
            settings, setup.site, first, lambda reference: self._ask(messages.LoadPolicy(reference))
        )
        self._policies.record = lambda: self._ask(messages.RecordPolicies())
        targets = parse_targets(settings.upstream, outbound_proxies, first.provider_keys)
        side = AgentSide(settings, self._policies, targets, outbound_proxies, RequestCounts(table.requests, row))
        side.observers.append(self._on_commit)
        side.guard.notices.pass_on = lambda session, line: channel.tell(messages.NoticeForExec(session, line))
        # Stored as the main process's own, so that one sender keeps their order and heeds a Retry-After.
        outbox = Outbox(side.hooks, setup.console, settings.webhook_arguments, setup.main_replica)
        side.guard.store.before_commit = outbox.before_commit
        self._side, self._configuring = side, asyncio.Lock()
        self._server = HttpServer(self._dispatch, self._before_shutdown, takes_sockets=lambda scope: True)
        self._acceptor = FairAcceptor(self._server, listener, table, row)
        self._landing_page = LandingPage(settings, side.auth, side.hosts, setup.local_console_url)
        self._lifespan_app = Starlette(lifespan=self._lifespan)

    async def start(self) -> None:
        await self._side.jobs.start()
        self._side.start_translator()

    async def serve(self) -> None:
        listening = asyncio.create_task(self._channel.serve(self._handle))
        listening.add_done_callback(lambda task: self._drain())
        await self._server.serve([])

    async def _handle(self, message: messages.ToWorker) -> None:
        side = self._side
        match message:
            case Configuration():
                await self._follow(message)
            case messages.RunChanged():
                await side.jobs.hear_of(message.run)
            case messages.CatchUp():
                await side.jobs.catch_up()
            case messages.SendMetrics():
                self._send_metrics()
            case messages.FinishSnapshots():
                if side.guard.saver:
                    await side.guard.saver.finish_closing(message.runs)
            case messages.Drain():
                self._drain()
            case _:
                assert_never(message)

    async def _follow(self, configuration: Configuration) -> None:
        async with self._configuring:
            for name, key in configuration.provider_keys.items():
                use_provider_key(name, key, self._side.targets, self._held_keys)
            try:
                await self._policies.follow(configuration)
            except Exception as error:  # It must not go on under a policy that is no longer in force.
                log.error("A worker stops, since it cannot load a policy that is in force: %s", error)
                self._drain()

    async def _ask(self, message: messages.ToMain) -> None:
        try:
            await self._channel.ask(message)
        except ChannelClosedError:
            raise StoreError("the proxy's main process has ended") from None

    def _on_commit(self, run: Run, masker: Masker) -> None:
        if messages.RunChanged.is_due_for(run):
            self._channel.tell(messages.RunChanged(run.id))
        if has_messages(self._side.hooks, run):
            self._channel.tell(messages.WebhookDue())

    def _send_metrics(self) -> None:
        self._side.telemetry.catch_up()
        self._channel.tell(messages.MetricsReport(self._side.telemetry.metrics.own_counts()))

    def _drain(self) -> None:
        self._acceptor.stop()
        self._server.should_exit = True

    def _before_shutdown(self) -> None:
        self._acceptor.stop()
        self._side.guard.signals.close()

    async def _dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._lifespan_app(scope, receive, send)
        elif self._landing_page.is_asked_for(scope):
            await self._landing_page(scope, receive, send)
        else:
            await self._side.app(scope, receive, send)

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        jobs = asyncio.create_task(self._side.jobs.run(with_chores=False))
        with suppress(ChannelClosedError):
            await self._channel.ask(messages.Ready(self._side.guard.store.replica))
        tune_interpreter()
        if not self._server.should_exit:
            self._acceptor.start()
        yield
        jobs.cancel()
        await self._side.jobs.finish()
        await self._side.close()
        self._send_metrics()
        await self._channel.close()
