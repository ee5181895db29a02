"""What a policy's overrides do to one call, as data to show."""

from checkrein.core.jsontext import Json
from checkrein.policy.baseline import PolicyWithBaseline, labels_for_both
from checkrein.policy.combining import CombinedPolicy
from checkrein.policy.decider import Policy
from checkrein.policy.explaining import describe, describe_verdict
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.rules import Finding


def describe_with_overrides(policy: Policy, policy_input: PolicyInput) -> Json:
    """Under a baseline, the calls and overrides are those of the policy that decided, and `policies` has each alone."""
    if not isinstance(policy, PolicyWithBaseline):
        assert isinstance(policy, CombinedPolicy)
        return describe(policy, policy_input) | {"overrides": _describe_overrides(policy, policy_input)}
    session = policy_input.session
    policy_input = policy_input._replace(session=session._replace(labels=labels_for_both(session.labels)))
    alone = [describe_with_overrides(each, policy.input_for(each, policy_input)) for each in policy.members]
    verdict = policy.decide(policy_input)
    return alone[0 if verdict.baseline_rules else -1] | describe_verdict(policy, verdict) | {"policies": alone}


def _describe_overrides(policy: CombinedPolicy, policy_input: PolicyInput) -> list[Json]:
    """Each override of a rule that matches the call as it was included, with what it lifts and what still matches."""
    if not policy.overrides:
        return []
    before = policy.without_overrides().explain(policy_input).findings
    after = policy.explain(policy_input).findings
    described = []
    for override in policy.overrides:
        written = override.written
        matched, remaining = _targets(before, written.rule), _targets(after, written.rule)
        if matched:
            described.append(
                {
                    "rule": written.rule,
                    "at": str(override.location),
                    "effect": written.effect,
                    "except": written.exceptions,
                    "lifted": [each for each in matched if each not in remaining],
                    "still_matches": remaining,
                }
            )
    return described


def _targets(findings: list[Finding], rule: str) -> list[str]:
    actions = (each.action for each in findings if each.rule.id == rule)
    return list(dict.fromkeys(f"{action.kind} {action}" if action else "the call" for action in actions))
