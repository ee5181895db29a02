"""Codex's .rules files. The strictest matching rule wins, as it does here."""

import ast
import math
import re
import shlex
from itertools import product
from typing import NamedTuple

from checkrein.core.calls import Effect
from checkrein.core.tool_patterns import has_wildcard
from checkrein.core.yamlfile import suggestion
from checkrein.policy.importing.draft import ImportedPolicy, Match, command_text_matches, fault_in
from checkrein.policy.importing.sources import PermissionFile
from checkrein.policy.importing.starlark import FunctionCall, StarlarkReader, Value

NAME = "codex"
MAX_COMMANDS = 1000  # From the alternatives of one pattern.

_PARAMETERS = {
    "prefix_rule": ("pattern", "decision", "match", "not_match", "justification"),
    "network_rule": ("host", "protocol", "decision", "justification"),
    "host_executable": ("name", "paths"),
}
_DECISIONS = {"allow": Effect.ALLOW, "prompt": Effect.ASK, "forbidden": Effect.DENY}
_PORTS = {"http": 80, "https": 443}


class _CodexRule(NamedTuple):
    where: str
    effect: Effect
    reason: str
    words: tuple[str, ...] = ()  # How a command starts, or else:
    host: str = ""
    protocol: str = ""

    def __str__(self) -> str:
        return f'{self.effect} "{self.host or shlex.join(self.words)}"'


def import_codex(files: list[PermissionFile], draft: ImportedPolicy) -> None:
    draft.set_default("Codex", Effect.ASK)
    rules: list[_CodexRule] = []
    unread_restriction = ""
    for source in files:
        for each in StarlarkReader(source, _PARAMETERS).read():
            if isinstance(each, FunctionCall):
                rules += _rules_of(each, source, draft)
                continue
            draft.note(source.at(each.lineno), "this statement was left out: only constants and loops are read.")
            if _may_restrict(each):
                unread_restriction = source.at(each.lineno)
    for rule in rules:
        if rule.effect is not Effect.ALLOW:
            _restrict(rule, draft)
        elif cause := f"{unread_restriction} may forbid part of it." if unread_restriction else _allow(rule, draft):
            draft.note(rule.where, f"{rule} was left out: {cause}")
    draft.add(f"{NAME}-built-in", Effect.ALLOW, {"tools": ["update_plan"]})
    draft.add(f"{NAME}-built-in", Effect.ALLOW, {"reads": ["./**"]})


def _may_restrict(statement: ast.stmt) -> bool:
    """Whether it names a function that makes rules, other than in a call that plainly allows."""
    allowing = {
        node.func
        for node in ast.walk(statement)
        if isinstance(node, ast.Call) and len(node.args) < 2
        if not any(isinstance(each, ast.Starred) for each in node.args)
        if all(getattr(each.value, "value", "") == "allow" for each in node.keywords if each.arg in ("decision", None))
    }
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name) and node not in allowing)
    return any(node.id in ("prefix_rule", "network_rule") for node in names)


def _rules_of(call: FunctionCall, source: PermissionFile, draft: ImportedPolicy) -> list[_CodexRule]:
    where = source.at(call.node.lineno)
    try:
        given = _arguments(call)
        if call.name == "host_executable":
            draft.note(where, "host_executable was left out: an allowed program may be in any usual bin folder.")
            return []
        if given.get("match") or given.get("not_match"):
            draft.note(source.name, 'the examples under "match" and "not_match" were left out. Write them as "tests".')
        decisions = _DECISIONS | ({"deny": Effect.DENY} if call.name == "network_rule" else {})
        decision = _text(given, "decision", "allow" if call.name == "prefix_rule" else None)
        if decision not in decisions:
            raise ValueError(f'"decision" cannot be "{decision}". {suggestion(decision, decisions)}')
        rule = _CodexRule(where, decisions[decision], _text(given, "justification", ""))
        if call.name == "network_rule":
            return [rule._replace(host=_text(given, "host"), protocol=_text(given, "protocol"))]
        return [rule._replace(words=words) for words in _commands(given.get("pattern"))]
    except ValueError as error:
        raise source.error(f"{call.name}: {error}", call.node.lineno) from None


def _arguments(call: FunctionCall) -> dict[str, Value]:
    parameters = _PARAMETERS[call.name]
    given = dict(zip(parameters, call.positional, strict=False))
    for name in call.named:
        if name not in parameters:
            raise ValueError(f'unknown argument "{name}". {suggestion(name, parameters)}')
    if len(given | call.named) < len(call.positional) + len(call.node.keywords):
        raise ValueError("an argument is given twice, or there are too many.")
    return given | call.named


def _text(given: dict[str, Value], name: str, default: str | None = None) -> str:
    value = default if given.get(name) is None else given[name]
    if not isinstance(value, str):
        raise ValueError(f'"{name}" must be text.')
    return value


def _commands(pattern: Value) -> list[tuple[str, ...]]:
    places = [each if isinstance(each, list) else [each] for each in pattern] if isinstance(pattern, list) else []
    if not (places and all(places) and all(isinstance(word, str) for place in places for word in place)):
        raise ValueError('"pattern" must be a list of words, or of lists of them, as in ["git", ["push", "fetch"]].')
    if math.prod(map(len, places)) > MAX_COMMANDS:
        raise ValueError(f'"pattern" stands for more than {MAX_COMMANDS:,} commands.')
    return [tuple(map(str, words)) for words in product(*places)]


def _prefix(words: tuple[str, ...]) -> Match:
    """In this form an allow holds only for the words in the order written, as it does in Codex."""
    return {"commands": [f"Shell({shlex.join(words)})"]}


def _allow(rule: _CodexRule, draft: ImportedPolicy) -> str:
    """The cause, if the rule cannot be carried over."""
    if any(has_wildcard(word) or not word for word in rule.words or [rule.host]):
        return "Codex takes its words literally, and here one would be a wildcard."
    if len(rule.words) > 2 and re.fullmatch(r"(.*/)?(ba|z|da)?sh -l?c", " ".join(rule.words[:2])):
        return "a shell's script is judged by the commands in it. Allow those."
    if not rule.words and rule.protocol not in _PORTS:
        return f'a host cannot be allowed for the protocol "{rule.protocol}" alone.'
    match = _prefix(rule.words) if rule.words else {"hosts": [f"{rule.host}:{_PORTS[rule.protocol]}"]}
    if not (cause := fault_in(Effect.ALLOW, match)):
        draft.add(NAME, Effect.ALLOW, match)
    return cause


def _restrict(rule: _CodexRule, draft: ImportedPolicy) -> None:
    if rule.words:
        in_text = {"commands": ["*"], "when": command_text_matches(r"\W+".join(map(re.escape, rule.words)))}
        matches = [_prefix(tuple(word.replace("[", "?") for word in rule.words)), in_text, {"commands": ["*"]}]
    else:
        matches = [{"hosts": [rule.host.lstrip("!")]}, {"hosts": ["*"]}]
    added = draft.add_first_sound(NAME, rule.effect, *matches, reason=rule.reason)
    if added != matches[0]:
        how = "is matched against the command's text" if "when" in added else f"was widened to all {next(iter(added))}"
        draft.note(rule.where, f"{rule} has no exact counterpart, and {how}.")
