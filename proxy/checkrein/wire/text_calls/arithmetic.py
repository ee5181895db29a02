"""Arithmetic that a model writes in place of a number, within bounds that keep it quick."""

import ast
import operator
from collections.abc import Callable
from typing import Any

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def operate(op: ast.AST, *operands: Any) -> int | float:
    """One operation on numbers of ordinary size. Raises ValueError for anything else."""
    if not all(type(each) in (int, float) and abs(each) < 1e30 for each in operands):
        raise ValueError("an operand is not an ordinary number")
    if isinstance(op, ast.Pow) and abs(operands[1]) > 100:
        raise ValueError("the power is too large")
    try:
        result = _OPERATORS[type(op)](*operands)
    except (KeyError, TypeError, ArithmeticError) as error:
        raise ValueError("it cannot be worked out") from error
    if not isinstance(result, int | float) or not abs(result) < 1e30:
        raise ValueError("the result is not an ordinary number")
    return result
