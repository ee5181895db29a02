"""A verdict with everything behind it, as data to show."""

from checkrein.core.calls import Effect, Verdict
from checkrein.core.jsontext import Json
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.behaviours.classifier import behaviours_of_action
from checkrein.policy.confinement import Confinement, is_for_every_call
from checkrein.policy.decider import Policy
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.patterns.selection import PATH_KEYS
from checkrein.policy.rules import ActiveRule


def describe(policy: Policy, policy_input: PolicyInput) -> Json:
    verdict, _, findings = policy.explain(policy_input)

    def matches(number: int, action: Action | None) -> list[Json]:
        return [
            {"rule": each.rule.id, "effect": each.rule.effect, "enforced": each.rule.enforced, "doubt": each.doubt}
            for each in findings
            if (each.part, each.action) == (number, action)
        ]

    return describe_verdict(policy, verdict) | {
        "calls": [
            {
                "tool": part.call.name,
                "matches": matches(number, None),
                "actions": [
                    action.as_json() | {"text": str(action), "matches": matches(number, action)} | _does(action)
                    for action in part.actions
                ],
            }
            for number, part in enumerate([] if policy_input.call.fault else policy.read(policy_input))
        ],
    }


def describe_verdict(policy: Policy, verdict: Verdict) -> Json:
    return {
        "verdict": verdict.effect,
        "rules": list(verdict.rules),
        "reason": verdict.reason,
        "enforced": verdict.enforced,
        "labels": list(verdict.labels),
        **policy.origin_of(verdict),
    }


def _does(action: Action) -> Json:
    """The named sets that a command is in, and why."""
    found = behaviours_of_action(action) if action.kind is Kind.RUN else ()
    sets = [{"set": each.name, "because": each.because, "doubt": each.is_computed} for each in found]
    return {"does": sets} if sets else {}


def describe_sandbox(policy: Policy, confinement: Confinement, policy_input: PolicyInput | None = None) -> Json:
    """How much of each deny and ask rule the sandbox enforces. For a call: of the rules that match, and its blocks."""
    rules, blocked = list(policy.rules), []
    if policy_input:
        findings = (each for member in policy.members for each in member.explain(policy_input).findings)
        rules = list(dict.fromkeys(each.rule for each in findings))
        actions = (action for member in policy.members for part in member.read(policy_input) for action in part.actions)
        blocked = list(dict.fromkeys(filter(None, map(confinement.blocks, actions))))
    restricting = (each for each in rules if each.effect in (Effect.DENY, Effect.ASK))
    return {"blocks": blocked, "rules": [_enforcement(each, confinement) for each in restricting]}


def _enforcement(rule: ActiveRule, confinement: Confinement) -> Json:
    written = [(key, each) for key, patterns in rule.patterns.items() for each in patterns if not each.startswith("!")]
    gaps = set(confinement.gaps(rule) if rule.enforced else written)
    held: dict[str, list[str]] = {}
    not_held: dict[str, list[str]] = {}
    for key, pattern in written:
        (not_held if (key, pattern) in gaps else held).setdefault(key, []).append(pattern)
    return {
        "rule": rule.id,
        "effect": rule.effect,
        "whole": confinement.enforces(rule),
        "enforced": held,
        "not_enforced": [
            {"key": key, "patterns": patterns, "because": _cause_of_gap(rule, key)}
            for key, patterns in (not_held if written else {"tools": rule.rule.tools}).items()
        ],
    }


def _cause_of_gap(rule: ActiveRule, key: str) -> str:
    if not rule.enforced:
        return "the rule is only reported"
    if key not in (*PATH_KEYS, "hosts"):
        return "only a call shows this, so a script can do it unseen"
    if not is_for_every_call(rule):
        return "the rule depends on the tool or on a condition"
    if key == "hosts":
        return "it names one of sandbox.ports, which get no verdict"
    if key == "deletes":
        return "what can be written can be deleted"
    if rule.effect is Effect.ASK:
        return "a mount cannot ask"
    return "a file with such a name may be made later, lie beyond the search at the start, or be opened on purpose"
