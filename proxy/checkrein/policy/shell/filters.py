"""sed and awk, whose programs can run commands and open files of their own."""

import re

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.marks import has_unknown
from checkrein.policy.actions.model import Kind, doubt
from checkrein.policy.actions.paths import touch
from checkrein.policy.shell.effects import Effects

_BRACKETS = r"\[\^?+\]?+(?:\[:\w+:\]|[^\]\n]){0,500}+\]"


def _delimited(name: str, is_regex: bool = True) -> str:
    return rf"(?:\\[\s\S]|{_BRACKETS + '|' if is_regex else ''}(?!(?P={name}))[^\\])*+(?P={name})"


_SED_PIECE = lazy_regex(
    rf"""
      [\s\d;,$!~+{{}}IM=dDgGhHlnNpPqQxzF]++
    | \[0-9\]\*  # A computed line number, as expansion writes it.
    | (?:(?=/)|\\)(?P<address>.){_delimited("address")}
    | [aic](?P<added>(?:\\[\s\S]|[^\\\n])*+)\\?
    | \#.*
    | [:btTv][ \t]*[^\s;}}]*
    | [sy](?P<parts>[^\n\\]){_delimited("parts")}(?P<replacement>{_delimited("parts", is_regex=False)})[gpiImM\d]*+
    | (?P<opens>[rRwW])[ \t]*(?P<file>.*)
    """,
    re.VERBOSE,
)
MAX_CHARS = 50_000

# Strings, and regular expressions where a slash cannot be a division.
_AWK_LITERAL = lazy_regex(
    r'"(?:\\.|[^"\\\n])*+"?'
    r"|(?:^|(?<=[\n{};(,~!&|=?:+*<>-])|(?<=print)|(?<=printf)|(?<=return))"
    r"[ \t]*+/(?:\\.|\[[^\]\n]{0,100}+\]|[^/\\\n])*+/"
)
_AWK_ESCAPE = lazy_regex(r"\bsystem\b|(?<!\|)\|(?!\|)|getline[^;}\n]{0,200}<|@|\bARGV\b")
_AWK_PIECE = lazy_regex(r"\bprintf?\b|,\s*|&&\s*|\|\|\s*|[?:]\s*|\\\n|[();}\n>]")


def read_sed(program: str, folder: str) -> Effects:
    if not _is_short(program):
        yield doubt("a sed program is too long")
        return
    at = 0
    while at < len(program):
        # Before a command, it is most likely a line number. Like a script's inside, it cannot be seen.
        if has_unknown(program[at]) and program[at + 1 :].strip():
            at += 1
        elif piece := _SED_PIECE.match(program, at):
            at = piece.end()
            if piece["opens"]:
                yield from touch(Kind.READ if piece["opens"] in "rR" else Kind.WRITE, piece["file"], folder)
        else:
            yield doubt("a sed program runs a command or cannot be read")
            return


def inserted_by_sed(program: str) -> str:
    """Its replacements and the lines that it adds. What cannot be read may be either."""
    if not _is_short(program):
        return program
    inserted, at = [], 0
    while piece := _SED_PIECE.match(program, at):
        inserted.append(piece["added"] or piece["replacement"] or "")
        at = piece.end()
    return "\n".join([*inserted, program[at:]])


def _is_short(program: str) -> bool:
    return len(program) <= MAX_CHARS and program.count("[") <= 1000


def read_awk(program: str) -> Effects:
    program = re.sub(r'>>?\s?"/dev/(stderr|stdout|null)"', "", program)
    code = _AWK_LITERAL.sub('""', program) if len(program) <= MAX_CHARS else "system"
    if has_unknown(code) or _AWK_ESCAPE.search(code) or _redirects_output(code):
        yield doubt("an awk program runs a command, opens a file or is computed")


def _redirects_output(code: str) -> bool:
    depth: int | None = None  # Of parentheses, inside a print statement.
    for piece in _AWK_PIECE.findall(code):
        if piece.startswith("print"):
            depth = 0
        elif depth is not None:
            depth += (piece == "(") - (piece == ")")
            if piece == ">" and depth <= 0:
                return True
            depth = None if piece in (";", "}", "\n") else depth
    return False
