"""A simple command: its assignments, words and redirections."""

import re
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.hosts import fetch
from checkrein.policy.actions.marks import HOME, SEVERAL, UNKNOWN, has_glob, has_unknown
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.actions.paths import sparing_content, touch
from checkrein.policy.shell.builtins import Builtins
from checkrein.policy.shell.commands import read_command
from checkrein.policy.shell.effects import Assignment, CommandContext, Input, Script
from checkrein.policy.shell.embedded import EmbeddedReader, StartedProgram, printed_by
from checkrein.policy.shell.environments import with_assignments
from checkrein.policy.shell.expansion import NUMBER, expand, expand_whole
from checkrein.policy.shell.places import Place, Places, PlacesAfter, join
from checkrein.policy.shell.tokens import (
    Computed,
    Part,
    Redirect,
    StepBudget,
    Substitution,
    Text,
    Token,
    Variable,
    Word,
    bare_text,
)

_ASSIGNMENT = lazy_regex(r"[A-Za-z_]\w*\+?=", re.ASCII)
_ASSIGNMENT_OR_ELEMENT = lazy_regex(r"[A-Za-z_]\w*(\[[\w@*+-]*\])?\+?=", re.ASCII)
_SOCKET = lazy_regex(r"/dev/(?:tcp|udp)/([^/]+)/(.+)")
_IN_TMP = lazy_regex(r"((-[dqu]+|-t [\w.-]+|--suffix[= ][\w.]+|/tmp/[\w-][\w.-]*)( |$))*")
_NUMERIC = lazy_regex(r"nproc|seq( \d+){1,3}|date \+%[sYmdHMSF][%sYmdHMSFN_-]*")
_NUMBERS = frozenset(["$", "?", "#", "!", "RANDOM", "PPID", "BASHPID", "UID", "SECONDS"])
_DECLARING = ("export", "local", "declare", "typeset", "readonly")


