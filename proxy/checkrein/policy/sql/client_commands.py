"""Taking out of a client's input the commands that the client runs itself, such as psql's `\\dt`."""

import re
from typing import NamedTuple

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.marks import UNKNOWN
from checkrein.policy.actions.model import SqlKind
from checkrein.policy.sql.clients import CommandSyntax


class Separated(NamedTuple):
    sql: str
    kinds: list[str]  # Of the client's commands: each an SqlKind, or UNKNOWN.
    shell_scripts: list[str]


# Nothing in a string or a comment is a command. An unclosed one takes the rest, so that no text is scanned twice.
_SKIPPED = r"""'[^']*+'?|"[^"]*+"?|--[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)"""
_ESCAPED_STRING = r"'(?:[^'\\]|\\(?s:.))*+'?"
_LINE_START, _REST_OF_LINE = r"^[ \t]*+", r"(?P<rest>[^\n]*+)"
_SYNTAXES: dict[CommandSyntax, re.Pattern[str]] = {
    "psql": lazy_regex(
        rf"\b[Ee]{_ESCAPED_STRING}|{_SKIPPED}|(?<!\w)(?P<tag>\$(?:[^\W\d]\w*+)?\$)(?s:.*?)(?:(?P=tag)|\Z)"
        r"""|(?P<variable>(?<![:\w\[]):(?:[^\W\d]\w*+|'\w++'|"\w++"))"""
        r"|\\(?P<name>[A-Za-z_]++|[!?])(?P<rest>(?:'[^'\n]*+'|[^\\\n])*+)(?:\\\\)?"
    ),
    "mysql": lazy_regex(
        rf"{_ESCAPED_STRING}|{_SKIPPED}|`[^`]*+`?|#[^\n]*+|\\(?P<end>[gG])"
        rf"|(?:\\(?=[!.a-z])|{_LINE_START}(?=(?i:source|system|status|exit|quit)(?:[ \t]++[^\s=,]|;?$)))"
        rf"(?P<name>[!.]|[A-Za-z]++){_REST_OF_LINE}",
        re.MULTILINE,
    ),
    "sqlite": lazy_regex(rf"{_SKIPPED}|{_LINE_START}\.(?P<name>[a-z]++){_REST_OF_LINE}", re.MULTILINE),
    "sqlcmd": lazy_regex(
        rf"{_SKIPPED}|(?P<variable>\$\(\w++\))|{_LINE_START}(?P<end>(?i:go)[ \t\d\r]*+$)"
        rf"|{_LINE_START}(?::|(?=!!))(?P<name>!!|[A-Za-z]++){_REST_OF_LINE}",
        re.MULTILINE,
    ),
    "snowsql": lazy_regex(
        rf"{_SKIPPED}|(?P<variable>&\{{?\w++\}}?)|{_LINE_START}!(?P<name>[a-z]++){_REST_OF_LINE}", re.MULTILINE
    ),
}
_RUN_A_SHELL = ("!", "!!", "shell", "system")
_RUN_A_FILE = ("i", "ir", "include", "include_relative", "read", "source", ".", "r")  # Like any script, it is not seen.
_END_A_STATEMENT = ("g", "gx", "gset", "gexec", "gdesc", "watch", "crosstabview", "r", "c")
# Any other only looks, or sets an option of the client.
_KINDS = {
    "import": SqlKind.WRITE,
    "lo_import": SqlKind.WRITE,
    "lo_unlink": SqlKind.WRITE,
    "restore": SqlKind.DROP,
    "password": SqlKind.GRANT,
    "gexec": UNKNOWN,  # It runs the result of a query as SQL.
}
_COPIED_ROWS = lazy_regex(r"(\bFROM\s+STDIN\b[^\n]{0,200}\n)(?s:.*?)(?:^\\\.$|\Z)", re.IGNORECASE | re.MULTILINE)
_DELIMITER = lazy_regex(r"^[ \t]*+DELIMITER[ \t]++(\S{1,9})[^\n]*+", re.IGNORECASE | re.MULTILINE)


def separate(text: str, syntax: CommandSyntax | None) -> Separated:
    kinds: list[str] = []
    shell_scripts: list[str] = []

    def in_place_of(found: re.Match[str]) -> str:
        groups = found.groupdict()
        if groups.get("variable"):
            return UNKNOWN
        if groups.get("end"):
            return ";"
        if not groups["name"]:
            return found[0]
        name, rest = groups["name"].lower(), groups["rest"]
        if name == "copy":  # psql sends a COPY, and itself saves what the server prints.
            return f";COPY {rest} STDOUT;"
        if name in _RUN_A_SHELL:
            shell_scripts.append(rest)
        elif name not in _RUN_A_FILE:
            kinds.append(_KINDS.get(name, SqlKind.READ))
        return ";" if name in _END_A_STATEMENT else " "

    if syntax == "psql":
        text = _COPIED_ROWS.sub(r"\1", text)
    elif syntax == "mysql":
        text = _with_semicolons(text)
    return Separated(_SYNTAXES[syntax].sub(in_place_of, text) if syntax else text, kinds, shell_scripts)


def _with_semicolons(text: str) -> str:
    """In place of whatever DELIMITER says ends a statement."""
    first, *rest = _DELIMITER.split(text)
    return ";".join([first, *(part.replace(end, ";") for end, part in zip(rest[::2], rest[1::2], strict=True))])
