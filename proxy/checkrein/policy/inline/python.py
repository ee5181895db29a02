"""Walking Python code, from top to bottom. Every call counts, whether or not it would be reached."""

import ast
import re

from checkrein.core.python_syntax import parse_module
from checkrein.policy.actions.marks import UNKNOWN
from checkrein.policy.actions.placeholders import COMPUTED_NAME
from checkrein.policy.inline.functions import functions
from checkrein.policy.inline.recorder import (
    ActionRecorder,
    Name,
    PathObject,
    Value,
    concatenate,
    join_paths,
    member_name,
    text_of,
    variable,
)

_PLACEHOLDER = re.compile(r"%(?:\(\w+\))?[sdr]|\{\w*\}")


def read_python(code: str, recorder: ActionRecorder) -> None:
    try:
        tree = parse_module(code.lstrip(" \t"))
    except (SyntaxError, ValueError, MemoryError):  # The last is how the parser reports deep nesting.
        return
    _PythonWalker(recorder).value(tree)


class _PythonWalker:
    def __init__(self, recorder: ActionRecorder) -> None:
        self._recorder = recorder
        self._names: dict[str, Value] = {}

    def value(self, node: ast.AST) -> Value:
        match node:
            case ast.Constant(value=str(text)):
                return text.replace(COMPUTED_NAME, UNKNOWN)
            case ast.Name(id=name, ctx=ast.Load()):
                return self._names.get(name, Name(name))
            case ast.Name(id=name) | ast.arg(arg=name):  # A loop's variable, a parameter and the like.
                self._names[name] = UNKNOWN
            case ast.Attribute(value=owner, attr=attribute):
                return self._attribute(self.value(owner), attribute)
            case ast.Call():
                return self._call(node)
            case ast.Assign(targets=[ast.Name(id=name)], value=value):
                self._names[name] = self.value(value)
            case ast.Import() | ast.ImportFrom():
                self._import(node)
            case ast.List(elts=items) | ast.Tuple(elts=items):
                return [self.value(each) for each in items]
            case ast.Dict(keys=[]):
                return {}
            case ast.JoinedStr(values=parts):
                return concatenate(*map(self.value, parts))
            case ast.FormattedValue(value=inside):
                return self.value(inside)
            case ast.BinOp(left=left, op=operator, right=right):
                return _operate(self.value(left), operator, self.value(right))
            case ast.Subscript(value=owner, slice=key):
                container, index = self.value(owner), self.value(key)
                return variable(index) if container == Name("os.environ") else UNKNOWN
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.Lambda():
                outer = self._names
                self._names = dict(outer)
                self._children(node)
                self._names = outer
            case ast.ListComp(generators=loops, elt=item) | ast.GeneratorExp(generators=loops, elt=item):
                for each in (*loops, item):  # The loops bind their variables first.
                    self.value(each)
            case _:
                self._children(node)
        return UNKNOWN

    def _children(self, node: ast.AST) -> None:
        for child in ast.iter_child_nodes(node):
            self.value(child)

    def _attribute(self, owner: Value, attribute: str) -> Value:
        if isinstance(owner, PathObject) and attribute == "parent":
            return PathObject(f"{owner}/..")
        if owner == Name("sys") and attribute == "executable":
            return "python"
        return member_name(owner, attribute)

    def _call(self, node: ast.Call) -> Value:
        if isinstance(node.func, ast.Attribute):
            owner, method = self.value(node.func.value), node.func.attr
            function = self._attribute(owner, method)
        else:
            owner, method, function = UNKNOWN, "", self.value(node.func)
        arguments = [self.value(each) for each in node.args]
        options = {each.arg or "": self.value(each.value) for each in node.keywords}
        if isinstance(owner, PathObject):
            return self._recorder.call(f"pathlib.Path.{method}", [owner, *arguments], options)
        if isinstance(owner, str) and method == "format":
            return _PLACEHOLDER.sub(UNKNOWN, text_of(owner))
        if isinstance(owner, str) and method in ("split", "strip") and not arguments:
            return owner
        return self._recorder.call(function.dotted, arguments, options) if isinstance(function, Name) else UNKNOWN

    def _import(self, node: ast.Import | ast.ImportFrom) -> None:
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            if alias.name == "*":
                known = (name for name in functions()["python"] if name.startswith(prefix))
                for name in (each.removeprefix(prefix).partition(".")[0] for each in known):
                    self._names[name] = Name(prefix + name)
            else:
                self._names[alias.asname or alias.name] = Name(prefix + alias.name)


def _operate(left: Value, operator: ast.operator, right: Value) -> Value:
    match operator:
        case ast.Add() if isinstance(left, list):
            return [*left, *(right if isinstance(right, list) else [UNKNOWN])][:200]
        case ast.Add():
            return concatenate(left, right)
        case ast.Div() if isinstance(left, PathObject) or isinstance(right, PathObject):
            return PathObject(join_paths([left, right]))
        case ast.Mod():
            return _PLACEHOLDER.sub(UNKNOWN, text_of(left))
    return UNKNOWN
