"""Reading the text that follows a tool's name as its arguments."""

import re
from typing import Any

from checkrein.wire.text_calls import lenient_json

_FENCED = re.compile(r"```[\w-]*+[ \t]*+\n?(.*?)(?:```.*)?", re.DOTALL)


def readings_of(written: str) -> list[Any]:
    """The likeliest comes first. Text that holds no object is itself."""
    text = written.strip()
    if whole := lenient_json.strict(text):
        if isinstance(whole.value, dict | list):
            return [whole.value]
        if not (isinstance(whole.value, str) and "{" in whole.value):
            return [whole.value if isinstance(whole.value, str) else text]
        return [*readings_of(whole.value), *_objects_in(text)]
    unfenced = fenced[1].strip() if (fenced := _FENCED.fullmatch(text)) else text
    objects = _objects_in(text)
    if objects and unfenced.lstrip("`\"'").startswith("{"):
        return objects
    # Words before an object may be the input itself, as in a shell command, or be skipped by the client.
    plain = _unquoted(unfenced)
    if objects and objects[0] and re.fullmatch(r"[\w\s:=,.()*-]*\{.*\}[\s.)`]*", text, re.DOTALL):
        return [objects[0], *(each | {"input": plain} for each in objects[:1]), *objects[1:]]
    return [plain, *({"input": plain} | each for each in objects if each)]


def _objects_in(text: str) -> list[dict[str, Any]]:
    start = text.find("{")
    if start < 0:
        return []
    parsed = lenient_json.parse(text, start)
    if parsed and parsed.is_strict and "{" not in text[parsed.end :]:
        return [parsed.value]
    repaired = lenient_json.repaired(text[start:])
    values = [parsed.value if parsed else None, *(repaired if isinstance(repaired, list) else [repaired])]
    if (not parsed or parsed.is_python) and "}" in text:
        values.append(lenient_json.quoted_pairs(text[start : text.rfind("}") + 1]))
    return [each for each in values if isinstance(each, dict)]


def _unquoted(text: str) -> str:
    is_quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "\"'`" and text[0] not in text[1:-1]
    return text[1:-1] if is_quoted else text
