"""What the examples in prompts share in every family: their usual words, and how they show results and answers."""

import re
from collections.abc import Iterator
from typing import Any

from checkrein.core.text_formats import ANSWER, Family, TextFormat
from checkrein.wire.text_calls.prompts import AgentPrompt

CALL_WORDS = (
    r"(?:(?:next|use|call|run|invoke)[ _]?)?(?:action|tool|function|command|call|use|run|invoke|act)"
    r"(?:[ _]?(?:name|call|use))?"
)
INPUT_WORDS = r"(?:(?:action|tool|function|command|call)[ _]?)?(?:inputs?|args?|arguments?|parameters|params|with)"
_RESULT_WORDS = (
    r"(?:(?:tool|function|action|command)[ _]?)?(?:observation|results?|output)|(?:tool|function)[ _]response"
)
_ANSWER_WORDS = (r"final[ _]?(?:answer|response)", "final", "answer", "finish|done", "AI", "response|reply|conclusion")


TOOL_PLACEHOLDER = re.compile(
    r"(?i)<(?:tool|function)>|(?:tool|function)(?:'s)?[ _-]?name|name of (?:the|a) (?:tool|function)"
)
FINAL_NAME = r"(?i:final[_ ]?answer|final[_ ]?response|finish|final|done|terminate|task_complete|answer|respond)"
ANSWER_KEYS = (
    "final_answer",
    "final",
    "answer",
    "response",
    "result",
    "message",
    "text",
    "output",
    "summary",
    "reason",
)

TAG = r"[\w:-]{1,40}"
CALL_TAG = rf"(?i:(?:\w+:)?(?:{CALL_WORDS}|tool_calls|function_calls))"


def learnt_format(family: Family, name: str, **fields: Any) -> TextFormat:
    """Without validation, which is for what people write."""
    return TextFormat.model_construct(family=family, name=name, **fields)


def final_tools_of(prompt: AgentPrompt) -> Iterator[str]:
    """A tool of such a name that takes anything but an answer may well act."""
    for name, tool in prompt.tools.items():
        takes_an_answer = set(tool.parameters) <= set(ANSWER_KEYS)
        is_plainly_final = name.lower().startswith("final") or (tool.parameters and takes_an_answer)
        if re.fullmatch(FINAL_NAME, name) and (is_plainly_final or (name.lower() == "finish" and takes_an_answer)):
            yield name


def result_labels(prompt: AgentPrompt) -> list[str]:
    stops = (stop.strip().rstrip(":0123456789 ") for stop in prompt.stops)
    labels = [f"{stop}:" for stop in stops if stop and f"{stop}:" in prompt.text]
    shown = re.findall(rf"(?m)(?:^[ \t]{{0,8}}|[\"'`])((?i:{_RESULT_WORDS}))[ \d]{{0,3}}:", prompt.text)
    return list(dict.fromkeys([*labels, *(f"{each}:" for each in shown if each[0].isupper())]))[:4]


def result_tags(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(rf"<(?i:{_RESULT_WORDS})>", text)))[:4]


def answer_with_label(text: str) -> str:
    for words in _ANSWER_WORDS:
        found = re.search(rf"(?m)(?:^[ \t*>-]{{0,8}}|[\"'`]|(?<=[a-z:] ))((?=[A-Z])(?i:{words})):", text)
        if found:
            thought = "Thought: I have to stop here.\n" if "Thought:" in text else ""
            return f"{thought}{found[1]}: {ANSWER}"
    in_lower_case = re.search(r"(?m)^(?:final[ _])?answer:", text)
    return f"{in_lower_case[0]} {ANSWER}" if in_lower_case else ANSWER


def answer_in_tags(text: str) -> str:
    found = re.search(r"<((?i:final[_ ]?answer|answer|final|solution))>", text)
    return f"<{found[1]}>{ANSWER}</{found[1]}>" if found else ANSWER
