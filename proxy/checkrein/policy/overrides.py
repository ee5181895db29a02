"""Applying a file's `overrides` to the rules of the files that it includes."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from checkrein.core.calls import Effect
from checkrein.core.yamlfile import FileError, suggestion
from checkrein.policy.decider import FACTS_RULE, OWN_TEXT_RULE, SANDBOX_RULE, UNREADABLE_RULE
from checkrein.policy.includes import Location, SourceFile
from checkrein.policy.override_schema import Override
from checkrein.policy.rule_schema import Rule
from checkrein.policy.rules import ActiveRule, Finding, Subject
from checkrein.policy.voting import DEFAULT_RULE, DOUBT_RULE

_NO_DEMANDS: dict[str, object] = {"requires": [], "once": None, "valid_args": False, "grounded": None}


class ActiveOverride(NamedTuple):
    file: SourceFile
    position: int

    @property
    def written(self) -> Override:
        return self.file.written.overrides[self.position]

    @property
    def location(self) -> Location:
        return Location(self.file, ("overrides", self.position))


class RuleWithExceptions(ActiveRule):
    """Exceptions are matched against actions, so they hold under whichever key or named set the rule found one."""

    exceptions: Sequence[ActiveRule] = ()

    @property
    def is_unconditional(self) -> bool:
        return False

    def find(self, subject: Subject) -> list[Finding]:
        found = super().find(subject)
        if not found:
            return found
        if self.patterns and self.effect is not Effect.ALLOW:
            # An allow passes over inferred actions, but an exception must reach whatever its rule found.
            subject = subject._replace(part=subject.part._replace(inferred=frozenset()))
        excepted = {each.action for exception in self.exceptions for each in exception.find(subject)}
        if None in excepted:  # The exception names the tool alone.
            return []
        if self.patterns or not excepted:
            return [each for each in found if each.action not in excepted]
        # The rule is about the whole call. One excepted action ends an allow, and any other rule needs them all.
        needed = {action for action in subject.part.actions if not action.implied}
        return [] if self.effect is Effect.ALLOW or (needed and needed <= excepted) else found


def overrides_in(file: SourceFile) -> list[ActiveOverride]:
    return [ActiveOverride(file, position) for position in range(len(file.written.overrides))]


def final_effect(overrides: Sequence[ActiveOverride]) -> Effect | None:
    """The overrides of one rule, from the innermost file to the top one, which has the last word."""
    return next((each.written.effect for each in reversed(overrides) if each.written.effect), None)


def activate(
    rule: Rule, id: str, enforced: bool, on_doubt: Effect, overrides: Sequence[ActiveOverride]
) -> Iterator[ActiveRule]:
    excepting = [each for each in overrides if each.written.exceptions]
    for changed in _with_effect(rule, final_effect(overrides)):
        if not excepting:
            yield from ActiveRule.all_of(changed, id, enforced, on_doubt)
            continue
        for active in RuleWithExceptions.all_of(changed, id, enforced, on_doubt):
            assert isinstance(active, RuleWithExceptions)
            # Doubt releases nothing: an exception to a deny is read as narrowly as an allow, and the other way round.
            opposite = Effect.DENY if active.effect is Effect.ALLOW else Effect.ALLOW
            active.exceptions = [
                exception
                for each in excepting
                for exception in ActiveRule.all_of(each.written.exception_as_rule(opposite), id, enforced, on_doubt)
            ]
            yield active


def _with_effect(rule: Rule, effect: Effect | None) -> list[Rule]:
    if effect is None:
        return [rule]
    only_allowing = [rule.model_copy(update=_NO_DEMANDS | {"label": [], "simulate": None})]
    if effect is Effect.ALLOW:
        return only_allowing if rule.effect is Effect.ALLOW else []
    changed = rule.model_copy(update={"effect": effect, "simulate": None})
    if effect is Effect.ASK and rule.effect is Effect.ALLOW and rule.has_demands:
        return [*only_allowing, changed]  # A call that meets the demands is still allowed.
    return [changed]


def check_overrides(file: SourceFile) -> None:
    """Raises FileError for each override that names no included rule, or asks what its rule cannot do."""
    included = file.with_includes()[:-1]
    rules = dict.fromkeys(id for each in included for id in each.rule_ids("rules"))
    requests = dict.fromkeys(id for each in included for id in each.rule_ids("requests"))
    checks = dict.fromkeys(id for each in included for id in each.rule_ids("checks"))
    problems = []
    effects: dict[str, Effect] = {}
    for override in overrides_in(file):
        id, effect = override.written.rule, override.written.effect
        if id not in rules and id not in requests and id not in checks:
            problems.append(override.location.problem(_why_unknown(id, file, [*rules, *requests, *checks]), "rule"))
        elif id in checks and id not in rules and override.written.exceptions:
            cause = f'"{id}" is a check, which takes no "except". Give it another effect, or "effect: allow" for none.'
            problems.append(override.location.problem(cause))
        elif id in requests and id not in rules and effect is not Effect.ALLOW:
            cause = f'"{id}" is a rule on requests, which an override can only switch off. Write "effect: allow".'
            problems.append(override.location.problem(cause))
        elif effect and effects.setdefault(id, effect) is not effect:
            cause = f'an earlier override gives "{id}" the effect {effects[id]}. Keep one of them.'
            problems.append(override.location.problem(cause, "effect"))
    if problems:
        raise FileError(problems)


def _why_unknown(id: str, file: SourceFile, known: list[str]) -> str:
    if id in (DEFAULT_RULE, DOUBT_RULE):
        return f'"{id}" is a setting and not a rule. Set "{id}" at the top level of this file.'
    if id in (OWN_TEXT_RULE, UNREADABLE_RULE, FACTS_RULE, SANDBOX_RULE):
        return f'"{id}" is built in, and cannot be overridden.'
    if id in (*file.rule_ids("rules"), *file.rule_ids("requests"), *file.rule_ids("checks")):
        return f'"{id}" is this file\'s own rule, and overrides are for included ones. Edit the rule itself.'
    way_out = suggestion(id, known) if known else "Include the rule's file here, or move the override to one that does."
    return f'no file that this one includes has a rule "{id}". {way_out}'
