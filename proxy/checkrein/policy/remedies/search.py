"""Finding the edit that gives a call another verdict. None is offered until the call has been judged by it."""

from typing import NamedTuple

from checkrein.core.calls import STRICTEST_FIRST, Effect
from checkrein.core.notices import by_rules
from checkrein.core.text import printable
from checkrein.core.yamlfile import FileError
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.combining import CombinedPolicy
from checkrein.policy.decider import Explanation, Policy
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.loader import run_tests
from checkrein.policy.patterns.selection import KINDS_BY_KEY
from checkrein.policy.remedies.edits import Patterns, PolicyEdit, Snippet
from checkrein.policy.remedies.naming import (
    KEY_BY_KIND,
    condition_for,
    condition_on_arguments,
    pattern_for,
    tool_pattern_for,
)
from checkrein.policy.rules import Finding
from checkrein.policy.tools import Part
from checkrein.policy.voting import DEFAULT_RULE

_MOST_ROUNDS = 4  # Lifting one objection can bare another, such as the default's.
_MOST_FINDINGS = 50
_UNNAMEABLE = "No exception can name this call, because part of it is computed, secret or unreadable."


class Remedy(NamedTuple):
    effect: Effect
    edits: list[Snippet]  # All are needed. With none, the remarks say why.
    remarks: list[str]


class _NoRemedyError(Exception):
    """Its message is for the person who asked."""


def remedies_for(policy: Policy, policy_input: PolicyInput) -> list[Remedy]:
    """One for each verdict that the call does not get now."""
    now = policy.decide(policy_input).effect
    return [_remedy(policy, policy_input, each) for each in (Effect.ALLOW, Effect.ASK, Effect.DENY) if each is not now]


def _remedy(policy: Policy, policy_input: PolicyInput, wanted: Effect) -> Remedy:
    *baselines, own = policy.members
    assert isinstance(own, CombinedPolicy)
    for baseline in baselines:
        if _is_stricter((verdict := baseline.decide(policy_input)).effect, wanted):
            rules = printable(", ".join(verdict.rules))
            remark = f"The baseline {baseline.source} gives {verdict.effect} by {rules}, and no override reaches a "
            return Remedy(wanted, [], [remark + "baseline. Only an edit of that file can change this."])
    search = _RemedySearch(own, policy_input, wanted)
    try:
        edited = search.run()
    except _NoRemedyError as error:
        return Remedy(wanted, [], [str(error)])
    return Remedy(wanted, search.edit.snippets(), [*search.remarks, *_broken_tests(edited)])


