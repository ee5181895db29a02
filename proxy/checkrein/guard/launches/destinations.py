"""The places that a sandboxed program may reach only if the policy names them, whatever its default says."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from checkrein.core.calls import Effect
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.connections import LOOPBACK, connection_call, is_link_local, is_this_machine
from checkrein.policy.decider import Policy
from checkrein.policy.inputs import PolicyInput

# Bedrock's default upstream stands for its host in every region.
_AWS_REGION = re.compile(r"(-fips)?\.[a-z]+(-[a-z]+)+-\d+\.(amazonaws\.(com|eu)|api\.aws)$")


ALLOW_BY_NAME = 'To allow it, name it under "hosts" in an allow rule.'


class Endpoint(NamedTuple):
    host: str  # In its canonical spelling.
    port: int

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


@dataclass(frozen=True)
class Destinations:
    policy: Policy
    policy_input: PolicyInput  # Of the connection.
    upstreams: Sequence[Endpoint]

    def permitted_addresses(self, target: Endpoint, addresses: Sequence[str]) -> tuple[list[str], str]:
        """The addresses that may be dialled, and why the connection is refused, if it is."""
        if self._is_upstream(target.host, target.port) and not self._is_named(target.host, target.port):
            return [], f"It is the model's provider, which would go around the proxy. {ALLOW_BY_NAME}"
        objections = {address: self._objection(target, address) for address in addresses}
        permitted = [address for address, objection in objections.items() if not objection]
        return permitted, "" if permitted else next(iter(objections.values()), "")

    def _objection(self, target: Endpoint, address: str) -> str:
        port, site, confinement = target.port, self.policy.site, self.policy_input.confinement
        if is_this_machine(address):
            if port in (site.admin_port, site.agent_port):
                return "It is checkrein's own port, and no policy key opens it."
            is_listed = confinement is not None and port in confinement.ports
            names = (address, "localhost") if address in LOOPBACK else (address,)
            # A baseline with no `sandbox` key leaves the loopback to each key's policy, as it does `sandbox.ports`.
            deciding = (each for each in self.policy.members if each.settings.sandbox or not each.is_baseline)
            if not (is_listed or all(any(self._names(each, host, port) for host in names) for each in deciding)):
                return f'It is on the host\'s loopback. To allow it, add {port} to "sandbox.ports" in the policy.'
        elif is_link_local(address) and not self._is_named(address, port):
            return f"{address} is link-local or a cloud's metadata service. {ALLOW_BY_NAME}"
        elif self._is_upstream(address, port) and not (self._is_named(address, port) or self._is_named(*target)):
            return f"{address} is the model's provider, which would go around the proxy. {ALLOW_BY_NAME}"
        return ""

    def _is_upstream(self, host: str, port: int) -> bool:
        """On this machine only the upstream's own port counts, since the others are other services."""
        if is_this_machine(host):
            return any(is_this_machine(each.host) and each.port == port for each in self.upstreams)
        spellings = (host, _AWS_REGION.sub(".amazonaws.com", host))
        return any(each.host in spellings for each in self.upstreams)

    def _is_named(self, host: str, port: int) -> bool:
        return all(self._names(each, host, port) for each in self.policy.members)

    def _names(self, policy: Policy, host: str, port: int) -> bool:
        """Whether an allow rule covers it by a pattern that does not cover every host."""
        policy_input = self.policy_input._replace(call=connection_call(host, port))
        site, any_host = policy.site_for(policy_input), Action(Kind.FETCH, f"unnamed.invalid:{port}")
        return any(
            each.rule.effect is Effect.ALLOW and each.action and not each.rule.selection(site).matches(any_host)
            for each in policy.explain(policy_input).findings
        )
