"""Patterns over commands: a program, the words that it starts with, and options that it has anywhere."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

from checkrein.core.tool_patterns import has_wildcard
from checkrein.policy.actions.marks import PIPED, SEVERAL, STAR, UNKNOWN, as_glob, has_glob, has_unknown, shown
from checkrein.policy.actions.model import Action
from checkrein.policy.behaviours.model import PREFIX
from checkrein.policy.patterns.behaviours import BehaviourPattern
from checkrein.policy.patterns.globs import names_overlap
from checkrein.policy.patterns.permissions import permission_in
from checkrein.policy.shell.invocation import Invocation, sort_arguments
from checkrein.policy.shell.programs import TAKING_THE_REST, UNKNOWN_PROGRAM, is_installed, names_of, program_named

_BEFORE_AN_OPTION = re.compile(r"(?<=\*)(?=--?[a-zA-Z])")
_BEFORE_A_LONG_OPTION = re.compile(r"(?<=\*)(?=--[a-zA-Z])")  # `*-old` may well be a file.
_AS_STARS = str.maketrans(dict.fromkeys((UNKNOWN, SEVERAL, PIPED), STAR))


def words_of(written: str) -> list[str]:
    """Raises ValueError, with the cause, for anything but one command."""
    lexer = shlex.shlex(written.removesuffix(":*"), posix=True, punctuation_chars="|&;<>")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        path, *words = (re.sub(r"^\$\{?HOME\}?", "~", word) for word in lexer)
    except ValueError:
        raise ValueError(f'"{written}" is not a command. Check its quotes.') from None
    if any(re.fullmatch("[|&;<>]+", word) or word.endswith(",") for word in (path, *words)):
        raise ValueError(f'"{written}" is more than one command. List several as [first, second].')
    return [path, *words]


class CommandPattern:
    """A written pattern. It has several forms, since it is read narrowly in an allow and widely in a deny."""

    def __init__(self, written: str) -> None:
        """Raises ValueError, with the cause, for anything but one command."""
        permission = permission_in(written)
        permission = permission if permission and permission.key == "commands" else None
        text = permission.inside if permission else written
        words = words_of(text)
        self._texts: list[str] = []
        if permission:
            # In Bash(...), * stands for any number of words, and an allow holds only for the order written.
            glob = re.sub(r"[?\[]", r"[\g<0>]", " ".join(words).removesuffix(" *"))
            self._texts = [glob, f"{glob} *"] if permission.is_prefix else [glob]
            words[1:] = ["**" if word == "*" else word for word in words[1:]]
        self._narrow = _forms(words, _with_options_apart(words, _BEFORE_A_LONG_OPTION))
        self._wide = _forms(words, _with_options_apart(words, _BEFORE_AN_OPTION))
        if text.endswith(":*") and len(words) > 1:  # `npm run test:*` may be meant for test:unit too.
            self._wide.append(_Form(*words[:-1], f"{words[-1]}:*"))
        self._phrase = " ".join(words) if _is_a_phrase(words) else ""
        self.name = self._narrow[0].name

    def is_for(self, names: tuple[str, ...]) -> bool:
        return bool(self._phrase) or any(form.is_for(names) for form in (*self._narrow, *self._wide))

    def covers(self, action: Action) -> bool:
        names = names_of(action.target)
        is_covered = any(form.is_for(names) and form.covers(action) for form in self._narrow)
        return is_covered and (not self._texts or self._has_the_words_of(action))

    def touches(self, action: Action) -> bool | None:
        if self._phrase and any(fnmatchcase(each, self._phrase) for each in action.arguments):
            return True
        names = names_of(action.target)
        return _any(form.touches(action) for form in self._wide if form.is_for(names))

    def _has_the_words_of(self, action: Action) -> bool:
        programs = (action.target, action.target.rpartition("/")[2])
        lines = [shown(" ".join([program, *action.arguments])) for program in programs]
        return any(fnmatchcase(line, glob) for line in lines for glob in self._texts)


def _forms(*spellings: list[str]) -> "list[_Form]":
    return [_Form(*words) for words in dict.fromkeys(map(tuple, spellings))]


def _with_options_apart(words: list[str], boundary: re.Pattern[str]) -> list[str]:
    """`push*--force*` is `push* ** --force*`: an option, with anything before it."""
    apart: list[str] = []
    for word in words:
        first, *options = [word] if " " in word else boundary.split(word)
        if options and (first != "*" or not apart):
            apart.append(first)
        apart += ["**", *options] if options else [first]
    return apart


def _is_a_phrase(words: list[str]) -> bool:
    """Whether it is text to look for inside an argument, such as `*DROP TABLE*`, and not a command."""
    is_open = len(words) > 1 and words[0].startswith("*") and words[-1].endswith("*") and words[0][1:2].isupper()
    return is_open and program_named(words[0][1:]) is UNKNOWN_PROGRAM


class _Form:
    def __init__(self, path: str, *given: str) -> None:
        words = list(given)
        while words and words[-1] in ("*", "**"):
            words.pop()
        self.name = path.rpartition("/")[2].lower()
        self._path = posixpath.normpath(path) if "/" in path else ""
        self._has_words = bool(words)
        sorted_ = sort_arguments(path, tuple(words))
        self._flags = sorted_.flags
        operands = [*sorted_.operands, *sorted_.rest]
        self._subcommand = operands[0] if sorted_.depth == 1 else ""
        self._readings = [(operands, sorted_.values)]
        if sorted_.after_option:  # `tool --env prod` may be an option with its value.
            pairs = [(flag, operands[at]) for at, flag in sorted_.after_option.items()]
            others = [each for at, each in enumerate(operands) if at not in sorted_.after_option]
            self._readings.append((others, [*sorted_.values, *pairs]))

    def is_for(self, names: tuple[str, ...]) -> bool:
        return self.name in names or (has_wildcard(self.name) and fnmatchcase(names[0], self.name))

    def covers(self, action: Action) -> bool:
        if self._path:
            is_named = fnmatchcase(posixpath.normpath(shown(action.target)), self._path) and "/" in action.target
        else:  # ./ls is not ls.
            is_named = self.name == "*" or is_installed(action.target)
        return is_named and self._matches(action, is_strict=True) is True

    def touches(self, action: Action) -> bool | None:
        return self._matches(action, is_strict=False)

    def _matches(self, action: Action, is_strict: bool) -> bool | None:
        if not self._has_words:
            return True
        found = sort_arguments(action.target, action.arguments)
        operands = [*found.operands, *found.rest]
        if self._subcommand and found.depth == 1 and operands[0] != self._subcommand and not found.after_option:
            return False
        return _any(
            _all(
                (
                    _operands(ours, operands, found, is_strict),
                    *(_has_flag(flag, found, is_strict) for flag in self._flags),
                    *(_has_value(flag, value, found, is_strict) for flag, value in values),
                )
            )
            for ours, values in self._readings
        )


# Each is read when its file is checked, and again for every index that it is put in.
@lru_cache(maxsize=4096)
def command_pattern(written: str) -> CommandPattern | BehaviourPattern:
    """Raises ValueError, with the cause."""
    return BehaviourPattern(written) if written.lower().startswith(PREFIX) else CommandPattern(written)


class CommandPatterns:
    def __init__(self, written: Sequence[str]) -> None:
        patterns = list(map(command_pattern, written))
        self._named = lru_cache(maxsize=256)(lambda names: [each for each in patterns if each.is_for(names)])

    def covers(self, action: Action) -> bool:
        return any(pattern.covers(action) for pattern in self._named(names_of(action.target)))

    def touches(self, action: Action) -> bool | None:
        return _any(pattern.touches(action) for pattern in self._named(names_of(action.target)))

    def has_program(self, names: tuple[str, ...]) -> bool:
        return bool(self._named(names))


def _any(answers: Iterable[bool | None]) -> bool | None:
    given = set(answers)
    return True if True in given else None if None in given else False


def _all(answers: Iterable[bool | None]) -> bool | None:
    given = set(answers)
    return False if False in given else None if None in given else True


def _word(ours: str, theirs: str, is_strict: bool) -> bool | None:
    if ours == "*":
        return not (is_strict and SEVERAL in theirs)
    if not has_unknown(theirs):
        text = shown(theirs)
        tidied = posixpath.normpath(re.sub("^/+", "/", text)) if "/" in text and "://" not in text else text
        # `tests/*` must not allow `tests/../x`.
        spellings = [tidied] if is_strict and ".." in text else [text, tidied]
        if any(fnmatchcase(each, ours) or each == ours.rstrip("/") for each in spellings):
            return True
        if not has_glob(theirs):
            return False
    return None if len(theirs) > 200 or names_overlap(as_glob(ours), theirs.translate(_AS_STARS)) else False


def _has_flag(flag: str, found: Invocation, is_strict: bool) -> bool | None:
    flag = found.program.same.get(flag, flag)
    if flag in found.flags:
        return True
    if has_wildcard(flag):  # Options are kept by their first name, as -f is for --force.
        aliases = (alias for alias, name in found.program.same.items() if name in found.flags)
        if any(fnmatchcase(each, flag) for each in (*found.flags, *aliases)):
            return True
    spellings = [flag, *(alias for alias, name in found.program.same.items() if name == flag)]
    shortened = (each for each in found.flags if len(each) > 2 and each not in found.program.options)
    if not is_strict and any(full.startswith(each) for each in shortened for full in spellings if full[1] == "-"):
        return True
    return None if found.may_hide_options else False


def _has_value(flag: str, value: str, found: Invocation, is_strict: bool) -> bool | None:
    flag = found.program.same.get(flag, flag)
    flags = {flag, *(name for alias, name in found.program.same.items() if fnmatchcase(alias, flag))}
    pairs = [*found.values, *((each, found.operands[at]) for at, each in found.after_option.items())]
    given = [word for each, word in pairs if each in flags or fnmatchcase(each, flag)]
    answers = [_word(value, each, is_strict) for each in given]
    # A repeated option usually takes its last value, so an allow needs every value to match.
    return _all(answers) if is_strict and answers else _any([*answers, None if found.may_hide_options else False])


def _operands(ours: list[str], theirs: list[str], found: Invocation, is_strict: bool) -> bool | None:
    """`reached[n]` says whether the pattern's first n words match the operands so far."""
    program = found.program
    # Files come in any order, and subcommands do not.
    is_unordered = not (is_strict or program.has_subcommands or set(program.operands.before) & set(TAKING_THE_REST))
    reached: list[bool | None] = [True, *[False] * len(ours)]
    for at, word in enumerate([*theirs, None]):
        for n, each in enumerate(ours):
            if each == "**":
                reached[n + 1] = _any(reached[n : n + 2])
        if word is None or reached[-1] or not any(each is not False for each in reached):
            break
        may_be_a_value = at in found.after_option
        is_free = at >= found.depth and is_unordered
        if not is_strict and (SEVERAL in word or PIPED in word) and not (is_free and PIPED in word):
            return None
        can_skip = not is_strict and (may_be_a_value or is_free)
        # To an allow, `tool --x ls rm` is not `tool ls`.
        can_match = not (
            is_strict and may_be_a_value and at + 1 < len(theirs) and (at < found.depth or program.has_subcommands)
        )
        after = [each if can_skip or ours[n : n + 1] in (["**"], []) else False for n, each in enumerate(reached)]
        for n, each in enumerate(ours):
            if can_match and reached[n] is not False and PIPED not in word:
                after[n + 1] = _any((after[n + 1], _all((reached[n], _word(each, word, is_strict)))))
        reached = after
    return reached[-1]