class _RemedySearch:
    def __init__(self, policy: CombinedPolicy, policy_input: PolicyInput, wanted: Effect) -> None:
        self._input, self._wanted, self._site = policy_input, wanted, policy.site_for(policy_input)
        self._parts = [] if policy_input.call.fault else policy.read(policy_input)
        # What a new deny or ask rule is about: whatever a rule objects to already, or else the call's chief actions.
        objections = (each for each in policy.explain(policy_input).findings if _effect_of(each) is not Effect.ALLOW)
        self._suspects = [each.action for each in objections if each.action and not each.doubt] or [
            action for part in self._parts for action in _chief_actions(part)
        ]
        self.edit = PolicyEdit(policy)
        self.remarks: dict[str, None] = {}

    def run(self) -> CombinedPolicy:
        for _ in range(_MOST_ROUNDS):
            try:
                edited = self.edit.applied()
            except (ValueError, FileError):
                break
            explanation = edited.explain(self._input)
            verdict = explanation.verdict
            if verdict.effect is self._wanted:
                if not verdict.enforced and verdict.effect is not Effect.ALLOW:
                    self._remark("The policy is in report mode, so the verdict would only be recorded.")
                return edited
            if not _is_stricter(verdict.effect, self._wanted):
                self._add_rule(self._suspects, permits=False)
            else:
                self._lift_objections(edited, explanation)
        raise _NoRemedyError("No override or rule was found that gives this call that verdict.")

    def _lift_objections(self, edited: CombinedPolicy, explanation: Explanation) -> None:
        verdict, _, findings = explanation
        objections = [each for each in findings if _is_stricter(_effect_of(each), self._wanted)]
        if len(objections) > _MOST_FINDINGS:
            raise _NoRemedyError("The call does too many things for exceptions to name them all.")
        for finding in objections:
            own_rules = edited.layers[-1].file.written.rules
            position = next((at for at, rule in enumerate(own_rules) if rule is finding.rule.rule), None)
            if position is None:
                self._override(finding)
            else:
                self._rewrite(position, finding)
        if objections:
            return
        if DEFAULT_RULE not in verdict.rules:
            raise _NoRemedyError(f"The call is denied {by_rules(verdict)} That is built in, and cannot be overridden.")
        covered = {each.action for each in findings if each.rule.effect and not each.doubt}
        self._add_rule([each for part in self._parts for each in _needed(part) if each not in covered], permits=True)

    def _override(self, finding: Finding) -> None:
        part, rule = self._parts[finding.part], finding.rule.id
        actions = [finding.action] if finding.action else _needed(part)
        exceptions = self._patterns(actions, permits=True) or {"tools": _tool_patterns([part])}
        if not actions:
            self._remark(_covers_all(exceptions["tools"]))
        for key, patterns in exceptions.items():
            for pattern in patterns:
                self.edit.add_exception(rule, key, pattern)

    def _rewrite(self, position: int, finding: Finding) -> None:
        """Overrides are for included rules. The top file's own gets the exception itself."""
        action, written = finding.action, finding.rule.rule.patterns
        keys = [key for key in written if action and action.kind in KINDS_BY_KEY[key]]
        if finding.doubt and not keys:
            raise _NoRemedyError(_UNNAMEABLE)
        if action and keys:
            for key in keys:
                self.edit.exclude_from_own_rule(position, key, self._pattern(action, key, permits=True))
        else:
            self.edit.exempt_from_own_rule(position, condition_for(self._parts[finding.part].call))
            self._remark("The condition compares only the short arguments. Widen it to what you mean.")

    def _add_rule(self, actions: list[Action], permits: bool) -> None:
        if not permits:
            actions = [each for each in actions if pattern_for(each, KEY_BY_KIND.get(each.kind, ""), self._site, False)]
        if not actions:
            bare = [part for part in self._parts[1:] if permits and not _needed(part)]
            self._add_rule_on_tools(bare or self._parts[:1])
            return
        patterns = self._patterns(actions, permits)
        first, *others = (pattern for each in patterns.values() for pattern in each)
        if others and self._wanted is not Effect.ALLOW:
            self._remark("Each pattern counts by itself. Take out those that should stay as they are.")
        self.edit.add_rule(self._wanted, first, patterns)

    def _add_rule_on_tools(self, parts: list[Part]) -> None:
        tools = _tool_patterns(parts)
        condition = condition_on_arguments(parts[0].call) if len(parts) == 1 else ""
        self._remark('Without "when", it would cover every call of the tool.' if condition else _covers_all(tools))
        self.edit.add_rule(self._wanted, tools[0], {"tools": tools} | ({"when": condition} if condition else {}))

    def _patterns(self, actions: list[Action], permits: bool) -> Patterns:
        patterns: dict[str, dict[str, None]] = {}
        for action in actions:
            key = KEY_BY_KIND.get(action.kind, "")
            patterns.setdefault(key, {})[self._pattern(action, key, permits)] = None
        return {key: list(each) for key, each in patterns.items()}

    def _pattern(self, action: Action, key: str, permits: bool) -> str:
        if not (pattern := pattern_for(action, key, self._site, permits)):
            raise _NoRemedyError(_UNNAMEABLE)
        if action.kind is Kind.RUN:
            self._remark("A command's pattern also matches that command with more arguments.")
        elif action.kind is Kind.SQL:
            self._remark(f"It covers every SQL statement of the kind {pattern}.")
        return pattern

    def _remark(self, remark: str) -> None:
        self.remarks[remark] = None


def _tool_patterns(parts: list[Part]) -> list[str]:
    patterns = list(dict.fromkeys(tool_pattern_for(part.call) for part in parts))
    if not (patterns and all(patterns)):
        raise _NoRemedyError("No pattern can name this tool.")
    return patterns


def _covers_all(tools: list[str]) -> str:
    return f"It covers every call of {', '.join(tools)}, whatever its arguments."


def _needed(part: Part) -> list[Action]:
    return [action for action in part.actions if not action.implied]


def _chief_actions(part: Part) -> list[Action]:
    """Its commands, which stand for what they read and write, or else all that it does."""
    return [action for action in _needed(part) if action.kind is Kind.RUN and action.target != "cd"] or _needed(part)


def _effect_of(finding: Finding) -> Effect:
    effect = finding.rule.effect or Effect.ALLOW
    return finding.rule.on_doubt if finding.doubt and finding.rule.effect else effect


def _is_stricter(effect: Effect, than: Effect) -> bool:
    return STRICTEST_FIRST.index(effect) < STRICTEST_FIRST.index(than)


def _broken_tests(edited: CombinedPolicy) -> list[str]:
    failures = [problem for result in run_tests(edited.layers[-1].file, edited) for problem in result.fatal]
    return [f"The file will not load until this test of its own is changed too: {each}" for each in failures[:3]]
