"""Variables, arrays and computed command names whose values are known well enough not to be doubts."""

import re
from itertools import pairwise

from checkrein.policy.actions.marks import LISTED, UNKNOWN, has_glob, has_unknown
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.actions.paths import normalise
from checkrein.policy.shell import estimates, toolchains
from checkrein.policy.shell.effects import Input
from checkrein.policy.shell.expansion import NUMBER
from checkrein.policy.shell.parameters import apply_operator
from checkrein.policy.shell.places import Place, PlacesAfter
from checkrein.policy.shell.substitutions import Substitutions, as_lines, only_expansion, stages_of
from checkrein.policy.shell.tokens import (
    Computed,
    Part,
    StepBudget,
    Substitution,
    Text,
    Token,
    Variable,
    Word,
    bare_text,
)

_ARRAY = f"{UNKNOWN}(\n"  # Starts the value of an array, whose elements follow a line each.
_SUM = re.compile(r" *[1-9]\d{0,8}( *\+ *[1-9]\d{0,8}){0,9} *")


class Values(Substitutions):
    def __init__(self, budget: StepBudget, folder: str) -> None:
        super().__init__(budget, folder)
        self._is_renaming = self._has_stand_in_port = False
        self._has_at_sign = False  # In a port, as in `80@example.com`, it would make what follows the host.

    def note(self, *actions: Action) -> None:
        for action in actions:
            if self._has_stand_in_port:
                action = estimates.without_stand_in_port(action)
            if action.target.isascii() and "".join(action.arguments).isascii():  # So it has no mark.
                super().note(action)
            else:
                super().note(*estimates.checked_actions(action, self._workspace, self._is_renaming))

    def arguments(self, words: list[Word], place: Place) -> list[str]:
        arguments = super().arguments([self._simplified(word) if word[1:] else word for word in words], place)
        if estimates.has_estimate("".join([place.folder, *arguments])):
            return estimates.checked_arguments(arguments, place.folder)
        return arguments

    def run(self, words: list[str], place: Place, given: Input | None = None) -> None:
        line = " ".join(words)
        self._has_at_sign |= "@" in line or "@" in ((given and given.text) or "")
        if line.isascii():
            return super().run(words, place, given)
        changed, defaults = estimates.with_stand_in_port(words, trusts_output=not self._has_at_sign)
        self._has_stand_in_port |= changed != words
        self.note(*defaults)
        destination = normalise(words[-1], place.folder)
        is_move = line.startswith(("mv ", "git mv ")) and " -t" not in line and " --t" not in line
        self._is_renaming = is_move and LISTED in destination and destination.startswith(f"{self._workspace}/")
        try:
            super().run(changed, place, given)
        finally:
            self._is_renaming = False

    def _simple(self, token: Token, place: Place) -> PlacesAfter:
        words = token.words
        if len(words) == 2 and self._sets_up_a_toolchain(bare_text(words[0]), words[1], place):
            self.note(Action(Kind.RUN, bare_text(words[0]), (UNKNOWN,)))
            self.redirect(token.redirects, place)
            return PlacesAfter.either((place,))
        if len(token.redirects) == 1 and (filled := self._array_filled(token, place)):
            return PlacesAfter.either((filled,))
        if words and (part := only_expansion(words[0])) and (program := self._build_tool(part, words[1:], place)):
            spelled: list[Word] = [[Text(each, True)] for each in program]
            token = Token(words=spelled + words[1:], redirects=token.redirects)
        return super()._simple(token, place)

    def _simplified(self, word: Word) -> Word:
        if isinstance(only := only_expansion(word), Computed) and only.operation == "[@]":
            return [only]  # Its quotes make no word of their own.
        # After `localhost:`, a variable from the environment is a number, whatever its name.
        for at, (before, part) in enumerate(pairwise(word), 1):
            is_port = isinstance(before, Text) and before.text.endswith(("localhost:", "127.0.0.1:"))
            if is_port and isinstance(part, Variable) and part.name.isidentifier() and self.is_inherited(part.name):
                return [*word[:at], Text(NUMBER, True), *word[at + 1 :]]
        return word

    def _array_filled(self, token: Token, place: Place) -> Place | None:
        """By `mapfile -t files < <(git ls-files)`."""
        match list(map(bare_text, token.words)):
            case ["mapfile" | "readarray" as builtin, "-t", name] if name.isidentifier():
                if not self.is_function(builtin) and (names := self.names_redirected(token.redirects[0], (place,))):
                    self.redirect(token.redirects, place)
                    self.note(Action(Kind.RUN, builtin, ("-t", name)))
                    return self.assign(name, _ARRAY + "\n".join(names), place)
        return None

    def _sets_up_a_toolchain(self, name: str, argument: Word, place: Place) -> bool:
        """As in `eval "$(pyenv init -)"` and `source <(kubectl completion bash)`."""
        if name not in ("eval", "source", ".") or self.is_function(name):
            return False
        part = only_expansion(argument)
        if not isinstance(part, Substitution) or part.is_file == (name == "eval"):
            return False
        self._value(part, place)
        commands = self._commands(stages_of(part.script), place)
        return len(commands) == 1 and toolchains.prints_shell_setup(commands[0])

    def _build_tool(self, part: Part, arguments: list[Word], place: Place) -> list[str]:
        """The words of a command's name such as `$PYTHON` or `$(which node)`. Empty for any other program."""
        words = self.arguments([[part]], place)
        if isinstance(part, Variable | Computed) and self.is_inherited(part.name):
            if isinstance(part, Computed):
                words = part.operation[2:].split() if re.fullmatch(r":-[\w./+ -]+", part.operation) else []
                words = words if toolchains.usual_program(part.name) else []
            elif usual := toolchains.usual_program(part.name):
                words = [usual]
                if arguments and not re.match(r"-|.*\.\w+$", bare_text(arguments[0])[:300]):  # Run if it is unset.
                    self._simple(Token(words=arguments), place)
        is_known = words and not any(has_unknown(each) or has_glob(each) for each in words)
        return words if is_known and toolchains.is_build_tool(words[0]) else []

    def _value(self, part: Part, place: Place) -> str:
        value = super()._value(part, place)
        if not isinstance(part, Computed):
            return value
        if part.is_number:
            return str(sum(map(int, part.operation.split("+")))) if _SUM.fullmatch(part.operation) else value
        if value != UNKNOWN or "IFS" in self.distrusted:
            return value
        if part.elements is not None:
            elements = self.arguments(part.elements, place)
            is_plain = not any(re.search(r"[\s*?\[=]|^$", each) or has_unknown(each) for each in elements)
            return _ARRAY + "\n".join(elements) if is_plain else UNKNOWN
        return self._parameter(part, place) if part.name.isidentifier() or part.name.isdigit() else UNKNOWN

    def _parameter(self, part: Computed, place: Place) -> str:
        name, operation = part.name, part.operation
        if operation == "[@]":
            stored = dict(place.variables).get(name, "") if self.trusts(name) else ""
            if not stored.startswith(_ARRAY):
                return UNKNOWN
            elements = stored.removeprefix(_ARRAY)
            self.budget.spend(len(elements) // 100)
            return as_lines([elements]) if LISTED in elements else elements
        value = self._variable(name, place)
        if operation.startswith(("=", ":=")):
            self.assigned.add(name)
        if operation.startswith(("?", ":?")):
            return value
        if not operation.startswith(("-", ":-", "=", ":=")):
            self.budget.spend(len(value) // 10)
            return apply_operator(value, operation)
        default = operation.lstrip(":")[1:]
        if name in dict(place.variables):
            return value if value.isascii() else UNKNOWN  # Any other may turn out to be empty.
        if value == NUMBER and default.isdigit():
            return default + NUMBER
        return value if default == value or toolchains.is_usual_default(name, default) else UNKNOWN

    def _variable(self, name: str, place: Place) -> str:
        if name == "TMPDIR" and name in self.assigned and not dict(place.variables).get(name):
            return UNKNOWN
        value = super()._variable(name, place)
        if value == UNKNOWN and self.is_inherited(name):
            return toolchains.usual_value(name)
        return UNKNOWN if value.startswith(_ARRAY) else value
