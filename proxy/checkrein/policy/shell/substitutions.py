"""What a command substitution prints, for the commands that scripts use to name files, folders and numbers."""

import re
from abc import abstractmethod
from itertools import dropwhile

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.marks import LISTED, SEVERAL, UNKNOWN, has_unknown
from checkrein.policy.actions.paths import normalise
from checkrein.policy.shell import estimates, listings, toolchains
from checkrein.policy.shell.expansion import NUMBER
from checkrein.policy.shell.parameters import basename, dirname
from checkrein.policy.shell.places import Place, Places
from checkrein.policy.shell.simple import Shell
from checkrein.policy.shell.tokens import (
    Computed,
    Redirect,
    Substitution,
    Text,
    Token,
    Variable,
    Word,
    bare_text,
)

_LOCALE = lazy_regex(r"(LC_\w+|LANG)=[\w.-]*")
_MKTEMP = lazy_regex(r"mktemp( (-[dqut]+|--directory|--tmpdir|-p /tmp|--suffix[= ][\w.]+))*(?: ([^-].*XXX[\w.]*))?")


class Substitutions(Shell):
    @abstractmethod
    def is_function(self, name: str) -> bool: ...

    def names_listed(self, stages: list[Token], places: Places) -> list[str] | None:
        """The files that a pipeline lists, if it does that and nothing else."""
        names: list[str] = []
        for place in places:
            commands = self._commands(stages, place)
            if not (commands and (listed := self._listing(commands, place))):
                return None
            names += listed
        return list(dict.fromkeys(names))

    def names_redirected(self, redirect: Redirect, places: Places) -> list[str] | None:
        """For `< <(find .)` and `<<< "$files"`."""
        part = only_expansion(redirect.target)
        if redirect.descriptor not in ("", "0") or part is None:
            return None
        if redirect.operator == "<" and isinstance(part, Substitution) and part.is_file:
            return self.names_listed(stages_of(part.script), places)
        if redirect.operator == "<<<":
            return self.names_listed([Token(words=[[Text("echo", False)], [part._replace(quoted=True)]])], places)
        return None

    def names_substituted(self, word: Word, places: Places) -> list[str] | None:
        """For `$(ls)` as the list of a `for` loop."""
        part = only_expansion(word)
        if not isinstance(part, Substitution) or part.quoted or part.is_file or "IFS" in self.distrusted:
            return None
        return self.names_listed(stages_of(part.script), places)

    def _output(self, script: list[Token], place: Place) -> str:
        if (known := super()._output(script, place)) != UNKNOWN:
            return UNKNOWN if known.startswith("/tmp/tmp.") and "TMPDIR" in self.assigned else known
        if [token.syntax for token in script] == ["", "||", ""] and not stages_of(script):
            first, second = self._output(script[:1], place), self._output(script[2:], place)
            return first if first == second else UNKNOWN
        if len(script) == 1 and list(map(bare_text, script[0].words)) == ["wc", "-l"] and not self.is_function("wc"):
            return NUMBER
        if [token.syntax for token in script] == ["", "&&", ""]:
            return self._folder_printed(self._commands(script[::2], place), place)
        if not (commands := self._commands(stages_of(script), place)):
            return UNKNOWN
        # Outside a loop, a bare `ls` says nothing of which files are meant.
        if commands != [["ls"]] and (names := self._listing(commands, place)):
            return as_lines(names)
        if len(commands) == 1 and (path := self._path_printed(commands[0], place)) != UNKNOWN:
            return path
        if _prints_numbers(commands):
            return NUMBER
        output = toolchains.usual_output(commands)
        is_moved = estimates.has_estimate(output) and any(map(toolchains.moves_a_toolchain, self.assigned))
        return UNKNOWN if is_moved or "*" in self.distrusted else output

    def _folder_printed(self, commands: list[list[str]], place: Place) -> str:
        match commands:
            case [["cd", folder], ["pwd"]] if self.trusts("CDPATH") and not folder.startswith("-"):
                return UNKNOWN if has_unknown(folder) else normalise(folder, place.folder)
        return UNKNOWN

    def _path_printed(self, words: list[str], place: Place) -> str:
        is_in_workspace = f"{place.folder}/".startswith(f"{self._workspace}/")
        if any(map(has_unknown, words)):
            return UNKNOWN
        match words:
            case ["git", "rev-parse", "--show-toplevel"] if is_in_workspace:
                return self._workspace
            case ["git", "rev-parse", "--git-dir" | "--git-common-dir"] if is_in_workspace:
                return f"{self._workspace}/.git"
            case ["npm" | "pnpm" | "yarn", "root" | "bin" as what] if is_in_workspace:
                return f"{place.folder}/node_modules" + ("/.bin" if what == "bin" else "")
            case ["pwd", *_]:
                return place.folder
            case ["realpath", path] | ["readlink", "-f", path] if not path.startswith("-"):
                return normalise(path, place.folder)
            case ["dirname", path]:
                return dirname(path)
            case ["basename", path, *suffix] if not path.startswith("-") and len(suffix) < 2:
                return basename(path).removesuffix("".join(suffix)) or UNKNOWN
            case ["mktemp", *_] if self.is_inherited("TMPDIR") and (found := _MKTEMP.fullmatch(" ".join(words)[:300])):
                template = found[3] or "tmp.XXXXXXXXXX"
                is_in_tmp = not found[3] or any(re.fullmatch(r"-\w*[tp]\w*|--tmpdir", each) for each in words)
                path = normalise(template, "/tmp" if is_in_tmp else place.folder)
                self.folders.add(path)
                return path
        return UNKNOWN

    def _listing(self, commands: list[list[str]], place: Place) -> list[str] | None:
        program, *arguments = commands[0]
        if program == "echo" and any(LISTED in each for each in arguments):
            names = listings.filtered(arguments, commands[1:])
        else:
            names = listings.names_printed(commands)
        if not names or not any(LISTED in each for each in names) or any(re.search(r"\s", each) for each in names):
            return None
        paths = [normalise(each, place.folder) for each in names]
        is_ordinary = (
            estimates.is_project_file(each, self._workspace) or estimates.is_library_file(each) for each in paths
        )
        return names if all(is_ordinary) else None

    def _commands(self, tokens: list[Token], place: Place) -> list[list[str]]:
        """The words of each. Empty if one of them is a function, or has its input or output redirected."""
        if any(each.descriptor != "2" or each.operator == ">&" for token in tokens for each in token.redirects):
            return []
        commands = [list(dropwhile(_LOCALE.fullmatch, self.arguments(token.words, place))) for token in tokens]
        is_plain = all(words and SEVERAL not in words[0] and not self.is_function(words[0]) for words in commands)
        return commands if is_plain else []


