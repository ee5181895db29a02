"""Decimal `+` and `-` beside a fact, so that refunds of 0.1 and 0.2 fit in a total of 0.3.

CEL's operators cannot be replaced, so a condition is rewritten to call functions in their place.
"""

import re
from collections.abc import Callable, Iterator
from decimal import Context, Decimal

_EXACT = Context(prec=80, traps=[])
_FUNCTION_OF = {"+": "decimal_sum", "-": "decimal_difference"}
DECIMAL_FUNCTIONS: dict[str, Callable[[float, float], float]] = {
    _FUNCTION_OF["+"]: lambda left, right: float(_EXACT.add(Decimal(repr(left)), Decimal(repr(right)))),
    _FUNCTION_OF["-"]: lambda left, right: float(_EXACT.subtract(Decimal(repr(left)), Decimal(repr(right)))),
}

_TOKEN = re.compile(
    r"""//[^\n]*
    | [bB]?[rR](?P<raw>"{3}|'{3}|["']).*?(?P=raw)
    | [bB]?(?P<quote>"{3}|'{3}|["'])(?:\\.|[^\\])*?(?P=quote)
    | (?:\d+\.?\d*|\.\d+)[eE][+-]?\d+ | \d*\.\d+ | \w+ | [<>=!]= | && | \|\| | \S""",
    re.VERBOSE | re.DOTALL,
)
_LOOSER_THAN_A_SUM = ("<", "<=", ">", ">=", "==", "!=", "in", "&&", "||", "?", ":", ",")
_BEFORE_A_SIGN = ("*", "/", "%", "-", "!")


def with_decimal_sums(source: str) -> str:
    """For valid CEL. `fact("a") + b <= c` becomes `decimal_sum(fact("a"), b) <= c`."""
    return _up_to_closing(each[0] for each in _TOKEN.finditer(source) if not each[0].startswith("//"))


def _up_to_closing(tokens: Iterator[str]) -> str:
    """Takes the tokens up to and with the bracket that closes this level."""
    written: list[str] = []
    operand: list[str] = []
    for token in tokens:
        if token in (")", "]", "}"):
            return " ".join([*written, _rewritten(operand), token])
        if token in _LOOSER_THAN_A_SUM:
            written += [_rewritten(operand), token]
            operand = []
        else:
            operand.append(token + _up_to_closing(tokens) if token in ("(", "[", "{") else token)
    return " ".join([*written, _rewritten(operand)])


def _rewritten(operand: list[str]) -> str:
    if not re.search(r"\bfact \(", plain := " ".join(operand)):
        return plain
    terms: list[list[str]] = [[]]
    operators = []
    for token in operand:
        if token in _FUNCTION_OF and terms[-1] and terms[-1][-1] not in _BEFORE_A_SIGN:
            operators.append(token)
            terms.append([])
        else:
            terms[-1].append(token)
    result = " ".join(terms[0])
    for operator, term in zip(operators, terms[1:], strict=True):
        result = f"{_FUNCTION_OF[operator]}({result}, {' '.join(term)})"
    return result
