"""Allows, overrides and readings of facts that load and yet change nothing, each with the cause and the way out."""

import json
from collections.abc import Iterator

from checkrein.core.calls import Effect
from checkrein.core.yamlfile import Place
from checkrein.policy.combining import CombinedPolicy, Layer
from checkrein.policy.includes import Location
from checkrein.policy.lint.shadowing import rule_that_shadows
from checkrein.policy.overrides import ActiveOverride, final_effect
from checkrein.policy.patterns.coverage import coverages
from checkrein.policy.patterns.selection import KINDS_BY_KEY
from checkrein.policy.rule_schema import Mode, Rule
from checkrein.policy.rules import ActiveRule

_VERBS = {Effect.DENY: "denies", Effect.ASK: "asks about"}


def ineffective_in(policy: CombinedPolicy) -> Iterator[str]:
    """`file:line: cause` for each."""
    for layer in policy.layers:
        if not layer.file.is_pack:
            yield from _shadowed_allows(policy, layer)
            yield from _misread_facts(policy, layer)
    for override in policy.overrides:
        yield from _ineffective_override(policy, override)


def _shadowed_allows(policy: CombinedPolicy, layer: Layer) -> Iterator[str]:
    file = layer.file
    included = {id for each in policy.layers[:-1] if each.file is not file for id in each.file.rule_ids("rules")}
    for position, (rule, id) in enumerate(zip(file.written.rules, file.rule_ids("rules"), strict=True)):
        if rule.effect is not Effect.ALLOW or rule.simulate or layer.overrides_of(id):
            continue
        is_enforced = (rule.mode or layer.mode) is Mode.ENFORCE
        candidates = [each for each in _always_restricting(policy) if each.enforced or not is_enforced]
        for place, pattern, winner in _shadowed_patterns(policy, rule, candidates):
            if winner.id in included:
                way_out = f'Loosen that rule under "overrides", as in {_as_override(winner, place, pattern)}.'
            else:
                way_out = 'Narrow that rule, with "!" or "unless". Only an included rule needs "overrides".'
            cause = f'the allow of "{pattern}" can never take effect: {_what_wins(winner)}. {way_out}'
            yield Location(file, ("rules", position)).problem(cause, *place)


def _misread_facts(policy: CombinedPolicy, layer: Layer) -> Iterator[str]:
    facts = {name: fact for each in policy.layers for name, fact in each.file.written.facts.items()}
    for position, rule in enumerate(layer.file.written.rules):
        for key, condition in (("when", rule.when), ("unless", rule.unless)):
            for name, gives_a_key in dict.fromkeys(condition.fact_readings if condition else ()):
                if name in facts and gives_a_key != bool(facts[name].key):
                    right = f'no key. Write fact("{name}")' if gives_a_key else f'a key. Write fact("{name}", KEY)'
                    cause = f'the condition can never be evaluated: the fact "{name}" has {right}.'
                    yield Location(layer.file, ("rules", position)).problem(cause, key)


def _ineffective_override(policy: CombinedPolicy, override: ActiveOverride) -> Iterator[str]:
    written, location = override.written, override.location
    named = [
        (layer, rule)
        for layer in policy.layers
        for rule, id in zip(layer.file.written.rules, layer.file.rule_ids("rules"), strict=True)
        if id == written.rule
    ]
    reached = [(layer, rule) for layer, rule in named if override in layer.overrides]
    files = {layer.file for layer, _ in reached}
    if any(layer.file in files and not layer.overrides_of(written.rule) for layer, _ in named):
        yield location.problem(
            f'the override of "{written.rule}" holds only for what this file includes. Another file includes that rule '
            "too, and there it applies in full. Move the override to the top file, or remove the other include."
        )
    if not (written.exceptions and reached):
        return
    if all(final_effect(layer.overrides_of(written.rule)) is Effect.ALLOW for layer, _ in reached):
        return  # The rule is off, so the exception holds.
    exception = written.exception_as_rule(Effect.ALLOW)
    active = [each for each in policy.rules if each.id == written.rule]
    if not active:
        return  # The rule waits for a setting.
    keys = dict.fromkeys(key for each in active for key in each.patterns)
    kinds = {kind for key in keys for kind in KINDS_BY_KEY[key]}
    for key in dict.fromkeys(key for each in coverages(exception.tools, exception.patterns, True) for key in each[1]):
        if all(each.patterns for each in active) and kinds.isdisjoint(KINDS_BY_KEY[key]):
            cause = f'"{written.rule}" does not match by "{key}", so this excepts nothing. It has: {", ".join(keys)}.'
            yield location.problem(cause, "except", key)
    if any(rule.effect is Effect.ALLOW for _, rule in reached):
        return
    others = [each for each in _always_restricting(policy) if each.id != written.rule]
    for place, pattern, winner in _shadowed_patterns(policy, exception, others):
        # Excepting something from a deny so that another rule asks about it is a fair aim.
        if winner.effect is Effect.DENY or all(each.effect is not Effect.DENY for each in active):
            cause = f'"{pattern}" is excepted from "{written.rule}", but {_what_wins(winner)}.'
            yield location.problem(f"{cause} Add {_as_override(winner, place, pattern)}.", "except", *place)


def _always_restricting(policy: CombinedPolicy) -> list[ActiveRule]:
    """The deny and ask rules that depend on no condition and no history."""
    return [
        each
        for each in policy.rules
        if each.effect in _VERBS
        if not (each.rule.when or each.rule.unless or each.rule.labelled or each.rule.has_demands)
    ]


def _shadowed_patterns(
    policy: CombinedPolicy, allow: Rule, candidates: list[ActiveRule]
) -> Iterator[tuple[Place, str, ActiveRule]]:
    for key, patterns in (allow.patterns or {"tools": allow.tools}).items():
        for position, pattern in enumerate(patterns):
            tools, alone = ([pattern], {}) if key == "tools" else (allow.tools, {key: [pattern]})
            if winner := rule_that_shadows(policy, coverages(tools, alone, permits=True), candidates):
                yield (key, position), pattern, winner


def _what_wins(winner: ActiveRule) -> str:
    return f'the rule "{winner.id}" {_VERBS[winner.effect or Effect.DENY]} it, and the strictest rule wins'


def _as_override(winner: ActiveRule, place: Place, pattern: str) -> str:
    return f"{{rule: {winner.id}, except: {{{place[0]}: [{json.dumps(pattern, ensure_ascii=False)}]}}}}"
