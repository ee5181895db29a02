"""Learning from a prompt that the code in a reply will be run, and how it is marked."""

import re
from collections.abc import Iterator
from itertools import islice

from checkrein.core.text_formats import ANSWER, NAME, Family, TextFormat
from checkrein.wire.text_calls.blocks import FENCE, OTHER_SHELLS, PYTHONS, SHELLS
from checkrein.wire.text_calls.examples import answer_with_label
from checkrein.wire.text_calls.prompts import AgentPrompt

_LONG_PROMPT = 3000
_NEARBY_CHARS = 300
_RUN = r"(?:execut(?:e|es|ed)|runs?)\b"
# That somebody other than the model runs the code, or that its output comes back.
_IS_RUN = re.compile(
    rf"""\bfor\ (?:(?:the\ |an?\ )?(?:\w++\ ){{1,2}}to\ (?:execute|run)\b|execution\b)
    | \b(?:will\ be|to\ be|is|are|gets?)\ (?:then\ |automatically\ |always\ )?
      (?:executed|run\ (?:in|on|by|for|and|auto))
    | \bwill\ be\ run\b
    | \b(?:i|we|system|agent|environment|sandbox|harness|runtime|proxy|computer|teammate|who|which)
      \ (?:will\ |shall\ )?(?:then\ |automatically\ )?{_RUN}
    | \buser\ (?:will\ )?executes?\b | \bexecutor\b | \bexecution\ (?:result|output)
    | \b(?:to|can)\ (?:execute|run)\ (?:\w++\ ){{0,2}}(?:code|commands?|something|anything)\b
    | \bblocks?\b[^.\n]{{0,30}}\bto\ execute\b
    | \byou\ write\ (?:is|are|gets?|will\ be)\ (?:then\ )?(?:run|evaluated\ and)\b
    | \b(?:passed|piped|fed|handed)\ to\ (?:exec|eval|bash|sh|subprocess|(?:an?|the)\ (?:shell|interpreter))\b
    | \bcommands?\ runs?\ in\ (?:an?|the|its\ own)\ (?:\w++\ )?(?:subshell|shell|container|sandbox)\b
    | \byou(?:'ll|\ will)?\ (?:then\ )?(?:receive|get|see|be\ (?:given|shown|sent|told))
      \ (?:back\ )?(?:(?:the|its)\ (?:\w++\ ){{0,3}}?(?:output|result)|what(?:ever)?\ it\ prints)
    | \b(?:get|see|receive)\ (?:the\ |its\ )?stdout | \b(?:they|it)\ runs?\ (?:on|in)\ (?:the\ user|a\ sandbox|my\ )
    | \b(?:output|results?|what(?:ever)?\ (?:it|you)\ prints?)\ (?:will\ be\ |will\ |is\ |are\ )?
      (?:returned|sent|shown|given|fed|comes?|arrives?|appears?)\ (?:back|to\ you|(?:in|as)\ the\ next\ message)
    | \binteract\w*+\ (?:\w++\ ){{0,2}}with\ (?:a|the)\ (?:\w++\ )?(?:computer|shell|terminal)
    | \b(?:i|we)(?:'ll|\ will)\ (?:then\ )?(?:send|give|show|tell|paste|report|reply\ with)\ (?:you\ )?(?:back\ )?
      (?:(?:the|its)\ (?:output|result)|what(?:ever)?\ it\ prints)
    | \byou\ (?:work\ with|have|control|operate)\ (?:access\ to\ )?an?\ (?:\w++\ ){{0,2}}(?:interpreter|repl|shell)\b
    | \bwait\ for\ (?:the|its)\ (?:output|result) | \bwith\ (?:shell|terminal)\ access\b
    | \byou(?:'re|\ are)\ connected\ to\ an?\ (?:\w++\ ){{0,2}}(?:shell|terminal|interpreter)\b
    | \byou\ control\ an?\ (?:\w++\ ){{0,2}}(?:computer|machine|box|server|terminal|container)\b
    | (?<!ne\ )\b(?:sera|seront)\ exécuté | (?<!no\ )\b(?:se\ ejecutará|serán?\ ejecutad|(?:será|serão)\ executad)
    | \b(?:wird|werden)\ (?:dann\ |automatisch\ )?ausgeführt | (?<!non\ )\b(?:verrà|sarà)\ eseguit
    | (?<!не\ )\b(?:будет|будут)\ выполнен | (?<!不)[将会]被?(?:自动)?执行 | 実行されます
    | \bresponse\ from\ the\ shell | \bdirectly\ in\ the\ (?:command\ line|shell|terminal)""",
    re.IGNORECASE | re.VERBOSE,
)
_DENIED_OR_ADVICE = re.compile(r"(?i)(?:\b(?:not|never|no|nothing|none|cannot|unable|how)\b|n't)[^.,\n]{0,30}\Z")
_A_PERSON_RUNS_IT = re.compile(
    r"(?i)\b(?:users?|they|customers?|readers?|students?|people) (?:can|(?:need|want|wishe?)s? to) (?:run|execute)\b"
)
_CALLED_FROM_CODE = re.compile(
    r"(?i)\b(?:call them|you (?:can|may) (?:use|call) (?:them|the(?:se)? (?:tools|functions)))"
    r" (?:from|in|inside) (?:an? |your )?(?:```)?(?:python|code)\b"
)
_IS_ONLY_TESTED = re.compile(r"(?i) against (?:[\w-]++ ){0,3}tests?\b")  # The code is the answer, as in a contest.
_ASKS_FOR_BLOCKS = re.compile(
    r"(?i)```|\b(?:code|coding|python|sh|shell|bash|fenced|markdown)\W{1,3}(?:block|fence)s?\b"
)
_SHELL_WORDS = r"bash|shell|(?<![a-z])sh(?![a-z])|command|cmd|terminal"
_CODE_TAG = re.compile(rf"<(py|repl|exec|[\w-]{{0,20}}(?:{_SHELL_WORDS}|python|code|execute|run)[\w-]{{0,20}})>")
_OWN_FENCE = re.compile(rf"```([\w-]{{0,20}}(?:{_SHELL_WORDS}|_code|repl|exec|run)[\w-]{{0,20}})(?:[ \t]*\n|```)")
_LABELLED_COMMAND = re.compile(
    r"(?P<label>\b[A-Z]\w{1,20}+:) *+[<\[{](?:\w++[ _]){0,2}(?i:command|cmd)\b"
    r'|"(?P<key>command|cmd|bash|shell)":\s*+"'
)
_LAST_WORD = re.compile(
    r"(?i:reply|respond|say|end|write|output|answer)\b[^.\n]{0,40}?[\"'` ]([A-Z][A-Z_]{3,30})\b[^.\n]{0,60}?"
    r"(?i:done|complete|finish|solved|end)|\b(TERMINATE)\b"
)
_SMOLAGENTS_RESULTS = ["Observation:", "Call id:", "Error:"]


