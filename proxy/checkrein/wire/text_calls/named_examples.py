"""Learning a format in any words from an example that calls one of the prompt's own tools."""

import re
from collections.abc import Iterator
from itertools import islice

from checkrein.core.text_formats import NAME, TextFormat
from checkrein.wire.text_calls.line_examples import format_of_lines
from checkrein.wire.text_calls.prompts import AgentPrompt
from checkrein.wire.text_calls.tag_examples import format_of_tags

_TOOL = r"(?P<tool>[\w.-]{1,100}+)"
_IN_AN_ATTRIBUTE = re.compile(
    rf"<(?P<opening>(?P<tag>[\w:-]{{1,40}}+) \w{{1,20}}+=)(?P<quote>[\"']){_TOOL}(?P=quote)[^<>]{{0,200}}+>"
    r"""(?:\s*+<(?P<input>[\w:-]{1,40}+ (?:name|key)=)["']|(?=\s*+\{))"""
)
_IN_A_TAG = re.compile(rf"<(?P<tag>[\w:-]{{1,40}}+)>{_TOOL}</(?P=tag)>\s*+<(?P<input>[\w:-]{{1,40}}+)>")
_AFTER_A_LABEL = re.compile(
    rf"(?m)^(?P<label>[A-Z][a-z]{{1,20}}+:(?= [\w.-]++(?:\(| \{{))|[A-Z]{{2,20}}+(?::|\b)) {_TOOL}(?:\(| [{{\d\"])"
)
_ASSIGNED = re.compile(
    r"(?m)^(?P<label>(?i:action|tool|function|call)=)[^\n]{1,80}+\n(?P<input>(?i:input|args|arguments|params)=)"
)
# These come before a tool's name in its entry, or in a remark.
_NO_MARKER = re.compile(
    r"(?i)(?:example|usage|note|signature|syntax|tip|name|user|human|ai|assistant|never|not|always|only|first)s?:?"
)
_DESCRIBES = re.compile(r"(?i)desc|doc|purpose|summary")


def around_a_tool(prompt: AgentPrompt) -> Iterator[TextFormat]:
    if prompt.gives_tools and not prompt.describes_a_product:
        yield from islice(_formats(prompt), 1)


def _formats(prompt: AgentPrompt) -> Iterator[TextFormat]:
    for found in _naming_a_tool(_IN_AN_ATTRIBUTE, prompt):
        value = f"{found['quote']}{NAME}{found['quote']}>"
        given = f"<{found['input']}{value}" if found["input"] else ""
        yield format_of_tags(prompt, call=f"<{found['opening']}{value}", input=given)
    for found in _naming_a_tool(_IN_A_TAG, prompt):
        if not _DESCRIBES.search(found["input"]):
            yield format_of_tags(prompt, call=f"<{found['tag']}>", input=f"<{found['input']}>")
    for found in _naming_a_tool(_AFTER_A_LABEL, prompt):
        if not _NO_MARKER.fullmatch(found["label"]):
            yield format_of_lines(prompt, call=found["label"])
    if assigned := _ASSIGNED.search(prompt.text):
        yield format_of_lines(prompt, call=assigned["label"], input=assigned["input"])


def _naming_a_tool(pattern: re.Pattern[str], prompt: AgentPrompt) -> Iterator[re.Match[str]]:
    return (found for found in islice(pattern.finditer(prompt.text), 500) if found["tool"] in prompt.tools)
