"""Reading the text that follows a tool's name as its arguments."""

import re
from typing import Any

from checkrein.wire.text_calls import lenient_json
from checkrein.wire.text_calls.bounds import WorkLeft

_FENCE = re.compile(r"```(?:[\w-]*+[ \t]*+\n)?")
_INDENTED_PAIRS = re.compile(r" *+(?:\n ++\w++: \S.*+)++")
_LEAD_IN = re.compile(r"(?:[A-Za-z]++[ :=,]++){0,8}+[\s(*]*+\{")


def readings_of(written: str, work: WorkLeft) -> list[Any]:
    """The likeliest comes first. Text that holds no object is itself."""
    text = written.strip()
    work.scan(len(text))
    if whole := lenient_json.strict(text):
        if isinstance(whole.value, dict):
            return [whole.value]
        if isinstance(whole.value, list):  # Some parsers take the first object that they come to.
            return [whole.value, *(each for each in whole.value[:1] if isinstance(each, dict))]
        if not isinstance(whole.value, str):
            return [text]
        return readings_of(whole.value, work) if whole.value.lstrip().startswith("{") else [whole.value]
    if _INDENTED_PAIRS.fullmatch(written.rstrip()):  # As YAML has them.
        pairs = (line.strip().split(": ", 1) for line in text.split("\n"))
        return [{key: parsed.value if (parsed := lenient_json.strict(value)) else value for key, value in pairs}]
    unfenced = text[fence.end() :].partition("```")[0].strip() if (fence := _FENCE.match(text)) else text
    plain = _unquoted(unfenced)
    if unfenced.lstrip("`\"'").startswith("{"):
        return _objects_in(text, work) or [plain]
    # Words before an object may be skipped by the client, or be the input itself, as in a shell command.
    objects = _objects_in(text, work) if _may_hold_an_object(text) else []
    beside: list[Any] = [{"input": plain} | each for each in objects]
    return [*objects, *beside] if objects and _LEAD_IN.match(text) else [plain, *beside]


def _may_hold_an_object(text: str) -> bool:
    return "}" in text and re.search(r"\{[^{}:]*+:", text) is not None


def _objects_in(text: str, work: WorkLeft) -> list[Any]:
    start = text.find("{")
    parsed = lenient_json.parse(text, start, work)
    if parsed and parsed.is_strict and "{" not in text[parsed.end :]:
        return [parsed.value]
    repaired = lenient_json.repaired(text[start:], work)
    values = [parsed.value if parsed else None, *(repaired if isinstance(repaired, list) else [repaired])]
    if (not parsed or parsed.is_unusual) and "}" in text:
        values.append(lenient_json.quoted_pairs(text[start : text.rfind("}") + 1]))
    return [each for each in values if isinstance(each, dict)]


def _unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "\"'`" and text[0] not in text[1:-1]
    return text[1:-1] if is_quoted else text
