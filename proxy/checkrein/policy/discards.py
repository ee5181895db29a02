"""The git commands that lose nothing but edits in the working tree, which a snapshot can bring back."""

import re
from collections.abc import Callable
from typing import NamedTuple

from checkrein.core import jsontext
from checkrein.core.tool_patterns import has_wildcard
from checkrein.policy.actions.marks import has_glob
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.actions.paths import normalise
from checkrein.policy.shell.invocation import Invocation, sort_arguments
from checkrein.policy.tools import Part

_QUIET = {"-C", "-q", "--quiet", "--no-pager"}
# Any other option may move a branch, reach into a submodule or name another repository.
_OPTIONS = {
    "restore": _QUIET | {"-S", "-W", "-s"},
    "checkout": _QUIET | {"-f"},
    "reset": _QUIET | {"--hard"},
    "clean": _QUIET | {"-f", "-d", "-x", "-X", "-e"},
}
_NAMES_ANOTHER_TREE = re.compile(rb"GIT_(DIR|WORK_TREE|CONFIG)|core\.worktree", re.IGNORECASE)


class Discard(NamedTuple):
    folder: str  # Where git is run.
    paths: tuple[str, ...]  # Empty for the whole repository that the folder is in.
    tracked_only: bool


def saved_actions(part: Part, is_saved: Callable[[Discard], bool]) -> set[Action]:
    """The commands that discard only what is saved, with the deletions that they were read as."""
    saved: set[Action] = set()
    for action in part.actions:
        discard = discard_of(action)
        if discard and not _NAMES_ANOTHER_TREE.search(jsontext.dumps(part.call.args)) and is_saved(discard):
            paths = discard.paths or (discard.folder,)
            saved |= {action, *(Action(Kind.DELETE, path, implied=True) for path in paths)}
    return saved


def discard_of(action: Action) -> Discard | None:
    if action.kind is not Kind.RUN or not action.folder or action.in_container:
        return None
    found = sort_arguments(action.target, action.arguments)
    subcommand, operands = found.program.name, found.operands[found.depth :]
    if subcommand not in _OPTIONS or not found.flags <= _OPTIONS[subcommand] or _hides_more(found, action):
        return None
    if subcommand == "reset":  # With any other revision it drops commits too.
        return Discard(action.folder, (), tracked_only=True) if operands in ([], ["HEAD"]) else None
    paths = tuple(normalise(each, action.folder) for each in operands)
    is_everything = any(each.startswith(":") or has_glob(each) or has_wildcard(each) for each in operands)
    if is_everything or (subcommand == "checkout" and "-f" in found.flags and "--" not in action.arguments):
        paths = ()
    elif subcommand == "clean":
        paths = paths or (action.folder,)
    return Discard(action.folder, paths, tracked_only=subcommand != "clean")


def _hides_more(found: Invocation, action: Action) -> bool:
    """-C after the subcommand resets a branch, and a second -f lets `clean` delete whole repositories."""
    words = action.arguments
    subcommand_at = next((at for at, word in enumerate(words) if word.isalpha() and words[at - 1] != "-C"), 0)
    own = words[subcommand_at:]
    forces = sum(1 if word.startswith("--f") else word.count("f") for word in own if re.match(r"-\w|--f", word))
    return found.may_hide_options or forces > 1 or any(re.match(r"-\w*C", word) for word in own)
