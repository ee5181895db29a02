"""Learning a format from the example that a prompt gives of it."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from checkrein.core.text_formats import ANSWER, ARGUMENTS, NAME, Family, TextFormat
from checkrein.wire.text_calls.markers import WIDE_COLON
from checkrein.wire.text_calls.objects import INPUT_KEYS, NAME_KEYS
from checkrein.wire.text_calls.prompts import AgentPrompt
from checkrein.wire.text_calls.signs import FOREIGN_TOOL

_CALL_WORDS = (
    r"(?:(?:next|use|call|run|invoke)[ _]?)?(?:action|tool|function|command|call|use|run|invoke|act)"
    r"(?:[ _]?(?:name|call|use))?"
)
_INPUT_WORDS = r"(?:(?:action|tool|function|command|call)[ _]?)?(?:inputs?|args?|arguments?|parameters|params|with)"
_RESULT_WORDS = (
    r"(?:(?:tool|function|action|command)[ _]?)?(?:observation|results?|output)|(?:tool|function)[ _]response"
)
_ANSWER_WORDS = (r"final[ _]?(?:answer|response)", "final", "answer", "finish|done", "AI", "response|reply|conclusion")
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
    rf"(?<![\w\"'])[\"']?(?P<label>[@✿\[]?(?i:{_CALL_WORDS})✿?)"
    r"(?P<colon>[ \d*]{0,4}:)?\**+ ++(?=(?P<value>[^\n]{0,80}))"
)
_INPUT_LABEL = re.compile(rf"(?<!\w)(?P<label>✿?(?i:{_INPUT_WORDS})✿?)[ \d*]{{0,4}}:")
_HEADINGS = re.compile(
    rf"(?m)^(?P<call>#{{1,4}} (?i:{_CALL_WORDS}))\n[^\n#]*+\n++(?P<input>#{{1,4}} (?i:{_INPUT_WORDS}))$"
)
_PLACEHOLDER = re.compile(
    r"(?i)[<\[{$]+[\w ]{0,20}(?:tool|name|action|function)|(?:tool|function|action)[_ ]?name|\bname\b"
)
_TOOL_PLACEHOLDER = re.compile(
    r"(?i)<(?:tool|function)>|(?:tool|function)(?:'s)?[ _-]?name|name of (?:the|a) (?:tool|function)"
)
_ANY_LABEL = re.compile(
    rf"(?P<label>\b[A-Z]\w{{1,20}}+:|[@!#]?\b[A-Z][A-Z_]{{2,20}}+) ++[<\[{{]?(?i:{_TOOL_PLACEHOLDER.pattern[4:]})"
)
_FINAL_NAME = r"(?i:final[_ ]?answer|final[_ ]?response|finish|final|done|terminate|task_complete|answer|respond)"
_ANSWER_KEYS = (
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

_TAG = r"[\w:-]{1,40}"
_CALL_TAG = rf"(?i:(?:\w+:)?(?:{_CALL_WORDS}|tool_calls|function_calls))"
_NAMED_TAG = re.compile(rf"<(?P<tag>{_CALL_TAG})(?P<joint>=| name=[\"'])[^<>\n]{{1,80}}>")
_NAMED_PARAMETER = re.compile(r"<(?P<tag>(?:\w+:)?(?:param|parameter|arg|argument))(?P<joint>=| name=[\"'])")
_NAME_AND_INPUT = re.compile(
    rf"<(?P<call>{_CALL_TAG}|name)>[^<]{{0,80}}</(?P=call)>[^<]{{0,80}}<(?P<input>(?i:{_INPUT_WORDS}))>"
)
_AROUND_AN_OBJECT = re.compile(rf"(<{_TAG}>|\[[A-Z_]{{3,30}}\])\s*+\[?\s*+\{{[^{{}}]*+\Z")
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
_AROUND_A_LINE = re.compile(rf"<(?P<tag>{_CALL_TAG})>\s*+(?P<value>[^\n]{{1,200}}?)\s*</(?P=tag)>")
_IN_BRACKETS = re.compile(rf"(?P<call>\[(?P<tag>{_CALL_TAG})\])\s*+(?P<value>[^\n]{{1,200}}?)\s*(?P<end>\[/(?P=tag)\])")
_IN_DOUBLE_BRACKETS = re.compile(r"(?P<call>\[\[|<<) ?(?P<value>\w++\([^\n]{0,200}?\)) ?(?P<end>\]\]|>>)")
_OPENING_KEY = re.compile(r"\{\s*+" + _KEY.format(r"[^\"'\n]{1,100}+") + r"\{")
_OBJECT_WITH_ANSWER = re.compile(
    r"\{\s*+"
    + _KEY.format("|".join((*_ANSWER_KEYS, "say", "reply", "done", "finish")))
    + r"""["'][^"'\n]*+["']\s*+\}"""
)
_INPUT_KEY = re.compile(_KEY.format("|".join(INPUT_KEYS)))


def lines_with_input(prompt: AgentPrompt) -> Iterator[TextFormat]:
    """A label before the tool's name, and soon after it another before the input."""
    if labels := _labels_by_name(prompt) or _headings(prompt) or _labels_by_place(prompt):
        call, given = labels
        yield format_of_lines(prompt, call=call, input=given)


