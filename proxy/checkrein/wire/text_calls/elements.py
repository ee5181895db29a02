"""Tags that look like XML. Clients find them by searching, so nothing here needs them to be well formed."""

import re
from collections.abc import Iterator
from typing import Any

from checkrein.core.text_formats import NAME
from checkrein.wire.text_calls import lenient_json
from checkrein.wire.text_calls.bounds import TooMuchError, WorkLeft
from checkrein.wire.text_calls.markers import Pieces, literal
from checkrein.wire.text_calls.syntax import TextTool

_ELEMENT = re.compile(r"""<([\w.-]{1,100}+)(?:\s++(?:key|name)=(?:"([^"<]*+)"|'([^'<]*+)'))?\s*+(/?)>""")
_TYPES = {"integer": int, "number": int | float, "boolean": bool, "array": list, "object": dict}


def opening_of(marker: str) -> Pieces:
    """Of a tag, only its beginning is sure, since attributes may follow."""
    tag = re.match(r"<[\w.:-]+", marker)
    return literal(tag[0] if tag else marker.partition(NAME)[0])


def pattern_of(marker: str) -> str:
    """A regular expression for a marker. Its group `name` stands for {name}."""
    if plain := re.fullmatch(r"<([\w.:-]+)>", marker):
        return rf"<{re.escape(plain[1])}(?:\s[^<>]{{0,500}}+)?>"
    before, has_name, _ = marker.partition(NAME)
    if not has_name:
        return re.escape(marker)
    words = r"\s++".join(map(re.escape, before.rstrip("\"'= ").split()))
    return rf"""{words}\s*+=?\s*+["']?(?P<name>[^\s<>"'=]{{1,200}}+)["']?(?P<rest>[^<>]{{0,500}}+)>?"""


def children(text: str, work: WorkLeft) -> Iterator[tuple[str, str]]:
    """The name and the text of each outermost element. One that is left open ends with the text."""
    at = 0
    while opening := _ELEMENT.search(text, at):
        work.step()
        tag, is_empty = opening[1], bool(opening[4])
        end, at = (opening.end(), opening.end()) if is_empty else _end_of(tag, text, opening.end(), work)
        yield opening[2] or opening[3] or tag, text[opening.end() : end]


def nested_value(text: str, work: WorkLeft, depth: int = 0) -> Any:
    """Elements as an object, in which a repeated name has a list. Text with no elements is itself."""
    if not _ELEMENT.match(text := text.strip()):
        return text
    if depth > lenient_json.MAX_DEPTH:
        raise TooMuchError
    members: dict[str, list[Any]] = {}
    for name, inside in children(text, work):
        members.setdefault(name, []).append(nested_value(inside, work, depth + 1))
    return {name: values[0] if len(values) == 1 else values for name, values in members.items()}


def typed(args: dict[str, Any], tool: TextTool | None) -> dict[str, Any]:
    """Tags hold only text, which clients convert to the types that the tool declares."""
    converted = dict(args)
    for name, schema in tool.properties.items() if tool else ():
        declared = schema.get("type") if isinstance(schema, dict) else None
        kind = _TYPES.get(str(declared[0] if isinstance(declared, list) and declared else declared))
        if kind and isinstance(text := args.get(name), str):
            parsed = lenient_json.strict(text.lower() if kind is bool else text)
            if parsed and isinstance(parsed.value, kind):
                converted[name] = parsed.value
    return converted


def _end_of(tag: str, text: str, start: int, work: WorkLeft) -> tuple[int, int]:
    """Where the element's text ends, and where its closing tag does."""
    depth = 1
    for found in re.compile(r"<(/?)([\w.-]++)[^<>]*+>").finditer(text, start):
        work.step()
        if found[2] == tag and not found[0].endswith("/>"):
            depth += -1 if found[1] else 1
            if not depth:
                return found.span()
    return len(text), len(text)
