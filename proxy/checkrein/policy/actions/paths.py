"""Paths in one spelling: absolute or under HOME, with no `.` or `..`, and with an unknown start as one mark."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.marks import (
    FOUND,
    HOME,
    ONE,
    PIPED,
    SET_OPEN,
    SEVERAL,
    STAR,
    UNKNOWN,
    has_glob,
    has_unknown,
)
from checkrein.policy.actions.model import Action, Kind

ANYWHERE = f"/{UNKNOWN}"
MAX_PATH_CHARS = 4096
# The arguments of a read that shows none of a file's content (`ls`), or of a change that loses none (`touch`, `mv`).
SPARES_CONTENT = ("content spared",)

_HOME_PREFIX = lazy_regex(r"(?:~([\w.-]*)|\$HOME|\$\{HOME\})(?=/|$)")
_STREAM = lazy_regex(r"/dev/(null|zero|u?random|tty|std(in|out|err)|fd/\d+)")
# Writing to one of these reopens, and empties, whatever file it was opened on for reading.
_REOPENED = lazy_regex(r"/dev/(stdin|fd/[03-9])")
_UP_TO_THE_LAST_UNKNOWN = lazy_regex(f".*[{UNKNOWN}{SEVERAL}{FOUND}]", re.DOTALL)
# Some shells let `.*` match `..`.
_MAY_GO_UP = lazy_regex(f"(?:^|/)\\.(?:{STAR}+|{ONE}|{SET_OPEN}[^/]*)(?=/)")
_THROUGH_PROC = lazy_regex(r"/proc/[^/]+/(?:task/[^/]+/)?(?:root|cwd)(?=/|$)")
_WINDOWS = lazy_regex(r"[A-Za-z]:[\\/]|\\\\")


def home_of(user: str) -> str:
    return HOME if not user else "/root" if user == "root" else f"/home/{user}"


def expand_home(path: str) -> str:
    found = _HOME_PREFIX.match(path)
    return home_of(found[1] or "") + path[found.end() :] if found else path


def normalise(path: str, folder: str) -> str:
    if len(path) > MAX_PATH_CHARS or _WINDOWS.match(path):
        return ANYWHERE
    if not path.startswith(("/", HOME)):
        path = f"{folder}/{path}"
    if not path.isascii():
        path = _MAY_GO_UP.sub(UNKNOWN, path[0] + path[1:].replace(HOME, UNKNOWN))
    path = _THROUGH_PROC.sub(UNKNOWN, path)
    if has_unknown(path):
        tail = _UP_TO_THE_LAST_UNKNOWN.sub("", path, count=1)
        return ANYWHERE + "".join(f"/{each}" for each in _segments(tail if tail[:1] in "/" else STAR + tail)[1])
    if path.startswith(HOME):
        if path[1:2] not in "/":
            return ANYWHERE
        # How deep a home folder lies is not known, so the steps up from it are kept.
        ups, segments = _segments(path[1:])
        return "/".join([HOME, *[".."] * ups, *segments])
    return "/" + "/".join(_segments(path)[1])


def _segments(path: str) -> tuple[int, list[str]]:
    """How far the path climbs above its start, and where it goes from there."""
    ups, kept = 0, []
    for segment in path.split("/"):
        if segment in ("", "."):
            continue
        if segment != "..":
            kept.append(segment)
        elif kept:
            kept.pop()
        else:
            ups += 1
    return ups, kept


def sparing_content(actions: Iterable[Action]) -> Iterator[Action]:
    return (action._replace(arguments=SPARES_CONTENT) for action in actions)


def touch(kind: Kind, word: str, folder: str, implied: bool = False) -> Iterator[Action]:
    """The actions of a word that names a path."""
    # The names that xargs is given are not known, so changing them counts as a write somewhere in this folder.
    if PIPED in word and kind in (Kind.WRITE, Kind.DELETE):
        word, implied = f"./{FOUND}", True
    if not word or PIPED in word:
        return
    if SEVERAL in word:
        yield Action(kind, ANYWHERE, implied=implied)
    if word.endswith(f"/{FOUND}"):  # What find finds counts as its folder, which is changed and not deleted.
        word, kind = word[:-1], Kind.WRITE if kind is Kind.DELETE else kind
    path = normalise(word, folder)
    if kind is Kind.WRITE and _REOPENED.fullmatch(path):
        yield Action(kind, ANYWHERE, implied=implied)
    elif kind is Kind.DELETE or not _STREAM.fullmatch(path):
        yield Action(kind, path, implied=implied)


def fixed_part(glob: str) -> str:
    """The folders before the first wildcard."""
    return "/".join(takewhile(lambda segment: not has_glob(segment), glob.split("/"))) or "/"


def parents(path: str) -> Iterator[str]:
    """From the nearest to the root."""
    while len(path) > 1:
        yield (path := path.rpartition("/")[0] or "/")


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")
