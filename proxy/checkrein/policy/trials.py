"""A call that a person types in to see its verdict, in a session that they describe."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from checkrein.core import jsontext
from checkrein.core.calls import Call
from checkrein.core.text import printable
from checkrein.policy.baseline import labels_for_both
from checkrein.policy.check_schema import Of
from checkrein.policy.conditions import RunFacts
from checkrein.policy.decider import Policy
from checkrein.policy.inputs import PolicyInput, SessionHistory
from checkrein.policy.memory.grounding import Speaker
from checkrein.policy.memory.imagined import ImaginedMemory
from checkrein.policy.rules import UNEVALUATED, ActiveRule

MOST_EARLIER_CALLS = 50

_SHELL_GROUP = re.compile(r"\{\s++(?![\"']|\w++\s*+:).*[;\n]\s*+\}", re.DOTALL)
_RESULT = re.compile(r"\s->\s")


class MistypedCallError(ValueError):
    pass


class TypedSession(NamedTuple):
    earlier: str = ""  # A call on each line, as TOOL ARGUMENTS -> RESULT. Only the tool is needed.
    said: str = ""  # By the user.
    labels: frozenset[str] = frozenset()
    workspace: str = ""


def read_typed_call(policy: Policy, tool: str, typed: str) -> Call:
    """`typed` is arguments as JSON, or a command. What no agent could have sent is refused, and not judged."""
    tool, typed = tool.strip(), typed.strip()
    if len(tool.split()) != 1:
        raise MistypedCallError(
            f'"{printable(tool, 60)}" is not the name of a tool. For a command, the tool is "bash".'
        )
    if not typed or (typed.startswith("{") and not _SHELL_GROUP.match(typed)):
        return Call("", tool, _arguments_in(typed or "{}"), written=typed)
    shapes = [shape for shape in policy.shapes_of(tool) if policy.knows(Call("", tool, {}))]
    if name := next((shape.command[0] for shape in shapes if shape.command), None):
        return Call("", tool, {name: typed})
    paths = (name for shape in shapes for name in (*shape.reads, *shape.writes, *shape.searches, *shape.fetches))
    example = json.dumps({next(paths, "name"): printable(typed, 60)}, ensure_ascii=False)
    raise MistypedCallError(f'The tool "{printable(tool, 60)}" takes no command. Give its arguments as JSON: {example}')


def imagine(policy: Policy, call: Call, run: RunFacts, session: TypedSession) -> PolicyInput:
    """Each earlier call is taken to have run and succeeded, whatever its verdict would be."""
    history = SessionHistory(session.workspace, set(labels_for_both(session.labels)))
    memory, earlier = ImaginedMemory(policy), list(_earlier_calls(policy, session.earlier))
    memory.add_texts(Speaker.USER, [session.said])
    for number, (made, result) in enumerate(earlier):
        policy_input = memory.given_to(history.input_for(made, run._replace(turns=number + 1, tool_calls=number)))
        history.release(made, run.id, policy.decide(policy_input))
        history.answer(made, run.id, failed=False)
        memory.add(policy_input)
        memory.succeed(made, result)
    return memory.given_to(history.input_for(call, run._replace(turns=len(earlier) + 1, tool_calls=len(earlier))))


def caveats(policy: Policy, policy_input: PolicyInput) -> list[str]:
    """Where a real session could get another verdict than this made-up one."""
    found = [each for member in policy.members for each in member.explain(policy_input).findings]
    matched = {each.rule.id for each in found}
    objecting = (each.rule for each in found if each.rule.effect in ("deny", "ask"))
    told = [caveat for active in objecting for caveat in _demands_of(active)]
    if any(UNEVALUATED in each.reason for each in found):
        told.append("A condition could not be evaluated. Most often, an argument is missing or of another type.")
    for active in policy.rules:
        if not active.names(policy_input.call):
            continue
        if (labels := " or ".join(active.rule.labelled)) and active.id not in matched and not active.patterns:
            told.append(f'"{active.id}" applies only once the session has the label {labels}.')
        if active.rule.valid_args:
            told.append(f'"{active.id}" was not applied, since only an agent declares the schema of a tool.')
    checks = [each.id for each in policy.checks_of(Of.CALL) if each.covers(policy.tools_in(policy_input))]
    return list(dict.fromkeys([*told, *(f'The check "{id}" was not asked, and could still object.' for id in checks)]))


def _demands_of(active: ActiveRule) -> Iterator[str]:
    rule = active.rule
    if rule.requires:
        yield f'"{active.id}" needs an earlier call to {" and ".join(rule.requires)}. Give it under "Earlier calls".'
    if rule.grounded:
        yield f'"{active.id}" looks in what the user wrote, and in the results of earlier calls. Give those too.'
    if facts := [name for condition in (rule.when, rule.unless) if condition for name in sorted(condition.fact_names)]:
        yield f'"{active.id}" uses facts from earlier calls and their results: {", ".join(dict.fromkeys(facts))}.'


def _arguments_in(typed: str) -> object:
    try:
        return jsontext.loads_strictly(typed)
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at').lower()} at line {error.lineno}, column {error.colno}"
    except ValueError as error:
        cause = str(error)
    raise MistypedCallError(f'Not valid JSON: {cause}. Write the arguments as in {{"command": "git push"}}.')


def _earlier_calls(policy: Policy, typed: str) -> Iterator[tuple[Call, str]]:
    lines = [(number, line.strip()) for number, line in enumerate(typed.split("\n"), 1) if line.strip()]
    if len(lines) > MOST_EARLIER_CALLS:
        raise MistypedCallError(f"Give at most {MOST_EARLIER_CALLS} earlier calls.")
    for number, line in lines:
        tool, rest = re.split(r"(?=[\s{])|$", line, maxsplit=1)
        arguments, result = _split_off_result(rest)
        try:
            yield read_typed_call(policy, tool, arguments), result
        except MistypedCallError as error:
            raise MistypedCallError(f"Earlier calls, line {number}: {error}") from None


def _split_off_result(text: str) -> tuple[str, str]:
    """An arrow inside the arguments' JSON is part of them."""
    try:
        start = json.JSONDecoder().raw_decode(text, len(text) - len(text.lstrip()))[1]
    except (ValueError, RecursionError):
        start = 0
    arrow = _RESULT.search(text, start)
    return (text[: arrow.start()], text[arrow.end() :]) if arrow else (text, "")
