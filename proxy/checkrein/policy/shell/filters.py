"""sed and awk, whose programs can run commands and open files of their own."""

import re

from checkrein.policy.actions.marks import has_unknown
from checkrein.policy.actions.model import Kind, doubt
from checkrein.policy.actions.paths import touch
from checkrein.policy.shell.effects import Effects

_BRACKETS = r"\[\^?+\]?+(?:\[:\w+:\]|[^\]\n]){0,500}+\]"


def _delimited(name: str, is_regex: bool = True) -> str:
    return rf"(?:\\[\s\S]|{_BRACKETS + '|' if is_regex else ''}(?!(?P={name}))[^\\])*+(?P={name})"


_SED_PIECE = re.compile(
    rf"""
      [\s\d;,$!~+{{}}IM=dDgGhHlnNpPqQxzF]++
    | (?:(?=/)|\\)(?P<address>.){_delimited("address")}
    | [aic](?:\\[\s\S]|[^\\\n])*+\\?
    | \#.*
    | [:btTv][ \t]*[^\s;}}]*
    | [sy](?P<parts>[^\n\\]){_delimited("parts")}{_delimited("parts", is_regex=False)}[gpiImM\d]*+
    | (?P<opens>[rRwW])[ \t]*(?P<file>.*)
    """,
    re.VERBOSE,
)
_AWK_STRING = re.compile(r'"(?:\\.|[^"\\\n]){0,1000}+"')
_AWK_ESCAPE = re.compile(r"\bsystem\b|\|&|\|\s*getline|getline[^;}\n]{0,200}<|@\w|\bARGV\b")
_AWK_OUTPUT = re.compile(r"\bprintf?\b(?:\([^()]{0,1000}\)|[^;}\n(]){0,1000}?[>|]")


def read_sed(program: str, folder: str) -> Effects:
    at = 0
    while at < len(program):
        if has_unknown(program[at]):  # Most often a line number. Like a script's inside, it cannot be seen.
            at += 1
        elif piece := _SED_PIECE.match(program, at):
            at = piece.end()
            if piece["opens"]:
                yield from touch(Kind.READ if piece["opens"] in "rR" else Kind.WRITE, piece["file"], folder)
        else:
            yield doubt("a sed program runs a command or cannot be read")
            return


def read_awk(program: str) -> Effects:
    program = re.sub(r'>>?\s*"/dev/(stderr|stdout|null)"', "", program)
    if _AWK_ESCAPE.search(program) or _AWK_OUTPUT.search(_AWK_STRING.sub('""', program)):
        yield doubt("an awk program runs a command or opens a file")
