"""Learning a format of tags from the example that a prompt gives of it."""

import re
from collections.abc import Iterator

from checkrein.core.text_formats import NAME, Family, TextFormat
from checkrein.wire.text_calls.examples import (
    CALL_TAG,
    INPUT_WORDS,
    answer_in_tags,
    final_tools_of,
    learnt_format,
    result_tags,
)
from checkrein.wire.text_calls.prompts import AgentPrompt

_NAMED_TAG = re.compile(rf"<(?P<tag>{CALL_TAG})(?P<joint>=| name=[\"'])[^<>\n]{{1,80}}>")
_NAMED_PARAMETER = re.compile(r"<(?P<tag>(?:\w+:)?(?:param|parameter|arg|argument))(?P<joint>=| name=[\"'])")
_NAME_AND_INPUT = re.compile(
    rf"<(?P<call>{CALL_TAG}|name)>[^<]{{0,80}}</(?P=call)>[^<]{{0,80}}<(?P<input>(?i:{INPUT_WORDS}))>"
)


def tags(prompt: AgentPrompt) -> Iterator[TextFormat]:
    text = prompt.text
    if found := _NAMED_TAG.search(text):
        parameter = _NAMED_PARAMETER.search(text, found.end())
        markers = {"call": _named_tag(found), "input": _named_tag(parameter) if parameter else ""}
    elif found := _NAME_AND_INPUT.search(text):
        markers = {"call": f"<{found['call']}>", "input": f"<{found['input']}>"}
    elif _shows_a_tool_as_a_tag(prompt):
        markers = {"call": f"<{NAME}>"}
    else:
        return
    if prompt.gives_tools or (found and not prompt.is_from_user and "tool" in text.lower()):
        yield format_of_tags(prompt, **markers)


def format_of_tags(prompt: AgentPrompt, **markers: str) -> TextFormat:
    text = prompt.text
    results = [*result_tags(text), *(["EXECUTION RESULT of"] if markers["call"].startswith("<function=") else [])]
    final_tools = list(final_tools_of(prompt))
    return learnt_format(
        Family.TAGS, "tags", result=results, answer=answer_in_tags(text), final_tools=final_tools, **markers
    )


def _shows_a_tool_as_a_tag(prompt: AgentPrompt) -> bool:
    text = prompt.text
    with_attributes = re.findall(r"""<([\w.-]{1,100}+) \w++=["']""", text)
    return (
        ("</" in text and any(f"<{name}>" in text and f"</{name}>" in text for name in prompt.tools))
        or any(name in prompt.tools for name in with_attributes)
        or bool(re.search(r"<(tool_?name)>\s*+<(?!desc)", text) and prompt.tools)
    )


def _named_tag(found: re.Match[str]) -> str:
    quote = found["joint"][-1].strip("=")
    return f"<{found['tag']}{found['joint']}{NAME}{quote}>"
