"""Where an estimate may take the place of a doubt: a listed file, a toolchain's folder, or a port on this machine.

Each is good enough for ordinary use. In any other use it becomes unknown again.
"""

import re
from collections.abc import Iterator

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.marks import HOME, INSTALLED, LISTED, PORT, SEVERAL, UNKNOWN, has_glob
from checkrein.policy.actions.model import Action, Kind, doubt
from checkrein.policy.actions.paths import ANYWHERE, normalise
from checkrein.policy.shell.expansion import NUMBER
from checkrein.policy.shell.invocation import sort_arguments
from checkrein.policy.shell.programs import UNKNOWN_PROGRAM

_AS_UNKNOWN = str.maketrans({LISTED: UNKNOWN, INSTALLED: UNKNOWN})
_GOES_UP = lazy_regex(r"(?<![\w.])\.\.(/|$)")
_HOLDS_A_HOME = lazy_regex(f"/|/(home|Users)(/[^/]+)?|(/var)?/root|{HOME}(/\\.\\.)*")
_MADE_AGAIN = lazy_regex(
    r".*(\.(pyc|pyo|o|class|orig|rej|bak|tmp|swp|log|egg-info)|~)|__pycache__|node_modules|\.DS_Store|\.\w+_cache"
)
_LIBRARY = lazy_regex(rf"/{INSTALLED}/[^.]|/usr/(local/)?(lib|lib64|include|share)/|/opt/.*/site-packages/")
_LOCAL_PORT = lazy_regex(
    r"((?:[a-z]+://)?(localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1\]):|:)"  # HTTPie leaves the host out.
    rf"(\d*)(?:{NUMBER}|([{UNKNOWN}{SEVERAL}]){PORT})(?=[/?#]|$)"
)
# A URL is parsed only if its port is a number, so this one is put in for the reader and taken out of its actions.
_STAND_IN_PORT = "065535"


def has_estimate(word: str) -> bool:
    return LISTED in word or INSTALLED in word


def is_project_file(path: str, workspace: str) -> bool:
    """In /tmp, or in a workspace that is not a whole home folder with its credentials."""
    is_inside = f"{path}/".startswith(f"{workspace}/") and not _HOLDS_A_HOME.fullmatch(workspace)
    return is_inside or path.startswith("/tmp/")


def is_library_file(path: str) -> bool:
    return bool(_LIBRARY.match(path))


def checked_arguments(arguments: list[str], folder: str) -> list[str]:
    """How deep an estimated path lies is not known, and so neither is where `..` leads from it."""
    words = [each for argument in arguments for each in _lines(argument)]
    if not any(map(_GOES_UP.search, words)):
        return words
    if has_estimate(folder):
        words = [f"{UNKNOWN}/{each}" if _GOES_UP.search(each) else each for each in words]
    return [each.translate(_AS_UNKNOWN) for each in words]


def _lines(argument: str) -> list[str]:
    """A list of names in quotes is any one of them. Joined to other text, it could be any path."""
    if LISTED not in argument or "\n" not in argument:
        return [argument]
    lines = argument.split("\n")
    is_one_list = lines[0] == lines[-1] == "" and all(lines[1:-1])
    return lines[1:-1] if is_one_list else [argument.translate(_AS_UNKNOWN)]


def checked_actions(action: Action, workspace: str, is_rename: bool) -> Iterator[Action]:
    """The action, and what else it may be."""
    yield action
    if action.kind is Kind.RUN:
        yield from _of_command(action)
    elif action.kind in (Kind.READ, Kind.WRITE, Kind.DELETE) and INSTALLED in action.target:
        yield from _of_toolchain(action)
    elif action.kind in (Kind.READ, Kind.WRITE, Kind.DELETE) and LISTED in action.target:
        is_kept = action.kind is not Kind.DELETE or is_rename or _MADE_AGAIN.fullmatch(action.target.rpartition("/")[2])
        is_looked_up = action.kind is Kind.READ and is_library_file(action.target)
        if is_looked_up or (is_kept and is_project_file(action.target, workspace)):
            # As with `find -exec`, it counts as the folder, or as the name that was sought right in that folder.
            kind = Kind.WRITE if action.kind is Kind.DELETE else action.kind
            yield Action(kind, normalise(action.target.replace(LISTED, ""), "/"), implied=True)
        else:
            yield action._replace(target=ANYWHERE)


def _of_command(action: Action) -> Iterator[Action]:
    is_script = action.implied or action.target.endswith((".py", ".js", ".ts"))
    if has_estimate(action.target.rpartition("/")[2]) and not is_script:
        yield doubt("a command's name is computed")
    arguments_text = "".join(action.arguments)
    if has_estimate(arguments_text) or has_glob(arguments_text):
        found = sort_arguments(action.target, action.arguments)
        expects_subcommand = found.program.has_subcommands and found.program is not UNKNOWN_PROGRAM
        for word in found.operands[found.depth :][:1] if expects_subcommand else ():
            if has_estimate(word) or has_glob(word):
                arguments = tuple(SEVERAL if each == word else each for each in action.arguments)
                yield action._replace(arguments=arguments, implied=True)


def _of_toolchain(action: Action) -> Iterator[Action]:
    """The variable may be unset, and `rm -rf $GOPATH/*` then empties the root. So only reading is ordinary."""
    if action.kind is not Kind.READ or not action.target.startswith(f"/{INSTALLED}"):
        yield action._replace(target=ANYWHERE)
    elif inside := action.target[2:].lstrip("/"):
        for path in (f"/{inside}", f"{HOME}/{inside}", "/" + re.sub(r"^\.(local/share|\w+)/", "", inside)):
            yield Action(Kind.READ, path, implied=True)


def with_stand_in_port(words: list[str], trusts_output: bool) -> tuple[list[str], list[Action]]:
    """For each URL on this machine whose port is computed. Also the fetch of a default, as in `${PORT:-3000}`."""
    changed, defaults = [], []
    for word in words:
        if (url := _LOCAL_PORT.match(word)) and (trusts_output or not url[4]):
            word = url[1] + _STAND_IN_PORT + word[url.end() :]
            if default := url[3].lstrip("0"):
                defaults.append(Action(Kind.FETCH, f"{url[2] or 'localhost'}:{default}", implied=True))
        changed.append(word)
    return changed, defaults


def without_stand_in_port(action: Action) -> Action:
    if action.kind is Kind.RUN:
        return action._replace(arguments=tuple(each.replace(_STAND_IN_PORT, NUMBER) for each in action.arguments))
    host, _, port = action.target.rpartition(":")
    return action._replace(target=f"{host}:{UNKNOWN}") if port == _STAND_IN_PORT.lstrip("0") else action
