"""The values that lenient parsers make of text that is nearly JSON."""

import ast
import json
import math
import re
from contextlib import suppress
from typing import Any, NamedTuple

from checkrein.core.python_syntax import parse_expression
from checkrein.core.regexes import lazy_regex
from checkrein.wire.text_calls.arithmetic import operate
from checkrein.wire.text_calls.bounds import TooMuchError, WorkLeft

MAX_DEPTH = 60
_TOKEN = lazy_regex(
    r"""(?P<space>\s+|//[^\n]*|/\*.*?\*/)
    | (?P<string>"(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+')
    | (?P<key>[\w$]++(?=\s*+:))
    | (?P<number>[-+.(\d](?:[-+*.()&|\dxa-fA-F]|/(?![/*]))*+)
    | (?P<word>\w+)
    | (?P<sign>.)""",
    re.VERBOSE | re.DOTALL,
)
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


class Parsed(NamedTuple):
    value: Any
    end: int
    is_strict: bool = False
    is_unusual: bool = False  # It has a comment or one of Python's constants, at which some lenient parsers give up.


def _finite(written: str) -> float | str:
    """NaN and infinity stay text, which no condition takes for a number."""
    return number if math.isfinite(number := float(written)) else written


_DECODER = json.JSONDecoder(parse_constant=_finite, parse_float=_finite)
_WITH_LINE_BREAKS = json.JSONDecoder(strict=False, parse_constant=_finite, parse_float=_finite)


def strict(text: str) -> Parsed | None:
    """The whole text as JSON, in which a repeated key's last value wins."""
    try:
        return Parsed(_shallow(_DECODER.decode(text)), len(text), is_strict=True)
    except (ValueError, RecursionError):
        return None


def parse(text: str, start: int, work: WorkLeft) -> Parsed | None:
    """The object or list at `start`. It may have bare keys, any quotes, comments, spare commas and arithmetic."""
    work.scan(len(text))  # The decoder counts the lines before an error.
    with suppress(ValueError, RecursionError):
        value, end = _DECODER.raw_decode(text, start)
        return Parsed(_shallow(value), end, is_strict=True)
    pieces: list[str] = []
    depth, is_unusual = 0, False
    with suppress(ValueError, SyntaxError, RecursionError):
        for token in _TOKEN.finditer(text, start):
            kind, written = token.lastgroup, token[0]
            work.step(1 + len(written) // 50)
            is_unusual |= written in _PYTHON_WORDS or written.startswith(("//", "/*"))
            if kind == "space":
                continue
            if kind == "sign":
                if written not in "{}[]:,":
                    break
                if written in "}]" and pieces[-1:] == [","]:
                    pieces.pop()
                depth += (written in "{[") - (written in "}]")
            pieces.append(_as_json(kind, written))
            if depth <= 0:
                return Parsed(_shallow(_WITH_LINE_BREAKS.decode(" ".join(pieces))), token.end(), is_unusual=is_unusual)
    return None


def repaired(text: str, work: WorkLeft) -> Any:
    """What json_repair makes of the text, as DSPy and CrewAI use it. None if that is nothing."""
    # Its time can grow with the length times the number of quotes and brackets.
    work.step(len(text) * (1 + sum(map(text.count, "\"'{[/")) // 200))
    import json_repair

    try:
        value = json_repair.loads(text)
    except (ValueError, RecursionError):
        return None
    return _shallow(_DECODER.decode(json.dumps(value))) if value != "" else None


def quoted_pairs(text: str) -> dict[str, str]:
    """The last resort of some parsers, which keeps only the keys whose values are in quotes."""
    double_quoted = re.sub(r"\B'|'\B", '"', text)
    return {pair[1]: pair[2] for pair in re.finditer(r'"(\w++)":\s*+"([^"]*+)"', double_quoted)}


def _as_json(kind: str | None, written: str) -> str:
    match kind:
        case "string":
            return '"' + re.sub(r'\\x..|\\.|"', _json_escape, written[1:-1], flags=re.DOTALL) + '"'
        case "key":
            return f'"{written}"'
        case "word":
            return _PYTHON_WORDS.get(written, written)
        case "number" if re.fullmatch(r"0[0-7]+", written):
            return str(int(written, 8))
        case "number":
            if len(written) > 200:
                raise TooMuchError
            return json.dumps(_number(parse_expression(written)))
    return written


def _json_escape(found: re.Match[str]) -> str:
    escape = found[0]
    return f"\\u00{escape[2:]}" if len(escape) == 4 else {'"': '\\"', "\\'": "'"}.get(escape, escape)


def _number(node: ast.AST) -> Any:
    match node:
        case ast.Constant(value=int() | float() as number):
            return number
        case ast.BinOp(left=left, op=op, right=right):
            operands = [_number(left), _number(right)]
        case ast.UnaryOp(op=op, operand=operand):
            operands = [_number(operand)]
        case _:
            raise ValueError("it is not arithmetic")
    try:
        return operate(op, *operands)
    except ValueError:  # A client may well work it out, so it cannot count as text that does not parse.
        raise TooMuchError from None


def _shallow(value: Any) -> Any:
    level = [value]
    for _ in range(MAX_DEPTH):
        containers = (each.values() if isinstance(each, dict) else each for each in level if type(each) in (dict, list))
        if not (level := [member for each in containers for member in each]):
            return value
    raise TooMuchError
