"""Patterns over paths, matched segment by segment."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import re2

from checkrein.core.held_keys import HeldKeys
from checkrein.policy.actions.marks import (
    HOME,
    ONE,
    SET_CLOSE,
    SET_OPEN,
    STAR,
    UNKNOWN,
    as_glob,
    has_glob,
    without_glob,
)
from checkrein.policy.actions.model import Action
from checkrein.policy.actions.paths import ANYWHERE, SPARES_CONTENT, expand_home, normalise
from checkrein.policy.patterns.globs import ANY_DEPTH, paths_overlap, pieces

OWN_DATA, OWN_POLICY, WORKSPACE = "$CHECKREIN_DATA", "$CHECKREIN_POLICY", "$WORKSPACE"
CONTENT, CONTAINER = "content:", "container:"
# Comparing a glob with a pattern is slow, so a longer one is a doubt.
MAX_GLOB_CHARS = 300

_HOMES = (f"/home/{STAR}", f"/Users/{STAR}", "/root", "/var/root")
_IN_A_HOME = re.compile(r"(/(?:home|Users)/[^/]+|/root)(?=/|$)")
_NOT_A_MARK = f"[^/{UNKNOWN}-{SET_CLOSE}]"


class Site(NamedTuple):
    """What a policy knows of where it is served, such as the places that a pattern need not spell out."""

    workspace: str
    home: str = ""  # The proxy's own, which may be in an unusual place.
    data: tuple[str, ...] = ()
    policy_files: tuple[str, ...] = ()
    secrets: HeldKeys | tuple[str, ...] = ()  # The provider keys that the proxy holds, which may have no known shape.
    host_names: tuple[str, ...] = ()  # What the proxy is reached by, besides loopback.
    agent_port: int = 4100
    admin_port: int = 4101
    upstreams: tuple[str, ...] = ()  # Their names, if a proxy is serving it.


def check_path_pattern(written: str) -> None:
    prefix = CONTAINER if written.startswith(CONTAINER) else CONTENT
    if not (written := written.removeprefix(prefix)):
        raise ValueError(f'"{prefix}" needs a path after it, as in {prefix}**/*.pem.')
    if "\\" in written:
        raise ValueError(f'"{written}" has a backslash. Paths are written with /.')
    if re.search(r"\{.*,.*\}|, ", written):
        raise ValueError(f'"{written}" is not one path. List several as [first, second].')
    try:
        if "[" in written:
            re.compile(_segment_expression(as_glob(written)))
    except re.error:
        raise ValueError(f'"{written}" has a [...] that can match nothing.') from None
    first = written.partition("/")[0]
    if first.startswith("$") and first not in ("$HOME", "${HOME}", WORKSPACE, OWN_DATA, OWN_POLICY):
        raise ValueError(f'"{first}" is not known. A path may start with ~, $HOME, {OWN_DATA} or {OWN_POLICY}.')


class PathPatterns:
    def __init__(self, written: Sequence[str], site: Site, with_contents: bool) -> None:
        """`with_contents` lets a folder's plain name stand for what is in it too."""
        paths = [each for each in written if not each.startswith((CONTENT, CONTAINER))]
        files = [each.removeprefix(CONTENT) for each in written if each.startswith(CONTENT)]
        globs = [glob for each in paths for glob in spellings(each, site, with_contents)]
        self._paths = _Globs(globs, site, globs)
        # `rm build/*` could match a `*.db` by chance, so wildcards count only for dotfiles, which `*` leaves out.
        globs = [glob for each in files for glob in spellings(each, site, with_contents=False)]
        self._files = _Globs(globs, site, [each for each in globs if each.rpartition("/")[2].startswith(".")])
        contained = [each.removeprefix(CONTAINER) for each in written if each.startswith(CONTAINER)]
        self._contained = PathPatterns(contained, site, with_contents) if contained else None

    def covers(self, action: Action) -> bool:
        if action.in_container and self._contained and self._contained.covers(action):
            return True
        return self._paths.covers(action) or (action.arguments != SPARES_CONTENT and self._files.covers(action))

    def touches(self, action: Action) -> bool | None:
        inside = self._contained.touches(action) if action.in_container and self._contained else False
        anywhere = self._touches_anywhere(action)
        return anywhere if anywhere or inside is False else inside

    def _touches_anywhere(self, action: Action) -> bool | None:
        by_path = self._paths.touches(action)
        if by_path or action.arguments == SPARES_CONTENT:
            return by_path
        by_file = self._files.touches(action)
        if by_file is False and action.target.endswith(STAR) and action.target[-2] != "/":  # `app.db*` is for app.db.
            by_file = self._files.touches(action._replace(target=action.target[:-1]))
        return by_path if by_file is False else by_file


