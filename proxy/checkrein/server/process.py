"""Putting the parts together and serving them."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from starlette.applications import Starlette
from starlette.types import Receive, Scope, Send

from checkrein.admin.api.services import AdminServices
from checkrein.admin.app import admin_app
from checkrein.admin.auth import AdminAuth
from checkrein.admin.policy_history import PolicyHistory
from checkrein.admin.single_sign_on import SingleSignOn
from checkrein.core.held_keys import HeldKeys
from checkrein.guard.launches.connections import ConnectionGuard
from checkrein.guard.policies import Policies
from checkrein.sandbox.forward_proxy import resolve
from checkrein.server.agent_side import AgentSide, tune_interpreter
from checkrein.server.auth import RequestCounts
from checkrein.server.config_checks import check_config, check_teams, refuse_one_port_for_both, refuse_to_lend_keys
from checkrein.server.http_server import HttpServer
from checkrein.server.landing_page import LandingPage
from checkrein.server.reloading import ProviderKeysReloader, TeamsReloader
from checkrein.server.sandboxes import Sandboxes
from checkrein.server.settings import Settings, read_config
from checkrein.server.sockets import Listener, allow_many_connections, http_url
from checkrein.server.webhooks.messages import ConsoleAddress
from checkrein.server.webhooks.outbox import Outbox
from checkrein.server.webhooks.sender import WebhookSender
from checkrein.server.workers.load_table import MAIN, LoadTable
from checkrein.upstream.credentials import read_provider_keys
from checkrein.upstream.targets import parse_targets

if TYPE_CHECKING:
    from checkrein.server.workers.coordinator import Coordinator


class Proxy:
    """What is wrong with its settings is a SetupError from the constructor."""

    def __init__(
        self,
        settings: Settings,
        admin_token: Callable[[], str],
        outbound_proxies: bool = True,
        temporary: bool = False,
        config: Path | None = None,
    ) -> None:
        """`config` is the file that the settings came from, which is watched and which a sandbox must protect."""
        # A temporary proxy is handed its settings, and a pipe can be read only once.
        config_file = read_config(config) if config and not temporary and config.is_file() else None
        if config_file:
            check_config(config_file, settings)
        self.targets = parse_targets(settings.upstream, outbound_proxies, read_provider_keys(settings.provider_key))
        single_sign_on = SingleSignOn(settings.sso_header, settings.sso_proxy)
        held_keys = HeldKeys({name: target.key for name, target in self.targets.items()})
        agents = Listener(settings.host, settings.port, "--port")
        admins = Listener(settings.host, settings.admin_port, "--admin-port")
        site = settings.site._replace(
            secrets=held_keys, agent_port=agents.port, admin_port=admins.port, upstreams=tuple(self.targets)
        )
        check_teams(config_file, settings, site)
        policies = Policies(settings.policy, site, settings.teams_by_name, settings.baseline)
        table = LoadTable.create(settings.workers) if settings.workers > 1 else None
        counts = RequestCounts(table.requests, MAIN) if table else None
        side = self._side = AgentSide(settings, policies, self.targets, outbound_proxies, counts)
        allow_many_connections(settings.max_requests)  # Workers inherit the limit.
        self.guard, self.telemetry, self.sidecar, store = side.guard, side.telemetry, side.sidecar, side.guard.store
        self._webhooks = WebhookSender(side.hooks, self.telemetry.metrics.note_webhook)
        side.observers.append(self._webhooks.on_commit)
        self._reloaders = [
            TeamsReloader(config_file, self.guard, site),
            ProviderKeysReloader(settings.provider_key, self.targets, held_keys),
        ]
        self._refuse_to_lend_keys(settings.host)
        refuse_one_port_for_both(settings)
        self._sockets, self.admin_port = [agents.socket, admins.socket], admins.port
        self.agent_url, self.admin_url = (http_url(*each.getsockname()[:2]) for each in self._sockets)
        console = ConsoleAddress(settings.console_url or self._local_console_url, bool(settings.console_url))
        store.before_commit = Outbox(side.hooks, console, settings.webhook_arguments, store.replica).before_commit
        self._admin_auth = AdminAuth(admin_token(), side.keyring, store, single_sign_on)
        self._server = HttpServer(self._dispatch, self._before_shutdown, lambda scope: not self._is_for_admin(scope))
        upstreams = [(each.base.raw_host or "", each.base.port or 0) for each in self.targets.values()]
        connections = ConnectionGuard(self.guard, upstreams, resolve)
        sandboxes = Sandboxes(self._server, side.app, connections, store, (agents.port, admins.port), settings, config)
        self._history = PolicyHistory(self.guard, side.keyring)
        self.telemetry.metrics.policy_current.set_function(self._history.are_all_current)
        services = AdminServices(self.guard, side.keyring, self.telemetry, sandboxes, self._history, side.snapshots)
        self._admin_app = admin_app(services, self._admin_auth, side.hosts, agents.port, temporary)
        self._landing_page = LandingPage(settings, side.auth, side.hosts, self._local_console_url)
        self._lifespan_app = Starlette(lifespan=self._lifespan)
        self._workers: Coordinator | None = None
        if table:
            # A proxy with no workers need not spend its start-up on these.
            from checkrein.server.workers import admin_port, coordinator
            from checkrein.server.workers.messages import WorkerSetup

            setup = WorkerSetup(settings, site, console, self._local_console_url, store.replica, outbound_proxies)
            self._sockets.remove(agents.socket)
            self._workers = coordinator.Coordinator(
                side, self._server, setup, agents.socket, table, self._webhooks.wake
            )
            self._admin_app = admin_port.WorkersMiddleware(self._admin_app, self._workers)

    def console_link(self) -> str:
        return self._admin_auth.signer.make_link(self._local_console_url)

    @property
    def _local_console_url(self) -> str:
        return self.admin_url.replace("//0.0.0.0", "//127.0.0.1").replace("//[::]", "//[::1]")

    def run(self, on_ready: Callable[[], None] = lambda: None) -> None:
        """Serve on the fastest event loop there is, until a signal."""
        tune_interpreter()
        with asyncio.Runner(loop_factory=self._server.config.get_loop_factory()) as runner:
            runner.run(self.serve(on_ready))

    async def serve(self, on_ready: Callable[[], None] = lambda: None) -> None:
        """Serve on the caller's event loop, until `stop`. Raises SetupError if a worker cannot start."""
        async with self._workers.pool if self._workers else nullcontext():
            on_ready()
            await self._server.serve(self._sockets)

    def stop(self) -> None:
        self._server.should_exit = True

    def _refuse_to_lend_keys(self, host: str) -> None:
        with self.guard.store.session() as repo:
            self._side.keyring.refresh(repo)
        refuse_to_lend_keys(self.targets.values(), host, self._side.auth.requires_a_key)

    def _is_for_admin(self, scope: Mapping[str, Any]) -> bool:
        return bool(scope["server"][1] == self.admin_port)

    async def _dispatch(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._lifespan_app(scope, receive, send)
        elif self._is_for_admin(scope):
            await self._admin_app(scope, receive, send)
        elif self._landing_page.is_asked_for(scope):
            await self._landing_page(scope, receive, send)
        else:
            await self._side.app(scope, receive, send)

    def _before_shutdown(self) -> None:
        self.guard.signals.close()
        if self._workers:
            self._workers.pool.drain()

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        side, workers, metrics = self._side, self._workers, self.telemetry.metrics
        await side.jobs.start()
        await self._history.catch_up()
        on_policy_load, on_reload = metrics.note_policy_load, metrics.note_reload
        jobs = [side.jobs.run(), self._history.run(), self._webhooks.run(self.guard)]
        if workers:
            on_policy_load, on_reload = workers.sharing_after(on_policy_load), workers.sharing_after(on_reload)
            jobs.append(workers.run())
        else:
            side.start_translator()
        self.guard.policies.start_watching(on_policy_load)
        tasks = list(map(asyncio.create_task, [*jobs, *(each.watch(on_reload) for each in self._reloaders)]))
        yield
        if workers:
            await workers.pool.wait_until_drained(lambda: self._server.force_exit)
        for task in tasks:
            task.cancel()
        await side.jobs.finish()
        await self._webhooks.finish(self.guard)
        await side.close()
