"""Whether a rule with `labelled` applies to a call."""

from checkrein.core.calls import Effect
from checkrein.policy.actions.model import Kind
from checkrein.policy.rules import Finding
from checkrein.policy.tools import Part


def has_its_label(finding: Finding, labelling: list[Finding], labels: frozenset[str], parts: list[Part]) -> bool:
    """A label from another action of the same call counts, since that may fetch what this one sends out.

    For an allow, only the labels that the session already has count.
    """
    wanted = set(finding.rule.rule.labelled)
    if not wanted or wanted & labels:
        return True
    return finding.rule.effect is not Effect.ALLOW and any(
        wanted.intersection(other.rule.rule.label) and _is_another_action(finding, other, parts) for other in labelling
    )


def _is_another_action(finding: Finding, labelling: Finding, parts: list[Part]) -> bool:
    if labelling.part != finding.part or labelling.action is None:
        return labelling.part != finding.part
    if finding.action is not None:
        return labelling.action != finding.action
    return sum(each.kind is Kind.RUN and not each.implied for each in parts[finding.part].actions) > 1
