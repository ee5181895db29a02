"""The parts that serve an agent. A proxy has them, and so does each of its workers."""

import gc
import sys
from pathlib import Path

from checkrein.admin.keyring import Keyring
from checkrein.core.origins import HostCheck
from checkrein.gateway.context import Gateway
from checkrein.gateway.side_requests import SideClient
from checkrein.guard.checks.sidecar import SidecarCheck
from checkrein.guard.guard import Guard, Observer
from checkrein.guard.policies import Policies
from checkrein.sandbox.snapshots import GitSnapshots
from checkrein.server.agent import AgentApp
from checkrein.server.auth import AgentAuth, RequestCounts
from checkrein.server.data_folder import data_folder
from checkrein.server.jobs import BackgroundJobs
from checkrein.server.settings import Settings
from checkrein.server.webhooks.hooks import Webhooks
from checkrein.sidecar.client import SidecarClient
from checkrein.store.opening import open_store
from checkrein.telemetry.observers import Telemetry
from checkrein.upstream.client import ProviderClient
from checkrein.upstream.prices import Prices
from checkrein.upstream.targets import Target
from checkrein.upstream.timeouts import Timeouts


class AgentSide:
    def __init__(
        self,
        settings: Settings,
        policies: Policies,
        targets: dict[str, Target],
        outbound_proxies: bool,
        counts: RequestCounts | None = None,
    ) -> None:
        """Opens the store. Raises SetupError."""
        self.targets = targets
        self.telemetry = Telemetry(lambda: policies.in_force(policies.own).masker)
        self.sidecar = SidecarClient(settings.sidecar) if settings.sidecar else None
        self._providers = ProviderClient(Timeouts(settings.provider_timeout, settings.reply_timeout))
        self.hooks = Webhooks(settings.webhook, policies, self._providers, outbound_proxies)
        self.observers: list[Observer] = [self.telemetry.on_commit]

        check = SidecarCheck(self.sidecar.ask) if self.sidecar else None
        store = open_store(settings.store_location)
        self.snapshots = GitSnapshots(data_folder() / "snapshots", own_paths=list(map(Path, settings.site.data)))
        side_client = SideClient(self._providers, targets, outbound_proxies)
        self.guard = Guard(store, policies, Prices.load(), check, self.observers, self.snapshots, side_client)
        gateway = Gateway(self._providers, self.telemetry.metrics.overhead.observe)
        self.keyring, self.hosts = Keyring(), HostCheck(settings.host, settings.allow_host)
        self.auth = AgentAuth(store, self.keyring, self.hosts, settings, counts)
        self.app = AgentApp(self.guard, gateway, self.auth, targets, settings)
        self.jobs = BackgroundJobs(self.guard, gateway, self.keyring, settings.retention)

    def start_translator(self) -> None:
        """Otherwise the first request that needs it waits for it."""
        if any(target.model for target in self.targets.values()):
            self._providers.translator.start()

    async def close(self) -> None:
        self.app.close()
        await self._providers.close()
        if self.sidecar:
            await self.sidecar.close()
        self.guard.close()
        self.telemetry.close()


def tune_interpreter() -> None:
    """Call it once start-up is over."""
    gc.freeze()  # What start-up made lives for good, and the collector need not look at it again.
    gc.set_threshold(10_000)  # Reference counting frees nearly all that a turn makes.
    # While a heavy check runs in a thread, the event loop waits this long after each of its system calls.
    sys.setswitchinterval(0.0005)