class Shell(Builtins):
    def __init__(self, budget: StepBudget, folder: str) -> None:
        super().__init__(budget, folder)
        self._is_fed, self._workspace = False, folder
        self.piped_text: str | None = None  # What the stage before this one is known to print.
        self._test_variables: frozenset[str] = frozenset()  # Of the command that is run next.
        self._likely_input = ""  # The last text that was printed or fed to a shell, which a pipe may be carrying.

    @abstractmethod
    def tokens(self, tokens: list[Token], places: Places) -> PlacesAfter: ...

    @abstractmethod
    def call(self, name: str, place: Place, is_fed: bool = False) -> PlacesAfter | None:
        """Calls a shell function. None if there is none of that name."""

    @contextmanager
    def fed(self, is_fed: bool) -> Iterator[None]:
        """The commands inside get a pipe or a file as their input."""
        before = self._is_fed
        self._is_fed |= is_fed
        try:
            yield
        finally:
            self._is_fed = before

    @contextmanager
    def _contained(self, in_container: bool) -> Iterator[None]:
        before = self.in_container
        self.in_container |= in_container
        try:
            yield
        finally:
            self.in_container = before

    def simple(self, token: Token, places: Places) -> PlacesAfter:
        if len(places) == 1:
            return self._simple(token, places[0])
        outcomes = [self._simple(token, place) for place in places]
        return PlacesAfter(join(*(each.succeeded for each in outcomes)), join(*(each.failed for each in outcomes)))

    def arguments(self, words: list[Word], place: Place) -> list[str]:
        self.budget.spend(len(words))
        value_of = partial(self._value, place=place)
        arguments = [each for word in words for each in expand(word, value_of, self.budget)]
        if "GLOBIGNORE" in self.distrusted:
            return [SEVERAL if has_glob(each) else each for each in arguments]
        return arguments

    def redirect(self, redirects: list[Redirect], place: Place) -> Input:
        given, self.piped_text = Input(self._is_fed, self.piped_text, is_piped=True), None
        for each in redirects:
            is_input = each.operator.startswith("<") and each.descriptor in ("", "0")
            if each.operator.startswith("<<"):
                text = self._whole(each.target, place)
                self.watch_for_a_subscript(text, is_evaluated=False)
                given = Input(True, text) if is_input else given
                continue
            for target in self.arguments([each.target], place):
                given = (
                    Input(True, is_file=not target.startswith(("/dev/", "/proc/")) and each.operator == "<")
                    if is_input
                    else given
                )
                if socket := _SOCKET.fullmatch(target):
                    self.note(*fetch(f"{socket[1]}:{socket[2]}", Kind.FETCH if each.operator == "<" else Kind.UPLOAD))
                elif not (each.operator.endswith("&") and re.fullmatch(r"\d*-?", target)):
                    self.note(*touch(Kind.READ, target if "<" in each.operator else "", place.folder))
                    written = touch(Kind.WRITE, target if ">" in each.operator else "", place.folder)
                    self.note(*(sparing_content(written) if each.operator.endswith(">>") else written))
        return given

    def run(self, words: list[str], place: Place, given: Input | None = None) -> None:
        context = CommandContext(place.folder, given or Input(), self.budget, self._test_variables)
        self._test_variables = frozenset()
        for effect in read_command(words, context):
            match effect:
                case Action():
                    self.note(effect)
                case StartedProgram():
                    self.note(*self._embedded.read(effect, self._likely_input))
                case Assignment(name, value):
                    self.assign(name, value, place)
                case Script(text, folder, arguments, in_container):
                    variables = tuple((str(number), value) for number, value in enumerate(arguments[:10]))
                    if given and given.text and given.text != text:
                        self._likely_input = given.text
                    with self.fed(bool(given and given.is_fed)), self._contained(in_container):
                        self.script(text, (Place(folder, variables=variables),))

    @cached_property
    def _embedded(self) -> EmbeddedReader:
        return EmbeddedReader(self._read_apart)

    def _read_apart(self, script: str, folder: str, budget: StepBudget) -> list[Action]:
        """In a shell of its own, which shares only the limits on embedded code."""
        shell = type(self)(budget, folder)
        shell._embedded = self._embedded
        shell.script(script, (Place(folder),))
        return list(shell.actions)

    def _simple(self, token: Token, place: Place) -> PlacesAfter:
        self.budget.spend()
        words, assigned = token.words, place
        while words and _starts_with(_ASSIGNMENT_OR_ELEMENT, words[0]):
            name, _, value = self._whole(words[0], assigned).partition("=")
            assigned, words = self.assign(name, value, assigned), words[1:]
        if words and bare_text(words[0]) in _DECLARING:
            arguments = [
                each
                for word in words
                for each in (
                    [self._whole(word, place)] if _starts_with(_ASSIGNMENT, word) else self.arguments([word], place)
                )
            ]
        else:
            arguments = self.arguments(words, place)
        given = self.redirect(token.redirects, place)
        if not arguments:
            return PlacesAfter.either((assigned,))
        if _is_computed_name(words[0]):
            arguments[0] = SEVERAL
        if assigned is not place:  # Whether they outlast the command depends on the shell.
            self.distrust(*(name for name, _ in set(assigned.variables) - set(place.variables)))
        self.watch_for_a_subscript("\n".join(arguments), is_evaluated=False)
        if assigned.variables:
            self._test_variables = with_assignments(frozenset(), self._environment(place, assigned))
        self.run(arguments, place, given)
        if (printed := printed_by(arguments, given)) or not given.is_fed:
            self._likely_input = printed
        called = self.call(arguments[0], place, given.is_fed)
        own = self.builtin(arguments, place)
        if token.redirects and own.all != (place,):  # If a redirection fails, the builtin does not run.
            own = PlacesAfter(own.succeeded, join(own.failed, (place._replace(has_missed_a_cd=arguments[0] == "cd"),)))
        return PlacesAfter.either(join(called.all, own.all)) if called else own

    def _environment(self, place: Place, assigned: Place) -> Iterator[tuple[str, str]]:
        """The variables that were exported, or assigned right before the command."""
        earlier = dict(place.variables)
        for name, value in assigned.variables:
            if earlier.get(name) != value or (name in self.exported and self.trusts(name)):
                yield name, value

    def _whole(self, word: Word, place: Place) -> str:
        text = expand_whole(word, lambda part: self._value(part, place))
        self.budget.spend(len(text) // 1000)
        return text

    def _value(self, part: Part, place: Place) -> str:
        match part:
            case Variable(name, quoted):
                return self._variable(name, place) if quoted or "IFS" not in self.distrusted else UNKNOWN
            case Substitution(script, _, is_file):
                with self.budget, self.fed(is_file):
                    self.tokens(script, (place,))
                return "/dev/fd/63" if is_file else self._output(script, place)
            case Computed([Text(":-/tmp")], _, _, "TMPDIR"):
                return self._variable("TMPDIR", place)
            case Computed(inside, _, is_number):
                text = self._whole(inside, place)
                self.watch_for_a_subscript(text)
                if is_number and re.search(r"(?<![=!<>])=(?!=)|\+\+|--", text):
                    self.distrust(*re.findall(r"[A-Za-z_]\w*", text))
                return NUMBER if is_number else UNKNOWN
        return part.text

    def _variable(self, name: str, place: Place) -> str:
        if name in _NUMBERS:
            return NUMBER
        if name == "@":
            return SEVERAL
        if not self.trusts(name):
            return UNKNOWN
        usual = {"HOME": HOME, "PWD": place.folder, "OLDPWD": place.previous, "TMPDIR": "/tmp"}
        value = dict(place.variables).get(name) or usual.get(name, UNKNOWN)
        self.budget.spend(len(value) // 100)
        return value

    def _output(self, script: list[Token], place: Place) -> str:
        """What a substitution prints, for the few commands that scripts use to get a path or a number."""
        words = script[0].words if len(script) == 1 and not script[0].redirects else []
        name, *arguments = [expand_whole(word, lambda part: UNKNOWN) for word in words] or [""]
        if self.call(name, place) or any(map(has_unknown, arguments)):
            return UNKNOWN
        if (name, *arguments) == ("pwd",) or (name, *arguments) == ("git", "rev-parse", "--show-toplevel"):
            return place.folder if name == "pwd" or place.folder == self._workspace else UNKNOWN
        if name == "mktemp" and self.trusts("TMPDIR") and _IN_TMP.fullmatch(" ".join(arguments)):
            self.folders.add("/tmp/tmp.XXXXXXXXXX")
            return "/tmp/tmp.XXXXXXXXXX"
        if name in ("which", "command") and re.fullmatch(r"(-v )?\w[\w.-]*", " ".join(arguments)):
            return f"/usr/bin/{arguments[-1]}" if name == "which" or len(arguments) == 2 else UNKNOWN
        return NUMBER if _NUMERIC.fullmatch(" ".join([name, *arguments])) else UNKNOWN


def _starts_with(pattern: re.Pattern[str], word: Word) -> bool:
    return isinstance(first := word[0], Text) and not first.quoted and bool(pattern.match(first.text))


def _is_computed_name(word: Word) -> bool:
    """Whether an expansion gives the program's name, even one whose value is known. Its folder does not count."""
    for part in reversed(word):
        if not isinstance(part, Text):
            return True
        if "/" in part.text:
            break
    return False
