"""Combining a file and its includes into one policy."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel

from checkrein.core.calls import STRICTEST_FIRST, Effect
from checkrein.core.yamlfile import FileError
from checkrein.policy.checks import ActiveCheck
from checkrein.policy.decider import Policy
from checkrein.policy.includes import SourceFile
from checkrein.policy.overrides import ActiveOverride, activate, final_effect, overrides_in
from checkrein.policy.patterns.paths import Site
from checkrein.policy.rule_schema import AnyRule, Mode
from checkrein.policy.rules import ActiveRequestRule, ActiveRule
from checkrein.policy.schema import PolicyFile

SectionT = TypeVar("SectionT", bound=BaseModel)
RuleT = TypeVar("RuleT", bound=AnyRule)


class Layer(NamedTuple):
    """A file, with what reaches down to it from the files that include it."""

    file: SourceFile
    mode: Mode
    on_doubt: Effect | None
    overrides: tuple[ActiveOverride, ...]  # Only those that name one of its rules, with the top file's last.

    def overrides_of(self, id: str) -> list[ActiveOverride]:
        return [each for each in self.overrides if each.written.rule == id]


@dataclass(frozen=True)
class CombinedPolicy(Policy):
    """A policy that remembers its files."""

    layers: tuple[Layer, ...] = ()

    @cached_property
    def overrides(self) -> list[ActiveOverride]:
        return list(dict.fromkeys(each for layer in self.layers for each in layer.overrides))

    @cached_property
    def reads_actions(self) -> bool:
        return super().reads_actions or any(each.written.exceptions for each in self.overrides)

    def without_overrides(self) -> Policy:
        layers = [layer._replace(overrides=()) for layer in self.layers]
        return replace(self, rules=tuple(_rules(layers, self.settings)), request_rules=tuple(_request_rules(layers)))


def combine(
    top: SourceFile, revision: str, site: Site, fallback: Effect | None = None, mode: Mode | None = None
) -> CombinedPolicy:
    """`fallback` is the default if no file sets one, and `mode` takes the place of every file's."""
    layers, settings = _layers(top, mode, None, ()), PolicyFile()
    for layer in layers:
        settings = _overlay(settings, layer.file.written)
    _check_workspaces(top, layers)
    deciding = _layer_with_default(layers, fallback)
    return CombinedPolicy(
        revision,
        default=deciding.file.written.default or fallback or Effect.DENY,
        enforced=deciding.mode is Mode.ENFORCE,
        rules=tuple(_rules(layers, settings)),
        request_rules=tuple(_request_rules(layers)),
        settings=settings.model_copy(update={"tools": top.written.tools}),
        site=site,
        included_tools=tuple(each for layer in layers[:-1] for each in layer.file.written.tools.items()),
        checks=tuple(_checks(layers, deciding.mode)),
        source=top.document.name,
        layers=tuple(layers),
    )


def _layers(
    file: SourceFile, mode: Mode | None, on_doubt: Effect | None, overrides: tuple[ActiveOverride, ...]
) -> list[Layer]:
    """The file's includes, depth first, and then the file."""
    # These reach down into includes but never up or sideways, so that including a file cannot switch a deny off.
    mode, on_doubt = mode or file.written.mode, on_doubt or file.written.on_doubt
    for_includes = (*overrides_in(file), *overrides)
    layers = [layer for include in file.includes for layer in _layers(include, mode, on_doubt, for_includes)]
    ids = {*file.rule_ids("rules"), *file.rule_ids("requests"), *file.rule_ids("checks")}
    own = tuple(each for each in overrides if each.written.rule in ids)
    return list(dict.fromkeys([*layers, Layer(file, mode or Mode.ENFORCE, on_doubt, own)]))


def _rules(layers: list[Layer], settings: PolicyFile) -> Iterator[ActiveRule]:
    on_doubt = Effect.DENY if any(layer.on_doubt is Effect.DENY for layer in layers) else Effect.ASK
    for layer in layers:
        for rule, id, enforced in _with_ids(layer, "rules", layer.file.written.rules):
            if rule.only_with and not settings.approvals.in_chat:
                continue
            yield from activate(rule, id, enforced, layer.on_doubt or on_doubt, layer.overrides_of(id))


def _request_rules(layers: list[Layer]) -> Iterator[ActiveRequestRule]:
    for layer in layers:
        for rule, id, enforced in _with_ids(layer, "requests", layer.file.written.requests):
            if final_effect(layer.overrides_of(id)) is not Effect.ALLOW:
                yield ActiveRequestRule(rule, id, enforced)


def _checks(layers: list[Layer], mode: Mode) -> Iterator[ActiveCheck]:
    for layer in layers:
        for check, id, enforced in _with_ids(layer, "checks", layer.file.written.checks):
            if (effect := final_effect(layer.overrides_of(id)) or check.effect) is not Effect.ALLOW:
                labels = tuple(check.label) if enforced or mode is Mode.REPORT else ()
                yield ActiveCheck(check, id, effect, enforced, labels)


def _with_ids(layer: Layer, key: str, written: list[RuleT]) -> list[tuple[RuleT, str, bool]]:
    """Each rule with its id, and whether it is enforced. Two files may share an id, so a pack can gain any rule."""
    rules: dict[str, tuple[RuleT, str, bool]] = {}
    for position, (rule, id) in enumerate(zip(written, layer.file.rule_ids(key), strict=True)):
        if id in rules:
            raise FileError([layer.file.document.problem((key, position, "id"), "another rule has the same id.")])
        rules[id] = rule, id, (rule.mode or layer.mode) is Mode.ENFORCE
    return list(rules.values())


def _check_workspaces(top: SourceFile, layers: list[Layer]) -> None:
    """The order of the includes must not decide which folder a deny covers."""
    workspaces = [layer.file for layer in layers if layer.file.written.workspace]
    if not top.written.workspace and len({each.written.workspace for each in workspaces}) > 1:
        cause = 'another include sets another workspace. Set "workspace" in the file that includes them.'
        raise FileError([workspaces[-1].document.problem(("workspace",), cause)])


def _layer_with_default(layers: list[Layer], fallback: Effect | None) -> Layer:
    """The top file if it sets a default, or else the include with the strictest."""
    top = layers[-1]
    candidates = [(layer, default) for layer in layers if (default := layer.file.written.default)]
    if top.file.written.default or (fallback and not candidates):
        return top
    if candidates:
        return min(candidates, key=lambda each: (each[0].mode is Mode.REPORT, STRICTEST_FIRST.index(each[1])))[0]
    cause = '"default" is missing. Add "default: allow" or "default: deny", here or in an include.'
    raise FileError([top.file.document.problem((), cause)])


def _overlay(under: SectionT, over: SectionT) -> SectionT:
    """`under`, with each setting that `over` writes put in its place."""
    written: dict[str, Any] = {}
    for name in over.model_fields_set:
        old, new = getattr(under, name), getattr(over, name)
        if isinstance(old, BaseModel) and isinstance(new, BaseModel):
            new = _overlay(old, new)
        elif isinstance(old, dict):
            new = old | new
        written[name] = new
    return under.model_copy(update=written)
