"""What a sandbox is made from, as data. The proxy has the policy, and `exec` has the agent's view of the files."""

from collections.abc import Iterable
from typing import Self

from pydantic import BaseModel

from checkrein.core.calls import Effect
from checkrein.policy.confinement import is_for_every_call
from checkrein.policy.connections import LOOPBACK, connection_call
from checkrein.policy.decider import Policy
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.overrides import RuleWithExceptions
from checkrein.policy.rules import ActiveRule
from checkrein.policy.schema import Sandbox

Patterns = dict[str, list[str]]  # Under `reads` and `writes`.


class PathRule(BaseModel, frozen=True, defer_build=True):
    """The paths of a deny rule, and those that overrides except from it."""

    denied: Patterns
    excepted: list[Patterns] = []


class Terms(BaseModel, frozen=True, defer_build=True):
    is_required: bool = False  # The policy has a `sandbox` key.
    revision: str = ""
    key: str = ""  # The name of the agent's checkrein key, if it has one.
    takes_snapshots: bool = False
    workspace: str = ""  # If the policy names one.
    rules: list[PathRule] = []
    writable: list[str] = []
    readable: list[str] = []
    ports: list[int] = []
    # checkrein's own files: those that hold records or secrets, and those that must only stay as they are.
    data: list[str] = []
    policy_files: list[str] = []
    agent_port: int = 4100
    admin_port: int = 4101
    baseline: "Terms | None" = None  # What its rules close, only its own lists open.

    @classmethod
    def of(cls, policy: Policy) -> Self:
        opened, site, own = policy.settings.sandbox or Sandbox(), policy.site, policy.members[-1]
        baseline = policy.members[0] if len(policy.members) > 1 else None
        return cls(
            is_required=policy.settings.sandbox is not None,
            revision=policy.revision,
            takes_snapshots=policy.settings.snapshots,
            workspace=policy.settings.workspace or "",
            rules=[_path_rule(each) for each in own.rules if _always_denies_paths(each)],
            writable=opened.writable,
            readable=opened.readable,
            ports=[port for port in dict.fromkeys(opened.ports) if not (baseline and _closes_port(baseline, port))],
            data=list(site.data),
            policy_files=list(site.policy_files),
            agent_port=site.agent_port,
            admin_port=site.admin_port,
            baseline=cls.of(baseline) if baseline else None,
        )

    def for_key(self, name: str, policy: Policy) -> Self:
        """A key's policy takes the place of the proxy's, but cannot do without a sandbox that the proxy's asks for."""
        terms = self.of(policy).with_own_files(self.data, self.policy_files)
        return terms.model_copy(update={"key": name, "is_required": self.is_required or terms.is_required})

    def with_own_files(self, data: Iterable[str] = (), policy_files: Iterable[str] = ()) -> Self:
        more = {"data": [*self.data, *data], "policy_files": [*self.policy_files, *policy_files]}
        return self.model_copy(update={key: list(dict.fromkeys(paths)) for key, paths in more.items()})


def _closes_port(baseline: Policy, port: int) -> bool:
    """An open port gets no verdict, so another policy may open only one that the baseline would let through."""
    if baseline.settings.sandbox and port in baseline.settings.sandbox.ports:
        return False
    connections = (PolicyInput(connection_call(host, port)) for host in ("localhost", *LOOPBACK))
    return not all(baseline.decide(each).lets_through for each in connections)


def _always_denies_paths(rule: ActiveRule) -> bool:
    """A mount holds for every program at all times, so it would make any other rule stricter than it is written."""
    return rule.effect is Effect.DENY and rule.enforced and is_for_every_call(rule) and bool(_paths_of(rule))


def _path_rule(rule: ActiveRule) -> PathRule:
    exceptions = rule.exceptions if isinstance(rule, RuleWithExceptions) else ()
    return PathRule(
        denied=_paths_of(rule), excepted=[_paths_of(each) for each in exceptions if is_for_every_call(each)]
    )


def _paths_of(rule: ActiveRule) -> Patterns:
    """Without `deletes`, since a mount cannot stop a deletion and let a write through."""
    return {key: rule.patterns[key] for key in ("reads", "writes") if key in rule.patterns}
