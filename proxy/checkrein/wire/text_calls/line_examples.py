"""Learning a format of labelled lines from the example that a prompt gives of it."""

import re
from collections.abc import Iterator
from itertools import islice

from checkrein.core.text_formats import ANSWER, ARGUMENTS, Family, TextFormat
from checkrein.wire.text_calls.examples import (
    CALL_TAG,
    CALL_WORDS,
    FINAL_NAME,
    INPUT_WORDS,
    TOOL_PLACEHOLDER,
    answer_in_tags,
    answer_with_label,
    final_tools_of,
    learnt_format,
    result_labels,
    result_tags,
)
from checkrein.wire.text_calls.markers import WIDE_COLON
from checkrein.wire.text_calls.prompts import AgentPrompt
from checkrein.wire.text_calls.signs import FOREIGN_TOOL

_FOREIGN_ANSWER = re.compile(
    r"(?im)^((?:(?:\w++ )?antwort|(?:respuesta|resposta|réponse|risposta)(?: finale?)?|(?:\w++ )?ответ"
    rf"|\w{{0,2}}(?:答案|回答)) ?[:{WIDE_COLON}])"
)
_THOUGHT_WORDS = re.compile(r"(?i)thought|think|reason|question|plan")
# In the examples for a classifier or an extractor, these come before what the model is given.
_GIVEN_WORDS = re.compile(
    r"(?i)(?:example ?\d* ?)?(?:user|human|customer|client|me|q|input|text|message|sentence|query|prompt"
    r"|utterance|review|email|document)?(?: ?\d+)?"
)
_LABELLED_LINE = re.compile(r"^[ \t>*-]{0,8}(?P<label>[^\s:\"'{<][^\n:\"'*]{0,30}+)\**:\**(?P<value>.*)", re.MULTILINE)
_CALL_LABEL = re.compile(
    rf"(?<![\w\"'])[\"']?(?P<label>[@✿\[]?(?i:{CALL_WORDS})✿?)"
    r"(?P<colon>[ \d*]{0,4}:)?\**+ ++(?=(?P<value>[^\n]{0,80}))"
)
_INPUT_LABEL = re.compile(rf"(?<!\w)(?P<label>✿?(?i:{INPUT_WORDS})✿?)[ \d*]{{0,4}}:")
_HEADINGS = re.compile(
    rf"(?m)^(?P<call>#{{1,4}} (?i:{CALL_WORDS}))\n[^\n#]*+\n++(?P<input>#{{1,4}} (?i:{INPUT_WORDS}))$"
)
_PLACEHOLDER = re.compile(
    r"(?i)[<\[{$]+[\w ]{0,20}(?:tool|name|action|function)|(?:tool|function|action)[_ ]?name|\bname\b"
)
_ANY_LABEL = re.compile(
    rf"(?P<label>\b[A-Z]\w{{1,20}}+:|[@!#]?\b[A-Z][A-Z_]{{2,20}}+) ++[<\[{{]?(?i:{TOOL_PLACEHOLDER.pattern[4:]})"
)
_AROUND_A_LINE = re.compile(rf"<(?P<tag>{CALL_TAG})>\s*+(?P<value>[^\n]{{1,200}}?)\s*</(?P=tag)>")
_IN_BRACKETS = re.compile(rf"(?P<call>\[(?P<tag>{CALL_TAG})\])\s*+(?P<value>[^\n]{{1,200}}?)\s*(?P<end>\[/(?P=tag)\])")
_IN_DOUBLE_BRACKETS = re.compile(r"(?P<call>\[\[|<<) ?(?P<value>\w++\([^\n]{0,200}?\)) ?(?P<end>\]\]|>>)")


def lines_with_input(prompt: AgentPrompt) -> Iterator[TextFormat]:
    """A label before the tool's name, and soon after it another before the input."""
    if labels := _labels_by_name(prompt) or _headings(prompt) or _labels_by_place(prompt):
        call, given = labels
        yield format_of_lines(prompt, call=call, input=given)


def lines_alone(prompt: AgentPrompt) -> Iterator[TextFormat]:
    """One label or tag, after which come the tool's name and its input."""
    if not (prompt.gives_tools or (result_labels(prompt) and not prompt.is_from_user)):
        return
    for found in islice(_CALL_LABEL.finditer(prompt.text), 500):
        label, value = found["label"], found["value"]
        if not found["colon"] and label.endswith(" name"):  # In `CALL name {...}`, that word stands for the tool.
            label, value = label.removesuffix(" name"), f"name {value}"
        is_label = label[0] in "@✿[" or (label[0].isupper() if found["colon"] else label.isupper())
        if is_label and _shows_a_call(value, prompt) and not _is_in_tool_list(prompt.text, found):
            yield format_of_lines(prompt, call=f"{label}:" if found["colon"] else label)
            return
    if any_label := _ANY_LABEL.search(prompt.text):
        yield format_of_lines(prompt, call=any_label["label"])
    elif (tag := _AROUND_A_LINE.search(prompt.text)) and _shows_a_call(tag["value"], prompt):
        yield format_of_lines(prompt, call=f"<{tag['tag']}>", end=f"</{tag['tag']}>")
    elif (pair := _IN_BRACKETS.search(prompt.text) or _IN_DOUBLE_BRACKETS.search(prompt.text)) and _shows_a_call(
        pair["value"], prompt
    ):
        yield format_of_lines(prompt, call=pair["call"], end=pair["end"])


