"""What a tool returned, as data, out of the text and the wrappings that its framework sends."""

import ast
import re
from collections.abc import Sequence
from typing import Any

from checkrein.core import jsontext
from checkrein.core.python_syntax import parse_expression

# A longer text is not parsed, since a transaction waits meanwhile.
MAX_JSON_CHARS, MAX_PYTHON_CHARS = 1_000_000, 100_000
_MOST_LAYERS = 8
_WRAPPING_KEYS = ({"output"}, {"result"}, {"content"})
_CODEX_HEADING = re.compile(r"Wall time: [\d.]+ seconds\nOutput:")
_CLAUDE_CODE_REMINDER = "\n<system-reminder>"
_GEMINI_CLI_TAGS = "<untrusted_context>", "</untrusted_context>"


def layers_of(texts: Sequence[str]) -> list[Any]:
    """The result without any wrapping, then with each wrapping put back."""
    if sum(map(len, texts)) > MAX_JSON_CHARS:
        return ["\n".join(texts)]
    layers = [_of_parts(texts)]
    while len(layers) < _MOST_LAYERS and (inner := _unwrapped(layers[0])) is not None:
        layers.insert(0, inner)
    # MCP reports a failure inside the result.
    has_failed = any(isinstance(each, dict) and (each.get("isError") or each.get("is_error")) for each in layers)
    return [] if has_failed else layers


def parsed_if_json(text: str) -> Any:
    try:
        return jsontext.loads_strictly(text) if len(text) <= MAX_JSON_CHARS else text
    except ValueError:
        return text


def _unwrapped(value: Any) -> Any:
    """None if it is no wrapping."""
    if isinstance(value, str):  # JSON that was encoded twice.
        return None if isinstance(inner := _parsed(value), str) else inner
    parts = value if isinstance(value, list) else [value]
    if parts and all(map(_is_text_part, parts)):
        return _of_parts([part["text"] for part in parts])
    if not isinstance(value, dict):
        return None
    if value.keys() in _WRAPPING_KEYS:
        return next(iter(value.values()))
    content = value.get("content")  # As in MCP's whole result.
    if isinstance(content, list) and any(map(_is_text_part, content)):
        return value.get("structuredContent") or list(filter(_is_text_part, content))
    return value.get("structuredContent")


def _is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "text" and isinstance(part.get("text"), str)


def _of_parts(texts: Sequence[str]) -> Any:
    """One document may be cut into parts, or stand beside prose. MCP servers send a list as a part for each item."""
    whole = _parsed("".join(texts))
    if len(texts) == 1 or isinstance(whole, dict | list):
        return whole
    documents = [each for each in map(_parsed, texts) if isinstance(each, dict | list)]
    return documents[0] if len(documents) == 1 else documents or "\n".join(texts)


def _parsed(text: str) -> Any:
    """The text itself if it holds no data."""
    bare = text.partition(_CLAUDE_CODE_REMINDER)[0].strip()
    bare = bare.removeprefix(_GEMINI_CLI_TAGS[0]).removesuffix(_GEMINI_CLI_TAGS[1])
    bare = (bare[heading.end() :] if (heading := _CODEX_HEADING.match(bare)) else bare).strip()
    if (parsed := parsed_if_json(bare)) is not bare:
        return parsed
    if len(bare) > MAX_PYTHON_CHARS or not re.match(r"[{\[]|[A-Z]\w*\(\w+=", bare):
        return text
    try:
        data = _from_python(parse_expression(bare))
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return text
    return text if data is None else data


def _from_python(node: ast.expr | None) -> Any:
    """Some frameworks send `str()` of what a function returned. Nothing is run, and what is no plain data is null."""
    match node:
        case ast.Constant(value=str() | int() | float() as value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return list(map(_from_python, items))
        case ast.Dict(keys=keys, values=values):
            data = {str(_from_python(key)): _from_python(each) for key, each in zip(keys, values, strict=True)}
            if len(data) < len(keys):
                raise ValueError("a key is given twice")
            return data
        case ast.Call(func=ast.Name(id="Decimal"), args=[ast.Constant(value=str() as digits)]):
            return float(digits)
        case ast.Call(args=[], keywords=fields):  # A dataclass or a model.
            return {str(field.arg): _from_python(field.value) for field in fields}
    return None
