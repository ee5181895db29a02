"""Writing a final answer in a client's own syntax, so that nothing in its text can be taken for a call."""

import json
import re
from collections.abc import Iterable
from typing import Any

from checkrein.core.text_formats import ANSWER, ARGUMENTS
from checkrein.wire.text_calls.syntax import TextTool

_PLACEHOLDER = re.compile("|".join(map(re.escape, (f'"{ANSWER}"', ANSWER, ARGUMENTS))))
_LOOK_ALIKES = {"{": "\uff5b", "<": "\uff1c", "[": "\uff3b"}
_WORD_JOINER = "\u2060"
_EMPTY_VALUES = {"integer": 0, "number": 0, "boolean": False, "array": [], "object": {}, "null": None}


class AnswerWriter:
    def __init__(self, template: str, openings: str, others: Iterable[str], final_tool: TextTool | None) -> None:
        """`openings` is a regular expression. `others` are further texts at which a client splits a reply."""
        self._template, self._final_tool = template, final_tool
        tags = re.findall(r"</?[\w-]+>|```", template)
        markers = [openings, *(re.escape(each.strip()) for each in (*others, *tags) if each.strip())]
        self._marker = re.compile(f"(?=({'|'.join(markers)}))", re.IGNORECASE)

    def write(self, text: str) -> str:
        def fill(placeholder: re.Match[str]) -> str:
            if placeholder[0] == ARGUMENTS:
                return self._arguments(text)
            if placeholder[0] != ANSWER:
                return self._quoted(text)
            is_code_in_json = self._template.startswith('{"') and self._template[placeholder.start() - 1] == "("
            return json.dumps(self._quoted(text))[1:-1] if is_code_in_json else self._defused(text)

        return _PLACEHOLDER.sub(fill, self._template)

    def _defused(self, text: str) -> str:
        """Looks the same to a person, but has no marker."""
        chars = list(text)
        for marker in self._marker.finditer(text):
            char = text[marker.start()]
            chars[marker.start()] = _LOOK_ALIKES.get(char, "?") if len(marker[1]) == 1 else char + _WORD_JOINER
        return "".join(chars)

    def _quoted(self, text: str) -> str:
        """A string for JSON and Python alike, in which braces, tags and markers are escaped."""
        text = text.encode(errors="replace").decode()
        escaped = {marker.start() for marker in self._marker.finditer(text)}
        chars = (
            f"\\u{ord(char):04x}" if char in "{}<>`" or (at in escaped and char.isascii()) else _as_json(char)
            for at, char in enumerate(text)
        )
        return f'"{"".join(chars)}"'

    def _arguments(self, text: str) -> str:
        """For the final tool. The text goes in each parameter that takes text."""
        tool = self._final_tool or TextTool("")
        properties = tool.properties or dict.fromkeys(tool.parameters or ["answer"])
        members = (f"{self._quoted(name)}: {self._value(each, text)}" for name, each in properties.items())
        return "{" + ", ".join(members) + "}"

    def _value(self, schema: Any, text: str) -> str:
        schema = schema if isinstance(schema, dict) else {}
        if isinstance(choices := schema.get("enum"), list) and choices:
            return json.dumps(choices[0])
        if schema.get("type") == "array" and schema.get("items") == {"type": "string"}:
            return f"[{self._quoted(text)}]"
        kind = str(schema.get("type"))
        return json.dumps(_EMPTY_VALUES[kind]) if kind in _EMPTY_VALUES else self._quoted(text)


def _as_json(char: str) -> str:
    return json.dumps(char, ensure_ascii=False)[1:-1]
