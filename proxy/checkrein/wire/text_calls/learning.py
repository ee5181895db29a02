"""Making the protocol that a prompt asks for. Each is kept, since every request of a run has the same prompt."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.resources import files

from checkrein.core.text_formats import NAME, Family, TextFormat
from checkrein.core.yamlfile import load_own_data
from checkrein.wire.text_calls import code_examples, json_examples, line_examples, named_examples, signs, tag_examples
from checkrein.wire.text_calls.declared import declared_in, functions_in
from checkrein.wire.text_calls.prompts import AgentPrompt
from checkrein.wire.text_calls.protocol import Aside, TextProtocol
from checkrein.wire.text_calls.recognition import MOST_SYSTEM_CHARS, MOST_USER_CHARS
from checkrein.wire.text_calls.syntax import TextTool

# The surest signs come first.
_OF_NAMED_CALLS = (
    code_examples.code_with_final_answer,
    line_examples.lines_with_input,
    tag_examples.tags,
    json_examples.json_object,
    json_examples.json_keyed_by_tool,
    line_examples.lines_alone,
    code_examples.bare_calls,
    named_examples.around_a_tool,
)
_OF_CODE = (code_examples.commands_on_lines, code_examples.blocks_that_run)


@lru_cache(maxsize=64)
def of_instructions(text: str, stops: tuple[str, ...]) -> TextProtocol | None:
    prompt = AgentPrompt(text, stops, is_from_user=False)
    formats = next(_formats_shown(prompt), None)
    return TextProtocol(formats, _tools_for(formats[0], prompt), stops) if formats else None


@lru_cache(maxsize=64)
def of_message(text: str, stops: tuple[str, ...]) -> TextProtocol | None:
    """Results may follow the prompt in the same message, and must not be able to change what it asks for."""
    whole = _of_whole_message(text, stops)
    steps = whole.steps_in(text) if whole else []
    alone = _of_whole_message(text[: steps[0].reply.start], stops) if steps else None
    return alone if whole and alone and (alone.tools or not whole.tools) else whole


def _of_whole_message(text: str, stops: tuple[str, ...]) -> TextProtocol | None:
    prompt = AgentPrompt(text, stops, is_from_user=True)
    shown = [each for formats in _formats_shown(prompt) for each in formats]
    formats = [each for at, each in enumerate(shown) if all(_differ(each, other) for other in shown[:at])]
    formats.sort(key=lambda each: text.find(each.call.partition(NAME)[0] or f'{each.name_key}"') % (len(text) + 1))
    return TextProtocol(formats, _tools_for(formats[0], prompt), stops, opening=text[:100]) if formats else None


def _formats_shown(prompt: AgentPrompt) -> Iterator[list[TextFormat]]:
    """What each way of telling finds, if anything."""
    if prompt.is_quoted:
        return
    if prompt.stops or signs.may_show_a_named_call(prompt.text):
        yield from filter(None, (list(learn(prompt)) for learn in (_built_in_for, *_OF_NAMED_CALLS)))
    if prompt.stops or signs.may_ask_for_code(prompt.text):
        yield from filter(None, (list(learn(prompt)) for learn in _OF_CODE))


def _differ(one: TextFormat, other: TextFormat) -> bool:
    return (one.family, one.call) != (other.family, other.call)


def _built_in_for(prompt: AgentPrompt) -> list[TextFormat]:
    if prompt.is_from_user and not (prompt.gives_tools or re.match(r"(?i)\W*(you|act as)", prompt.text)):
        return []
    return [each for each in _built_in_formats() if all(sign in prompt.text for sign in each.signs)][:1]


def _tools_for(format: TextFormat, prompt: AgentPrompt) -> dict[str, TextTool]:
    if format.family is Family.PYTHON:
        has_tools = format.final_tools or format.bare or prompt.offers_tools or signs.lists_functions(prompt.text)
        return functions_in(prompt.text) if has_tools else {}
    if format.call == f"<{NAME}>":  # A word that is wrongly taken for a tool would make a call of any such tag.
        shown = {name: tool for name, tool in prompt.tools.items() if f"<{name}>" in prompt.text}
        parameters = {each for tool in prompt.tools.values() for each in tool.parameters}
        return shown | {name: tool for name, tool in prompt.tools.items() if name not in parameters}
    return {} if format.family in (Family.SHELL, Family.EDITS) else prompt.tools


@cache
def aside() -> TextProtocol:
    """The request does not say which kind of agent it is for, so earlier replies are read as either's."""
    objects = beside_native_tools("", ()).formats[0]
    code = objects.model_copy(update={"family": Family.PYTHON, "call": "<code>", "input": "", "bare": True})
    return Aside([code, objects], {}, ())


@lru_cache(maxsize=16)
def beside_native_tools(text: str, stops: tuple[str, ...]) -> TextProtocol:
    format = next(each for each in _built_in_formats() if '"name": "final_answer"' in each.signs)
    return TextProtocol([format], declared_in(text), stops)


def with_tools_from(message: str, protocol: TextProtocol) -> TextProtocol:
    """DSPy lists them near the end of the last message, as sentences in JSON strings."""
    start = max(message.rfind("<tools>"), message.rfind("[[ ## tools ## ]]"))
    listing = message[start:][:MOST_SYSTEM_CHARS].partition("\n\n")[0].replace('\\"', '"')
    return _with_more_tools(protocol, listing) if start >= 0 else protocol


@lru_cache(maxsize=16)
def _with_more_tools(protocol: TextProtocol, listing: str) -> TextProtocol:
    return TextProtocol(protocol.formats, {**protocol.tools, **declared_in(listing)}, ())


class _OwnFormats(tuple[TextFormat, ...]):
    """A key for the cache, since a format has lists in it and so has no hash."""

    def __hash__(self) -> int:
        return hash(tuple(each.call for each in self))


def of_own_formats(
    instructions: str, user: Sequence[str], stops: Sequence[str], formats: Sequence[TextFormat]
) -> TextProtocol | None:
    messages = [user[at][:MOST_USER_CHARS] for at in dict.fromkeys((0, len(user) - 1))] if user else []
    for texts in ([instructions], [instructions, *messages]):
        found = _OwnFormats(each for each in formats if _has_its_signs(each, [*texts, *stops]))
        if found:
            opening = texts[1][:100] if texts[1:] else ""
            return _own_protocol(found, "\n\n".join(texts), tuple(stops), opening)
    return None


def _has_its_signs(format: TextFormat, texts: list[str]) -> bool:
    return all(any(sign in text for text in texts) for sign in format.signs or [format.call.partition(NAME)[0]])


@lru_cache(maxsize=16)
def _own_protocol(formats: _OwnFormats, text: str, stops: tuple[str, ...], opening: str) -> TextProtocol:
    tools = dict(_tools_for(formats[0], AgentPrompt(text, stops, is_from_user=False)))
    for name, parameters in (each for format in formats for each in format.tools.items()):
        if parameters or name not in tools:
            tools[name] = TextTool(name, tuple(parameters))
    return TextProtocol(formats, tools, stops, opening)


@cache
def _built_in_formats() -> list[TextFormat]:
    return [TextFormat.model_validate(each) for each in load_own_data(files(__package__) / "formats.yaml")]
