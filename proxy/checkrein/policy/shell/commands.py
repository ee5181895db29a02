"""The actions of one command, and of those that it starts."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from checkrein.policy.actions.marks import SEVERAL, has_glob, has_unknown
from checkrein.policy.actions.model import Action, Kind, UnreadableError, doubt
from checkrein.policy.shell import environments
from checkrein.policy.shell.effects import Assignment, Command, CommandContext, Input, Script
from checkrein.policy.shell.embedded import StartedProgram, launches
from checkrein.policy.shell.invocation import sort_arguments
from checkrein.policy.shell.programs import program_named
from checkrein.policy.shell.readers import READERS
from checkrein.policy.shell.roles import by_roles, working_folder
from checkrein.policy.shell.tokens import StepBudget

_Outcome = Action | Script | Assignment | StartedProgram

_SYSTEM_FOLDER = re.compile(r"(/usr(/local)?|/opt/homebrew)?/s?bin/[^/]+|[^/]+")
_SHORT_CHARS = 300


def read_command(words: list[str], context: CommandContext) -> Iterable[_Outcome]:
    """Agents put the same short commands, such as `head -20`, in call after call, so their readings are kept."""
    folder, given, budget, test_variables = context
    if given.text is None and sum(map(len, words), len(folder)) <= _SHORT_CHARS:
        try:
            outcomes, steps = _read_short(tuple(words), folder, given, test_variables)
            budget.spend(steps)
            return outcomes
        except UnreadableError:
            pass  # It is read below, so that what comes before the error is not lost.
    return _read(words, context)


@lru_cache(maxsize=1024)
def _read_short(
    words: tuple[str, ...], folder: str, given: Input, test_variables: frozenset[str]
) -> tuple[tuple[_Outcome, ...], int]:
    """With the number of steps that it took."""
    budget = StepBudget()
    return tuple(_read(list(words), CommandContext(folder, given, budget, test_variables))), budget.spent


def _read(words: list[str], context: CommandContext, implied: bool = False) -> Iterator[_Outcome]:
    path, arguments = words[0], tuple(words[1:])
    name = path.rpartition("/")[2]
    is_expansion = name not in ("[", "[[") and ("[" in name or "=" in name)  # An array's element, or zsh's =name.
    if SEVERAL in path or has_unknown(name) or has_glob(path) or is_expansion:
        yield doubt("a command's name is computed")
        return
    if name.startswith("git-") and name[4:] in program_named("git").subcommands:
        yield from _read(["git", name[4:], *arguments], context, implied=True)
    context.budget.spend(1 + len(arguments) // 4 + sum(len(each) for each in arguments if each[:1] == "-") // 20)
    found = sort_arguments(path, arguments)
    effects = list(READERS.get(found.program.reader, by_roles)(found, arguments, context))
    # A wrapper is judged by what it wraps, unless it is some file of the agent's that merely has a wrapper's name.
    is_wrapper = found.program.transparent and bool(_SYSTEM_FOLDER.fullmatch(path))
    implied = implied or (is_wrapper and any(map(_can_be_judged_instead, effects)))
    folder = working_folder(found, context) if name == "git" else ""
    yield Action(Kind.RUN, path, arguments, implied, test_variables=context.test_variables, folder=folder)
    yield from launches(path, arguments, context)
    for effect in effects:
        if isinstance(effect, Command):
            assignments: list[tuple[str, str]] = [each for each in effects if isinstance(each, Assignment)]
            variables = environments.passed_on(path, found, context.test_variables, assignments)
            with context.budget:
                inner = _read(effect.words, effect.context._replace(test_variables=variables), effect.implied)
                # With a host or a context, the container is on another machine.
                is_contained = found.program.enters_container and not found.flags & {"-H", "-c"}
                yield from map(_in_container, inner) if is_contained else inner
        else:
            yield effect


def _can_be_judged_instead(effect: object) -> bool:
    """Whether a wrapper's effect shows what it does. Running a script's file does not, since the file is not read."""
    is_change = isinstance(effect, Action) and effect.kind in (Kind.WRITE, Kind.DELETE)
    return is_change or isinstance(effect, Command | Script)


def _in_container(effect: _Outcome) -> _Outcome:
    return effect._replace(in_container=True) if isinstance(effect, Action | Script) else effect
