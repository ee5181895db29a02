"""The files that a patch touches, in Codex's format or as a unified diff."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from checkrein.core.regexes import lazy_regex
from checkrein.policy.actions.marks import UNKNOWN, has_unknown
from checkrein.policy.actions.model import MAX_ACTIONS, Action, Kind, doubt
from checkrein.policy.actions.paths import expand_home, touch

# Codex trims a line before it looks for a header, so an indented one counts.
_CODEX_HEADER = lazy_regex(r"^[^\S\n]*+\*\*\* (Add File|Update File|Delete File|Move to):(.*)", re.MULTILINE)
_DIFF_HEADER = lazy_regex(
    r"^[ \t]*+(?:--- ([^\t\n]++).*+\n[ \t]*+\+\+\+ ([^\t\n]++)|\*\*\* ([^\t\n]++).*+\n[ \t]*+--- ([^\t\n]++)"
    r"|diff --git (\"?a/.{1,4096}?) (\"?b/.+)|(?:rename|copy) (?:from|to) (.+)|Index: (.+))",
    re.MULTILINE,
)
_MOST_STRIPPED = 4


def read_patch(patch: str, folder: str) -> list[Action]:
    is_codex = patch.lstrip().startswith("*** Begin Patch")
    return _checked(patch, chain(_codex(patch, folder), () if is_codex else _unified(patch, folder)))


def read_diff(diff: str, folder: str) -> list[Action]:
    """For `patch` and `git apply`, which read only unified diffs."""
    return _checked(diff, _unified(diff, folder))


def _checked(patch: str, found: Iterator[Action]) -> list[Action]:
    actions = list(islice(found, MAX_ACTIONS + 1))
    if has_unknown(patch) or len(actions) > MAX_ACTIONS:
        return [*actions, doubt("the patch is too long or is partly computed")]
    return actions or [doubt("the patch names no file")]


def _codex(patch: str, folder: str) -> Iterator[Action]:
    updated = ""
    for header, written in _CODEX_HEADER.findall(patch):
        path = expand_home(written.strip())
        if header == "Move to":
            yield from touch(Kind.DELETE, updated, folder)
            yield from touch(Kind.READ, updated, folder, implied=True)
        yield from touch(Kind.DELETE if header == "Delete File" else Kind.WRITE, path, folder)
        updated = path


def _unified(patch: str, folder: str) -> Iterator[Action]:
    for names in _DIFF_HEADER.findall(patch):
        kind = Kind.DELETE if names[1].strip() == "/dev/null" else Kind.WRITE
        for name in filter(None, map(str.strip, names)):
            path = UNKNOWN if "\\" in name else name.strip('"')
            if path == "/dev/null":
                continue
            # How many folders are stripped is up to whoever applies it.
            usual, segments = path.startswith(("a/", "b/")), path.split("/")
            for stripped in range(usual, min(len(segments), _MOST_STRIPPED)):
                yield from touch(kind, "/".join(segments[stripped:]), folder, implied=stripped != usual)
