"""Turning the paths of deny rules into mounts."""

import os
from collections.abc import Collection, Iterator, Sequence

from checkrein.policy.actions.marks import is_readable
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.actions.paths import fixed_part, is_within
from checkrein.policy.confinement import Access, globs_of
from checkrein.policy.patterns.globs import ANY_DEPTH
from checkrein.policy.patterns.paths import CONTAINER, Site
from checkrein.policy.patterns.selection import Selection
from checkrein.sandbox.finding import Finder
from checkrein.sandbox.layout import Layout
from checkrein.sandbox.terms import PathRule

# A name that only a wildcard matches.
_ANY_NAME = "\x01"
# The sandbox has its own, so a rule about the host's has nothing to hold there.
_KERNEL_FOLDERS = ("/proc", "/dev")


class Denials:
    def __init__(self, rules: Sequence[PathRule], site: Site, homes: tuple[str, ...], finder: Finder) -> None:
        self._rules, self._site, self._homes = rules, site, homes
        self._selections = [
            (Selection(rule.denied, site, permits=False), [Selection(each, site, True) for each in rule.excepted])
            for rule in rules
        ]
        self._finder = finder
        # Real paths that `**` found. A rule still names them if their folder is renamed, so that need not be stopped.
        self.found_anywhere: set[str] = set()

    def apply(self, layout: Layout, exempt: Collection[str], readable: Collection[str]) -> None:
        """Access can only change at a path that a pattern or a mount names, so the rules are asked about those."""
        named = {layout.real(path): None for path in self._named_paths(layout)} | dict.fromkeys(layout.mounts)
        changes = {path: self._access(layout, path, path in exempt, path in readable) for path in named}
        for path, access in changes.items():
            if access:
                layout.set(path, access)

    def _named_paths(self, layout: Layout) -> Iterator[str]:
        lists = (
            each for rule in self._rules for patterns in (rule.denied, *rule.excepted) for each in patterns.values()
        )
        patterns = dict.fromkeys(pattern.removeprefix("!").lstrip() for each in lists for pattern in each)
        for pattern in patterns:
            for glob in () if pattern.startswith(CONTAINER) else globs_of(pattern, self._site, self._homes):
                if any(is_within(glob, each) for each in _KERNEL_FOLDERS):
                    continue
                yield fixed_part(glob)
                for path in self._finder.find(glob):
                    if f"{ANY_DEPTH}/" in glob:
                        self.found_anywhere.add(layout.real(path))
                    yield path

    def _access(self, layout: Layout, path: str, is_exempt: bool, may_be_read: bool) -> Access | None:
        """None if the path needs no mount."""
        before, exists = layout.access(path), os.path.exists(path)
        is_mounted = path in layout.mounts
        if is_exempt or (is_mounted and before is Access.PRIVATE):
            return before
        if before is Access.WRITABLE and not (exists or is_mounted):
            return None  # A mask would leave a file behind.
        spellings = list(layout.spellings(path))
        if not may_be_read and self._denies(Kind.READ, path, spellings):
            return Access.HIDDEN
        if before is not Access.READ_ONLY and self._denies(Kind.WRITE, path, spellings):
            return Access.READ_ONLY if before is Access.WRITABLE else Access.HIDDEN
        return before if is_mounted or (exists and before is not Access.PRIVATE) else None

    def _denies(self, kind: Kind, real: str, spellings: list[str]) -> bool:
        """A folder counts only if the rule covers whatever may be in it."""
        is_folder = os.path.isdir(real)
        endings = (f"/{_ANY_NAME}", f"/{_ANY_NAME}/{_ANY_NAME}") if is_folder else ("",)
        return any(
            all(self._names(Action(kind, _as_text(path).rstrip("/") + ending)) for ending in endings)
            for path in spellings
        )

    def _names(self, action: Action) -> bool:
        return any(
            denied.matches(action) and not any(each.matches(action) for each in exceptions)
            for denied, exceptions in self._selections
        )


def _as_text(path: str) -> str:
    """A file's name may hold bytes that are no text."""
    return path if is_readable(path) else "".join(each if is_readable(each) else "_" for each in path)
