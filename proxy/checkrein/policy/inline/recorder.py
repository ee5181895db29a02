"""Turning the calls that inline code makes into effects, whatever its language."""

import re
import shlex
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.hosts import fetch
from checkrein.policy.actions.marks import HOME, UNKNOWN
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.actions.paths import expand_home, normalise, touch
from checkrein.policy.inline.functions import Use, is_writing_mode, use_of

MAX_VALUE_CHARS = 20_000


@dataclass(frozen=True)
class Name:
    """A module or a function, by its dotted name."""

    dotted: str


class PathObject(str):
    """A pathlib.Path, whose methods take it as their first argument."""


Value: TypeAlias = "str | Name | list[Value] | dict[str, Value]"  # Text has UNKNOWN for what is not worked out.


class ShellText(NamedTuple):
    text: str
    folder: str


_PATH_KINDS = {Use.READ: Kind.READ, Use.SAVE: Kind.WRITE, Use.WRITE: Kind.WRITE, Use.DELETE: Kind.DELETE}
_KEYWORDS = (("file", "path", "src", "args", "cmd", "url", "database"), ("mode", "dst", "url"))  # For each position.
_STARTS_LIKE_SQL = lazy_regex(
    r"(?:\s|--[^\n]*+)*+(select|with|insert|replace|merge|update|delete|create|alter|drop|truncate|grant|revoke|begin|set"
    r"|pragma)\b",
    re.IGNORECASE,
)
_IN_MEMORY = lazy_regex(r"sqlite://|.*:memory:.*|.*mode=memory.*")
_SQL_PARAMETER = lazy_regex(r"%(\(\w+\))?s\b")


def member_name(owner: Value, member: str) -> Name:
    return Name(f"{owner.dotted[-200:] if isinstance(owner, Name) else ''}.{member}")


def text_of(value: Value) -> str:
    return value if isinstance(value, str) and len(value) <= MAX_VALUE_CHARS else UNKNOWN


def concatenate(*values: Value) -> str:
    return text_of("".join(map(text_of, values)))


def variable(name: Value) -> str:
    """The value of an environment variable."""
    return HOME if name == "HOME" else UNKNOWN


def join_paths(values: list[Value]) -> str:
    parts = [expand_home(text_of(each)) for each in values] or ["."]
    start = max((at for at, part in enumerate(parts) if part.startswith(("/", HOME))), default=0)
    return text_of("/".join(parts[start:]))


class ActionRecorder:
    def __init__(self, language: str, folder: str) -> None:
        self.language, self.folder = language, folder
        self.actions: list[Action] = []
        self.commands: list[ShellText] = []
        self._sql: list[str] = []
        self._databases: list[str] = []

    def stored_sql(self, code: str) -> list[str]:
        """The SQL that was executed, unless every database that the code opens is in memory."""
        if self._databases:
            return [] if all(map(_IN_MEMORY.fullmatch, self._databases)) else self._sql
        return [] if ":memory:" in code else self._sql

    def call(self, name: str, arguments: list[Value], options: dict[str, Value]) -> Value:
        """Returns the call's value."""
        use = use_of(self.language, name)
        if use is None:
            return UNKNOWN
        first, second = (_argument(at, arguments, options) for at in (0, 1))
        match use:
            case Use.SHELL | Use.RUN | Use.SPAWN | Use.WORDS:
                self._run(use, arguments or [first], options)
            case Use.OPEN:
                mode = text_of(second)
                self._touch(Kind.WRITE if is_writing_mode(mode) else Kind.READ, first)
                if mode.startswith("r"):
                    self._touch(Kind.READ, first)
            case Use.READ | Use.SAVE | Use.WRITE | Use.DELETE:
                self._touch(_PATH_KINDS[use], first)
            case Use.COPY | Use.MOVE:
                self._touch(Kind.READ, first)
                self._touch(Kind.WRITE, second)
                if use is Use.MOVE:
                    self._touch(Kind.DELETE, first)
            case Use.FETCH | Use.REQUEST:
                url = text_of(second if use is Use.REQUEST else first)
                if "://" in url:
                    method = first if use is Use.REQUEST else options.get("method", name.rpartition(".")[2])
                    if text_of(method).upper() == "DELETE":
                        self._run(Use.RUN, [["curl", "-X", "DELETE", url]], {})
                    self.actions += fetch(url, Kind.UPLOAD if "files" in options else Kind.FETCH)
            case Use.SQL if _STARTS_LIKE_SQL.match(text_of(first)):
                self._sql.append(_SQL_PARAMETER.sub("?", text_of(first)))
            case Use.DROP:
                self._sql.append("DROP TABLE every_table")
            case Use.DELETE_ROWS if arguments in ([], [{}]) and not options:
                self._sql.append("DELETE FROM any_table")
            case Use.PRINT if first in (Name("os.environ"), Name("process.env")):
                self.commands.append(ShellText("printenv", self.folder))
            case Use.CONNECT if name == "duckdb.connect" and not (arguments or options):
                self._databases.append(":memory:")
            case Use.CONNECT if not name.startswith("."):  # On an engine or a pool, it opens no other database.
                self._databases.append(text_of(first)[:1000])
            case Use.CHDIR:
                self.folder = normalise(expand_home(text_of(first)), self.folder)
            case _:
                return self._value(use, name, arguments)
        return UNKNOWN

    def _value(self, use: Use, name: str, arguments: list[Value]) -> Value:
        first = text_of(arguments[0]) if arguments else UNKNOWN
        match use:
            case Use.PATH:
                return PathObject(join_paths(arguments))
            case Use.JOIN:
                return join_paths(arguments)
            case Use.CONCATENATE:
                return text_of("/".join(map(text_of, arguments)))
            case Use.SAME | Use.SPLIT:
                return str(first)
            case Use.HOME | Use.CWD:
                folder = HOME if use is Use.HOME else self.folder
                return PathObject(folder) if name.startswith("pathlib.") else folder
            case Use.VARIABLE:
                return variable(first)
            case Use.ALL_ROWS:
                return Name(".all()")
            case Use.IMPORT:
                return Name(first)
        return UNKNOWN

    def _touch(self, kind: Kind, path: Value) -> None:
        if "://" not in text_of(path):
            self.actions += touch(kind, expand_home(text_of(path)), self.folder)

    def _run(self, use: Use, arguments: list[Value], options: dict[str, Value]) -> None:
        command, *rest = arguments
        if use is Use.WORDS and rest:
            command = arguments
        elif use is Use.SPAWN and not isinstance(command, list):
            listed = rest[0] if rest and isinstance(rest[0], list) else options.get("args")
            command = [command, *listed] if isinstance(listed, list) else command
        text = " ".join(map(_as_shell_word, command[:200])) if isinstance(command, list) else text_of(command)
        folder = normalise(expand_home(text_of(options.get("cwd", "."))), self.folder)
        self.commands.append(ShellText(text.replace(HOME, "${HOME}"), folder))


def _argument(position: int, arguments: list[Value], options: dict[str, Value]) -> Value:
    if position < len(arguments):
        return arguments[position]
    return next((options[name] for name in _KEYWORDS[position] if name in options), UNKNOWN)


def _as_shell_word(value: Value) -> str:
    """The marks are left outside the quotes, for the shell's reader to expand."""
    pieces = re.split(f"([{HOME}{UNKNOWN}])", text_of(value))
    return "".join(piece if piece in (HOME, UNKNOWN) else shlex.quote(piece) for piece in pieces)
