"""Changes as git prints them."""

import stat
from collections.abc import Mapping, Sequence

from checkrein.sandbox.snapshots.changes import FileChange
from checkrein.sandbox.snapshots.manifest import Manifest, is_folder, parents
from checkrein.sandbox.snapshots.repository import ShadowRepository, new_snapshot_id

_EMPTY_TREE = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"  # Every repository knows it.


def git_diff(repository: ShadowRepository, changes: Mapping[bytes, FileChange], options: Sequence[str]) -> bytes:
    """Compares two trees of only these paths. In the snapshots' own trees, a file that is left out looks deleted."""
    before = {path: change.before for path, change in changes.items() if change.before and change.before.blob}
    after = {path: change.after for path, change in changes.items() if change.after and change.after.blob}
    sides = {new_snapshot_id(boundary=False): files for files in (before, after)}
    with repository.writer() as writer:
        for snapshot, files in sides.items():
            writer.commit(snapshot, Manifest(files))
    try:
        trees = [f"refs/snapshots/{snapshot}:files" if files else _EMPTY_TREE for snapshot, files in sides.items()]
        return repository.git.run("diff-tree", "-r", "--no-renames", *options, *trees)
    finally:
        for snapshot in sides:
            repository.drop(snapshot)


def beyond_a_diff(changes: Mapping[bytes, FileChange]) -> dict[bytes, str]:
    """In words, the changes that a diff omits. It has no folders, and of the permissions only the execute bit."""
    not_empty = {parent for path in changes for parent in parents(path)}
    found = {}
    for path, change in sorted(changes.items()):
        before, after = change.before, change.after
        if before and after:
            is_same_type = stat.S_IFMT(before.mode) == stat.S_IFMT(after.mode)
            if is_same_type and before.mode != after.mode and (is_folder(before) or before.git_mode == after.git_mode):
                found[path] = f"mode {stat.S_IMODE(before.mode):o} to {stat.S_IMODE(after.mode):o}"
        elif is_folder(before or after) and path not in not_empty:
            found[path] = "folder made" if after else "folder removed"
    return found
