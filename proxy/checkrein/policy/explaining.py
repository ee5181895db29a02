"""A verdict with everything behind it, as data to show."""

from checkrein.core.jsontext import Json
from checkrein.policy.actions.model import Action
from checkrein.policy.decider import Policy
from checkrein.policy.memory import Question


def describe(policy: Policy, question: Question) -> Json:
    verdict, _, findings = policy.explain(question)

    def matches(number: int, action: Action | None) -> list[Json]:
        return [
            {"rule": each.rule.id, "effect": each.rule.effect, "enforced": each.rule.enforced, "doubt": each.doubt}
            for each in findings
            if (each.part, each.action) == (number, action)
        ]

    return {
        "verdict": verdict.effect,
        "rules": list(verdict.rules),
        "reason": verdict.reason,
        "enforced": verdict.enforced,
        "labels": list(verdict.labels),
        "revision": verdict.revision,
        "calls": [
            {
                "tool": part.call.name,
                "matches": matches(number, None),
                "actions": [
                    action.as_json() | {"text": str(action), "matches": matches(number, action)}
                    for action in part.actions
                ],
            }
            for number, part in enumerate([] if question.call.fault else policy.read(question))
        ],
    }
