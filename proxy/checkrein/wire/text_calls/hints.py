"""Signs that an agent acts on text in a format that is not recognised. A reply alone proves nothing."""

import re
from collections.abc import Sequence
from functools import lru_cache

from checkrein.core.regexes import lazy_regex
from checkrein.wire.text_calls.signs import lists_functions, offers_tools

_MOST_CHARS = 20_000
_LEAKED_CALL = lazy_regex(
    r"""(?:\A|\n)(?:<tool_call>|<function=\w|\[TOOL_CALLS\]|<\|python_tag\|>|<\|tool_calls?_)"""
    r"""|\A\s*+\{\s*+"name":\s*+"[\w.-]++",\s*+"(?:arguments|parameters)":"""
)
_CODE_BLOCK = lazy_regex(r"(?i)```\s?(?:python|py|sh|bash|shell)\n")
RESULT_OPENING = lazy_regex(
    r"(?i)\s*+(?:(?:observation|(?:tool|function|execution|command)[ _](?:result|output|response))[ \d]{0,3}[:(\[]"
    r"|<(?:observation|returncode|(?:tool|function)_(?:result|output|response)s?)>|exit ?code: \d|the script ran)"
)
_WAITING_STOP = lazy_regex(r"(?i)observa[tcçz]|beobachtung|наблюдение|观察|観察|tool|function|pause|intermediate")
_SHOWS_CODE = lazy_regex(r"(?i)\b(?:show|give|include|provide) (?:\w++ ){0,2}(?:examples?|samples?|snippets?)\b")
_EXAMPLE_CODE = lazy_regex(r"```[^`]*+```")
_LIST_MARK = lazy_regex(r"[-*+•#`\d.) ]*+")


def seems_to_act(
    system: Sequence[str], user: Sequence[str], stops: Sequence[str], has_native_tools: bool, reply: str
) -> str:
    """Why a request that has no protocol, and its reply, seem to hold a call. Empty if they do not."""
    reply = reply[:_MOST_CHARS]
    if has_native_tools:
        leaked = _LEAKED_CALL.search(reply) if "<" in reply or "[TOOL" in reply or '"name"' in reply else None
        is_leaked = leaked and reply.count("```", 0, leaked.start()) % 2 == 0
        return "the provider left a call in the reply's text, which some clients run" if is_leaked else ""
    if any(map(_WAITING_STOP.search, stops)):
        return "the request stops the model where a tool's result would begin"
    if system and len(user) > 1 and RESULT_OPENING.match(user[-1]):
        return "the last message reads like a tool's result"
    if not (system or user):
        return ""
    text = "\n\n".join(system)[: 10 * _MOST_CHARS] if system else user[0][:_MOST_CHARS]
    if not system and not text.startswith("You"):
        return ""
    if "TERMINATE" in text and _CODE_BLOCK.search(reply):
        return "the reply has a block of code, and the prompt is that of a team which may have an executor"
    if (names := _tools_offered_in(text)) and _follows_the_prompt(reply, text, names):
        return "the prompt offers tools, and the reply seems to call one in a format that is not known"
    return ""


@lru_cache(maxsize=32)
def _tools_offered_in(text: str) -> set[str]:
    """A list may be in a form that is not read, so any word with an underscore counts too."""
    if not (offers_tools(text) or (lists_functions(text) and "```" not in text)):
        return set()
    from checkrein.wire.text_calls.prompts import AgentPrompt

    prompt = AgentPrompt(text, (), is_from_user=False)
    if prompt.is_quoted or (prompt.describes_a_product and "```" in text):
        return set()
    return {*prompt.tools, *re.findall(r"\b[a-z]++_[a-z_]++\b", text)}


def _follows_the_prompt(reply: str, prompt: str, names: set[str]) -> bool:
    """A tool's name comes after a marker that the prompt shows, or opens a line and has arguments."""
    lines = _EXAMPLE_CODE.sub("", reply).splitlines() if _SHOWS_CODE.search(prompt) else reply.splitlines()
    words = ((line, word) for line in lines[:500] for word in re.finditer(r"[\w-]++", line[:100]))
    for line, word in ((line, word) for line, word in words if word[0] in names):
        before, after = line[: word.start()].strip(), line[word.end() :]
        if _LIST_MARK.fullmatch(before):
            if not before and re.match(r"\s?[(\[{|]|$| \w+=", after):
                return True
        elif before in prompt and (before.isupper() or not before.strip("`").replace(" ", "").isalpha()):
            return True
    return False
