"""The docstrings under a class's fields, which Python does not keep."""

import ast
import inspect
import sys
from functools import cache
from itertools import pairwise


def field_docstrings(model: type) -> dict[str, str]:
    """With those of its bases. Empty where there is no source to read."""
    return {
        field: text
        for base in reversed(model.__mro__)
        for field, text in _in_module(base.__module__).get(base.__qualname__, {}).items()
    }


@cache
def _in_module(name: str) -> dict[str, dict[str, str]]:
    if not name.startswith("checkrein."):
        return {}
    try:
        module = ast.parse(inspect.getsource(sys.modules[name]))
    except (OSError, SyntaxError):
        return {}
    return {each.name: _in_class(each) for each in module.body if isinstance(each, ast.ClassDef)}


def _in_class(definition: ast.ClassDef) -> dict[str, str]:
    found = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=field)), ast.Expr(value=ast.Constant(value=str(text))):
                found[field] = inspect.cleandoc(text)
    return found
