"""Learning a format of JSON objects from the example that a prompt gives of it."""

import re
from collections.abc import Iterator
from itertools import islice

from checkrein.core.text_formats import ANSWER, ARGUMENTS, NAME, Family, TextFormat
from checkrein.wire.text_calls.examples import (
    ANSWER_KEYS,
    FINAL_NAME,
    TAG,
    TOOL_PLACEHOLDER,
    answer_in_tags,
    answer_with_label,
    final_tools_of,
    learnt_format,
    result_labels,
    result_tags,
)
from checkrein.wire.text_calls.objects import INPUT_KEYS, NAME_KEYS
from checkrein.wire.text_calls.prompts import AgentPrompt

_AROUND_AN_OBJECT = re.compile(rf"(<{TAG}>|\[[A-Z_]{{3,30}}\])\s*+\[?\s*+\{{[^{{}}]*+\Z")
_KEY = r"""["'](?P<key>{})["']\s*+:\s*+"""
_TEXT_MEMBER = re.compile(_KEY.format(r"\w{1,40}+") + r"""(?![{\[]\s*["'])["']?(?P<value>[^"',}\n]{0,80})""")
_OBJECT_MEMBER = re.compile(_KEY.format(r"\w{1,40}+") + r"\{\Z")
_KEYS_IN_WORDS = re.compile(
    rf"""["'`](?P<name>{"|".join(NAME_KEYS)})["'`](?!:)[^{{}}]{{0,200}}?["'`](?P<input>{"|".join(INPUT_KEYS)})["'`]"""
)
_BARE_KEYS = re.compile(
    rf"(?:(?P<brace>\{{)\s*+|\b(?:keys|fields):? )(?P<name>{'|'.join(NAME_KEYS)})"
    rf"(?(brace): [^{{}}\n]{{0,80}}?[,;]\s*+|(?:,| and) )(?P<input>{'|'.join(INPUT_KEYS)})\b"
)
_OPENING_KEY = re.compile(r"\{\s*+" + _KEY.format(r"[^\"'\n]{1,100}+") + r"\{")
_OBJECT_WITH_ANSWER = re.compile(
    r"\{\s*+" + _KEY.format("|".join((*ANSWER_KEYS, "say", "reply", "done", "finish"))) + r"""["'][^"'\n]*+["']\s*+\}"""
)
_INPUT_KEY = re.compile(_KEY.format("|".join(INPUT_KEYS)))


def json_object(prompt: AgentPrompt) -> Iterator[TextFormat]:
    text = prompt.text
    for found in islice(_TEXT_MEMBER.finditer(text), 2000):
        key, value = found["key"], found["value"]
        stands_for_a_tool = value in prompt.tools or TOOL_PLACEHOLDER.search(value)
        start = text.rfind("{", max(0, found.start() - 500), found.start())
        is_a_method = key == "method" and not prompt.describes_a_product
        if start < 0 or not (key in NAME_KEYS or stands_for_a_tool or is_a_method):
            continue
        members = text[start : found.end()] + re.split(r"(?<=[{}])", text[found.end() : found.end() + 300])[0]
        if re.search(r"""["']description["']""", members):  # It declares a tool.
            continue
        given = _INPUT_KEY.search(members) or (_OBJECT_MEMBER.search(members) if stands_for_a_tool else None)
        is_a_call = given or key.startswith("tool") or (stands_for_a_tool and key in NAME_KEYS)
        if is_a_call and (prompt.gives_tools or (key.startswith("tool") and given and not prompt.is_from_user)):
            marker = _AROUND_AN_OBJECT.search(text[max(0, start - 60) : found.start()])
            call = marker[1] if marker and re.search(r"(?i)tool|call|function|action|invoke", marker[1]) else ""
            yield _json(prompt, call, {"name_key": key, "input": given["key"] if given else ""})
            return
    described = _KEYS_IN_WORDS.search(text) or _BARE_KEYS.search(text)
    if not described or not (described[0].startswith("{") or "json" in text.lower()):
        return
    if prompt.gives_tools or (described["name"].startswith("tool") and not prompt.is_from_user):
        yield _json(prompt, "", {"name_key": described["name"], "input": described["input"]})


def json_keyed_by_tool(prompt: AgentPrompt) -> Iterator[TextFormat]:
    """As in `{"refund": {"id": 7}}`. Only a listed tool's name can be told from any other key."""
    keys = (found["key"] for found in islice(_OPENING_KEY.finditer(prompt.text), 2000))
    if any(key in prompt.tools or TOOL_PLACEHOLDER.search(key) for key in keys) and prompt.tools and prompt.gives_tools:
        yield _json(prompt, "", {"name_key": NAME, "input": ""})


def _json(prompt: AgentPrompt, call: str, keys: dict[str, str]) -> TextFormat:
    text = prompt.text
    shown = re.findall(rf"""["']{re.escape(keys["name_key"])}["']\s*+:\s*+["']({FINAL_NAME})["']""", text)
    finals = list(dict.fromkeys([*(each for each in shown if each not in prompt.tools), *final_tools_of(prompt)]))
    answer_key = re.search(_KEY.format("|".join(ANSWER_KEYS[:4])), text)
    if finals and keys["name_key"] == NAME:
        answer = f'{{"{finals[0]}": {ARGUMENTS}}}'
    elif finals:
        name = finals[0]
        nested = re.search(rf"""["']{name}["']\s*+,\s*+["'](\w+)["']\s*+:\s*+(?:\{{\s*+["'](\w+))?""", text)
        value = f'{{"{nested[2]}": "{ANSWER}"}}' if nested and nested[2] else f'"{ANSWER}"'
        value = ARGUMENTS if name in prompt.tools and not nested else value
        answer = f'{{"{keys["name_key"]}": "{name}", "{nested[1] if nested else keys["input"] or "input"}": {value}}}'
    elif answer_key and not call:
        kind = re.search(r"""(["']type["']\s*+:\s*+["']\w+["']),\s*\Z""", text[: answer_key.start()][-60:])
        answer = f'{{{kind[1] + ", " if kind else ""}"{answer_key["key"]}": "{ANSWER}"}}'
    elif final := re.search(rf"""\{{\s*+("\w+":\s*+"{FINAL_NAME}",\s*+"\w+":)""", text):
        answer = f'{{{final[1]} "{ANSWER}"}}'
    elif (alone := _OBJECT_WITH_ANSWER.search(text)) and not call and answer_with_label(text) == ANSWER:
        answer = f'{{"{alone["key"]}": "{ANSWER}"}}'
    else:
        answer = answer_in_tags(text) if call else answer_with_label(text)
    if answer.startswith('{"') and call:
        answer = f"{call}\n{answer}\n{learnt_format(Family.JSON, '', call=call).closing}"
    elif answer.startswith('{"') and (fence := re.search(r"(```\w*)\s*+\{", text)):
        answer = f"{fence[1]}\n{answer}\n```"
    results = [*result_tags(text), *result_labels(prompt), *(["<tool_response>"] if call == "<tool_call>" else [])]
    # A parser that takes the whole reply as JSON would refuse an answer that came after other text.
    is_whole = answer.startswith('{"') and "Thought:" not in text
    fields = {"call": call, "result": list(dict.fromkeys(results)), "answer": answer, "bare": is_whole}
    return learnt_format(Family.JSON, "JSON", final_tools=finals, **fields, **keys)
