"""What differs between snapshots."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from checkrein.sandbox.snapshots.manifest import (
    Manifest,
    Omission,
    SavedFile,
    database_of,
    is_folder,
    parents,
    with_side_files,
)


class FileChange(msgspec.Struct, frozen=True, array_like=True):
    """None stands for an absent path."""

    before: SavedFile | None
    after: SavedFile | None

    @property
    def changes_a_file(self) -> bool:
        """False if there is only a folder, or nothing, on both sides."""
        sides = (self.before, self.after)
        return self.before != self.after and any(side is not None and not is_folder(side) for side in sides)


@dataclass
class ChangeSet:
    # A path that was changed and then changed back stays here, with equal sides.
    changes: dict[bytes, FileChange] = field(default_factory=dict)
    # Why a change may not be the run's alone. Undo reverts such a path only by force.
    doubts: dict[bytes, str] = field(default_factory=dict)
    # Saved at first and left out later, so whether they changed is not known.
    no_longer_saved: dict[bytes, SavedFile] = field(default_factory=dict)
    # What `neighbours_in` finds for those paths, as it was before.
    neighbours: dict[bytes, SavedFile] = field(default_factory=dict)
    left_out: dict[bytes, Omission] = field(default_factory=dict)
    # Left out at first and absent later, so they cannot be brought back.
    lost: dict[bytes, Omission] = field(default_factory=dict)

    def add(self, first: Manifest, last: Manifest, doubt: str = "") -> None:
        """Adds what changed in a later span of time."""
        paths = [path for path, saved in first.files.items() if last.files.get(path) != saved]
        paths += [path for path in last.files if path not in first.files and not first.omission(path)]
        for path in paths:
            self._add_path(path, first, last, doubt)
        self.neighbours = neighbours_in(first, paths) | self.neighbours
        self.left_out |= first.left_out | last.left_out
        for path, omission in first.left_out.items():
            if path not in last.files and not last.omission(path):
                self.lost[path] = omission

    def _add_path(self, path: bytes, first: Manifest, last: Manifest, doubt: str) -> None:
        earlier = self.changes.pop(path, None)
        before = earlier.before if earlier else self.no_longer_saved.pop(path, first.files.get(path))
        if not last.omission(path):
            self.changes[path] = FileChange(before, last.files.get(path))
        elif before:
            self.no_longer_saved[path] = before
        if doubt:
            self.doubts[path] = doubt
        elif earlier and first.files.get(path) not in (earlier.before, earlier.after):
            self.doubts[path] = "also changed while the run had stopped"

    @property
    def file_count(self) -> int:
        return sum(change.changes_a_file for change in self.changes.values())


def neighbours_in(manifest: Manifest, paths: Iterable[bytes]) -> dict[bytes, SavedFile]:
    """What restoring these paths may depend on: the folders above them, and the other files of a database."""
    near = {each for path in paths for each in (*parents(path), *with_side_files(database_of(path)))}
    return {path: manifest.files[path] for path in near if path in manifest.files}
