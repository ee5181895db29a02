"""What the guard needs of whatever keeps snapshots."""

from collections.abc import Sequence
from typing import Protocol


class SnapshotError(Exception):
    """Its message is for the person who started the agent."""


class Snapshot(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def left_out(self) -> Sequence[str]:
        """The names of what it does not hold."""

    def covers(self, path: str, tracked_only: bool = False) -> bool:
        """Whether undo could bring back all that is at or under an absolute path, apart from `.git` folders.

        With `tracked_only`, only the files that the user's own repository tracks count.
        """


class SnapshotStore(Protocol):
    """Each method blocks, and raises SnapshotError."""

    def take(self, workspace: str, *, boundary: bool = True) -> Snapshot:
        """A `boundary` is a run's first or last, which is kept longest when space runs out."""

    def changed_files(self, workspace: str, first: str, last: str) -> int: ...

    def prune(self) -> None: ...
