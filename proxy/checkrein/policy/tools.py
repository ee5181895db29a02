"""Reading a call, and the calls that its script makes, into actions."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache, lru_cache
from importlib.resources import files
from itertools import chain, islice
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from checkrein.core import jsontext
from checkrein.core.calls import Call, Source
from checkrein.core.text_formats import CODE_KINDS, COMPUTED, PYTHON_TOOL
from checkrein.core.tool_patterns import MCP, matches_any
from checkrein.core.yamlfile import load_own_data
from checkrein.policy.actions.javascript import MAX_CALLS, read_javascript
from checkrein.policy.actions.marks import UNKNOWN, has_glob, has_unknown
from checkrein.policy.actions.model import MAX_ACTIONS, Action, doubt
from checkrein.policy.conditions import RunFacts, Scope
from checkrein.policy.inference import inferred_actions
from checkrein.policy.shapes import Arguments, ToolShape, ToolShapes, values_of
from checkrein.policy.shell.tokens import StepBudget


class Part(NamedTuple):
    """A call, or one that a script makes."""

    call: Call
    actions: list[Action]
    is_partial: bool = False  # Some of its arguments are computed.
    may_call_anything: bool = False
    inferred: frozenset[Action] = frozenset()  # Those of its actions that only deny and ask rules see.


class ToolReader:
    def __init__(
        self,
        own: Mapping[str, list[ToolShape]],
        included: Iterable[tuple[str, list[ToolShape]]],
        with_actions: bool,
        infers: bool = False,
    ) -> None:
        """Without actions only scripts are read, for the tools that they call."""
        self._described, self._own_patterns = [*included, *own.items()], own.keys()
        self._with_actions, self._infers = with_actions, infers

    def read(self, call: Call, workspace: str) -> list[Part]:
        """The call itself comes first, and then those that its script makes."""
        is_partial = call.kind in CODE_KINDS and _is_partial(marked := _with_unknowns(call.args))
        if is_partial and call.name != PYTHON_TOOL:
            # A whole object of arguments may be computed, and then any of them could be there.
            call = replace(call, args=UNKNOWN if marked.get("arguments") == UNKNOWN else marked)
        budget, shapes = StepBudget(), self.shapes(call)
        parts = [self._part(call, shapes, workspace, budget, is_in_script=is_partial)]
        if is_partial:
            parts[0] = parts[0]._replace(is_partial=True)
        if is_partial and call.name == PYTHON_TOOL:
            cause = doubt("the code can call a tool without naming it")
            parts.append(Part(call, [cause], is_partial=True, may_call_anything=True))
        for source in (each for shape in shapes if shape.javascript for each in values_of(call.args, shape.javascript)):
            calls, fault = read_javascript(source) if isinstance(source, str) else ([], "the script is not text")
            if fault or len(calls) > MAX_CALLS:
                cause = doubt(fault or "the script makes too many calls")
                parts[0] = Part(call, [*parts[0].actions, cause], may_call_anything=True)
            for name, written in calls[:MAX_CALLS]:
                inner = Call(
                    "", name, {"input": written} if isinstance(written, str) and written != UNKNOWN else written
                )
                shapes_within = self.shapes(inner)
                part = self._part(inner, shapes_within, workspace, budget, is_in_script=True)
                if any(shape.javascript for shape in shapes_within):
                    actions = [*part.actions, doubt("a script starts another")]
                    part = part._replace(actions=actions, may_call_anything=True)
                parts.append(part._replace(is_partial=_is_partial(written)))
        if sum([_weight(action) for part in parts for action in part.actions]) > MAX_ACTIONS:
            too_many = doubt("the call has too many actions")
            return [Part(call, [too_many._replace(implied=not shapes)], may_call_anything=len(parts) > 1)]
        return parts

    def all_shapes(self, call: Call) -> list[ToolShape]:
        """Including those whose `when` does not hold for this call."""
        shapes = [
            shape for glob, each in self._described if matches_any([glob], call.names, narrow=True) for shape in each
        ]
        # An include or a glob only adds, so that neither can hide a known tool from another file's rules.
        if (self._with_actions or call.name == "exec") and self._own_patterns.isdisjoint(call.names):
            shapes += _known_shapes(call.name[-200:], "known_tools.yaml")
            if call.source is Source.TEXT:
                shapes += _known_shapes(call.name[-200:], "text_tools.yaml")
        return shapes

    def shapes(self, call: Call) -> list[ToolShape]:
        return _applying(self.all_shapes(call), call)

    def _part(
        self, call: Call, shapes: list[ToolShape], workspace: str, budget: StepBudget, is_in_script: bool
    ) -> Part:
        actions = self._actions(call, shapes, workspace, budget, is_in_script)
        if not self._with_actions:
            return Part(call, actions)
        guessed = self._actions(call, self._possible_shapes(call), workspace, budget, is_in_script)
        if self._infers and not ((shapes and shapes[0].parts) or self._is_described(call)):
            guessed += islice(inferred_actions(call, workspace, budget, is_in_script), 2 * MAX_ACTIONS)
        if not guessed:
            return Part(call, actions)
        inferred = dict.fromkeys(each._replace(implied=True) for each in guessed)
        return Part(call, [*actions, *inferred], inferred=frozenset(inferred).difference(actions))

    def _possible_shapes(self, call: Call) -> list[ToolShape]:
        """Those of an `mcp:` pattern that the call's name may or may not stand for."""
        if not self._described:
            return []
        shapes = [
            shape
            for pattern, each in self._described
            if pattern.startswith(MCP) and matches_any([pattern], call.names)
            if not matches_any([pattern], call.names, narrow=True)
            for shape in each
        ]
        return _applying(shapes, call)

    def _is_described(self, call: Call) -> bool:
        """An empty description counts only in the top file."""
        has_parts = any(shape.parts or shape.javascript for shape in self.all_shapes(call))
        return has_parts or matches_any(self._own_patterns, call.names, narrow=True)

    def _actions(
        self, call: Call, shapes: list[ToolShape], workspace: str, budget: StepBudget, is_partial: bool
    ) -> list[Action]:
        if not (self._with_actions and shapes):
            return []
        if not isinstance(call.args, dict):
            return [doubt("the arguments are computed or are not an object")]
        actions = chain.from_iterable(
            Arguments(call.args | shape.implies, budget, is_partial).actions(shape, workspace) for shape in shapes
        )
        first = list(dict.fromkeys(islice(actions, 2 * MAX_ACTIONS)))
        return [*first, doubt("the call has too many actions")] if next(actions, None) else first


