"""The calls that a Starlark file makes, as far as they follow from its constants. Nothing in it is run."""

import ast
from collections.abc import Collection, Iterator
from typing import NamedTuple

from checkrein.core.python_syntax import parse_module
from checkrein.policy.importing.sources import PermissionFile

MAX_STEPS = 200_000

Value = str | None | list["Value"]


class FunctionCall(NamedTuple):
    node: ast.Call
    name: str
    positional: list[Value]
    named: dict[str, Value]


class _NotConstantError(Exception):
    pass


class StarlarkReader:
    """It knows text, lists, variables, `+`, f-strings and `for`."""

    def __init__(self, source: PermissionFile, functions: Collection[str]) -> None:
        self._source, self._functions = source, functions
        self._variables: dict[str, Value] = {}
        self._steps = 0

    def read(self) -> list[FunctionCall | ast.stmt]:
        """Each call to one of the functions, and each statement that could not be read."""
        try:
            module = parse_module(self._source.text)
            return list(self._statements(module.body))
        except SyntaxError as error:
            raise self._source.error(f"this is not valid Starlark: {error.msg}.", error.lineno) from None
        except (RecursionError, MemoryError, ValueError):
            raise self._source.error("the file is nested too deeply or is not text.") from None

    def _statements(self, statements: list[ast.stmt]) -> Iterator[FunctionCall | ast.stmt]:
        for statement in statements:
            self._spend(1)
            try:
                yield from self._statement(statement)
            except _NotConstantError:
                self._forget_what_it_may_change(statement)
                yield statement

    def _statement(self, statement: ast.stmt) -> Iterator[FunctionCall | ast.stmt]:
        match statement:
            case ast.Expr(ast.Call(ast.Name(name)) as call) if name in self._functions:
                if any(each.arg is None for each in call.keywords):
                    raise _NotConstantError
                named = {str(each.arg): self._value(each.value) for each in call.keywords}
                yield FunctionCall(call, name, [self._value(each) for each in call.args], named)
            case ast.Assign([ast.Name(name)], value):
                self._variables[name] = self._value(value)
            case ast.For(ast.Name(name), iterated, body, []) if all(map(_is_simple, body)):
                if not isinstance(values := self._value(iterated), list):
                    raise _NotConstantError
                for each in values:
                    self._variables[name] = each
                    yield from self._statements(body)
            case ast.Expr(ast.Constant()) | ast.Pass():
                pass
            case _:
                raise _NotConstantError

    def _forget_what_it_may_change(self, statement: ast.stmt) -> None:
        for node in ast.walk(statement):
            self._spend(1)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                self._variables.pop(node.id, None)
            # A list can be changed through any name that it has, and by any function that can see it.
            if isinstance(node, ast.Attribute | ast.Subscript | ast.AugAssign) or self._is_other_call(node):
                self._variables = {name: each for name, each in self._variables.items() if not isinstance(each, list)}
                self._spend(len(self._variables))

    def _is_other_call(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Call) and getattr(node.func, "id", "") not in self._functions

    def _value(self, node: ast.expr) -> Value:
        value = self._evaluate(node)
        self._spend(_size(value))
        return value

    def _evaluate(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(str() | None as constant):
                return constant
            case ast.List(items) | ast.Tuple(items):
                return [self._value(each) for each in items]
            case ast.Name(name) if name in self._variables:
                return self._variables[name]
            case ast.JoinedStr(parts):
                return "".join(map(self._text, parts))
            case ast.FormattedValue(inner, -1, None):
                return self._text(inner)
            case ast.BinOp(left, ast.Add(), right):
                first = self._value(left)
                if isinstance(first, str):
                    return first + self._text(right)
                if isinstance(first, list) and isinstance(second := self._value(right), list):
                    return first + second
        raise _NotConstantError

    def _text(self, node: ast.expr) -> str:
        if not isinstance(value := self._value(node), str):
            raise _NotConstantError
        return value

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise self._source.error("the file makes too many rules, or values that are too large.")


def _is_simple(statement: ast.stmt) -> bool:
    """With `break` or `continue`, a loop may make fewer rules than it seems to."""
    return not any(isinstance(node, ast.Break | ast.Continue) for node in ast.walk(statement))


def _size(value: Value) -> int:
    return 1 + (sum(map(_size, value)) if isinstance(value, list) else len(value or "") // 50)
