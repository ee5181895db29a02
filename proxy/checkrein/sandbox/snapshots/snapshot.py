"""A snapshot that has just been taken, and what it can vouch for."""

import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from checkrein.sandbox.snapshots.manifest import Manifest, Omission, abridged, shown

MAX_NAMES_LEFT_OUT = 20


@dataclass(frozen=True)
class GitSnapshot:
    id: str
    root: Path
    manifest: Manifest
    untracked: Collection[bytes]  # The paths that are left out and under which git is known to track nothing.

    @property
    def left_out(self) -> list[str]:
        """For people. That a `.git` is not saved goes without saying."""
        paths = sorted(self._missing(), key=lambda path: (path.count(b"/"), path))
        return abridged([shown(path) for path in paths], MAX_NAMES_LEFT_OUT)

    def covers(self, path: str, tracked_only: bool = False) -> bool:
        if not Path(path).is_absolute() or "\0" in path:
            return False
        # A call may write through a link or replace it, so both of its ends count.
        target = Path(os.path.realpath(path))
        link = Path(os.path.realpath(Path(path).parent), Path(path).name)
        ends = [target, link] if target != self.root and os.path.islink(link) else [target]
        return all(end.is_relative_to(self.root) and self._holds(end, tracked_only) for end in ends)

    def _holds(self, absolute: Path, tracked_only: bool) -> bool:
        path = b"" if absolute == self.root else os.fsencode(absolute.relative_to(self.root))
        if self.manifest.omission(path):
            return False
        if path and path not in self.manifest.files:
            return not os.path.lexists(absolute)  # If it exists, it is new, or another spelling of some name.
        missing = [each for each in self._missing() if not path or each.startswith(path + b"/")]
        return all(tracked_only and each in self.untracked for each in missing)

    def _missing(self) -> list[bytes]:
        return [path for path, omission in self.manifest.left_out.items() if omission is not Omission.DOT_GIT]