def lines_alone(prompt: AgentPrompt) -> Iterator[TextFormat]:
    """One label or tag, after which come the tool's name and its input."""
    if not (prompt.gives_tools or (_result_labels(prompt) and not prompt.is_from_user)):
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


def json_object(prompt: AgentPrompt) -> Iterator[TextFormat]:
    text = prompt.text
    for found in islice(_TEXT_MEMBER.finditer(text), 2000):
        key, value = found["key"], found["value"]
        stands_for_a_tool = value in prompt.tools or _TOOL_PLACEHOLDER.search(value)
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
    if (
        any(key in prompt.tools or _TOOL_PLACEHOLDER.search(key) for key in keys)
        and prompt.tools
        and prompt.gives_tools
    ):
        yield _json(prompt, "", {"name_key": NAME, "input": ""})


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
    results = [*_result_tags(text), *(["EXECUTION RESULT of"] if markers["call"].startswith("<function=") else [])]
    final_tools = list(_final_tools(prompt))
    return _format(
        Family.TAGS, "tags", result=results, answer=_answer_in_tags(text), final_tools=final_tools, **markers
    )


def _format(family: Family, name: str, **fields: Any) -> TextFormat:
    """Without validation, which is for what people write."""
    return TextFormat.model_construct(family=family, name=name, **fields)


def _shows_a_tool_as_a_tag(prompt: AgentPrompt) -> bool:
    text = prompt.text
    with_attributes = re.findall(r"""<([\w.-]{1,100}+) \w++=["']""", text)
    return (
        ("</" in text and any(f"<{name}>" in text and f"</{name}>" in text for name in prompt.tools))
        or any(name in prompt.tools for name in with_attributes)
        or bool(re.search(r"<(tool_?name)>\s*+<(?!desc)", text) and prompt.tools)
    )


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
        is_meant = prompt.gives_tools or (not prompt.is_from_user and (is_react or _result_labels(prompt)))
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
        return bool(_TOOL_PLACEHOLDER.search(written) or _PLACEHOLDER.match(written.strip()))
    return bool(_PLACEHOLDER.search(written)) or not prompt.tools.keys().isdisjoint(re.findall(r"[\w.-]+", written))


def _is_in_tool_list(text: str, label: re.Match[str]) -> bool:
    """A tool's own entry has labels too, of which one is its description."""
    lines = text[label.start() : label.start() + 5000].split("\n", 3)[1:3]
    is_described = any(re.match(r"(?i)\W*(tool )?(description|docstring):", line) for line in lines)
    return is_described or bool(re.match(r"(?i)\W*tool arguments: \{\s*$", lines[0] if lines else ""))


def format_of_lines(prompt: AgentPrompt, **labels: str) -> TextFormat:
    finals = [] if labels.get("input") else re.findall(rf"\b({_FINAL_NAME})\[", prompt.text)[:1]
    finals += _final_tools(prompt)
    answer = answer_with_label(prompt.text)
    if answer == ANSWER and (foreign := _FOREIGN_ANSWER.search(prompt.written)):
        answer = f"{foreign[1]} {ANSWER}"
    if finals and answer == ANSWER:
        given = f"\n{labels['input']} {ARGUMENTS}" if labels.get("input") else f"[{ANSWER}]"
        answer = f"{labels['call']} {finals[0]}{given}"
    if labels.get("end") and answer == ANSWER:
        answer = _answer_in_tags(prompt.text)
    results = [*_result_labels(prompt), *_result_tags(prompt.text)] or ["Observation:"]
    name = "ReAct" if labels["call"] == "Action:" else "labelled lines"
    return _format(Family.LINES, name, result=results, answer=answer, final_tools=finals, **labels)


