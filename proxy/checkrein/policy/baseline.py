"""A baseline: a whole policy that holds beside each key's own. Each is judged alone, and the stricter verdict wins."""

from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, TypeVar

from checkrein.core.calls import Call, Effect, Source, ToolName, Verdict
from checkrein.core.policy_keys import Outputs
from checkrein.policy.baseline_settings import (
    OF_THE_BASELINE,
    as_written,
    overruled,
    stricter_settings,
    warnings_for_a_baseline,
)
from checkrein.policy.checks import CheckOwner, strictest
from checkrein.policy.combining import CombinedPolicy, combine
from checkrein.policy.conditions import FactLookup
from checkrein.policy.decider import Explanation, Policy
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.loader import Sources, TestResult, load_policy, run_tests
from checkrein.policy.memory.facts import FactEntry, KeptFacts
from checkrein.policy.patterns.paths import Site
from checkrein.policy.policy_tests import WORKSPACE
from checkrein.policy.rule_schema import Mode
from checkrein.policy.schema import PolicyFile
from checkrein.policy.shapes import ToolShape

PolicyT = TypeVar("PolicyT", bound=Policy)


@dataclass(frozen=True)
class BaselinePolicy(CombinedPolicy):
    """It shares a session with another policy, so its labels and facts are kept under names that no file can write."""

    is_baseline = True

    def explain(self, policy_input: PolicyInput) -> Explanation:
        if policy_input.session.labels:
            labels = frozenset(filter(None, map(_unmarked, policy_input.session.labels)))
            policy_input = policy_input._replace(session=policy_input.session._replace(labels=labels))
        if policy_input.facts:
            policy_input = policy_input._replace(facts=_own_facts(policy_input.facts))
        if policy_input.is_saved and not self.settings.snapshots:
            policy_input = policy_input._replace(is_saved=None)
        verdict, parts, findings = super().explain(policy_input)
        verdict = verdict._replace(labels=_marked(verdict.labels), policy=self.source, baseline_rules=verdict.rules)
        return Explanation(verdict, parts, findings)

    def kept_as(self, name: str) -> str:
        return OF_THE_BASELINE + name

    def additions(self, policy_input: PolicyInput) -> list[FactEntry]:
        return [each._replace(name=self.kept_as(each.name)) for each in super().additions(policy_input)]

    def lookup_for_answers(self, kept: KeptFacts) -> FactLookup | None:
        return super().lookup_for_answers(_own_facts(kept))


@dataclass(frozen=True, kw_only=True)
class PolicyWithBaseline(Policy):
    """What a key's traffic gets. Its rules and checks are those of both, so that all that either needs is read.

    Its name, revision, mode and default are those of the key's own policy.
    """

    baseline: BaselinePolicy
    own: CombinedPolicy

    @cached_property
    def members(self) -> tuple[Policy, ...]:
        return self.baseline, self.own

    def explain(self, policy_input: PolicyInput) -> Explanation:
        """With the parts and findings of the policy that decided."""
        of_baseline = self.baseline.explain(self.input_for(self.baseline, policy_input))
        own = self.own.explain(self.input_for(self.own, policy_input))
        verdict = self.stricter(policy_input.call, of_baseline.verdict, own.verdict)
        return (of_baseline if verdict.baseline_rules else own)._replace(verdict=verdict)

    def stricter(self, call: Call, of_baseline: Verdict, own: Verdict) -> Verdict:
        """`own` may be a sidecar's. If both allow the call, the verdict is that of the key's own policy."""
        if call.source is Source.TEXT and self.own.settings.text_calls.is_off:
            return of_baseline
        own = own._replace(labels=tuple(each for each in own.labels if not _unmarked(each)))
        return strictest(own, of_baseline) if of_baseline.effect is Effect.ALLOW else strictest(of_baseline, own)

    def input_for(self, member: Policy, policy_input: PolicyInput) -> PolicyInput:
        """A sandbox that was made for another workspace settles no doubt about this one."""
        if policy_input.confinement and member.settings.workspace != self.settings.workspace:
            return policy_input._replace(confinement=None)
        return policy_input

    def additions(self, policy_input: PolicyInput) -> list[FactEntry]:
        return [each for member in self.members for each in member.additions(policy_input)]

    def tools_in(self, policy_input: PolicyInput) -> list[ToolName]:
        return [each for member in self.members for each in member.tools_in(policy_input)]

    def shapes_of(self, name: str) -> list[ToolShape]:
        return [each for member in self.members for each in member.shapes_of(name)]

    def may_write(self, policy_input: PolicyInput) -> bool:
        return any(member.may_write(policy_input) for member in self.members if member.settings.snapshots)

    def always_denies(self, tool: Call) -> bool:
        return any(member.always_denies(tool) for member in self.members)

    def lets_repeat(self, policy_input: PolicyInput) -> bool:
        return all(member.lets_repeat(policy_input) for member in self.members if member.watches_for_loops)

    @cached_property
    def checks_answers(self) -> bool:
        return any(member.checks_answers for member in self.members)

    @cached_property
    def holds_answers(self) -> bool:
        return any(member.holds_answers for member in self.members)

    @cached_property
    def in_force(self) -> PolicyFile:
        if self.enforced:
            return self.settings
        return stricter_settings(self.baseline.settings, PolicyFile(outputs=Outputs(max_chars=None)))