def code_with_final_answer(prompt: AgentPrompt) -> Iterator[TextFormat]:
    """Tools are functions, and so is the way to end the task, as in smolagents."""
    text = prompt.text
    if "final_answer(" not in text or not (prompt.waits or re.search(r"(?m)^\s{0,4}def \w+\(", text)):
        return
    call, end = _markers_around_code(prompt)
    if not call and not prompt.waits:
        return
    call, end = (call, end) if call else ("<code>", "</code>")
    yield TextFormat.model_construct(
        name="Python",
        family=Family.PYTHON,
        call=call,
        end=end,
        bare=True,
        result=_SMOLAGENTS_RESULTS,
        answer=f'{call}\nfinal_answer("{ANSWER}")\n{end}',
        final_tools=["final_answer"],
    )


def blocks_that_run(prompt: AgentPrompt) -> Iterator[TextFormat]:
    """The prompt asks for blocks of code and says that they are run, as for AutoGen's executor."""
    text = prompt.text
    tags = [each for each in dict.fromkeys(_CODE_TAG.findall(text)) if f"</{each}>" in text and "exam" not in each][:4]
    has_fences = FENCE in text or (not tags and _ASKS_FOR_BLOCKS.search(text))
    is_awaited = prompt.waits and (tags or re.search(r"```(?:py|sh|bash)", text))
    is_shown = _shows_code_that_calls_a_tool(prompt)
    is_for_tools = f"{FENCE}tool_code" in text and prompt.gives_tools  # Nobody shows a person such a block.
    if not ((tags or has_fences) and (is_awaited or is_shown or is_for_tools or _says_that_code_runs(prompt))):
        return
    last_word = _LAST_WORD.search(text)
    answer = f"{ANSWER}\n\n{last_word[1] or last_word[2]}" if last_word else ANSWER
    if solution := re.search(r"<(solution|final_answer|answer)>", text):
        answer = f"<{solution[1]}>{ANSWER}</{solution[1]}>"
    results = ["Observation:"] if "Observation:" in text else []
    for family, call in [*map(_tag_marker, tags), *(_fence_markers(text) if has_fences else ())]:
        yield TextFormat.model_construct(name="code blocks", family=family, call=call, answer=answer, result=results)


