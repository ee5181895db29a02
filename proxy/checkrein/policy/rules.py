"""A rule in force, and what it finds in a call."""

import fnmatch
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from checkrein.core.calls import Call, Effect
from checkrein.core.tool_patterns import MCP, matches_any
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.conditions import Scope, evaluate_both
from checkrein.policy.inputs import PolicyInput
from checkrein.policy.json_schemas import UncheckableError, fault_in_arguments
from checkrein.policy.memory.grounding import ungrounded
from checkrein.policy.patterns.commands import CommandPatterns
from checkrein.policy.patterns.coverage import Coverage, coverages
from checkrein.policy.patterns.paths import Site
from checkrein.policy.patterns.selection import Selection
from checkrein.policy.rule_schema import Once, RequestRule, Rule
from checkrein.policy.shell.programs import names_of
from checkrein.policy.tools import Part

UNEVALUATED = "The rule's condition could not be evaluated."
_UNKNOWN_TARGETS = {Kind.RUN: "part of a command", Kind.FETCH: "a host", Kind.UPLOAD: "a host"}


class Finding(NamedTuple):
    rule: "ActiveRule"
    part: int
    action: Action | None  # None is the whole of the part.
    reason: str = ""
    doubt: str = ""  # Why it is not known whether the rule applies.


class Subject(NamedTuple):
    """A part of a call, made ready for the rules."""

    number: int
    part: Part
    outer_names: tuple[str, ...]
    scope: Scope
    policy_input: PolicyInput
    site: Site


# The key by which rules are indexed: an action or, for a command, the program's names.
Topic = Action | tuple[str, ...]


def any_of(globs: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)) or "(?!)")


class ActiveRequestRule:
    def __init__(self, rule: RequestRule, id: str, enforced: bool) -> None:
        self.rule, self.id, self.enforced, self._models = rule, id, enforced, any_of(rule.models)

    def reason_for(self, names: Iterable[str], scope: Scope) -> str | None:
        """The rule's reason, which may be empty, if it matches."""
        rule = self.rule
        holds = any(map(self._models.match, names)) and evaluate_both(rule.when, rule.unless, scope)
        if holds is None:
            return f"{rule.reason or ''} {UNEVALUATED}".lstrip()
        return rule.reason or "" if holds else None


