"""A policy's rules and checks, as data to show."""

from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel

from checkrein.core.calls import Effect
from checkrein.core.jsontext import Json
from checkrein.policy.actions.marks import shown
from checkrein.policy.combining import CombinedPolicy, Layer
from checkrein.policy.conditions import Condition
from checkrein.policy.decider import Policy
from checkrein.policy.rule_schema import AnyRule

_NOT_COVERAGE = {"id", "effect", "reason", "mode"}


def describe_rules(policy: Policy) -> Json:
    layers = policy.layers if isinstance(policy, CombinedPolicy) else ()
    rules: dict[tuple[str, str], Json] = {}
    for active in policy.rules:  # A written rule is in force once for each of its effects.
        entry = _entry(layers, "rules", active.id, active.rule, active.effect, active.enforced)
        rules.setdefault((active.id, entry["at"]), entry)
    settings = policy.settings
    return {
        "revision": policy.revision,
        "default": policy.default,
        "enforced": policy.enforced,
        "on_deny": settings.on_deny,
        "record": settings.record,
        "workspace": shown(settings.workspace or policy.site.workspace),
        "rules": list(rules.values()),
        "requests": [
            _entry(layers, "requests", each.id, each.rule, each.rule.effect, each.enforced)
            for each in policy.request_rules
        ],
        "checks": [
            _entry(layers, "checks", each.id, each.written, each.effect, each.enforced) for each in policy.checks
        ],
    }


def _entry(
    layers: tuple[Layer, ...], section: str, id: str, rule: AnyRule, effect: Effect | str | None, enforced: bool
) -> Json:
    covers = {key: _as_data(key, getattr(rule, key)) for key in sorted(rule.model_fields_set - _NOT_COVERAGE)}
    entry = {"id": id, "effect": effect, "enforced": enforced, "reason": rule.reason, "covers": covers}
    # Two files may use one id, and an override's effect makes a copy of its rule.
    holders = [each for each in layers if id in each.file.rule_ids(section)]
    holders.sort(key=lambda each: not any(written is rule for written in getattr(each.file.written, section)))
    if not holders:
        return entry | {"at": "", "overrides": []}
    file = holders[0].file
    overrides = [
        {"at": str(each.location), "effect": each.written.effect, "except": each.written.exceptions}
        for each in holders[0].overrides_of(id)
    ]
    return entry | {"at": file.document.line_of((section, file.rule_ids(section).index(id))), "overrides": overrides}


def _as_data(key: str, value: Any) -> Any:
    if key == "url" and value:
        return urlsplit(value).hostname  # The rest may hold a key.
    if isinstance(value, Condition):
        return value.source
    return value.model_dump(by_alias=True, exclude_unset=True) if isinstance(value, BaseModel) else value
