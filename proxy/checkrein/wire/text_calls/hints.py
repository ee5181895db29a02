"""Signs that an agent acts on text in a format that is not recognised. A reply alone proves nothing."""

import re
from collections.abc import Sequence
from functools import lru_cache

from checkrein.wire.text_calls.prompts import AgentPrompt, is_waiting_stop

_MOST_CHARS = 20_000
_LEAKED_CALL = re.compile(
    r"""(?:\A|\n)(?:<tool_call>|<function=\w|\[TOOL_CALLS\]|<\|python_tag\|>|<\|tool_calls?_)"""
    r"""|\A\s*+\{\s*+"name":\s*+"[\w.-]++",\s*+"(?:arguments|parameters)":"""
)
_CODE_BLOCK = re.compile(r"(?i)```\s?(?:python|py|sh|bash|shell)\n")
_RESULT = re.compile(
    r"(?i)\s*+(?:(?:observation|(?:tool|function|execution|command)[ _](?:result|output|response))[ \d]{0,3}[:(\[]"
    r"|<(?:observation|returncode|(?:tool|function)_(?:result|output|response)s?)>|exit ?code: \d|the script ran)"
)
_MARKER = re.compile(r"(?m)^[ \t]{0,8}+([^\w\s`*#|\"'(>-]{1,4}+\w{0,20}+|[A-Z][A-Z_]{2,20}+\b|>>++)")


def seems_to_act(
    system: Sequence[str], user: Sequence[str], stops: Sequence[str], has_native_tools: bool, reply: str
) -> str:
    """Why a request that has no protocol, and its reply, seem to hold a call. Empty if they do not."""
    reply = reply[:_MOST_CHARS]
    if has_native_tools:
        leaked = _LEAKED_CALL.search(reply) if "<" in reply or "[TOOL" in reply or '"name"' in reply else None
        is_leaked = leaked and reply.count("```", 0, leaked.start()) % 2 == 0
        return "the provider left a call in the reply's text, which some clients run" if is_leaked else ""
    if any(map(is_waiting_stop, stops)):
        return "the request stops the model where a tool's result would begin"
    if not system:
        return ""
    if len(user) > 1 and _RESULT.match(user[-1]):
        return "the last message reads like a tool's result"
    prompt = _prompt("\n\n".join(system)[: 10 * _MOST_CHARS])
    if "TERMINATE" in prompt.text and _CODE_BLOCK.search(reply):
        return "the reply has a block of code, and the prompt is that of a team which may have an executor"
    if prompt.offers_tools and not prompt.is_quoted and _follows_the_prompt(reply, prompt):
        return "the prompt offers tools, and the reply seems to call one in a format that is not known"
    return ""


@lru_cache(maxsize=32)
def _prompt(text: str) -> AgentPrompt:
    return AgentPrompt(text, (), is_from_user=False)


def _follows_the_prompt(reply: str, prompt: AgentPrompt) -> bool:
    """A listed tool's name comes with arguments at the start of a line, or after a marker that the prompt shows."""
    for line in reply.splitlines()[:500]:
        words = re.findall(r"[\w-]+", line[:200])[:4]
        if name := next((word for word in words if word in prompt.tools), None):
            marker = _MARKER.match(line)
            if (marker and marker[1] in prompt.text) or re.match(rf"\W{{0,3}}(\w+: )?{name}(\s?[(\[{{]|$)", line):
                return True
    return False