class ActiveRule:
    """One effect of a written rule, which may have several. One with no effect only labels."""

    def __init__(
        self, rule: Rule, id: str, enforced: bool, on_doubt: Effect, effect: Effect | None, coverage: Coverage
    ) -> None:
        self.rule, self.id, self.enforced, self.on_doubt, self.effect = rule, id, enforced, on_doubt, effect
        self._permits, self.patterns = effect is Effect.ALLOW, coverage.patterns
        self._demands = rule.has_demands and effect in (Effect.DENY, Effect.ASK)
        self._globs = None if coverage.tools == ["*"] else any_of(coverage.tools)
        self._mcp_patterns = [each for each in coverage.tools if each.startswith(MCP)]
        self._sees_inferred = effect in (Effect.DENY, Effect.ASK)
        self._has_conditions = bool(rule.when or rule.unless)
        self.selection = lru_cache(maxsize=32)(lambda site: Selection(self.patterns, site, self._permits))

    def names(self, call: Call) -> bool:
        return self._is_for(call.names)

    def _is_for(self, spellings: tuple[str, ...]) -> bool:
        if self._globs is None or any(map(self._globs.match, spellings)):
            return True
        return bool(self._mcp_patterns) and matches_any(self._mcp_patterns, spellings, narrow=self._permits)

    @property
    def is_unconditional(self) -> bool:
        return not (self.patterns or self._has_conditions or self._demands or self.rule.labelled)

    def may_concern(self, topic: Topic, site: Site) -> bool:
        if not self.patterns:
            return False
        if isinstance(topic, Action):
            return self.selection(site).matches(topic) is not False
        return self._programs.has_program(topic)

    @cached_property
    def _programs(self) -> CommandPatterns:
        return CommandPatterns([each for each in self.patterns.get("commands", ()) if not each.startswith("!")])

    @classmethod
    def all_of(cls, rule: Rule, id: str, enforced: bool, on_doubt: Effect) -> Iterator["ActiveRule"]:
        effects: list[Effect | None] = []
        if rule.effect or rule.simulate:
            effects.append(Effect.SIMULATE if rule.simulate else rule.effect)
        if rule.has_demands and rule.effect in (None, Effect.ALLOW):
            effects.append(Effect.DENY)
        if rule.label:
            effects.append(None)
        for effect in effects:
            for coverage in coverages(rule.tools, rule.patterns, permits=effect is Effect.ALLOW):
                yield cls(rule, id, enforced, on_doubt, effect, coverage)

    def find(self, subject: Subject) -> list[Finding]:
        """`labelled` is left to the caller, since other findings in the same call can give labels."""
        found = self._select(subject)
        if not found:
            return found
        rule, reasons, doubt = self.rule, [self.rule.reason], ""
        # The arguments of a call that cannot be seen cannot be tested.
        is_unseen = subject.part.may_call_anything and found[0].action is not None
        holds = not self._has_conditions or is_unseen or evaluate_both(rule.when, rule.unless, subject.scope)
        if holds is False or (holds is None and self._permits):
            return []
        if holds is None:
            doubt = "an argument is computed" if subject.part.is_partial else ""
            reasons.append(UNEVALUATED)
        if self._demands:
            try:
                if not (unmet := self._unmet_demand(subject)):
                    return []
                reasons.append(unmet)
            except UncheckableError as error:
                doubt = str(error)
        reason = " ".join(filter(None, reasons))
        return [each._replace(reason=reason, doubt=each.doubt or doubt) for each in found]

    def _select(self, subject: Subject) -> list[Finding]:
        part = subject.part
        is_named = self.names(part.call)
        is_whole = is_named and not self.patterns
        if part.may_call_anything and not self._permits and not (is_whole and self._surely_holds(subject)):
            return [
                Finding(self, subject.number, each, doubt=each.target)
                for each in part.actions
                if each.kind is Kind.DOUBT
            ]
        if not self.patterns:
            return [Finding(self, subject.number, None)] if is_whole else []
        if not (part.actions and (is_named or self._is_for(subject.outer_names))):
            return []
        matches = self.selection(subject.site).matches
        return [
            Finding(self, subject.number, action, doubt="" if answer else _cause(action))
            for action in part.actions
            if self._sees_inferred or action not in part.inferred
            if (answer := matches(action)) is not False
        ]

    def _surely_holds(self, subject: Subject) -> bool:
        return not self._demands and bool(evaluate_both(self.rule.when, self.rule.unless, subject.scope))

    def _unmet_demand(self, subject: Subject) -> str:
        rule, policy_input = self.rule, subject.policy_input
        session = policy_input.session
        if missing := [glob for glob in rule.requires if not _has_succeeded(glob, session.succeeded)]:
            return f"It needs an earlier successful call to {' and '.join(missing)}."
        if rule.once and (session.repeats_in_run if rule.once is Once.RUN else session.repeats_in_session):
            return "The same call has already been made."
        is_declared = rule.valid_args and policy_input.schema is not None and subject.number == 0
        if is_declared and subject.part.is_partial:
            raise UncheckableError("an argument is computed")
        if is_declared and (fault := fault_in_arguments(policy_input.call.args, policy_input.schema)):
            return f"The arguments do not fit the tool's schema: {fault}."
        if rule.grounded is None:
            return ""
        if policy_input.seen is None:
            raise UncheckableError("what was said in the session is not known here")
        return ungrounded(subject.part.call.args, rule.grounded, policy_input.seen)


class RuleIndex:
    """Agents use the same programs and files again and again, so the rules that concern each are remembered."""

    def __init__(self, rules: Sequence[ActiveRule]) -> None:
        self._rules = rules
        self._always = [at for at, each in enumerate(rules) if not each.patterns]
        self._concerned = lru_cache(maxsize=2048)(
            lambda topic, site: [at for at, each in enumerate(rules) if each.may_concern(topic, site)]
        )

    def rules_on(self, part: Part, site: Site) -> list[ActiveRule]:
        concerned = set(self._always)
        for action in part.actions:
            concerned.update(self._concerned(names_of(action.target) if action.kind is Kind.RUN else action, site))
        return [self._rules[at] for at in sorted(concerned)]


def _has_succeeded(pattern: str, succeeded: Iterable[str]) -> bool:
    return any(matches_any([pattern], (spelling,), narrow=True) for spelling in succeeded)


def _cause(action: Action) -> str:
    if action.kind is Kind.SQL:
        return "an SQL statement is computed or cannot be read"
    return action.target if action.kind is Kind.DOUBT else f"{_UNKNOWN_TARGETS.get(action.kind, 'a path')} is computed"
