"""Calls in tags: `<tool>NAME</tool><tool_input>`, `<function=NAME><parameter=KEY>` or `<NAME><KEY>`."""

import html
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from checkrein.core.text_formats import NAME
from checkrein.wire.text_calls import elements
from checkrein.wire.text_calls.arguments import readings_of
from checkrein.wire.text_calls.bounds import Allowance, limited
from checkrein.wire.text_calls.markers import Pieces, literal
from checkrein.wire.text_calls.syntax import Found, Syntax, text_call

_ATTRIBUTE = re.compile(r"""\b([\w-]{1,100}+)=(?:"([^"]*+)"|'([^']*+)')""")


class Tags(Syntax):
    def openings(self) -> list[Pieces]:
        if self._is_named_after_tools:
            return [[*literal(f"<{name}"), r"[\s/>]"] for name in self._known_names] or [literal("<")]
        return [elements.opening_of(self.format.call)]

    def find(self, text: str, allowance: Allowance) -> Iterator[Found]:
        read_to = 0
        for opening in limited(self._opening.finditer(text)):
            allowance.scan(len(text) - opening.end())
            read = self._with_parameters if NAME in self.format.call else self._with_input
            name, inputs, end = read(text, opening, allowance)
            calls = [text_call(name, each) for each in inputs] if name else []
            if opening.start() >= read_to:
                yield Found(opening.start(), end, calls[:1], calls[1:])
                read_to = end
            else:  # It is inside another call, where a parser that only searches would still find it.
                yield Found(opening.start(), end, (), calls)

    def _with_input(self, text: str, opening: re.Match[str], allowance: Allowance) -> tuple[str, list[Any], int]:
        name = text[opening.end() : opening.end() + 1000].partition("<")[0].strip()
        following = self._opening.search(text, opening.end())
        given = self._input.search(text, opening.end(), following.start() if following else len(text))
        given = given or self._input.search(text)
        if not given:
            return name, [{}], opening.end() + len(name)
        closing = f"</{self.format.input[1:]}"
        end = _find(text, closing, given.end())
        inside = text[given.end() : end]
        value = elements.nested_value(inside, allowance)
        inputs = [elements.typed(value, self.tools.get(name))] if isinstance(value, dict) else []
        return name, inputs or readings_of(inside, allowance), max(opening.end(), min(len(text), end + len(closing)))

    def _with_parameters(self, text: str, opening: re.Match[str], allowance: Allowance) -> tuple[str, list[Any], int]:
        name, rest = opening["name"], opening["rest"] or ""
        attributes = {each[1]: each[2] or each[3] or "" for each in _ATTRIBUTE.finditer(rest)}
        closing = self.format.closing.replace(NAME, name)
        end = opening.end() if rest.endswith("/") else _find(text, closing, opening.end())
        inside = text[opening.end() : end]
        pairs = [] if inside.lstrip().startswith("{") else list(self._parameters(inside, allowance))
        if not pairs:
            inputs = readings_of(inside, allowance)
            if attributes:
                inputs = [attributes | text_call(name, each).args for each in inputs]
            return name, inputs, min(len(text), end + len(closing))
        # Clients differ over a repeated parameter, and over entities.
        last, first = dict(pairs), dict(reversed(pairs))
        decoded = {key: html.unescape(value) for key, value in last.items()}
        tool = self.tools.get(name)
        readings = [elements.typed(attributes | each, tool) for each in (last, first, decoded)]
        return name, readings, min(len(text), end + len(closing))

    def _parameters(self, inside: str, allowance: Allowance) -> Iterator[tuple[str, str]]:
        if NAME not in self.format.input or self.format.input == f"<{NAME}>":
            yield from ((key, value.strip()) for key, value in elements.children(inside, allowance))
            return
        closing = f"</{re.split('[ =]', self.format.input[1:])[0]}>"
        for opening in limited(self._input.finditer(inside)):
            allowance.scan(len(inside) - opening.end())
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
