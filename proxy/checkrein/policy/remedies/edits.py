"""An edit of a policy's top file: as text for a person to paste, and applied, so that a call can be judged by it."""

import re
import sys
from dataclasses import dataclass, field, replace
from itertools import count
from textwrap import indent
from typing import Any, NamedTuple

import yaml

from checkrein.core.calls import Effect
from checkrein.core.jsontext import Json
from checkrein.core.yamlfile import Document, fold_key
from checkrein.policy.combining import CombinedPolicy, combine
from checkrein.policy.includes import SourceFile
from checkrein.policy.override_schema import Override
from checkrein.policy.rule_schema import Rule
from checkrein.policy.schema import PolicyFile

Patterns = dict[str, list[str]]


class Snippet(NamedTuple):
    instruction: str
    yaml: str


@dataclass
class PolicyEdit:
    policy: CombinedPolicy
    exceptions: dict[str, Patterns] = field(default_factory=dict)  # For included rules, by their ids.
    rewritten: dict[int, Json] = field(default_factory=dict)  # The top file's own rules, by their positions.
    added: list[Json] = field(default_factory=list)

    def __post_init__(self) -> None:
        top = self.policy.layers[-1].file
        self._is_new_file = top.is_pack  # Nobody edits a pack.
        self.file = _file_that_includes(top) if top.is_pack else top

    def add_exception(self, rule: str, key: str, pattern: str) -> None:
        _add_once(self.exceptions.setdefault(rule, {}).setdefault(key, []), pattern)

    def add_rule(self, effect: Effect, subject: str, coverage: Json) -> None:
        taken = {each.id for each in self.policy.rules} | {each["id"] for each in self.added}
        stem = "-".join([effect, *re.findall("[a-z0-9]+", subject.lower())[:2]])[:60]
        ids = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        self.added.append({"id": next(id for id in ids if id not in taken), "effect": str(effect), **coverage})

    def exclude_from_own_rule(self, position: int, key: str, pattern: str) -> None:
        written = self._own_rule(position)
        written[key] = list(Rule.model_validate(written).patterns[key])
        _add_once(written[key], f"!{pattern}")

    def exempt_from_own_rule(self, position: int, condition: str) -> None:
        written = self._own_rule(position)
        if condition not in (before := str(written.get("unless") or "")):
            written["unless"] = f"({before.strip()}) || ({condition})" if before else condition

    def applied(self) -> CombinedPolicy:
        """From the very text that is offered. Raises ValueError if that is not valid."""
        written = self.file.written
        rules = [
            Rule.model_validate(_as_pasted(self.rewritten[position])) if position in self.rewritten else rule
            for position, rule in enumerate(written.rules)
        ]
        changes = {
            "rules": [*rules, *map(Rule.model_validate, _as_pasted(self.added))],
            "overrides": [*written.overrides, *map(Override.model_validate, _as_pasted(self._overrides))],
        }
        return combine(replace(self.file, written=written.model_copy(update=changes)), "", self.policy.site)

    def snippets(self) -> list[Snippet]:
        lists = {key: entries for key, entries in (("overrides", self._overrides), ("rules", self.added)) if entries}
        if self._is_new_file:
            text = _as_yaml({"version": 1, "include": self.policy.source, **lists})
            return [Snippet(f"Save this as a file, and use it in place of {self.policy.source}:", text)]
        document, ids = self.file.document, self.file.rule_ids("rules")
        snippets = []
        for at, rule in self.rewritten.items():
            instruction = f'Put this in place of the rule "{ids[at]}" at {document.line_of(("rules", at))}:'
            snippets.append(Snippet(instruction, self._entries("rules", [rule])))
        for key, entries in lists.items():
            text = self._entries(key, entries)
            if key in _folded(document.value):
                snippets.append(Snippet(f'Add this at the end of "{key}" in {document.name}:', text))
            else:
                snippets.append(Snippet(f"Add this at the end of {document.name}:", f"{key}:\n{text}"))
        return snippets

    def _entries(self, key: str, entries: list[Json]) -> str:
        """Indented as the file's list is."""
        first = self.file.document.lines.get((key, 0), 0)
        dash = re.match(rb"( *)- ", b"".join(self.file.raw.splitlines()[first - 1 : first]))
        return indent(_as_yaml(entries), dash[1].decode() if dash else "  ")

    @property
    def _overrides(self) -> list[Json]:
        return [{"rule": rule, "except": patterns} for rule, patterns in self.exceptions.items()]

    def _own_rule(self, position: int) -> Json:
        return self.rewritten.setdefault(position, _folded(_folded(self.file.document.value)["rules"][position]))


def _file_that_includes(pack: SourceFile) -> SourceFile:
    return SourceFile(pack.path, Document("policy.yaml", {}, {}), PolicyFile(version=1), (pack,), raw=b"")


def _folded(written: Json) -> Json:
    return {fold_key(key): value for key, value in written.items()}


def _add_once(patterns: list[str], pattern: str) -> None:
    if pattern not in patterns:
        patterns.append(pattern)


def _as_yaml(value: Any) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, default_flow_style=None, width=sys.maxsize)


def _as_pasted(value: Any) -> Any:
    return Document.parse("", _as_yaml(value).encode()).value