class _Globs:
    def __init__(self, globs: list[str], site: Site, open_to_wildcards: list[str]) -> None:
        """A path with a wildcard or a computed part touches those in `open_to_wildcards` that it could match."""
        self._globs, self._site, self._open_to_wildcards = globs, site, open_to_wildcards

    def covers(self, action: Action) -> bool:
        if not self._globs:
            return False
        return all(self._exact(path + "/") for path in _readings(action.target, self._site, every=False))

    def touches(self, action: Action) -> bool | None:
        """Case is ignored, as it is by the file systems of macOS."""
        if not self._globs:
            return False
        paths = _readings(action.target, self._site, every=True)
        if any(self._any_case(path + "/") for path in paths):
            return True
        if action.target.isascii() or not self._open_to_wildcards:
            return False
        if len(action.target) > MAX_GLOB_CHARS:
            return None if has_glob(action.target) or UNKNOWN in action.target else False
        is_unknown = action.target.startswith(ANYWHERE)
        for path in paths:
            segments = path.lower().replace(UNKNOWN, ANY_DEPTH).split("/")[1:]
            if any(paths_overlap(ours, segments, hides_dots=not is_unknown) for ours in self._segments):
                return None if is_unknown else True
        return False

    @cached_property
    def _segments(self) -> list[list[str]]:
        return [glob.lower().split("/")[1:] for glob in self._open_to_wildcards]

    @cached_property
    def _expression(self) -> str:
        return "|".join("".join(map(_segment_expression, glob.split("/")[1:])) + "/" for glob in self._globs)

    @cached_property
    def _exact(self) -> Any:
        return _matcher(f"(?s){self._expression}")

    @cached_property
    def _any_case(self) -> Any:
        return _matcher(f"(?is){self._expression}")


def _matcher(expression: str) -> Any:
    """RE2, since a pattern with several stars could take a backtracking engine very long."""
    compiled = re2.compile(expression.encode())
    return lambda path: compiled.fullmatch(path.encode())


def spellings(written: str, site: Site, with_contents: bool) -> Iterator[str]:
    first, _, rest = written.partition("/")
    roots = {OWN_DATA: site.data, OWN_POLICY: site.policy_files, WORKSPACE: (site.workspace,), "**": ("/",)}.get(first)
    tail = as_glob(written if first == "**" else rest if roots is not None else expand_home(written))
    is_folder = (written.endswith("/") and written != "/") or (with_contents and not has_glob(tail.rpartition("/")[2]))
    for root in (site.workspace,) if roots is None else roots:
        # [id] is a set of letters and also, in many web projects, a folder's name.
        for each in dict.fromkeys((tail, tail.replace(SET_OPEN, "[").replace(SET_CLOSE, "]"))):
            for glob in _in_homes(normalise(each, root), _every_home(site)):
                yield f"{glob}/{ANY_DEPTH}" if is_folder else glob


def _every_home(site: Site) -> tuple[str, ...]:
    return (*_HOMES, site.home) if site.home not in ("", "/") else _HOMES


def _in_homes(path: str, homes: Sequence[str]) -> list[str]:
    """The path with `~` as each home. The root becomes "", so that any path is zero or more `/segment`."""
    paths = [posixpath.normpath(home + path[1:]) for home in homes] if path.startswith(HOME) else [path]
    return [each.rstrip("/") for each in paths]


@lru_cache(maxsize=256)
def _readings(path: str, site: Site, every: bool) -> tuple[str, ...]:
    """`~` is the home that the workspace is in, if it is in one. To a deny it may also be any other."""
    own = _IN_A_HOME.match(site.workspace)
    is_in_own_home = site.home not in ("", "/") and f"{site.workspace}/".startswith(f"{site.home}/")
    likely = own[1] if own else site.home if is_in_own_home else ""
    paths = _in_homes(path, (likely,) if likely and not every else _every_home(site))
    if every and SET_OPEN in path:
        paths += map(without_glob, paths[:])
    if not every and ANY_DEPTH in path:  # It may be no folder or many.
        paths = [each.replace(f"/{ANY_DEPTH}", depth) for each in paths for depth in ("", f"/{STAR}" * 9)]
    return tuple(paths)


@lru_cache(maxsize=4096)
def _segment_expression(segment: str) -> str:
    if segment == ANY_DEPTH:
        return "(?:/.*)?"
    return "/" + "".join(map(_piece_expression, pieces(segment)))


def _piece_expression(piece: str) -> str:
    if piece in (STAR, ONE):
        return f"[^/{UNKNOWN}]*" if piece == STAR else _NOT_A_MARK
    if piece[0] != SET_OPEN:
        return re2.escape(piece)  # type: ignore[no-any-return]
    members = re.sub(r"[\\\[\]^]", r"\\\g<0>", piece[1:-1].lstrip("!^"))
    return f"{_NOT_A_MARK[:-1]}{members}]" if piece[1] in "!^" else f"[{members}]"
