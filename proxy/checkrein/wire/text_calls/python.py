"""Python code as calls: one for each call of a declared tool, and one for the code itself if that may act."""

import ast
import builtins
import re
import textwrap
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from checkrein.core.calls import Call
from checkrein.core.python_syntax import parse_module
from checkrein.core.text_formats import COMPUTED, IN_CODE, PYTHON_TOOL, SHELL_TOOL, computed
from checkrein.wire.text_calls.bounds import TooMuchError, WorkLeft
from checkrein.wire.text_calls.python_walk import CallWalker
from checkrein.wire.text_calls.syntax import TextTool, text_call


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MOST_CHARS = 100_000  # No other thread runs while Python parses, and its time grows faster than the code.
# Modules that only compute.
_HARMLESS = _words(
    "base64 bisect calendar cmath collections copy dataclasses datetime decimal difflib enum fractions functools"
    " hashlib heapq itertools json math numbers pprint queue random re stat statistics string textwrap time typing"
    " unicodedata uuid zoneinfo"
)
# An earlier step may have done the import, so these names are signs by themselves.
_ACTING_NAMES = _words(
    "open os sys subprocess shutil pathlib Path socket requests httpx urllib urlopen sqlite3 pd pandas pickle ctypes"
    " importlib builtins system popen rmtree __import__ breakpoint get_ipython"
)
_ACTING_ATTRIBUTES = _words(
    "os _os sys builtins bltns system popen Popen check_output check_call rmtree unlink rmdir mkdir makedirs chmod open"
    " read_text read_bytes write_text write_bytes write writelines urlopen execute executemany executescript to_csv"
)
# With these, code can reach a tool without naming it.
_DYNAMIC_NAMES = _words("eval exec compile globals locals vars __builtins__")
_DYNAMIC_ATTRIBUTES = _words(
    "eval exec modules f_globals f_locals f_back gi_frame tb_frame __globals__ __builtins__ __closure__ __subclasses__"
)
_KNOWN_FUNCTIONS = frozenset(dir(builtins)) | _words(
    "ceil floor log exp sin cos tan asin acos atan atan2 degrees radians sqrt display"
)


class ReadCode(NamedTuple):
    calls: list[Call]
    answer: str | None = None


def is_code(text: str, work: WorkLeft) -> bool:
    """A word or a number by itself parses too, but is more likely an answer."""
    tree = _parse(text, work)
    plain = (ast.Constant, ast.Name)
    return tree is not None and not all(
        isinstance(each, ast.Expr) and isinstance(each.value, plain) for each in tree.body
    )


def read_code(code: str, tools: Mapping[str, TextTool], final_tools: Collection[str], work: WorkLeft) -> ReadCode:
    tree = _parse(code, work)
    if tree is None:
        return ReadCode(list(_in_unparsed(code, tools, final_tools, work)))
    nodes = list(ast.walk(tree))
    work.step(len(nodes))
    if not tools:  # The prompt's list was not found.
        tools = {name: TextTool(name) for name in _undefined_functions(nodes)}
    walker = CallWalker(code, nodes, tools, final_tools, work)
    walker.walk(tree)
    names = {each.id for each in nodes if isinstance(each, ast.Name)} - tools.keys()
    attributes = {each.attr for each in nodes if isinstance(each, ast.Attribute)}
    calls = walker.calls
    if names & _DYNAMIC_NAMES or attributes & _DYNAMIC_ATTRIBUTES:
        texts = " ".join(each.value for each in nodes if isinstance(each, ast.Constant) and isinstance(each.value, str))
        calls += [walker.unseen_call(name) for name in _tools_named(texts, tools, final_tools)]
        calls.append(_calling_anything(code))
    elif _may_act(nodes, names, attributes):
        calls.append(text_call(PYTHON_TOOL, {"code": code.strip()}))
    return ReadCode(calls, walker.answer)


