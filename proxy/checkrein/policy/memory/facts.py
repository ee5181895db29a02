"""Facts: chosen values from calls and results, kept where neither the model nor a compaction can change them."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from decimal import Context, Decimal, InvalidOperation
from typing import Any, NamedTuple

from checkrein.core import jsontext
from checkrein.core.calls import Call, ToolName
from checkrein.core.text import digest
from checkrein.core.text_formats import IN_LOOP
from checkrein.policy.actions.marks import has_unknown
from checkrein.policy.conditions import Expression, RunFacts, Scope
from checkrein.policy.memory.results import layers_of
from checkrein.policy.memory.schema import Fact

MAX_VALUE_CHARS = 4000
MAX_KEY_CHARS = 200
# An amount is under 1e18 and has at most 40 decimal places, so with this precision no sum is ever rounded.
_AMOUNT = re.compile(r"\d{1,18}(\.\d{1,40})?")
_EXACT = Context(prec=80)
_LARGEST_EXACT_DOUBLE = 2**53
_NAMED_ARGUMENT = re.compile(r"\bargs\b(?:\.(\w+)\b(?!\())?")

# By name and key, as JSON text. A sum is a decimal number.
KeptFacts = Mapping[tuple[str, str], str]


class FactEntry(NamedTuple):
    """A value to keep, or an amount to add. An empty value forgets what was kept."""

    name: str
    key: str
    value: str


class UncountableError(Exception):
    """A call cannot be added to a sum. The message quotes nothing from the call."""


def key_text(key: Any) -> str:
    """Keys compare as text, so 7, 7.0 and "7" are one key. Raises ValueError for a key that is no plain value."""
    if isinstance(key, float) and key.is_integer():
        key = int(key)
    if not isinstance(key, str | int | float) or has_unknown(
        text := str(key).lower() if isinstance(key, bool) else str(key)
    ):
        raise ValueError("a key is text or a number")
    return text if len(text) <= MAX_KEY_CHARS and text.isprintable() else digest(text)


def look_up(facts: Mapping[str, Fact], kept: KeptFacts, name: str, key: Any) -> Any:
    """What `fact()` gives. Raises LookupError or ValueError for a value that is not there."""
    if (key is None) != (facts[name].key is None):  # Else a sum would read as 0 for ever.
        raise LookupError("a fact is read with a key if it has one, and only then")
    entry = name, "" if key is None else key_text(key)
    return _with_doubles(jsontext.loads(kept.get(entry, "0") if facts[name].add else kept[entry]))


def additions_of(facts: Mapping[str, Fact], call: Call) -> list[FactEntry]:
    """Raises UncountableError for a negative or unreadable amount, or an unreadable key."""
    additions, scope = [], Scope(RunFacts(), lambda: {"tool": call.name, "args": call.args})
    for name, fact in facts.items():
        if fact.add and call.tool.matches(fact.tools):
            if call.kind == IN_LOOP:
                raise UncountableError(f'It cannot be counted in "{name}": the code may make it any number of times.')
            try:
                additions.append(FactEntry(name, _key_of(fact, scope), _amount(fact.add.value_in(scope))))
            except ValueError:
                raise UncountableError(
                    f'It cannot be counted in "{name}": its amount is negative, or its amount or key cannot be read.'
                ) from None
    return additions


def with_additions(kept: KeptFacts, additions: Iterable[FactEntry], take_back: bool = False) -> KeptFacts:
    changed = dict(kept)
    for name, key, amount in additions:
        changed[name, key] = summed(changed.get((name, key)), amount, take_back)
    return changed


def summed(total: str | None, amount: str, take_back: bool = False) -> str:
    try:
        before = Decimal(total or 0)
    except InvalidOperation:  # It was a value, under an earlier policy.
        before = Decimal(0)
    after = (
        max(Decimal(0), _EXACT.subtract(before, Decimal(amount))) if take_back else _EXACT.add(before, Decimal(amount))
    )
    return f"{after.normalize(_EXACT):f}"


def setting_facts(facts: Mapping[str, Fact], tool: ToolName) -> dict[str, Fact]:
    return {name: fact for name, fact in facts.items() if fact.value and tool.matches(fact.tools, narrow=True)}


def arguments_needed(facts: Mapping[str, Fact], call: Call) -> Any:
    """As little of a call's arguments as its values can be worked out from, once its result has come."""
    expressions = (each for fact in facts.values() for each in (fact.key, fact.value) if each)
    names = {name for each in expressions for name in _NAMED_ARGUMENT.findall(each.source)}
    if "" in names or not isinstance(call.args, dict):
        return call.args
    return {name: value for name, value in call.args.items() if name in names}


def values_of(facts: Mapping[str, Fact], tool: ToolName, args: Any, texts: Sequence[str]) -> Iterator[FactEntry]:
    """For a call that succeeded. A value that can no longer be read is forgotten, so that none is out of date."""
    if not (setting := setting_facts(facts, tool)):
        return
    variables = {"tool": tool.name, "args": args}
    # An expression may name a wrapping itself, as result.output.total does. The last scope is for a key alone.
    scopes = [Scope(RunFacts(), (variables | {"result": layer}).copy) for layer in layers_of(texts)]
    scopes.append(Scope(RunFacts(), variables.copy))
    for name, fact in setting.items():
        if entry := _entry_of(name, fact, scopes):
            yield entry


def _entry_of(name: str, fact: Fact, scopes: list[Scope]) -> FactEntry | None:
    """From the first scope in which the value can be read. None if the key can be read in none."""
    assert fact.value
    entry = None
    for scope in scopes:
        with suppress(ValueError):
            entry = FactEntry(name, _key_of(fact, scope), _value_text(fact.value, scope))
            if entry.value:
                break
    return entry


def _key_of(fact: Fact, scope: Scope) -> str:
    return key_text(fact.key.value_in(scope)) if fact.key else ""


def _value_text(expression: Expression, scope: Scope) -> str:
    try:
        value = expression.value_in(scope)
        is_finite = not isinstance(value, float) or math.isfinite(value)
        text = jsontext.dumps(value).decode() if is_finite else ""
    except (ValueError, TypeError):
        return ""
    return text if len(text) <= MAX_VALUE_CHARS else ""


def _amount(value: Any) -> str:
    """A number, or a plain one written as text."""
    text = value.strip() if isinstance(value, str) else ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        text = f"{Decimal(repr(value)):f}"
    if not (_AMOUNT.fullmatch(text) and text.isascii()):
        raise ValueError("not an amount")
    return text


def _with_doubles(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_doubles(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_with_doubles, value))
    # A larger whole number is an id, and as a double it would equal its neighbours.
    return float(value) if type(value) is int and abs(value) <= _LARGEST_EXACT_DOUBLE else value
