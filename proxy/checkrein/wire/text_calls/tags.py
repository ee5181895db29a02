"""Calls in tags: `<tool>NAME</tool><tool_input>`, `<function=NAME><parameter=KEY>` or `<NAME><KEY>`."""

import html
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from checkrein.core.text_formats import NAME
from checkrein.wire.text_calls import elements
from checkrein.wire.text_calls.arguments import readings_of
from checkrein.wire.text_calls.bounds import WorkLeft, limited
from checkrein.wire.text_calls.markers import Pieces, literal
from checkrein.wire.text_calls.syntax import Found, Syntax, text_call

_ENTITY = re.compile(r"&(?:lt|gt|amp|quot|apos|#\d{1,7}|#x[\da-fA-F]{1,6});")
_ATTRIBUTE = re.compile(r"""\b([\w-]{1,100}+)=(?:"([^"]*+)"|'([^']*+)')""")


class Tags(Syntax):
    def openings(self) -> list[Pieces]:
        if self._is_named_after_tools:
            return [[*literal(f"<{name}"), r"[\s/>]"] for name in self._known_names] or [literal("<")]
        return [elements.opening_of(self.format.call)]

    def find(self, text: str, work: WorkLeft) -> Iterator[Found]:
        read_to = 0
        for opening in limited(self._opening.finditer(text)):
            work.scan(len(text) - opening.end())
            read = self._with_parameters if NAME in self.format.call else self._with_input
            name, inputs, end = read(text, opening, work)
            calls = [text_call(name, each) for each in inputs] if name else []
            if opening.start() >= read_to:
                yield Found(opening.start(), end, calls[:1], calls[1:])
                read_to = end
            else:  # It is inside another call, where a parser that only searches would still find it.
                yield Found(opening.start(), end, (), calls)

    def _with_input(self, text: str, opening: re.Match[str], work: WorkLeft) -> tuple[str, list[Any], int]:
        name = text[opening.end() : opening.end() + 1000].partition("<")[0].strip()
        following = self._opening.search(text, opening.end())
        given = self._input.search(text, opening.end(), following.start() if following else len(text))
        given = given or self._input.search(text)
        if not given:
            return name, [{}], opening.end() + len(name)
        closing = f"</{self.format.input[1:]}"
        end = _find(text, closing, given.end())
        inside = text[given.end() : end]
        value = elements.nested_value(inside, work)
        inputs = [elements.typed(value, self.tools.get(name))] if isinstance(value, dict) else []
        return name, inputs or readings_of(inside, work), max(opening.end(), min(len(text), end + len(closing)))

    def _with_parameters(self, text: str, opening: re.Match[str], work: WorkLeft) -> tuple[str, list[Any], int]:
        name, rest = opening["name"], opening["rest"] or ""
        attributes = {each[1]: each[2] or each[3] or "" for each in _ATTRIBUTE.finditer(rest)}
        closing = self.format.closing.replace(NAME, name)
        end = opening.end() if rest.endswith("/") else self._end_of_call(text, opening.end(), closing, name)
        inside, after = text[opening.end() : end], min(len(text), end + len(closing))
        pairs = [] if inside.lstrip().startswith("{") else list(self._parameters(inside, work))
        if not pairs:
            return name, [attributes | text_call(name, each).args for each in readings_of(inside, work)], after
        # Clients differ over a repeated parameter, one inside another tag, and entities.
        last, first = dict(pairs), dict(reversed(pairs))
        decoded = {key: _ENTITY.sub(lambda entity: html.unescape(entity[0]), value) for key, value in last.items()}
        readings: list[dict[str, Any]] = [last, first, last | self._searched_for(name, inside, work), decoded]
        for each in readings:
            if isinstance(each.get("args"), str):  # Roo lists several files in this one.
                each["args"] = elements.nested_value(each["args"], work)
        return name, [elements.typed(attributes | each, self.tools.get(name)) for each in readings], after

    def _end_of_call(self, text: str, start: int, closing: str, name: str) -> int:
        """A closing tag inside a parameter is text to some clients."""
        end = _find(text, closing, start)
        for parameter in self.tools[name].parameters if name in self.tools else ():
            if text.rfind(f"<{parameter}>", start, end) > text.rfind(f"</{parameter}>", start, end):
                closed = text.find(f"</{parameter}>", end)
                end = _find(text, closing, closed) if closed >= 0 else end
        return end

    def _searched_for(self, name: str, inside: str, work: WorkLeft) -> dict[str, str]:
        """The declared parameters, by a parser that knows no other tag and no nesting."""
        parameters = self.tools[name].parameters if name in self.tools else ()
        tag, at, found = re.compile(f"<({'|'.join(map(re.escape, parameters)) or '(?!)'})>"), 0, {}
        while opening := tag.search(inside, at):
            work.step()
            at = _find(inside, f"</{opening[1]}>", opening.end())
            found[opening[1]] = inside[opening.end() : at].strip()
        return found

    def _parameters(self, inside: str, work: WorkLeft) -> Iterator[tuple[str, str]]:
        if NAME not in self.format.input or self.format.input == f"<{NAME}>":
            yield from ((key, value.strip()) for key, value in elements.children(inside, work))
            return
        closing = f"</{re.split('[ =]', self.format.input[1:])[0]}>"
        for opening in limited(self._input.finditer(inside)):
            work.scan(len(inside) - opening.end())
            # As in `<parameter=KEY=VALUE</parameter>`.
            start = opening.start("rest") + 1 if opening["rest"].startswith("=") else opening.end()
            yield opening["name"], inside[start : _find(inside, closing, start)].strip()

    @property
    def _is_named_after_tools(self) -> bool:
        return self.format.call == f"<{NAME}>"

    @cached_property
    def _known_names(self) -> list[str]:
        return list(dict.fromkeys([*self.tools, *self.format.final_tools])) if self.tools else []

    @cached_property
    def _opening(self) -> re.Pattern[str]:
        if not self._is_named_after_tools:
            return re.compile(elements.pattern_of(self.format.call), re.IGNORECASE)
        names = "|".join(map(re.escape, self._known_names)) or r"[\w.-]{1,100}+"
        return re.compile(rf"<(?P<name>{names})(?P<rest>[\s/][^<>]{{0,2000}}+)?>")

    @cached_property
    def _input(self) -> re.Pattern[str]:
        return re.compile(elements.pattern_of(self.format.input) if self.format.input else "(?!)", re.IGNORECASE)


def _find(text: str, closing: str, start: int) -> int:
    """Clients run a call that is left open, as it is when its closing tag is a stop sequence."""
    return at if (at := text.find(closing, start)) >= 0 else len(text)
