"""A JSON object that names a tool and gives its arguments, bare or between markers."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from checkrein.core.calls import Call
from checkrein.core.jsontext import as_object
from checkrein.core.text_formats import NAME
from checkrein.wire.text_calls import elements, lenient_json
from checkrein.wire.text_calls.arguments import readings_of
from checkrein.wire.text_calls.bounds import WorkLeft, limited
from checkrein.wire.text_calls.markers import Pieces, literal
from checkrein.wire.text_calls.python import read_calls_alone
from checkrein.wire.text_calls.syntax import Found, Syntax, text_call

NAME_KEYS = ("name", "tool", "tool_name", "toolName", "action", "action_name", "function", "function_name", "command")
INPUT_KEYS = (
    *("args", "arguments", "action_input", "tool_input", "tool_args", "tool_arguments", "parameters", "params"),
    *("input", "inputs", "kwargs", "action_args", "function_args"),
)
_COMMENT_KEYS = frozenset(["thought", "thoughts", "thinking", "reasoning", "type"])
_KINDS_OF_OBJECT = ("tool", "tool_call", "call", "call_tool", "use_tool", "function")  # As in "action": "tool".
_LISTS_OF_CALLS = ("tool_calls", "tool_call", "function_call")

Readings = list[Call]  # Of one call, with the likeliest first.


class Objects(Syntax):
    def openings(self) -> list[Pieces]:
        if self.format.call:
            return [elements.opening_of(self.format.call)]
        # A parser that looks inside the first fence would not find a notice that came after half of one.
        return [literal("{"), literal("```"), [r"\[", r"\s{0,20}", r"\{"]]

    def find(self, text: str, work: WorkLeft) -> Iterator[Found]:
        if not self.format.call:
            if "{" in text:
                yield from self._in_stretch(text, 0, len(text), work)
            return
        read_to = 0
        for marker in limited(self._marker.finditer(text)):
            closing = text.find(self.format.closing, marker.end()) if self.format.closing else -1
            ends = [len(text) if closing < 0 else closing]
            if closing >= 0 and not lenient_json.strict(text[marker.end() : closing]):  # It may be inside a string.
                ends += [text.rfind(self.format.closing), len(text)]
            found = [each for end in dict.fromkeys(ends) for each in self._in_stretch(text, marker.end(), end, work)]
            for each in found:
                if each.start < read_to:
                    yield Found(each.start, each.end, (), [*each.calls, *each.alternatives])
                else:
                    yield each
                    read_to = each.end

    def _in_stretch(self, text: str, start: int, end: int, work: WorkLeft) -> Iterator[Found]:
        """Each object that parses, and what a repair of the whole stretch adds."""
        stretch, has_calls = text[start:end], False
        is_strict = not (self.format.call or self.format.bare) or lenient_json.strict(stretch) is not None
        if self.format.call and not is_strict and (calls := self._not_json(stretch, work)):
            yield _found(start, end, calls)
            return
        at = stretch.find("{")
        while at >= 0:
            parsed = lenient_json.parse(stretch, at, work)
            is_strict = is_strict and parsed is not None and parsed.is_strict
            if parsed and (calls := list(self._calls_in(parsed.value, work))):
                has_calls = True
                yield _found(start + at, start + parsed.end, calls)
            at = stretch.find("{", parsed.end if parsed else at + 1)
        if not is_strict and self._name_key.search(stretch):
            for piece in _pieces_to_repair(stretch):
                calls = list(self._calls_in(lenient_json.repaired(piece, work), work))
                if has_calls:
                    yield Found(start, end, (), [call for readings in calls for call in readings])
                elif calls:
                    has_calls = True
                    yield _found(start + max(0, stretch.find("{")), end, calls)

    def _not_json(self, stretch: str, work: WorkLeft) -> list[Readings]:
        """Between markers, some clients also take nested tags, or calls as Python writes them."""
        if stretch.lstrip().startswith("<"):
            calls = self._calls_in(elements.nested_value(stretch, work), work)
            return [[self._typed(call) for call in readings] for readings in calls]
        is_python = re.match(r"\s*+\[?\s*+[\w.]++\(", stretch)
        return [[call] for call in read_calls_alone(stretch, self.tools, work)] if is_python else []

    def _typed(self, call: Call) -> Call:
        return text_call(call.name, elements.typed(call.args, self.tools.get(call.name)))

    def _calls_in(self, value: Any, work: WorkLeft) -> Iterator[Readings]:
        work.step()
        if isinstance(value, list):
            for each in value:
                yield from self._calls_in(each, work)
        elif isinstance(value, dict):
            function = value.get("function")
            # OpenAI's shape, whose name may be outside. A client takes no arguments from any other place.
            if "function" in value and not (function and isinstance(function, str)):
                inner = as_object(function) | {"name": as_object(function).get("name") or value.get("name")}
                readings = self._call(inner, work) + (self._call(value, work) if self._has_input(value) else [])
                if readings and "arguments" not in inner:
                    readings.append(text_call(readings[0].name, {}))
            else:
                readings = self._call(value, work)
            if readings:
                yield readings
            for key, each in value.items():
                if key in self._keys_that_are_tools:
                    yield [text_call(key, given) for given in _inputs(each, work)]
                elif key in _LISTS_OF_CALLS and isinstance(each, str):
                    yield from self._calls_in(lenient_json.repaired(each, work), work)
                elif not readings or key in _LISTS_OF_CALLS:
                    yield from self._calls_in(each, work)

    def _call(self, written: dict[str, Any], work: WorkLeft) -> Readings:
        keys = [key for key in self._name_keys if isinstance(written.get(key), str) and written[key].strip()]
        keys = [key for key in keys if written[key] not in _KINDS_OF_OBJECT or written[key] in self.tools] or keys
        known = [key for key in keys if written[key] in self.tools or written[key] in self.format.final_tools]
        # Data has names too, so an object that names no known tool needs some other sign of being a call.
        is_own_key = keys[:1] == [self.format.name_key] != ["name"]
        if not (keys and (known or is_own_key or self.format.call or self._has_input(written))):
            return []
        if self._has_input(written):
            given = [written[key] for key in self._input_keys if key in written]
            inputs = [each for value in given for each in _inputs(value, work)]
            if self.format.input and not {self.format.input, "arguments"} & written.keys():
                inputs.append({})  # The client may not know the other key.
            names = [written[key] for key in dict.fromkeys([keys[0], *known])]
        else:
            key = keys[0] if is_own_key else next(iter(known), keys[0])
            inputs = [{name: each for name, each in written.items() if name != key and name not in _COMMENT_KEYS}]
            inputs += [{}] if self.format.input else []
            names = [written[key], *(written[each] for each in known if each == self.format.name_key)]
        return [text_call(name.strip(), each) for name in names for each in inputs]

    def _has_input(self, written: dict[str, Any]) -> bool:
        return any(key in written for key in self._input_keys)

    @cached_property
    def _marker(self) -> re.Pattern[str]:
        return re.compile(elements.pattern_of(self.format.call), re.IGNORECASE)

    @cached_property
    def _name_keys(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.format.name_key, *NAME_KEYS))))

    @cached_property
    def _keys_that_are_tools(self) -> frozenset[str]:
        return frozenset([*self.tools, *self.format.final_tools] if self.format.name_key == NAME else [])

    @cached_property
    def _input_keys(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (self.format.input, *INPUT_KEYS))))

    @cached_property
    def _name_key(self) -> re.Pattern[str]:
        """Text without this gives no call, however it is repaired."""
        return re.compile("|".join([r"\\[ux]", *map(re.escape, (*self._name_keys, *self._keys_that_are_tools))]))


def _pieces_to_repair(text: str) -> list[str]:
    """A repair depends on what surrounds an object. Clients take the text, or failing that its first pair of braces."""
    start, depth, pieces = text.find("{"), 0, [text.strip(), text.removeprefix("\n").removesuffix("\n")]
    for brace in re.compile("[{}]").finditer(text, start) if start >= 0 else ():
        depth += 1 if brace[0] == "{" else -1
        if not depth:
            pieces.append(text[start : brace.end()])
            break
    return list(dict.fromkeys(pieces))


def _inputs(value: Any, work: WorkLeft) -> list[Any]:
    if not isinstance(value, str):
        return [value]
    is_broken = ("{" in value or "}" in value) and not lenient_json.strict(value)
    repaired = lenient_json.repaired(value, work) if is_broken else None
    return [*readings_of(value, work), *([repaired] if repaired and isinstance(repaired, dict) else [])]


def _found(start: int, end: int, calls: list[Readings]) -> Found:
    return Found(start, end, [each[0] for each in calls], [other for each in calls for other in each[1:]])