def _applying(shapes: list[ToolShape], call: Call) -> list[ToolShape]:
    if not any(shape.when for shape in shapes):
        return shapes
    scope = Scope(RunFacts(), lambda: {"tool": call.name, "args": {} if _is_partial(call.args) else call.args})
    return [shape for shape in shapes if not shape.when or shape.when.evaluate(scope) is not False]


def _weight(action: Action) -> int:
    """A word with a wildcard or an unknown in it takes far longer to match."""
    words = (action.target, *action.arguments)
    if "".join(words).isascii():
        return 1
    return 1 + sum(min(len(word), 300) // 5 for word in words if has_glob(word) or has_unknown(word))


def _is_partial(value: Any) -> bool:
    return UNKNOWN.encode() in jsontext.dumps(value)


def _with_unknowns(value: Any) -> Any:
    """The arguments of a call in Python code, with the same mark for a computed value as a script's have."""
    if isinstance(value, dict):
        return {key: _with_unknowns(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_unknowns(each) for each in value]
    return COMPUTED.sub(UNKNOWN, value) if isinstance(value, str) else value


@lru_cache(maxsize=256)
def _known_shapes(tool: str, table: str) -> list[ToolShape]:
    return [
        shape
        for names, shapes in _known_tools(table).items()
        if any(name == tool or (name[0] == "*" and tool.endswith(name[1:])) for name in names.split())
        for shape in shapes
    ]


@cache
def _known_tools(table: str) -> dict[str, list[ToolShape]]:
    written = load_own_data(files("checkrein.policy.actions") / table)
    return TypeAdapter(dict[str, ToolShapes]).validate_python(written)