def load_baseline(reference: str, sources: Sources | None = None, site: Site | None = None) -> BaselinePolicy:
    """Raises FileError."""
    return as_baseline(load_policy(reference, sources, site))


def as_baseline(policy: CombinedPolicy) -> BaselinePolicy:
    """In enforce mode, whatever its files say. A rule or a check that has a mode of its own keeps it."""
    enforcing = combine(policy.layers[-1].file, policy.revision, policy.site, mode=Mode.ENFORCE)
    warnings = (*policy.warnings, *warnings_for_a_baseline(policy.layers))
    baseline = _copy(BaselinePolicy, enforcing, settings=as_written(enforcing.settings), warnings=warnings)
    owner = CheckOwner(baseline.source, baseline.revision, baseline.masker)
    checks = (replace(each, labels=_marked(each.labels), baseline=owner) for each in baseline.checks)
    return replace(baseline, checks=tuple(checks))


def with_baseline(baseline: BaselinePolicy, own: CombinedPolicy) -> PolicyWithBaseline:
    # A rule that protects the policy's files, in either, protects those of both.
    files = tuple(dict.fromkeys(own.site.policy_files + baseline.site.policy_files))
    baseline = replace(baseline, site=baseline.site._replace(policy_files=files), is_one_of_two=True)
    settings = stricter_settings(baseline.settings, own.settings)
    warnings = (*own.warnings, *overruled(own.layers[-1].file, baseline.settings, settings))
    own = replace(own, site=own.site._replace(policy_files=files), warnings=warnings, is_one_of_two=True)
    return _copy(
        PolicyWithBaseline,
        own,
        rules=baseline.rules + own.rules,
        request_rules=baseline.request_rules + own.request_rules,
        checks=baseline.checks + own.checks,
        settings=settings,
        warnings=baseline.warnings + own.warnings,
        baseline=baseline,
        own=own,
    )


def run_tests_beside(baseline: BaselinePolicy, own: CombinedPolicy) -> list[TestResult]:
    """A pack's tests are still run alone, since it was written for no baseline."""
    beside = partial(with_baseline, replace(baseline, site=baseline.site._replace(workspace=WORKSPACE)))
    files = [each for each in dict.fromkeys(layer.file for layer in own.layers) if each.written.tests]
    return [each for file in files for each in (run_tests(file, own) if file.is_pack else run_tests(file, own, beside))]


def labels_for_both(labels: frozenset[str]) -> frozenset[str]:
    """For a session that someone imagines, in which a label is meant for whichever policy knows it."""
    return labels.union(_marked(tuple(labels)))


def _copy(kind: type[PolicyT], policy: Policy, **changes: Any) -> PolicyT:
    kept = {each.name: getattr(policy, each.name) for each in fields(kind) if each.name not in changes}
    return kind(**kept, **changes)


def _marked(labels: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(OF_THE_BASELINE + each for each in labels)


def _unmarked(name: str) -> str:
    """Empty if the name is not the baseline's."""
    return name.removeprefix(OF_THE_BASELINE) if name.startswith(OF_THE_BASELINE) else ""


def _own_facts(kept: KeptFacts) -> KeptFacts:
    return {(own, key): value for (name, key), value in kept.items() if (own := _unmarked(name))}