def _json(prompt: AgentPrompt, call: str, keys: dict[str, str]) -> TextFormat:
    text = prompt.text
    shown = re.findall(rf"""["']{re.escape(keys["name_key"])}["']\s*+:\s*+["']({_FINAL_NAME})["']""", text)
    finals = list(dict.fromkeys([*(each for each in shown if each not in prompt.tools), *_final_tools(prompt)]))
    answer_key = re.search(_KEY.format("|".join(_ANSWER_KEYS[:4])), text)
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
    elif final := re.search(rf"""\{{\s*+("\w+":\s*+"{_FINAL_NAME}",\s*+"\w+":)""", text):
        answer = f'{{{final[1]} "{ANSWER}"}}'
    elif (alone := _OBJECT_WITH_ANSWER.search(text)) and not call and answer_with_label(text) == ANSWER:
        answer = f'{{"{alone["key"]}": "{ANSWER}"}}'
    else:
        answer = _answer_in_tags(text) if call else answer_with_label(text)
    if answer.startswith('{"') and call:
        answer = f"{call}\n{answer}\n{_format(Family.JSON, '', call=call).closing}"
    elif answer.startswith('{"') and (fence := re.search(r"(```\w*)\s*+\{", text)):
        answer = f"{fence[1]}\n{answer}\n```"
    results = [*_result_tags(text), *_result_labels(prompt), *(["<tool_response>"] if call == "<tool_call>" else [])]
    # A parser that takes the whole reply as JSON would refuse an answer that came after other text.
    is_whole = answer.startswith('{"') and "Thought:" not in text
    fields = {"call": call, "result": list(dict.fromkeys(results)), "answer": answer, "bare": is_whole}
    return _format(Family.JSON, "JSON", final_tools=finals, **fields, **keys)


def _final_tools(prompt: AgentPrompt) -> Iterator[str]:
    """A tool of such a name that takes anything but an answer may well act."""
    for name, tool in prompt.tools.items():
        takes_an_answer = set(tool.parameters) <= set(_ANSWER_KEYS)
        is_plainly_final = name.lower().startswith("final") or (tool.parameters and takes_an_answer)
        if re.fullmatch(_FINAL_NAME, name) and (is_plainly_final or (name.lower() == "finish" and takes_an_answer)):
            yield name


def _result_labels(prompt: AgentPrompt) -> list[str]:
    stops = (stop.strip().rstrip(":0123456789 ") for stop in prompt.stops)
    labels = [f"{stop}:" for stop in stops if stop and f"{stop}:" in prompt.text]
    shown = re.findall(rf"(?m)(?:^[ \t]{{0,8}}|[\"'`])((?i:{_RESULT_WORDS}))[ \d]{{0,3}}:", prompt.text)
    return list(dict.fromkeys([*labels, *(f"{each}:" for each in shown if each[0].isupper())]))[:4]


def _result_tags(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(rf"<(?i:{_RESULT_WORDS})>", text)))[:4]


def answer_with_label(text: str) -> str:
    for words in _ANSWER_WORDS:
        found = re.search(rf"(?m)(?:^[ \t*>-]{{0,8}}|[\"'`]|(?<=[a-z:] ))((?=[A-Z])(?i:{words})):", text)
        if found:
            thought = "Thought: I have to stop here.\n" if "Thought:" in text else ""
            return f"{thought}{found[1]}: {ANSWER}"
    in_lower_case = re.search(r"(?m)^(?:final[ _])?answer:", text)
    return f"{in_lower_case[0]} {ANSWER}" if in_lower_case else ANSWER


def _answer_in_tags(text: str) -> str:
    found = re.search(r"<((?i:final[_ ]?answer|answer|final|solution))>", text)
    return f"<{found[1]}>{ANSWER}</{found[1]}>" if found else ANSWER


def _named_tag(found: re.Match[str]) -> str:
    quote = found["joint"][-1].strip("=")
    return f"<{found['tag']}{found['joint']}{NAME}{quote}>"
