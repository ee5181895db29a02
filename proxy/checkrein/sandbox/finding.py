"""Finding the files that a glob names, within a bound on the work, since the agent waits for it."""

import fnmatch
import glob as globbing
import os
import re
from collections import defaultdict, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from checkrein.policy.actions.marks import has_glob, shown
from checkrein.policy.actions.paths import is_within
from checkrein.policy.patterns.globs import ANY_DEPTH

MAX_ENTRIES = 30_000
MAX_ENTRIES_NEARBY = 2_000
_NOT_SEARCHED = frozenset({".git", "node_modules", "site-packages", "__pycache__"})

Index = dict[str, list[str]]  # Paths, by their last name.


class Finder:
    """`**` searches the workspace, and only the upper levels of what is around it."""

    def __init__(self, workspace: str, home: str) -> None:
        self._workspace, self._home = workspace, home
        self._indexes: dict[str, Index] = {}
        self._special_files: list[str] = []
        self.has_missed_some = False  # The workspace was too large to search.

    def find(self, glob: str) -> Iterator[str]:
        """A path with no wildcard is given whether or not it exists. `folder/**` gives the folder."""
        segments = glob.split("/")[1:]
        while segments and segments[-1] == ANY_DEPTH:
            segments.pop()
        paths = self._expand("/", segments)
        return filter(os.path.lexists, paths) if any(map(has_glob, segments)) else paths

    def special_files(self) -> list[str]:
        """Whatever is no file, folder or link, in the workspace and around it."""
        self._indexes_below("/")
        return self._special_files

    def _expand(self, folder: str, segments: list[str]) -> Iterator[str]:
        if not segments:
            yield folder
            return
        first, *rest = segments
        if first == ANY_DEPTH and rest[0] == ANY_DEPTH:
            found = [folder]
        elif first == ANY_DEPTH:
            wanted, indexes = rest.pop(0), self._indexes_below(folder)
            found = [path for index in indexes for name in _matching(wanted, index) for path in index[name]]
        elif has_glob(first):
            found = [_join(folder, name) for name in _matching(first, names_in(folder))]
        else:
            found = [_join(folder, first)]
        for path in found:
            yield from self._expand(path, rest)

    def _indexes_below(self, folder: str) -> list[Index]:
        is_around = folder != self._workspace and is_within(self._workspace, folder)
        if folder not in self._indexes:
            index = self._indexes[folder] = defaultdict(list)
            if is_around:
                for nearby in dict.fromkeys((self._home, str(Path(self._workspace).parent), folder)):
                    if is_within(nearby, folder) and nearby not in ("/", self._workspace):
                        self._search(nearby, index, MAX_ENTRIES_NEARBY)
            elif not self._search(folder, index, MAX_ENTRIES):
                self.has_missed_some = True
        return [self._indexes[folder], *(self._indexes_below(self._workspace) if is_around else ())]

    def _search(self, root: str, index: Index, budget: int) -> bool:
        """Level by level. False if the budget ran out."""
        pending = deque([root])
        while pending:
            with suppress(OSError), os.scandir(pending.popleft()) as entries:
                for entry in entries:
                    if (budget := budget - 1) < 0:
                        return False
                    name, path = entry.name, entry.path
                    index[name].append(path)
                    if entry.is_file(follow_symlinks=False) or entry.is_symlink():
                        continue
                    if not entry.is_dir():
                        self._special_files.append(path)
                    elif name not in _NOT_SEARCHED and path != self._workspace:
                        pending.append(path)
        return True


def names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _matching(segment: str, names: Collection[str]) -> list[str]:
    if not has_glob(segment):
        return [segment] if segment in names else []
    written = shown("".join(map(globbing.escape, segment))).replace("[^", "[!")
    return list(filter(re.compile(fnmatch.translate(written)).match, names))


def _join(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}"
