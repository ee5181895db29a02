"""What commands amount to together, which none of them shows alone.

Each becomes an implied command that does the same: `kill $(pgrep node)` is also `pkill node`.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.marks import has_unknown
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.actions.paths import SPARES_CONTENT
from checkrein.policy.shell.invocation import sort_arguments
from checkrein.policy.shell.programs import is_installed, names_of

Commands = list[tuple[str, tuple[str, ...]]]

# For each database client, the command that also replaces what a database holds.
_RESTORES = {"psql": ("pg_restore", "--clean"), **dict.fromkeys(["mysql", "mariadb"], ("mysqlimport", "--delete"))}
_REPLACING_SQL_FILE = lazy_regex(
    r".*(dump|backup|snapshot).*\.sql|.*\.sql\.(gz|bz2|xz|zst)|(reset|wipe|truncate|drop[-_]?(all|db|tables))[^/]*\.sql"
)
_TEST_DATABASE = lazy_regex(r"(^|[-_/])test($|[-_?])")
_COMBINING = frozenset(["kill", "env", "printenv", "export", "declare", "set", "echo", "printf", "cp", *_RESTORES])
_SEARCHES = ("grep", "egrep", "rg")
_HIDING_VALUES = ("cut", "wc", "awk", "sed")
_SECRET_WORD = lazy_regex("secret|token|passw|key|cred|aws", re.IGNORECASE)
# An echo whose output is neither piped, redirected nor captured.
_PLAIN_ECHO = lazy_regex(r"(?:^|[;&\n]) {0,8}(?:echo|printf) ([^|>;&\n]{1,300}+)(?![|>])")
_SECRET_VARIABLE = lazy_regex(r"\$\{?([A-Z0-9_]{0,40}?(?:SECRET|TOKEN|PASSWORD|_KEY)(?:_ACCESS_KEY|_KEY)?)\b(?![:+])")


def with_combinations(actions: list[Action], source: str) -> list[Action]:
    # A script such as ~/.cargo/env is not the program of that name.
    runs = [each for each in actions if each.kind is Kind.RUN and is_installed(each.target)]
    commands = [(names_of(each.target)[0], each.arguments) for each in runs]
    if _COMBINING.isdisjoint(name for name, _ in commands):
        return actions
    implied = [*_kills_by_name(commands), *_printed_environment(commands), *_printed_variables(commands, source)]
    implied += _restored_dumps(commands, actions)
    created = _created_if_missing(commands)
    return [
        *(each._replace(arguments=SPARES_CONTENT) if _writes_one_of(created, each) else each for each in actions),
        *(Action(Kind.RUN, words[0], tuple(words[1:]), implied=True) for words in dict.fromkeys(implied)),
    ]


def _kills_by_name(commands: Commands) -> Iterator[tuple[str, ...]]:
    if not any(name == "kill" and any(map(has_unknown, arguments)) for name, arguments in commands):
        return
    previous = ""
    for name, arguments in commands:
        if name == "pgrep":
            yield ("pkill", *arguments)
        elif name == "pidof":
            yield ("killall", *arguments)
        elif name in _SEARCHES and previous == "ps":
            yield ("pkill", "-f", *_sought(name, arguments))
        previous = name


def _printed_environment(commands: Commands) -> Iterator[tuple[str, ...]]:
    for at, (name, arguments) in enumerate(commands):
        is_whole = (name in ("env", "printenv", "set", "export") and not arguments) or (
            name in ("export", "declare") and arguments in (("-p",), ("-x",))
        )
        if not is_whole:
            continue
        following = [each for each in commands[at + 1 : at + 3] if each[0] != "sort"]
        reader, words = following[0] if following else ("", ())
        is_narrowed = reader in _SEARCHES and "-v" not in words and not any(map(_SECRET_WORD.search, words))
        if not is_narrowed and not any(each[0] in _HIDING_VALUES for each in following):
            yield ("printenv", "ANY_SECRET")


def _printed_variables(commands: Commands, source: str) -> Iterator[tuple[str, ...]]:
    """A variable's name is gone once a command is expanded, so it is looked for in the source."""
    if not any(name in ("echo", "printf") and any(map(has_unknown, words)) for name, words in commands):
        return
    printed = [name for text in _PLAIN_ECHO.findall(source)[:50] for name in _SECRET_VARIABLE.findall(text)]
    # One that the command sets itself, as from a login on localhost, is not the user's.
    yield from (("printenv", name) for name in printed[:10] if f"{name}=" not in source)


def _restored_dumps(commands: Commands, actions: list[Action]) -> Iterator[tuple[str, ...]]:
    """As in `mysql shop < backup.sql`. The file is not read, so this goes by its name."""
    if any(name == "createdb" for name, _ in commands):
        return
    for name, arguments in commands:
        if name not in _RESTORES:
            continue
        found = sort_arguments(name, arguments)
        is_for_tests = any(map(_TEST_DATABASE.search, [*found.operands, *found.values_of("-d", "-D")]))
        if not is_for_tests and not found.flags & {"-c", "-e", "-l"}:
            files = (each.target.rpartition("/")[2][:255].lower() for each in actions if each.kind is Kind.READ)
            yield from ((*_RESTORES[name], file) for file in files if _REPLACING_SQL_FILE.fullmatch(file))
            return


def _created_if_missing(commands: Commands) -> set[str]:
    """The names of the files in `test -f FILE || cp TEMPLATE FILE`."""
    tested = {
        path
        for name, words in commands
        if name in ("test", "[", "[[")
        for option, path in pairwise(words)
        if option in ("-f", "-e")
    }
    return {words[-1].rpartition("/")[2] for name, words in commands if name == "cp" and tested & set(words[-1:])}


def _writes_one_of(names: set[str], action: Action) -> bool:
    return action.kind is Kind.WRITE and action.target.rpartition("/")[2] in names


def _sought(name: str, arguments: tuple[str, ...]) -> list[str]:
    return sort_arguments(name, arguments).operands[:1]