def _shows_a_call(written: str, prompt: AgentPrompt) -> bool:
    first_word = re.split(r"[^\w.-]", written.lstrip("`"))[0]
    return first_word in prompt.tools or bool(re.match(r"\w+[\[(]|\w+ \{", written) or _PLACEHOLDER.match(written))


def _labels_by_name(prompt: AgentPrompt) -> tuple[str, str] | None:
    text = prompt.text
    for found in islice(_CALL_LABEL.finditer(text), 500):
        given = _INPUT_LABEL.search(text, found.start("value"), found.start("value") + 2000) if found["colon"] else None
        if not given or text.count("\n", found.start(), given.start()) > 2 or _is_in_tool_list(text, found):
            continue
        if text[max(0, found.start() - 20) : found.start()].rstrip().endswith("{"):  # It is a key of an object.
            continue
        is_react = given["label"].lower().startswith(found["label"].lower())
        is_meant = prompt.gives_tools or (not prompt.is_from_user and (is_react or result_labels(prompt)))
        if is_meant and (is_react or not found["value"].startswith('{"')):
            return f"{found['label']}:", f"{given['label']}:"
    return None


def _headings(prompt: AgentPrompt) -> tuple[str, str] | None:
    found = _HEADINGS.search(prompt.text) if prompt.gives_tools else None
    return (found["call"], found["input"]) if found else None


def _labels_by_place(prompt: AgentPrompt) -> tuple[str, str] | None:
    """In any words: a line that names a tool and the line after it, before a stop sequence or holding an object."""
    stops = {stop.strip().rstrip(":") for stop in prompt.stops}
    lines = list(islice(_LABELLED_LINE.finditer(prompt.text), 2000))
    for call, given, result in zip(lines, lines[1:], [*lines[2:], None], strict=False):
        label = call["label"].strip()
        if given.start() > call.end() + 2 or _THOUGHT_WORDS.search(label) or _GIVEN_WORDS.fullmatch(label):
            continue
        has_object = re.match(r"(?i)\s*(\{|.{0,40}json)", given["value"]) and not _is_in_tool_list(prompt.text, call)
        names_a_tool = _stands_for_a_tool(call["value"], prompt)
        is_a_label = not call["label"][0].islower() and len(call["value"].split()) < 12
        # As `Action Input` is to `Action`, in any language.
        is_its_input = call["label"].strip().lower() in given["label"].lower() and call["label"] != given["label"]
        asks_for_a_tool = re.search(FOREIGN_TOOL, call["value"], re.IGNORECASE) or (
            "[" in call["value"] and names_a_tool
        )
        is_a_pair = (has_object and (names_a_tool or asks_for_a_tool)) or (is_its_input and asks_for_a_tool)
        # Examples of any task end at a stop sequence too, where the next one would begin.
        is_before_stop = result is not None and result["label"] in stops and result.start() <= given.end() + 2
        is_awaited = is_before_stop and (prompt.waits or names_a_tool or asks_for_a_tool or prompt.tools)
        if is_awaited or (is_a_label and is_a_pair and prompt.gives_tools):
            return f"{label}:", f"{given['label'].strip()}:"
    return None


def _stands_for_a_tool(written: str, prompt: AgentPrompt) -> bool:
    """Where no tools are listed, a bare `name` may be that of anything."""
    if not prompt.tools:
        return bool(TOOL_PLACEHOLDER.search(written) or _PLACEHOLDER.match(written.strip()))
    return bool(_PLACEHOLDER.search(written)) or not prompt.tools.keys().isdisjoint(re.findall(r"[\w.-]+", written))


def _is_in_tool_list(text: str, label: re.Match[str]) -> bool:
    """A tool's own entry has labels too, of which one is its description."""
    lines = text[label.start() : label.start() + 5000].split("\n", 3)[1:3]
    is_described = any(re.match(r"(?i)\W*(tool )?(description|docstring):", line) for line in lines)
    return is_described or bool(re.match(r"(?i)\W*tool arguments: \{\s*$", lines[0] if lines else ""))


def format_of_lines(prompt: AgentPrompt, **labels: str) -> TextFormat:
    finals = [] if labels.get("input") else re.findall(rf"\b({FINAL_NAME})\[", prompt.text)[:1]
    finals += final_tools_of(prompt)
    answer = answer_with_label(prompt.text)
    if answer == ANSWER and (foreign := _FOREIGN_ANSWER.search(prompt.written)):
        answer = f"{foreign[1]} {ANSWER}"
    if finals and answer == ANSWER:
        given = f"\n{labels['input']} {ARGUMENTS}" if labels.get("input") else f"[{ANSWER}]"
        answer = f"{labels['call']} {finals[0]}{given}"
    if labels.get("end") and answer == ANSWER:
        answer = answer_in_tags(prompt.text)
    results = [*result_labels(prompt), *result_tags(prompt.text)] or ["Observation:"]
    name = "ReAct" if labels["call"] == "Action:" else "labelled lines"
    return learnt_format(Family.LINES, name, result=results, answer=answer, final_tools=finals, **labels)
