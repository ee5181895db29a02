"""What a script does to the shell itself: its folder, variables and traps."""

import re
from abc import ABC, abstractmethod

from checkrein.policy.actions.marks import HOME, SEVERAL, UNKNOWN, has_unknown
from checkrein.policy.actions.model import Action, doubt
from checkrein.policy.actions.paths import ANYWHERE, normalise
from checkrein.policy.shell.places import Outcome, Place, Places, join
from checkrein.policy.shell.programs import catalogue
from checkrein.policy.shell.tokens import Budget

_NAME = re.compile(r"[A-Za-z_]\w*")
# Wherever bash evaluates `a[$(command)]` as a number or a name, it runs the command, quoted or not.
_SUBSCRIPT = re.compile(r"\[[^\[]*?(\$\(|`)")
_TAKING_NAMES = frozenset(["read", "readarray", "mapfile", "getopts", "unset", "let", "wait"])
_DECLARING = frozenset(["local", "declare", "typeset", "readonly"])
_STEERING = frozenset(["HOME", "PWD", "OLDPWD", "TMPDIR", "IFS", "CDPATH", "GLOBIGNORE", "REPLY", "_"])


class Builtins(ABC):
    def __init__(self, budget: Budget, folder: str) -> None:
        self.budget = budget
        self.actions: dict[Action, None] = {}
        self.traps: dict[str, None] = {}
        self.jumps: Places = ()  # Where a break, continue or return left from.
        self.folders = {folder, HOME, "/tmp"}  # Those that exist, so that a cd into one does not fail.
        # Variables whose value is not followed: "*" is all of them, and "@" the numbered ones.
        self.distrusted: set[str] = set()

    @abstractmethod
    def script(self, source: str, places: Places) -> Outcome: ...

    def note(self, *actions: Action) -> None:
        self.actions.update(dict.fromkeys(actions))

    def distrust(self, *names: str) -> None:
        self.distrusted.update(names)

    def trusts(self, name: str) -> bool:
        return self.distrusted.isdisjoint((name, "*", "@") if name.isdigit() else (name, "*"))

    def watch_for_a_subscript(self, text: str) -> None:
        if "[" in text and _SUBSCRIPT.search(text):
            self.note(doubt("an array subscript can run a command"))

    def assign(self, written_name: str, value: str, place: Place) -> Place:
        """The name may end in + or a subscript, or be computed."""
        self.watch_for_a_subscript(f"{written_name}={value}")
        found = _NAME.match(written_name)
        name = found[0] if found and not has_unknown(written_name) else "*"
        if name in catalogue().variables_that_load or (name == "PS4" and re.search(r"\$\(|`", value)):
            self.note(doubt("a variable makes other programs load code"))
        elif name in catalogue().variables_that_run and value:
            self.script(value, (Place(place.folder),))
        if name != written_name or name in _STEERING:
            self.distrust(name)
        return place.with_variable(name, value)

    def builtin(self, words: list[str], place: Place) -> Outcome:
        while len(words) > 1 and words[0] in ("builtin", "command", "-p", "--"):
            words = words[1:]
        name, arguments = words[0], words[1:]
        operands = [each for each in arguments if not each.startswith("-") or each == "-"]
        if name in ("cd", "pushd", "popd"):
            return self._change_folder(name, operands, "-n" in arguments, place)
        if name == "exit" and len(arguments) < 2:
            return Outcome.either(())
        if name in ("break", "continue", "return"):
            self.jumps = join(self.jumps, (place,))
        elif name == "mkdir":
            self.folders.update(normalise(each, place.folder) for each in operands)
        elif name == "trap" and len(operands) > 1 and operands[0] != "-":
            self.traps[operands[0]] = None
            return Outcome.either(join((place,), self.script(operands[0], (place,)).all))
        elif name == "export" or name in _DECLARING:
            place = self._declare(name, arguments, place)
        else:
            self._unsettle(name, arguments)
        return Outcome.either((place,))

    def _declare(self, builtin: str, arguments: list[str], place: Place) -> Place:
        if builtin != "export" and any(re.match("-[a-zA-Z]*n", each) for each in arguments):
            self.note(doubt("a variable stands for another"))
        for argument in arguments:
            name, equals, value = argument.partition("=")
            if name.startswith(("-", "+")):
                continue
            if value.startswith("(") and re.search(r"[$<>]\(|`", value):  # A quoted array is parsed once more.
                self.note(doubt("an array's value can run a command"))
            if equals or has_unknown(name):
                place = self.assign(name, value, place)
            if builtin != "export":
                self.distrust(name)
        return place

    def _unsettle(self, name: str, arguments: list[str]) -> None:
        """Builtins after which less is known."""
        if name == "printf":
            arguments = arguments[:2] if arguments and arguments[0].startswith("-v") else []
            arguments = [each.removeprefix("-v") for each in arguments]
        if name in _TAKING_NAMES or name in ("printf", "test", "[", "[["):
            for argument in arguments:
                self.watch_for_a_subscript(argument)
        if name in _TAKING_NAMES or name == "printf":
            for argument in arguments:
                for variable in _NAME.findall(argument):
                    if name == "unset":
                        self.distrust(variable)
                    else:
                        self.assign(f"{variable}+", UNKNOWN, Place(ANYWHERE))
        elif name == "shift" or (name == "set" and not all(each.startswith(("-", "+")) for each in arguments)):
            self.distrust("@")
        elif name in ("shopt", "setopt") and any(re.search("dot|case|cd|ext", each) for each in arguments):
            self.distrust("GLOBIGNORE", "CDPATH")

    def _change_folder(self, name: str, operands: list[str], only_the_stack: bool, place: Place) -> Outcome:
        target = operands[0] if operands else HOME if name == "cd" and self.trusts("HOME") else UNKNOWN
        stack = (place.folder, *place.stack)[:8] if name == "pushd" else place.stack
        if name == "popd" and place.stack and not operands:
            target, stack = place.stack[0], place.stack[1:]
        elif target == "-":
            target = place.previous if self.trusts("OLDPWD") else UNKNOWN
        is_searched = "CDPATH" in self.distrusted and not target.startswith(("/", HOME))
        if only_the_stack or is_searched or len(operands) > 1 or target.startswith("+") or SEVERAL in target:
            target, stack = UNKNOWN, ()
        moved = Place(normalise(target, place.folder), place.folder, stack, place.variables)
        inside = moved.folder.rstrip("/") + "/"
        exists = any(f"{each}/".startswith(inside) for each in (place.folder, *place.stack, *self.folders))
        # A cd that fails leaves the commands after a `;` where they were.
        return Outcome((moved,), () if exists and ".." not in target.lstrip("./").split("/") else (place,))
