"""The undos of a workspace. Each is written down before it starts, so that it can be finished or taken back."""

import msgspec

from checkrein.guard.snapshots import SnapshotError
from checkrein.sandbox.snapshots.changes import FileChange
from checkrein.sandbox.snapshots.manifest import SavedFile
from checkrein.sandbox.snapshots.repository import ShadowRepository

MAX_UNDOS = 20
_FILE = "undos"


class UndoRecord(msgspec.Struct):
    run: str
    turn: int  # The first turn that was undone.
    snapshots: list[str] = []  # They hold what the steps replaced.
    steps: dict[bytes, FileChange] = {}
    forced: set[bytes] = set()
    neighbours: dict[bytes, SavedFile] = {}
    is_under_way: bool = False  # It, or its redo, has started and not finished.


def read_undos(repository: ShadowRepository) -> list[UndoRecord]:
    """The oldest first, without those whose snapshots have been pruned."""
    if (content := repository.read_file(_FILE)) is None:
        return []
    try:
        records = msgspec.msgpack.decode(content, type=list[UndoRecord])
    except msgspec.DecodeError:
        raise SnapshotError(f"The list of undos is damaged. Delete {repository.folder / _FILE} to go on.") from None
    return [record for record in records if all(map(repository.has, record.snapshots))]


def write_undos(repository: ShadowRepository, records: list[UndoRecord]) -> None:
    repository.write_file(_FILE, msgspec.msgpack.encode([record for record in records if record.steps][-MAX_UNDOS:]))
