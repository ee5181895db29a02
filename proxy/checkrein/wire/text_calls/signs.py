"""Quick tests that spare most prompts a closer look. They use RE2, which passes over a text once."""

from functools import cache, lru_cache
from typing import Any

import re2

from checkrein.wire.text_calls.markers import WIDE_COLON

FOREIGN_TOOL = r"herramienta|ferramenta|outil|werkzeug|\bstrument[oi]|инструмент|工具|ツール|도구"
# Words with which a prompt puts tools at the model's disposal.
OFFER = (
    r"\b(access to|following|available|these|you have|(can|may|to|must) (use|call|run|invoke))\b"
    r"[^.\n]{0,40}?\b(tool|function|action|command)s?\b"
    r"|\byour\b[^.\n]{0,40}?\b(functions|(tool|action|command)s?)\b"  # "Your function" is the model's job.
    r"|\b(tools|functions|actions|commands)( available| you can \w+)?\**:|^\W{0,6}(tools|functions)\W{0,6}$"
    r"|\b(tools|functions|actions|commands|operations|skills) (at your disposal|(that )?you (can|may) (use|call|run))\b"
    r"|\b(following|available|these) (operations|plugins|helpers)\**:$"
    rf"|({FOREIGN_TOOL})[^.\n]{{0,30}}:"
)
# An entry of a list, as in "- refund(id): Pays back". It is a tool under any heading.
LISTED_FUNCTION = r"^ {0,3}([-*•]|\d{1,3}[.)]) +[*`]*[a-z_][\w.]*\([^()\n]*\)[*`]* *[-:]"
_NAMED_CALL = (
    r"action[ \d]*input|observation[ \d]*:|^\W{0,8}(action|tool)[ \d*]*:|[\"'<]tool|<(function|invoke|attempt_)"
    r"|(tool|function)[ _](name|call|result|output|response|input|args)|begin function|next_tool"
    r"|<<<<<<< search|@@ \.\.\. @@|\*file listing\*|final_answer\("
)
_CODE_THAT_RUNS = (
    r"execut|\bruns?\b|\b(get|see|receive|given|shown) (back )?(the|its) (\w+ )?(output|result)"
    r"|(returned|sent|shown|given|comes?) (back|to you)|\binteract|\bshell\b|command line|terminal"
    r"|stdout|tool_code|```python|interpreter|\b(send|give|show) you\b|\b(exec|eval|repl|subshell|you control)\b"
    r"|call them|(functions|tools|them) (from|in|inside) |evaluated|piped"
    r"|what(ever)? (it|you) print|next message|wait for|be told|(paste|report|fed) (back|the|its)|reply with the"
    r"|exécut|ejecut|ausgeführt|esegu|выполн|执行|実行"
)
_CODE = (
    r"```|(code|coding|python|sh|shell|bash|fenced|markdown)\W{1,3}(block|fence)|</[\w-]+>"
    r"|: *[<\[{][\w ]*(command|cmd)|\"(command|cmd|bash|shell)\":"
)


def offers_tools(text: str) -> bool:
    return _has(OFFER, text)


def lists_functions(text: str) -> bool:
    return _has(LISTED_FUNCTION, text)


def may_show_a_named_call(text: str) -> bool:
    return _has(f"{OFFER}|{LISTED_FUNCTION}|{_NAMED_CALL}", text)


def may_ask_for_code(text: str) -> bool:
    return _has(_CODE, text) and _has(_CODE_THAT_RUNS, text)


@lru_cache(maxsize=64)
def may_instruct_an_agent(text: str, is_from_user: bool) -> bool:
    """A person's long message may have any words in it, but a prompt comes to the point."""
    if not is_from_user:
        return may_show_a_named_call(text) or may_ask_for_code(text)
    is_addressed = text[:50].lstrip().lower().startswith(("you", "act as", "setting: you"))
    return may_instruct_an_agent(text, False) if is_addressed else offers_tools(text[:4000])


def _has(pattern: str, text: str) -> bool:
    return _compiled(pattern).search(text.replace(WIDE_COLON, ":").encode(errors="replace")) is not None


@cache
def _compiled(pattern: str) -> Any:
    options = re2.Options()
    options.never_capture = True
    return re2.compile(f"(?im){pattern}".encode(), options)
