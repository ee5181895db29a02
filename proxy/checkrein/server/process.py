"""Putting the parts together and serving them."""

import asyncio
import gc
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.types import Receive, Scope, Send

from checkrein.admin.api.services import AdminServices
from checkrein.admin.app import admin_app
from checkrein.admin.auth import AdminAuth
from checkrein.admin.keyring import Keyring
from checkrein.admin.policy_history import PolicyHistory
from checkrein.admin.single_sign_on import SingleSignOn
from checkrein.core.errors import SetupError
from checkrein.core.held_keys import HeldKeys
from checkrein.core.origins import HostCheck
from checkrein.gateway.context import Gateway
from checkrein.gateway.side_requests import SideClient
from checkrein.guard.checks.sidecar import SidecarCheck
from checkrein.guard.guard import Guard, Observer
from checkrein.guard.launches.connections import ConnectionGuard
from checkrein.guard.policies import Policies
from checkrein.sandbox.forward_proxy import resolve
from checkrein.sandbox.snapshots import GitSnapshots
from checkrein.server.agent import AgentApp
from checkrein.server.auth import AgentAuth
from checkrein.server.config_checks import check_config, check_teams, refuse_to_lend_keys
from checkrein.server.data_folder import data_folder
from checkrein.server.http_server import HttpServer
from checkrein.server.jobs import BackgroundJobs
from checkrein.server.landing_page import LandingPage
from checkrein.server.reloading import ProviderKeysReloader, TeamsReloader
from checkrein.server.sandboxes import Sandboxes
from checkrein.server.settings import Settings, read_config
from checkrein.server.sockets import Listener, allow_many_connections, http_url
from checkrein.server.webhooks.hooks import Webhooks
from checkrein.server.webhooks.messages import ConsoleAddress
from checkrein.server.webhooks.outbox import Outbox
from checkrein.server.webhooks.sender import WebhookSender
from checkrein.sidecar.client import SidecarClient
from checkrein.store.opening import open_store
from checkrein.telemetry.observers import Telemetry
from checkrein.upstream.client import ProviderClient
from checkrein.upstream.credentials import read_provider_keys
from checkrein.upstream.prices import Prices
from checkrein.upstream.targets import parse_targets
from checkrein.upstream.timeouts import Timeouts


class Proxy:
    """Everything that can go wrong at start is a SetupError from the constructor."""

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
        self.telemetry = Telemetry(lambda: policies.in_force(policies.own).masker)
        self.sidecar = SidecarClient(settings.sidecar) if settings.sidecar else None
        self._providers = ProviderClient(Timeouts(settings.provider_timeout, settings.reply_timeout))
        hooks = Webhooks(settings.webhook, policies, self._providers, outbound_proxies)
        self._webhooks = WebhookSender(hooks, self.telemetry.metrics.note_webhook)
        observers: list[Observer] = [self.telemetry.on_commit, self._webhooks.on_commit]

        check = SidecarCheck(self.sidecar.ask) if self.sidecar else None
        store, self._snapshots = (
            open_store(settings.store_location),
            GitSnapshots(data_folder() / "snapshots", own_paths=list(map(Path, site.data))),
        )
        side_client = SideClient(self._providers, self.targets, outbound_proxies)
        self.guard = Guard(store, policies, Prices.load(), check, observers, self._snapshots, side_client)
        gateway, self._keyring = Gateway(self._providers, self.telemetry.metrics.overhead.observe), Keyring()
        hosts = HostCheck(settings.host, settings.allow_host)
        self._auth = AgentAuth(self.guard.store, self._keyring, hosts, settings)
        self._agent_app = AgentApp(self.guard, gateway, self._auth, self.targets, settings)
        self._jobs = BackgroundJobs(self.guard, gateway, self._keyring, settings.retention)
        self._reloaders = [
            TeamsReloader(config_file, self.guard, site),
            ProviderKeysReloader(settings.provider_key, self.targets, held_keys),
        ]
        self._refuse_to_lend_keys(settings.host)
        if settings.port == settings.admin_port != 0:
            raise SetupError(f"--port and --admin-port must differ, and both are {settings.port}.")
        allow_many_connections(4 * settings.max_requests)  # Each has two, and others lie idle.
        self._sockets, self.admin_port = [agents.socket, admins.socket], admins.port
        self.agent_url, self.admin_url = (http_url(*each.getsockname()[:2]) for each in self._sockets)
        console = ConsoleAddress(settings.console_url or self._local_console_url, bool(settings.console_url))
        store.before_commit = Outbox(hooks, console, settings.webhook_arguments, store.replica).before_commit
        self._admin_auth = AdminAuth(admin_token(), self._keyring, store, single_sign_on)
        self._server = HttpServer(self._dispatch, self.guard.signals.close, lambda scope: not self._is_for_admin(scope))
        upstreams = [(each.base.raw_host or "", each.base.port or 0) for each in self.targets.values()]
        connections = ConnectionGuard(self.guard, upstreams, resolve)
        sandboxes = Sandboxes(
            self._server, self._agent_app, connections, store, (agents.port, admins.port), settings, config
        )
        self._history = PolicyHistory(self.guard, self._keyring)
        self.telemetry.metrics.policy_current.set_function(self._history.are_all_current)
        services = AdminServices(self.guard, self._keyring, self.telemetry, sandboxes, self._history, self._snapshots)
        self._admin_app = admin_app(services, self._admin_auth, hosts, agents.port, temporary)
        self._landing_page = LandingPage(settings, self._auth, hosts, self._local_console_url)
        self._lifespan_app = Starlette(lifespan=self._lifespan)

    def console_link(self) -> str:
        return self._admin_auth.signer.make_link(self._local_console_url)

    @property
    def _local_console_url(self) -> str:
        return self.admin_url.replace("//0.0.0.0", "//127.0.0.1").replace("//[::]", "//[::1]")

    def run(self) -> None:
        """Serve on the fastest event loop there is, until a signal."""
        gc.freeze()  # What start-up made lives for good, and the collector need not look at it again.
        # While a heavy check runs in a thread, the event loop waits this long after each of its system calls.
        sys.setswitchinterval(0.0005)
        self._server.run(self._sockets)

    async def serve(self) -> None:
        """Serve on the caller's event loop, until `stop`."""
        await self._server.serve(self._sockets)

    def stop(self) -> None:
        self._server.should_exit = True

    def _refuse_to_lend_keys(self, host: str) -> None:
        with self.guard.store.session() as repo:
            self._keyring.refresh(repo)
        refuse_to_lend_keys(self.targets.values(), host, self._auth.requires_a_key)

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
            await self._agent_app(scope, receive, send)

    @asynccontextmanager
    async def _lifespan(self, app: Starlette) -> AsyncIterator[None]:
        await self._jobs.start()
        await self._history.catch_up()
        if any(target.model for target in self.targets.values()):
            self._providers.translator.start()
        self.guard.policies.start_watching(self.telemetry.metrics.note_policy_load)
        tasks = [asyncio.create_task(self._jobs.run())]
        tasks += map(asyncio.create_task, (self._history.run(), self._webhooks.run(self.guard)))
        tasks += [asyncio.create_task(each.watch(self.telemetry.metrics.note_reload)) for each in self._reloaders]
        yield
        for task in tasks:
            task.cancel()
        self._agent_app.close()
        await self._jobs.finish()
        await self._webhooks.finish(self.guard)
        await self._providers.close()
        if self.sidecar:
            await self.sidecar.close()
        self.guard.close()
        self.telemetry.close()
