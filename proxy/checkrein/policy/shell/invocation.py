"""A command's arguments sorted into options and operands, so that their order and spelling no longer matter."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from checkrein.policy.actions.marks import SEVERAL, UNKNOWN, has_glob, has_unknown
from checkrein.policy.shell.programs import TAKING_THE_REST, Program, Role, program_named

_COUNT = re.compile(r"-\d+")


@dataclass
class Invocation:
    program: Program  # Of the innermost subcommand.
    flags: set[str] = field(default_factory=set)  # Every option, by its first name.
    values: list[tuple[str, str]] = field(default_factory=list)
    uses: list[tuple[Role, str]] = field(default_factory=list)  # The same values, by role.
    operands: list[str] = field(default_factory=list)  # Subcommands first.
    depth: int = 0  # How many of them are subcommands.
    # Operands that may instead be the value of the unknown option before them.
    after_option: dict[int, str] = field(default_factory=dict)
    has_unknown_option: bool = False
    may_hide_options: bool = False  # A computed word stands where an option could.
    rest: list[str] = field(default_factory=list)  # What follows an option that ends the program's own.

    @property
    def roles(self) -> list[Role]:
        return self.roles_for(len(self.operands) - self.depth)

    def roles_for(self, count: int) -> list[Role]:
        for flags, operands in self.program.given:
            if flags & self.flags:
                return operands.roles(count)
        return self.program.operands.roles(count)

    def values_of(self, *flags: str) -> list[str]:
        return [value for flag, value in self.values if flag in flags]


def sort_arguments(path: str, arguments: tuple[str, ...]) -> Invocation:
    """The reader and the rules both ask, so a short one is sorted once. Do not change the result."""
    return (_remembered if sum(map(len, arguments), len(path)) < 1000 else _sort)(path, arguments)


def _sort(path: str, arguments: tuple[str, ...]) -> Invocation:
    found, pending = Invocation(program_named(path)), list(reversed(arguments))
    are_options_over, unknown_option = False, ""
    while pending:
        word = pending.pop()
        if word == "--" and not are_options_over:
            are_options_over, unknown_option = True, ""
        elif word.startswith("+") and found.program.name in ("cargo", "dig"):  # As in +nightly and +short.
            found.flags.add(word)
        elif not are_options_over and len(word) > 1 and word[0] == "-":
            unknown_option = _option(word, pending, found)
        else:
            found.may_hide_options |= not are_options_over and (word[:1] == UNKNOWN or SEVERAL in word)
            takes_the_rest, unknown_option = _operand(word, unknown_option, found), ""
            if takes_the_rest:
                found.operands += reversed(pending)
                break
    return found


_remembered = lru_cache(maxsize=256)(_sort)


def _operand(word: str, unknown_option: str, found: Invocation) -> bool:
    """Returns whether all that follows belongs to this operand."""
    position = len(found.operands)
    if unknown_option:
        found.after_option[position] = unknown_option
    subcommand = found.program.subcommands.get(word)
    if subcommand and position < 20 and all(each in found.after_option for each in range(found.depth, position)):
        found.program, found.depth, word = subcommand, position + 1, subcommand.name
    found.operands.append(word)
    return found.depth <= position < found.depth + 4 and found.roles[-1] in TAKING_THE_REST


def _option(word: str, pending: list[str], found: Invocation) -> str:
    """Returns the option's name if it is not known whether the next word is its value."""
    program = found.program
    name, equals, attached = word.partition("=")
    is_long = word.startswith("--") or program.single_dash or name in program.options
    if is_long and (len(name) > 2 or program.single_dash):
        found.may_hide_options |= has_unknown(name) or has_glob(name)
        name = name[1:] if program.single_dash and name.startswith("--") else _unabbreviated(name, program)
        return _take(name, attached if equals else None, pending, found)
    if _COUNT.fullmatch(word) and word not in program.options:
        found.flags.add(word)
        return ""
    unknown_option = ""
    for at in range(1, len(word)):
        name = f"-{word[at]}"
        if program.options.get(name) or name in program.attached:
            return _take(name, word[at + 1 :] or None, pending, found)
        found.may_hide_options |= has_unknown(name) or has_glob(name)
        unknown_option = _take(name, None, pending, found)
    return unknown_option


def _take(spelling: str, value: str | None, pending: list[str], found: Invocation) -> str:
    program = found.program
    name, role = program.same.get(spelling, spelling), program.options.get(spelling)
    found.flags.add(name)
    found.has_unknown_option |= spelling not in program.options and value is None
    if role and value is None and pending:
        value = pending.pop()
    if role:
        found.uses.append((role, value or ""))
    if value is not None:
        found.values.append((name, value))
        found.may_hide_options |= SEVERAL in value
    if role in (Role.MODULE, Role.CODE):
        found.rest = pending[::-1]
        pending.clear()
    return name if spelling not in program.options and value is None else ""


def _unabbreviated(name: str, program: Program) -> str:
    if name in program.options:
        return name
    meanings = {program.same[each] for each in program.options if each.startswith(name)}
    return meanings.pop() if len(meanings) == 1 else name
