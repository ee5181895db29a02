"""How a sandbox or a snapshot changes what the rules found in a call."""

import re
from functools import cache

from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.discards import saved_actions
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.rules import Finding
from checkrein.policy.tools import Part

_CHANGES_USER = re.compile(r"(/usr/bin/|/bin/)?(sudo|sudoedit|su|doas|pkexec)")
_NO_OTHER_USER = "No program in the sandbox can act as another user, and no policy key changes that."


def without_waived(findings: list[Finding], parts: list[Part], policy_input: PolicyInput) -> list[Finding]:
    """Less the doubts that the sandbox settles, and the discards that the snapshot can take back."""
    confinement, is_saved = policy_input.confinement, policy_input.is_saved

    @cache
    def saved(part: int) -> set[Action]:
        return saved_actions(parts[part], is_saved) if is_saved else set()

    def is_waived(finding: Finding) -> bool:
        action, rule = finding.action, finding.rule
        if action is None or action.in_container:
            return False
        if rule.rule.unless_saved and action in saved(finding.part):
            return True
        is_computed = finding.doubt and not parts[finding.part].may_call_anything
        return bool(is_computed and confinement and confinement.enforces(rule, action.kind))

    return [each for each in findings if not is_waived(each)]


def first_block(parts: list[Part], policy_input: PolicyInput) -> str:
    """Why the sandbox would block the call, if that is certain. A guess at a path or a by-product is not."""
    if not (confinement := policy_input.confinement):
        return ""
    actions = [action for part in parts for action in part.actions if action not in part.inferred]
    # A later one may be run on another machine, as in `kubectl exec api -- sudo ls`.
    first_program = next((action.target for action in actions if action.kind is Kind.RUN), "")
    if _CHANGES_USER.fullmatch(first_program):
        return _NO_OTHER_USER
    certain = (action for action in actions if not (action.implied and action.kind is Kind.READ))
    return next(filter(None, map(confinement.blocks, certain)), "")
