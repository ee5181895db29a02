"""What is known about programs. programs.yaml has the data, and explains its form."""

import re
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from checkrein.core.regexes import lazy_regex
from checkrein.core.yamlfile import load_own_data
from checkrein.policy.actions.marks import HOME

_VERSION = lazy_regex(r"[.-]?\d+$")
_IN_A_BIN_FOLDER = lazy_regex(
    rf"[^/]+|((/(usr|opt|nix|snap)|({HOME}|/root|/home/[^/]+|/Users/[^/]+)/\.\w+)(/\w[^/]*)*)?/s?bin/[^/]+"
    r"|(.*/)?(\.?v?env[^/]*/bin|node_modules/\.bin)/[^/]+"
)


class Role(StrEnum):
    """What a program does with an operand, or with an option's value."""

    TEXT = auto()
    READ = auto()
    LIST = auto()  # Reads names only.
    WRITE = auto()
    EDIT = auto()  # Reads and writes.
    DELETE = auto()
    MOVE = auto()  # Reads and deletes.
    INTO = auto()  # Writes it or, if it is a folder, the other operands' names in it.
    FOLDER = auto()  # Works from there.
    URL = auto()
    PORT = auto()  # Of the hosts that are given without one.
    REPOSITORY = auto()  # A URL, HOST:PATH, or a name that means neither.
    SOURCE = auto()  # A path to read, or HOST:PATH.
    DESTINATION = auto()  # A path to write, or HOST:PATH.
    PEER = auto()  # A host that is sent the program's input.
    SENT = auto()  # A path that is uploaded.
    DATA = auto()  # Text that is sent, in which @PATH is a file.
    HEADER = auto()  # Like DATA, but a computed part is taken for a token, so it is not an upload.
    COMMAND = auto()  # A command, with all that follows as its arguments.
    SCRIPT = auto()  # Shell text. As an operand, with all that follows.
    MODULE = auto()  # A program of the interpreter's own, and all that follows.
    CODE = auto()  # Text in the interpreter's language, after which no option is its own.
    PROGRAM = auto()  # A file for the interpreter, after which no option is its own.
    PATCH = auto()
    AWK = auto()
    FILTER = auto()  # A file with a sed or awk program.
    SETTING = auto()  # KEY=VALUE, where some keys name a command.
    LINES = auto()  # Of input only: each line is one of the program's own commands.
    DOUBT = auto()


TAKING_THE_REST = (Role.COMMAND, Role.SCRIPT, Role.PROGRAM)


class Operands(NamedTuple):
    before: tuple[Role, ...] = ()
    many: Role = Role.TEXT
    after: tuple[Role, ...] = ()

    def roles(self, count: int) -> list[Role]:
        spare = count - len(self.before) - len(self.after)
        if spare < 1:  # The closing roles apply only once there is something before them.
            return [*self.before, *[self.many] * count][:count]
        return [*self.before, *[self.many] * spare, *self.after]


@dataclass(frozen=True, eq=False)
class Program:
    name: str = ""
    operands: Operands = field(default_factory=Operands)
    given: tuple[tuple[frozenset[str], Operands], ...] = ()
    otherwise: str = ""
    options: dict[str, Role | None] = field(default_factory=dict)  # None for a flag that takes no value.
    attached: frozenset[str] = frozenset()
    same: dict[str, str] = field(default_factory=dict)
    subcommands: dict[str, "Program"] = field(default_factory=dict)
    has_subcommands: bool = False
    single_dash: bool = False
    transparent: bool = False
    enters_container: bool = False
    reader: str = ""
    saves: str = ""
    keeps: frozenset[str] = frozenset()
    port: str = ""
    runs_by_option: bool = False
    input: Role = Role.TEXT


class Catalogue(NamedTuple):
    programs: dict[str, Program]
    variables_that_run: frozenset[str]
    variables_that_load: frozenset[str]
    variables_that_write: frozenset[str]
    settings_that_run: re.Pattern[str]


UNKNOWN_PROGRAM = Program(has_subcommands=True)


def names_of(path: str) -> tuple[str, ...]:
    """`/usr/bin/python3.12` is also `python3` and `python`. Case is ignored, as it is by the file systems of macOS."""
    return _names(path.rpartition("/")[2][:255])


@lru_cache(maxsize=1024)
def _names(file: str) -> tuple[str, ...]:
    names = [file.lower().removesuffix(".exe")]
    while len(names) < 4 and (shorter := _VERSION.sub("", names[-1])) not in ("", names[-1]):
        names.append(shorter)
    return tuple(names)


def is_installed(path: str) -> bool:
    """Whether it is where programs are installed, and not where an agent can leave a file by the same name."""
    return bool(_IN_A_BIN_FOLDER.fullmatch(path))


def program_named(path: str) -> Program:
    programs = catalogue().programs
    return next((programs[name] for name in names_of(path) if name in programs), UNKNOWN_PROGRAM)


@cache
def catalogue() -> Catalogue:
    data = load_own_data(files(__package__) / "programs.yaml")
    return Catalogue(
        _programs(data["programs"], Program()),
        frozenset(data["variables_that_run"].split()),
        frozenset(data["variables_that_load"].split()),
        frozenset(data["variables_that_write"].split()),
        re.compile("|".join(data["settings_that_run"].split()), re.IGNORECASE),
    )


def _programs(entries: dict[str, Any], parent: Program) -> dict[str, Program]:
    programs: dict[str, Program] = {}
    for names, entry in entries.items():
        for aliases in (name.split("=") for name in names.split()):
            program = _program(aliases[0], {"operands": entry} if isinstance(entry, str) else entry, parent)
            programs |= dict.fromkeys(aliases, program)
    return programs


def _program(name: str, entry: dict[str, Any], parent: Program) -> Program:
    options, same = dict(parent.options), dict(parent.same)
    for role, spellings in [(None, entry.get("flags", "")), *entry.get("options", {}).items()]:
        for aliases in (each.split("=") for each in spellings.split()):
            options |= dict.fromkeys(aliases, role and Role(role))
            same |= dict.fromkeys(aliases, aliases[0])
    program = Program(
        name,
        _operands(entry.get("operands", "")),
        tuple((frozenset(flags.split()), _operands(roles)) for flags, roles in entry.get("given", {}).items()),
        entry.get("otherwise", ""),
        options,
        frozenset(entry.get("attached", "").split()),
        same,
        has_subcommands="subcommands" in entry,
        single_dash="single_dash" in entry or parent.single_dash,
        transparent="transparent" in entry,
        enters_container="enters_container" in entry,
        saves=entry.get("saves", ""),
        keeps=frozenset(entry.get("keeps", "").split()),
        port=str(entry.get("port", "")),
        runs_by_option="runs_by_option" in entry,
        reader=entry.get("reader", ""),
        input=Role(entry.get("input", Role.TEXT)),
    )
    program.subcommands.update(_programs(entry.get("subcommands", {}), program))
    return program


def _operands(written: str) -> Operands:
    before, repeats, after = written.partition("...")
    first, last = tuple(map(Role, before.split())), tuple(map(Role, after.split()))
    return Operands(first[:-1], first[-1], last) if repeats else Operands(first)