def read_one_call(name: str, arguments: str, tools: Mapping[str, TextTool], work: WorkLeft) -> list[Call]:
    """A call in Python's notation that no interpreter runs, such as `NAME(1, key="value")`. Empty if it is not one."""
    calls = read_calls_alone(f"tool{arguments}", {"tool": tools.get(name, TextTool(name))}, work)
    if len(calls) != 1:
        return []
    return [text_call(name, calls[0].args, kind=IN_CODE if COMPUTED.search(str(calls[0].args)) else "")]


def read_calls_alone(text: str, tools: Mapping[str, TextTool], work: WorkLeft) -> list[Call]:
    """Every function that the text calls counts as a tool."""
    tree = _parse(text, work)
    if tree is None:
        return []
    nodes = list(ast.walk(tree))
    called = {name: tools.get(name, TextTool(name)) for name in _undefined_functions(nodes)}
    walker = CallWalker(text, nodes, called, (), work, names_are_text=True)
    walker.walk(tree)
    return walker.calls


def _parse(code: str, work: WorkLeft) -> ast.Module | None:
    if len(code) > _MOST_CHARS:
        raise TooMuchError
    for spelling in dict.fromkeys((code.strip(), textwrap.dedent(code))):
        work.step(len(spelling) // 10)
        try:
            return parse_module(spelling)
        except (SyntaxError, ValueError):
            continue
        except (MemoryError, RecursionError):  # This is how the parser reports deep nesting.
            raise TooMuchError from None
    return None


def _in_unparsed(
    code: str, tools: Mapping[str, TextTool], final_tools: Collection[str], work: WorkLeft
) -> Iterator[Call]:
    """It may yet run in IPython or in a newer Python."""
    walker = CallWalker(code, [], tools, final_tools, work)
    yield from map(walker.unseen_call, _tools_named(code, tools, final_tools))
    for line in code.splitlines():
        if line.lstrip().startswith("!"):
            yield text_call(SHELL_TOOL, {"command": line.lstrip("! \t")})
    words = set(re.findall(r"\b\w++(?=[.(])", unicodedata.normalize("NFKC", code)))
    imported = set(re.findall(r"(?m)^[ \t]*+(?:import|from) (\w+)", code))
    if words & (_ACTING_NAMES | _DYNAMIC_NAMES) or imported - _HARMLESS or code.lstrip().startswith("%"):
        yield _calling_anything(code)


def _calling_anything(code: str) -> Call:
    return text_call(PYTHON_TOOL, {"code": code.strip(), "calls": computed("any tool")}, kind=IN_CODE)


def _tools_named(text: str, tools: Mapping[str, TextTool], final_tools: Collection[str]) -> list[str]:
    words = set(re.findall(r"\w+", unicodedata.normalize("NFKC", text)))
    return [name for name in tools if name in words and name not in final_tools]


def _may_act(nodes: list[ast.AST], names: set[str], attributes: set[str]) -> bool:
    """Whether the code may do more than compute and call tools."""
    modules: list[str] = []
    for node in nodes:
        match node:
            case ast.Import(names=aliases):
                modules += (each.name for each in aliases)
            case ast.ImportFrom(module=module, names=aliases):
                modules.append(module or ".")
                attributes = attributes | {each.name for each in aliases}
            case ast.Call(func=ast.Name(id="getattr"), args=[_, ast.Constant(value=str(attribute)), *_]):
                attributes = attributes | {attribute}
            case ast.Call(func=ast.Name(id="getattr")):
                return True
            case ast.Name(id="requests" | "system" as name, ctx=ast.Store()):  # They are common words too.
                names = names - {name}
    is_imported = any(each.partition(".")[0] not in _HARMLESS for each in modules)
    return is_imported or bool(names & _ACTING_NAMES or attributes & (_ACTING_ATTRIBUTES | _DYNAMIC_ATTRIBUTES))


def _undefined_functions(nodes: list[ast.AST]) -> list[str]:
    defined = set(_KNOWN_FUNCTIONS)
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name) | ast.FunctionDef(name=name):
                defined.add(name)
            case ast.ClassDef(name=name):
                defined.add(name)
            case ast.alias(name=name, asname=alias):
                defined.add(alias or name)
    called = (each.func.id for each in nodes if isinstance(each, ast.Call) and isinstance(each.func, ast.Name))
    return [name for name in called if name not in defined]
