"""Whether a condition would take too long over given values.

The library stops at 10,000 rounds of macros, and counts nothing else. That leaves two ways for the work to grow with
the product of two sizes that the model chooses, and both can be seen in the condition's text.
"""

import heapq
import re
from typing import Any

from checkrein.core.regexes import lazy_regex

MAX_WORK = 100_000_000  # In characters compared.
_MAX_ROUNDS = 10_000
_MAX_VALUES = 100_000
_WORK_PER_VALUE = 50

_LITERAL = lazy_regex(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_TOKEN = lazy_regex(r"(?P<macro>\.(?:all|exists|exists_one|filter|map)\s*\()|[()]|\b(?:args|json|answer|message)\b")
# A method whose argument is not a literal, as in args.a.contains(args.b).
_TEXT_BY_TEXT = lazy_regex(r'\.(?:contains|indexOf|lastIndexOf|split|matches|join|replace)\(\s*(?:""\s*,\s*)?[a-zA-Z(]')
_ANY_ARGUMENT = lazy_regex(r"\bargs\b(?!\.\w+\b(?!\())")


class ConditionCost:
    def __init__(self, source: str) -> None:
        code = _LITERAL.sub('""', source)
        self._has_nested_loop = _reads_a_variable_in_a_macro(code)
        self._compares_texts = bool(_TEXT_BY_TEXT.search(code))
        self._splits = ".split(" in code
        self._names, self._reads_any_argument = set(re.findall(r"\w+", code)), bool(_ANY_ARGUMENT.search(code))

    def is_too_high(self, variables: dict[str, Any]) -> bool:
        if not (self._has_nested_loop or self._compares_texts):
            return False
        pending = [value for name, value in variables.items() if name in self._names]
        if isinstance(args := variables.get("args"), dict) and not self._reads_any_argument:
            pending = [value for name, value in args.items() if name in self._names]
        values, rounds, lengths = 0, 0, [0, 0]
        while pending:
            if values > _MAX_VALUES:
                return True
            value, values = pending.pop(), values + 1
            if isinstance(value, str):
                lengths.append(len(value))
            elif isinstance(value, dict | list):
                rounds = max(rounds, len(value))
                pending += [*value, *value.values()] if isinstance(value, dict) else value
        longest, second = heapq.nlargest(2, lengths)
        if self._compares_texts and longest * second > MAX_WORK // 2:
            return True
        rounds = min(_MAX_ROUNDS, max(rounds, longest // 2 if self._splits else 0))
        return self._has_nested_loop and rounds * (values * _WORK_PER_VALUE + sum(lengths)) > MAX_WORK


def _reads_a_variable_in_a_macro(code: str) -> bool:
    """As in args.a.exists(x, x in args.b)."""
    opened_by_macro: list[bool] = []
    for token in _TOKEN.finditer(code):
        if token[0].endswith("("):
            opened_by_macro.append(bool(token["macro"]))
        elif token[0] == ")":
            del opened_by_macro[-1:]
        elif any(opened_by_macro):
            return True
    return False
