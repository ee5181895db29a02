"""What differs between snapshots."""

from collections.abc import Iterable

import msgspec

from checkrein.sandbox.snapshots.manifest import Manifest, Omission, SavedFile, is_folder, parents


class FileChange(msgspec.Struct, frozen=True, array_like=True):
    """None stands for an absent path."""

    before: SavedFile | None
    after: SavedFile | None

    @property
    def is_of_a_file(self) -> bool:
        """False if there is only a folder, or nothing, on both sides."""
        return any(side is not None and not is_folder(side) for side in (self.before, self.after))


class ChangeSet(msgspec.Struct):
    changes: dict[bytes, FileChange] = {}
    # Changes that somebody else may have had a part in, and why we think so. Undo reverts them only by force.
    doubts: dict[bytes, str] = {}
    # Paths that were saved at first and left out later. They may have changed or not.
    lost_sight_of: dict[bytes, SavedFile] = {}
    # The folders above all those paths as they were before, in case one has to be made again.
    folders: dict[bytes, SavedFile] = {}
    left_out: dict[bytes, Omission] = {}
    # What was left out, and then removed.
    gone: dict[bytes, Omission] = {}

    def add(self, first: Manifest, last: Manifest, doubt: str = "") -> None:
        """Adds what changed in a later span of time."""
        for path in differing_paths(first, last):
            earlier = self.changes.get(path)
            before = earlier.before if earlier else first.files.get(path)
            if last.omission(path):
                self.changes.pop(path, None)
                if before:
                    self.lost_sight_of.setdefault(path, before)
            else:
                self.changes[path] = FileChange(before, last.files.get(path))
            if doubt:
                self.doubts[path] = doubt
            elif earlier and earlier.after != first.files.get(path):
                self.doubts[path] = "also changed while the agent was not running"
            for parent in parents(path):
                if is_folder(first.files.get(parent)):
                    self.folders.setdefault(parent, first.files[parent])
        self.changes = {path: change for path, change in self.changes.items() if change.before != change.after}
        self.left_out |= first.left_out | last.left_out
        for path, omission in first.left_out.items():
            if path not in last.files and not last.omission(path):
                self.gone[path] = omission

    @property
    def file_count(self) -> int:
        return sum(change.is_of_a_file for change in self.changes.values())


def differing_paths(first: Manifest, last: Manifest) -> Iterable[bytes]:
    """Without those that the first left out, since nobody knows what they were."""
    differing = [path for path, saved in first.files.items() if last.files.get(path) != saved]
    return differing + [path for path in last.files if path not in first.files and not first.omission(path)]
