"""Walking Python code for its calls of tools, and working out the arguments that are spelled out.

Every call counts, whether or not it would be reached. A variable is known only while nothing else can have changed it.
"""

import ast
import json
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from checkrein.core.calls import Call
from checkrein.core.text import digest, printable
from checkrein.core.text_formats import COMPUTED, IN_CODE, IN_LOOP, computed
from checkrein.wire.text_calls import lenient_json
from checkrein.wire.text_calls.arithmetic import operate
from checkrein.wire.text_calls.bounds import MAX_CALLS, TooMuchError, WorkLeft
from checkrein.wire.text_calls.syntax import TextTool, text_call

_MOST_ROUNDS = 50  # Of the loops around a call, for each to be read by itself.
_MAX_TEXT = 200_000
_NAMESPACES = ("tools", "functions", "api", "apis", "default_api")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


class Placeholder(str):
    """The placeholder for a whole value, which may be of any type."""


class CallWalker:
    def __init__(
        self,
        code: str,
        nodes: Sequence[ast.AST],
        tools: Mapping[str, TextTool],
        final_tools: Collection[str],
        work: WorkLeft,
        names_are_text: bool = False,
    ) -> None:
        self._tools, self._final_tools, self._work = tools, final_tools, work
        self._names_are_text = names_are_text
        # An approval is for the same arguments, so an unknown value says which code it belongs to.
        self._code_id = digest(code.strip())[:8]
        self._values: dict[str, Any] = {}
        self._uses = Counter(each.id for each in nodes if isinstance(each, ast.Name))
        self._bound = set(_bound_names(nodes))
        self._never_known = {
            name for each in nodes if isinstance(each, ast.Global | ast.Nonlocal) for name in each.names
        }
        self._never_known |= {each.target.id for each in nodes if isinstance(each, ast.NamedExpr)}
        delayed = (each for each in nodes if isinstance(each, (*_FUNCTIONS, ast.GeneratorExp)))
        self._used_later = {each.id for node in delayed for each in self._nodes_in(node) if isinstance(each, ast.Name)}
        self._rounds, self._depth, self._may_repeat = 1, 0, False
        self.calls: list[Call] = []
        self.answer: str | None = None
        self._may_have_answered = False  # In a branch, a loop or a function.

    def unseen_call(self, name: str) -> Call:
        """For a tool that is reached by another name, or from text that does not parse."""
        parameters = self._tools[name].parameters or ("arguments",)
        return text_call(name, {each: str(self._unknown("anything")) for each in parameters}, kind=IN_LOOP)

    def walk(self, module: ast.Module) -> None:
        try:
            self._statements(module.body)
        except RecursionError:
            raise TooMuchError from None

    def _statements(self, body: Iterable[ast.stmt]) -> None:
        for statement in body:
            match statement:
                case (
                    ast.Assign(targets=[target], value=value) | ast.AnnAssign(target=target, value=ast.expr() as value)
                ):
                    if isinstance(statement, ast.AnnAssign):
                        self._value(statement.annotation)
                    self._assign(target, self._value(value))
                case ast.Expr(value=value):
                    self._value(value)
                case ast.For() if (rounds := self._rounds_of(statement, statement.iter)) is not None:
                    for each in self._each_round(statement, rounds):
                        self._assign(statement.target, each)
                        self._statements(statement.body)
                    self._branch(statement, statement.orelse)
                case _:
                    self._compound(statement)
                    if not self._depth and self.answer is None and self._always_answers([statement]):
                        self.answer = str(self._unknown("one of several answers"))

    def _always_answers(self, body: list[ast.stmt]) -> bool:
        for statement in body:
            match statement:
                case ast.Expr(value=ast.Call(func=function)) if self._tool_of(function) in self._final_tools:
                    return True
                case ast.If() if self._always_answers(statement.body) and self._always_answers(statement.orelse):
                    return True
        return False

    def _compound(self, node: ast.AST) -> None:
        """Any other node. Its parts may run in any order, or not at all, so what it assigns is not known."""
        if isinstance(node, _FUNCTIONS):
            outer, self._values = self._values, {}
            with self._repeating(not isinstance(node, ast.Lambda) and self._uses[node.name] > 1):
                self._parts(node)
            self._values = outer
        else:
            with self._repeating(isinstance(node, (ast.For, ast.AsyncFor, ast.While, *_COMPREHENSIONS))):
                self._parts(node)
        self._forget(node)

    def _parts(self, node: ast.AST) -> None:
        for _, part in ast.iter_fields(node):
            members = [each for each in (part if isinstance(part, list) else [part]) if isinstance(each, ast.AST)]
            if members and isinstance(members[0], ast.stmt):
                self._branch(node, [each for each in members if isinstance(each, ast.stmt)])
                continue
            for each in members:
                self._forget(node)
                if isinstance(each, ast.alias) and each.asname and each.name in self._tools:
                    self._add(self.unseen_call(each.name))
                elif isinstance(each, ast.expr):
                    is_once = each is getattr(node, "iter", None)
                    with self._repeating(False, resets=is_once and self._depth == 0):
                        self._value(each)
                else:
                    self._compound(each)

    def _branch(self, owner: ast.AST, body: list[ast.stmt]) -> None:
        self._forget(owner)
        self._depth += 1
        self._statements(body)
        self._depth -= 1
        self._forget(owner)

    def _forget(self, node: ast.AST) -> None:
        """Whatever the node assigns, and the lists and objects that it could change."""
        if not self._values:
            return
        nodes = self._nodes_in(node)
        used = {each.id for each in nodes if isinstance(each, ast.Name)}
        bound = set(_bound_names(nodes))
        self._values = {
            name: value
            for name, value in self._values.items()
            if not ("*" in bound or name in bound or (name in used and _is_mutable(value)))
        }

    def _assign(self, target: ast.expr, value: Any) -> None:
        if isinstance(target, ast.Name):
            self._values.pop(target.id, None)
            is_at_risk = target.id in self._never_known or (target.id in self._used_later and _is_mutable(value))
            if not (isinstance(value, Placeholder) or is_at_risk):
                self._values[target.id] = value
        elif isinstance(target, ast.Tuple) and isinstance(value, list) and _are_plain(target.elts, len(value)):
            for each, member in zip(target.elts, value, strict=True):
                self._assign(each, member)
        else:
            self._compound(target)

    def _value(self, node: ast.expr, is_kept: bool = True) -> Any:
        """`is_kept` is false where a list or an object is only looked at, so that it cannot be changed later."""
        self._work.step()
        match node:
            case ast.Constant(value=str() | bool() | None as constant):
                return constant
            case ast.Constant(value=int() | float() as number) if abs(number) < 1e30 and not math.isnan(number):
                return number
            case ast.Name(ctx=ast.Load()):
                return self._variable(node, is_kept)
            case ast.Attribute(attr=name) if self._tool_of(node) in self._tools:
                self._add(self.unseen_call(name))
            case ast.List(elts=members) | ast.Tuple(elts=members) if _are_plain(members, len(members)):
                return [self._value(each, is_kept) for each in members]
            case ast.Dict(keys=keys, values=values) if all(_is_text(key) for key in keys):
                return {
                    self._value(key): self._value(each, is_kept) for key, each in zip(keys, values, strict=True) if key
                }
            case ast.JoinedStr(values=parts):
                return self._text(node, [self._formatted(each) for each in parts])
            case ast.BinOp(left=left, op=op, right=right):
                return self._operate(node, op, self._value(left), self._value(right))
            case ast.UnaryOp(op=op, operand=operand):
                return self._operate(node, op, self._value(operand))
            case ast.Subscript(value=owner, slice=key, ctx=ast.Load()):
                return self._member(node, self._value(owner, is_kept=False), self._value(key))
            case ast.Await(value=awaited):
                return self._value(awaited)
            case ast.Call():
                self._call(node)
            case ast.ListComp(elt=item, generators=[loop]) if (rounds := self._rounds_of(node, loop.iter)) is not None:
                for each in self._each_round(node, rounds):
                    self._assign(loop.target, each)
                    for part in (*loop.ifs, item):
                        self._value(part)
            case ast.GeneratorExp():  # It runs later, when any variable may have changed.
                outer, self._values = self._values, {}
                self._compound(node)
                self._values = outer
            case _:
                self._compound(node)
        return self._unknown(node)

    def _variable(self, node: ast.Name, is_kept: bool) -> Any:
        if node.id in self._tools and node.id not in self._final_tools:
            self._add(self.unseen_call(node.id))
        elif node.id in self._values:
            if not (is_kept and _is_mutable(self._values[node.id])):
                return self._values[node.id]
            del self._values[node.id]
        elif self._names_are_text:
            return {"true": True, "false": False, "null": None}.get(node.id, node.id)
        return self._unknown(node)

    def _member(self, node: ast.expr, owner: Any, key: Any) -> Any:
        with suppress(LookupError, TypeError):
            if _is_mutable(owner) and not _is_mutable(member := owner[key]):
                return member
        self._forget(node)
        return self._unknown(node)

    def _formatted(self, part: ast.expr) -> str:
        if isinstance(part, ast.FormattedValue) and part.conversion == -1 and part.format_spec is None:
            value = self._value(part.value, is_kept=False)
            return str(self._unknown(part.value) if _is_mutable(value) else value)
        return str(self._value(part))

    def _text(self, node: ast.expr, parts: list[str]) -> str:
        self._work.scan(size := sum(map(len, parts)))
        return "".join(parts) if size <= _MAX_TEXT else self._unknown(node)

    def _operate(self, node: ast.expr, op: ast.AST, *operands: Any) -> Any:
        is_text = all(isinstance(each, str) for each in operands) and str in map(type, operands)
        if is_text and isinstance(op, ast.Add):
            return self._text(node, list(operands))
        try:
            return operate(op, *operands)
        except ValueError:
            return self._unknown(node)

    def _call(self, node: ast.Call) -> None:
        name = self._tool_of(node.func)
        is_tool = name in self._tools or name in self._final_tools
        only_looks = is_tool or (name in ("print", "len") and name not in self._bound)
        if not is_tool:
            self._value(node.func)
        positional: list[Any] = []
        named: dict[str, Any] = {}
        for each in node.args:
            value = self._value(each.value if isinstance(each, ast.Starred) else each, is_kept=not only_looks)
            if "arguments" in named:  # Nobody knows which position this is.
                continue
            if not isinstance(each, ast.Starred):
                positional.append(value)
            elif isinstance(value, list):
                positional += value
            else:
                named["arguments"] = self._unknown(each)
        for keyword in node.keywords:
            value = self._value(keyword.value, is_kept=not only_looks)
            if keyword.arg or not isinstance(value, dict):
                named[keyword.arg or "arguments"] = value if keyword.arg else self._unknown(keyword.value)
            else:
                named |= value
        if name in self._final_tools:
            self._note_answer(next(iter([*positional, *named.values()]), ""))
        elif is_tool:
            self._add(text_call(name, self._plain(_named(self._tools[name], positional) | named), kind=IN_CODE))

    def _note_answer(self, value: Any) -> None:
        if self._depth or self._may_repeat:
            self._may_have_answered = True
        elif self.answer is None:
            value = self._plain(self._unknown("one of several answers") if self._may_have_answered else value)
            self.answer = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def _tool_of(self, function: ast.expr) -> str:
        match function:
            case ast.Name(id=name):
                return name
            case ast.Attribute(value=ast.Name(id=owner), attr=name) if owner in _NAMESPACES:
                return name
        return ""

    def _add(self, call: Call) -> None:
        self.calls.append(call)
        if self._may_repeat:  # So that limits see a repeat, and `once` too if the arguments never change.
            self.calls.append(text_call(call.name, _in_a_later_round(call.args), kind=IN_LOOP))
        if len(self.calls) > MAX_CALLS:
            raise TooMuchError

    def _rounds_of(self, loop: ast.AST, over: ast.expr) -> list[Any] | None:
        """The values of a short loop that calls a tool, if they are spelled out."""
        names = Counter(each.id for each in self._nodes_in(loop) if isinstance(each, ast.Name))
        source = [each for each in self._nodes_in(over) if isinstance(each, ast.Name | ast.Call)]
        if self._tools.keys().isdisjoint(names):
            return None
        rounds: Any = None
        match over:
            case ast.Call(func=ast.Name(id="range"), args=bounds, keywords=[]) if len(source) == 2:
                with suppress(TypeError, ValueError):
                    rounds = None if "range" in self._bound else range(*map(self._value, bounds))
            case ast.List() | ast.Tuple() if not source:
                rounds = self._value(over)
            case ast.Name(id=name) if names[name] == 1 and name in self._values:
                rounds = self._values[name]
        is_short = isinstance(rounds, list | range) and not rounds[_MOST_ROUNDS // self._rounds :]
        return list(rounds) if is_short and rounds else None

    def _each_round(self, loop: ast.AST, rounds: list[Any]) -> Iterator[Any]:
        self._rounds, self._depth = self._rounds * len(rounds), self._depth + 1
        for each in rounds:
            self._forget(loop)
            yield each
        self._rounds, self._depth = self._rounds // len(rounds), self._depth - 1
        self._forget(loop)

    @contextmanager
    def _repeating(self, repeats: bool, resets: bool = False) -> Iterator[None]:
        before = self._may_repeat
        self._may_repeat = (before or repeats) and not resets
        yield
        self._may_repeat = before

    def _unknown(self, source: ast.expr | str) -> Placeholder:
        if not isinstance(source, str):
            source = _short_source(source)
        return Placeholder(computed(f"{printable(source, 60)}, in code {self._code_id}"))

    def _plain(self, value: Any, depth: int = 0) -> Any:
        """A copy in JSON's own types."""
        self._work.scan(len(value) if isinstance(value, str) else 0)
        if depth > lenient_json.MAX_DEPTH:
            raise TooMuchError
        if isinstance(value, dict):
            return {key: self._plain(each, depth + 1) for key, each in value.items()}
        if isinstance(value, list):
            return [self._plain(each, depth + 1) for each in value]
        return str(value) if isinstance(value, str) else value

    def _nodes_in(self, node: ast.AST) -> list[ast.AST]:
        nodes = list(ast.walk(node))
        self._work.step(len(nodes))
        return nodes


def _named(tool: TextTool, positional: list[Any]) -> dict[str, Any]:
    # smolagents takes one object, whose keys are all parameters, for the arguments themselves.
    only = positional[0] if len(positional) == 1 else None
    if isinstance(only, dict) and (not tool.parameters or only.keys() <= set(tool.parameters)):
        return only
    names = tool.parameters or ("input",)
    return {names[at] if at < len(names) else f"arg{at + 1}": value for at, value in enumerate(positional)}


def _in_a_later_round(value: Any) -> Any:
    """What is computed may be something else by then."""
    if isinstance(value, dict):
        return {key: _in_a_later_round(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_in_a_later_round, value))
    return COMPUTED.sub(lambda found: f"{found[0][:-1]}, again»", value) if isinstance(value, str) else value


def _short_source(node: ast.expr) -> str:
    match node:
        case ast.Name(id=name):
            return name
        case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
            return f"{name}(…)"
        case ast.Subscript(value=ast.Name(id=name), slice=ast.Constant(value=str(key))):
            return f"{name}[{key[:60]!r}]"
    return f"line {node.lineno}, column {node.col_offset + 1}"


def _bound_names(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()) | ast.arg(arg=name):
                yield name
            case ast.alias(name=name, asname=alias):
                yield alias or name.partition(".")[0]
            case ast.MatchMapping(rest=str(name)):
                yield name
            case _ if isinstance(defined := getattr(node, "name", None), str):  # A function, a class or a capture.
                yield defined


def _is_mutable(value: Any) -> bool:
    return isinstance(value, list | dict)


def _is_text(node: ast.expr | None) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def _are_plain(members: list[ast.expr], count: int) -> bool:
    return len(members) == count and not any(isinstance(each, ast.Starred) for each in members)
