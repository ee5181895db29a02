"""Telling from a request alone whether its agent runs calls that are written as text."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.resources import files

from checkrein.core.text_formats import NAME, Family, TextFormat
from checkrein.core.yamlfile import load_own_data
from checkrein.wire.text_calls import code_examples, examples
from checkrein.wire.text_calls.declared import TextTool, declared_in, functions_in
from checkrein.wire.text_calls.prompts import AgentPrompt, is_waiting_stop
from checkrein.wire.text_calls.protocol import Aside, TextProtocol

_MOST_SYSTEM_CHARS = 300_000
_MOST_USER_CHARS = 60_000
_MOST_MESSAGES_SEARCHED = 100
# A prompt with none of these, in any case, shows no call.
_TELLING_WORDS = ("tool", "action", "function", "command", "execut", "```", "block", "final_answer", "file", "call")
# The surest signs come first.
_LEARNERS = (
    code_examples.code_with_final_answer,
    examples.lines_with_input,
    examples.tags,
    examples.json_object,
    examples.lines_alone,
    code_examples.commands_on_lines,
    code_examples.blocks_that_run,
)


def recognise(
    system: Sequence[str],
    user: Sequence[str],
    stops: Sequence[str],
    has_native_tools: bool,
    own_formats: Sequence[TextFormat] = (),
) -> TextProtocol | None:
    """`user` has the text of each of the user's messages, of which mostly the first and the last are looked at."""
    if own_formats and (protocol := _own_protocol(system, user, stops, own_formats)):
        return protocol
    if "<end_plan>" in stops or (system and system[0].startswith("An agent tried to answer a user query")):
        return _aside()
    if has_native_tools:
        # Only smolagents is known to read text beside native calls.
        is_smolagents = "Calling tools:" in stops or any('"name": "final_answer"' in each for each in system)
        return _beside_native_tools(_joined(system), tuple(stops)) if is_smolagents else None
    instructions, stops = _joined(system), tuple(stops)
    if instructions and (protocol := _protocol(instructions, stops, False)):
        if user and "<tools>" not in instructions and protocol.name == "DSPy":
            return _with_more_tools(protocol, _dspy_tool_list(user[-1]))
        return protocol
    # With a stop sequence there is surely a prompt, and some clients put it after the chat's earlier messages.
    later = range(len(user) - 1, 0, -1)[: _MOST_MESSAGES_SEARCHED if any(map(is_waiting_stop, stops)) else 1]
    for at in (0, *later) if user else ():
        text = user[at][:_MOST_USER_CHARS]
        if _is_telling(text, stops) and (protocol := _protocol(text, stops, True)):
            return protocol
    return None


def _joined(system: Sequence[str]) -> str:
    return "\n\n".join(system)[:_MOST_SYSTEM_CHARS]


def _is_telling(text: str, stops: Sequence[str]) -> bool:
    if len(text) < 40:
        return False
    lowered = text.lower()
    return any(word in lowered for word in _TELLING_WORDS) or any(stop.strip() in text for stop in stops)


@lru_cache(maxsize=64)
def _protocol(text: str, stops: tuple[str, ...], is_from_user: bool) -> TextProtocol | None:
    if not _is_telling(text, stops):
        return None
    prompt = AgentPrompt(text, stops, is_from_user)
    if prompt.is_quoted:
        return None
    formats = _built_in_for(prompt)
    for learn in _LEARNERS:
        # A user's message may hold results, which must not be able to put another format in the place of the real one.
        if not formats or is_from_user:
            formats += [each for each in learn(prompt) if all(_differ(each, other) for other in formats)]
    if not formats:
        return None
    tools = _tools_for(formats[0], prompt)
    return TextProtocol(formats, tools, stops, opening=text[:100] if is_from_user else "")


def _differ(one: TextFormat, other: TextFormat) -> bool:
    return (one.family, one.call) != (other.family, other.call)


def _built_in_for(prompt: AgentPrompt) -> list[TextFormat]:
    if prompt.is_from_user and not (prompt.gives_tools or re.match(r"(?i)\W*(you|act as)", prompt.text)):
        return []
    return [each for each in _built_in_formats() if all(sign in prompt.text for sign in each.signs)][:1]


def _tools_for(format: TextFormat, prompt: AgentPrompt) -> dict[str, TextTool]:
    if format.family is Family.PYTHON:
        return functions_in(prompt.text) if format.final_tools or prompt.offers_tools else {}
    if format.call == f"<{NAME}>":  # A word that is wrongly taken for a tool would make a call of any such tag.
        shown = {name: tool for name, tool in prompt.tools.items() if f"<{name}>" in prompt.text}
        parameters = {each for tool in prompt.tools.values() for each in tool.parameters}
        return shown | {name: tool for name, tool in prompt.tools.items() if name not in parameters}
    return {} if format.family in (Family.SHELL, Family.EDITS) else prompt.tools


@cache
def _aside() -> TextProtocol:
    """The request does not say which kind of agent it is for, so earlier replies are read as either's."""
    objects = _beside_native_tools("", ()).formats[0]
    code = objects.model_copy(update={"family": Family.PYTHON, "call": "<code>", "input": "", "bare": True})
    return Aside([code, objects], {}, ())


@lru_cache(maxsize=16)
def _beside_native_tools(text: str, stops: tuple[str, ...]) -> TextProtocol:
    format = next(each for each in _built_in_formats() if '"name": "final_answer"' in each.signs)
    return TextProtocol([format], declared_in(text), stops)


def _dspy_tool_list(message: str) -> str:
    """DSPy puts it near the end of the last message, as a JSON list of sentences."""
    start = max(message.rfind("<tools>"), message.rfind("[[ ## tools ## ]]"))
    return message[start:][:_MOST_SYSTEM_CHARS].partition("\n\n")[0].replace('\\"', '"') if start >= 0 else ""


@lru_cache(maxsize=16)
def _with_more_tools(protocol: TextProtocol, listing: str) -> TextProtocol:
    return TextProtocol(protocol.formats, {**protocol.tools, **declared_in(listing)}, ()) if listing else protocol


class _OwnFormats(tuple[TextFormat, ...]):
    """A key for the cache, since a format has lists in it and so has no hash."""

    def __hash__(self) -> int:
        return hash(tuple(each.call for each in self))


def _own_protocol(
    system: Sequence[str], user: Sequence[str], stops: Sequence[str], formats: Sequence[TextFormat]
) -> TextProtocol | None:
    messages = [user[at][:_MOST_USER_CHARS] for at in dict.fromkeys((0, len(user) - 1))] if user else []
    instructions = _joined(system)
    for texts in ([instructions], [instructions, *messages]):
        found = _OwnFormats(
            each
            for each in formats
            if all(
                any(sign in text for text in (*texts, *stops)) for sign in each.signs or [each.call.partition(NAME)[0]]
            )
        )
        if found:
            opening = texts[1][:100] if texts[1:] else ""
            return _of_own_formats(found, "\n\n".join(texts), tuple(stops), opening)
    return None


@lru_cache(maxsize=16)
def _of_own_formats(formats: _OwnFormats, text: str, stops: tuple[str, ...], opening: str) -> TextProtocol:
    tools = dict(_tools_for(formats[0], AgentPrompt(text, stops, is_from_user=False)))
    for name, parameters in (each for format in formats for each in format.tools.items()):
        if parameters or name not in tools:
            tools[name] = TextTool(name, tuple(parameters))
    return TextProtocol(formats, tools, stops, opening)


@cache
def _built_in_formats() -> list[TextFormat]:
    return [TextFormat.model_validate(each) for each in load_own_data(files(__package__) / "formats.yaml")]
