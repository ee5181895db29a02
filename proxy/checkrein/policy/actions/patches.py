"""The files that a patch touches, in Codex's format or as a unified diff."""

import re
from collections.abc import Iterator

from checkrein.policy.actions.marks import UNKNOWN, has_unknown
from checkrein.policy.actions.model import Action, Kind, doubt
from checkrein.policy.actions.paths import expand_home, touch

# Codex trims a line before it looks for a header, so an indented one counts.
_CODEX_HEADER = re.compile(r"^[^\S\n]*+\*\*\* (Add File|Update File|Delete File|Move to):(.*)", re.MULTILINE)
_DIFF_HEADER = re.compile(
    r"^[ \t]*+(?:--- ([^\t\n]+).*\n[ \t]*\+\+\+ ([^\t\n]+)|\*\*\* ([^\t\n]+).*\n[ \t]*--- ([^\t\n]+)"
    r"|diff --git (\"?a/.{1,4096}?) (\"?b/.+)|(?:rename|copy) (?:from|to) (.+)|Index: (.+))",
    re.MULTILINE,
)


def read_patch(patch: str, folder: str) -> list[Action]:
    is_codex = "*** Begin Patch" in patch or _CODEX_HEADER.search(patch)
    actions = list(_codex(patch, folder) if is_codex else _unified(patch, folder))
    if has_unknown(patch):
        return [*actions, doubt("part of the patch is computed")]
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
            if path.startswith(("a/", "b/")):
                yield from touch(kind, path[2:], folder)
            elif path != "/dev/null":
                yield from touch(kind, path, folder)
                # How many folders are stripped is up to whoever applies it.
                yield from touch(kind, path.partition("/")[2], folder, implied=True)