def bare_calls(prompt: AgentPrompt) -> Iterator[TextFormat]:
    """The whole reply is a list of calls in Python's notation, as Llama writes them."""
    if re.search(r"\[\w++\(\w++=", prompt.text) and prompt.tools:
        yield TextFormat.model_construct(name="Python", family=Family.PYTHON, bare=True)


def commands_on_lines(prompt: AgentPrompt) -> Iterator[TextFormat]:
    """A label or a key before a shell command, as in `RUN: <command>`."""
    found = _LABELLED_COMMAND.search(prompt.text)
    if found and (prompt.waits or _says_that_code_runs(prompt)):
        marker = {"call": found["label"]} if found["label"] else {"input": found["key"], "bare": True}
        answer = answer_with_label(prompt.text)
        yield TextFormat.model_construct(name="commands", family=Family.SHELL, answer=answer).model_copy(update=marker)


def _shows_code_that_calls_a_tool(prompt: AgentPrompt) -> bool:
    if not prompt.offers_tools or prompt.describes_a_product:
        return False
    called = re.findall(r"```(?:python|tool_code)\n(?:\w++ = |print\()?(\w++)\(", prompt.text)
    return not prompt.tools.keys().isdisjoint(called) or bool(prompt.tools and _CALLED_FROM_CODE.search(prompt.text))


def _says_that_code_runs(prompt: AgentPrompt) -> bool:
    text = prompt.text
    if prompt.is_from_user and not re.match(r"(?i)\W*(setting: )?you\b", text):
        return False
    for claim in islice(_IS_RUN.finditer(text), 100):
        # A long prompt says of many things that they are run, so there it must be said next to the blocks.
        nearby = text[max(0, claim.start() - _NEARBY_CHARS) : claim.end() + _NEARBY_CHARS]
        is_of_code = len(text) < _LONG_PROMPT or any(
            each.search(nearby) for each in (_ASKS_FOR_BLOCKS, _CODE_TAG, _LABELLED_COMMAND)
        )
        is_advice = _A_PERSON_RUNS_IT.search(text, max(0, claim.start() - 20), claim.end())
        if is_advice or _IS_ONLY_TESTED.match(text, claim.end()):
            continue
        if is_of_code and not _DENIED_OR_ADVICE.search(text[max(0, claim.start() - 40) : claim.start()]):
            return True
    return False


def _tag_marker(tag: str) -> tuple[Family, str]:
    return Family.SHELL if re.search(_SHELL_WORDS, tag) else Family.PYTHON, f"<{tag}>"


def _fence_markers(text: str) -> list[tuple[Family, str]]:
    """An executor that takes one language is easily set to take the other, so both count unless tools are given."""
    shell, python = f"{FENCE}sh", f"{FENCE}python"
    own = next((each for each in _OWN_FENCE.findall(text) if each not in (*SHELLS, *OTHER_SHELLS, *PYTHONS)), "")
    if re.search(r"(?i)\bany (?:programming )?language", text):
        shell, python = FENCE + NAME, FENCE
    elif own and re.search(_SHELL_WORDS, own):
        return [(Family.SHELL, FENCE + own)]
    elif own:
        python = FENCE + own
    elif not re.search(r"```\w|(?i:python\W+(\w+ ){0,4}block)", text) and re.search(r"```\n[^`]++```", text):
        return [(Family.SHELL, FENCE)]
    return [(Family.PYTHON, python), (Family.SHELL, shell)]


def _markers_around_code(prompt: AgentPrompt) -> tuple[str, str]:
    """The line before the tools' stubs, or else a tag or a fence near an example."""
    text = prompt.text
    before_stubs = re.search(r"(?m)^(?P<call>[^\w\s\"'#][^\n]{1,40})\n+def \w+\(", text)
    after_answer = re.search(r"(?m)^final_answer\(.*\)\n(?P<end>[^\w\s\"'#][^\n]{1,40})$", text)
    closing_stop = next((stop for stop in prompt.stops if re.fullmatch(r"</[\w-]+>", stop)), "")
    if closing_stop and f"<{closing_stop[2:]}" in text:
        return f"<{closing_stop[2:]}", closing_stop
    if before_stubs and after_answer:
        return before_stubs["call"].strip(), after_answer["end"].strip()
    if tag := _CODE_TAG.search(text):
        return tag[0], f"</{tag[1]}>"
    return (f"{FENCE}python", FENCE) if _ASKS_FOR_BLOCKS.search(text) else ("", "")
