"""The set-up under examination: its settings, and what several checks need to know about it."""

from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from checkrein.cli.admin_client import AdminClient, Json
from checkrein.cli.doctor.background import in_background
from checkrein.cli.doctor.network import TIMEOUT, PortState, PortUser, port_state
from checkrein.core.errors import SetupError
from checkrein.policy.baseline import load_baseline, with_baseline
from checkrein.policy.decider import Policy
from checkrein.policy.loader import load_policy
from checkrein.policy.patterns.paths import Site
from checkrein.server.data_folder import ADMIN_TOKEN
from checkrein.server.settings import Settings, read_config, with_given
from checkrein.upstream.targets import DEFAULT_PROVIDERS, Target, parse_targets, upstream_names


class ServingProxy(NamedTuple):
    admin: AdminClient
    agent_port: int
    is_temporary: bool


class Setup:
    """Raises SetupError if the config file does not load. What is slow is found once, in the background."""

    def __init__(self, config: Path | None, given: dict[str, Any], wants_sandbox: bool) -> None:
        self.config_file = read_config(config) if config else None
        self.settings = with_given(self.config_file.settings if self.config_file else Settings(), given)
        self.wants_sandbox = wants_sandbox
        self.admin_port: Future[PortState] = in_background(
            lambda: port_state(self.settings.host, self.settings.admin_port, "--admin-port")
        )
        self.served_policy: Future[Json | None] = in_background(self._ask_for_policy)
        self.policy: Future[Policy] = in_background(lambda: self.load_policy(self.settings.policy))
        self._policy_in_use = in_background(self._find_policy_in_use)
        self.background: list[Future[Any]] = [self.admin_port, self.served_policy, self.policy, self._policy_in_use]

    def is_given(self, setting: str) -> bool:
        return setting in self.settings.model_fields_set and bool(getattr(self.settings, setting))

    @property
    def serving(self) -> ServingProxy | None:
        """The proxy at the admin port, unless the settings have another agent port. Only it is sent the admin token."""
        state, settings = self.admin_port.result(), self.settings
        if state.user is not PortUser.ADMIN_API:
            return None
        if self.is_given("port") and state.health["agent_port"] != settings.port:
            return None
        admin = AdminClient(settings.host, settings.admin_port, ADMIN_TOKEN.read(), TIMEOUT)
        return ServingProxy(admin, state.health["agent_port"], bool(state.health.get("temporary")))

    @property
    def agent_port(self) -> int:
        return serving.agent_port if (serving := self.serving) else self.settings.port

    @property
    def site(self) -> Site:
        return self.settings.site._replace(upstreams=tuple(upstream_names(self.settings.upstream)))

    @property
    def targets(self) -> dict[str, Target]:
        """With none of the keys that the proxy would hold. Raises SetupError."""
        return parse_targets(self.settings.upstream)

    def is_named(self, target: Target) -> bool:
        """Whether the settings chose this address, as opposed to leaving it at its default."""
        names = {spec.partition("=")[0].strip().lower() for spec in self.settings.upstream}
        return target.name in names or str(target) != DEFAULT_PROVIDERS.get(target.name)

    @property
    def policy_in_use(self) -> Policy | None:
        """That of the settings, or if they name none, that of the proxy that is serving. None if it is not known."""
        return self._policy_in_use.result()

    def load_policy(self, reference: str, baseline: str = "") -> Policy:
        own, baseline = load_policy(reference, site=self.site), baseline or self.settings.baseline
        return with_baseline(load_baseline(baseline, site=self.site), own) if baseline else own

    def _ask_for_policy(self) -> Json | None:
        return dict(serving.admin.get("policy")) if (serving := self.serving) else None

    def _find_policy_in_use(self) -> Policy | None:
        with suppress(SetupError):  # The check of the policy says why.
            if self.is_given("policy") or not (served := self.served_policy.result()):
                return self.policy.result()
            # The proxy may have another folder than ours, or be in a container.
            policy = self.load_policy(served["source"], (served.get("baseline") or {}).get("source", ""))
            return policy if policy.revision == served["revision"] else None
        return None