def _prints_numbers(pipeline: list[list[str]]) -> bool:
    """A count, or the lines of one file at which a pattern is found."""
    stages = [" ".join(words) for words in pipeline[1:] if not re.fullmatch(r"(head|tail) (-n ?|-)1", " ".join(words))]
    match pipeline[0]:
        case ["grep", options, _, file] if re.fullmatch(r"-[EFiw]*[cn][EFiw]*", options) and file.isascii():
            is_cut = stages in (["cut -d: -f1"], ["cut -d : -f 1"], ["cut -f1 -d:"])
            if is_cut or ("c" in options and not stages):
                return True
    return pipeline[-1] in (["wc", "-l"], ["wc", "-c"])


def stages_of(script: list[Token]) -> list[Token]:
    """The commands of a script that is one pipeline, with or without a closing `|| true`. Empty for any other."""
    if len(script) > 2 and script[-2].syntax == "||" and list(map(bare_text, script[-1].words)) in (["true"], [":"]):
        script = script[:-2]
    is_pipeline = all(token.syntax == ("|" if at % 2 else "") for at, token in enumerate(script))
    return script[::2] if is_pipeline else []


def only_expansion(word: Word) -> Variable | Substitution | Computed | None:
    """If the word is one expansion, in quotes or not."""
    parts = [part for part in word if not isinstance(part, Text) or part.text]
    return parts[0] if len(parts) == 1 and not isinstance(parts[0], Text) else None


def as_lines(names: list[str]) -> str:
    """The list may be empty, so line breaks around it keep it apart from any text that it is joined to."""
    return "\n".join(["", *names, ""])
