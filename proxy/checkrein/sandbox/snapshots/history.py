"""One workspace's snapshots, while no other process can use them."""

import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from checkrein.core.text import printable
from checkrein.guard.snapshots import SnapshotError
from checkrein.sandbox.snapshots.changes import ChangeSet
from checkrein.sandbox.snapshots.limits import SnapshotLimits
from checkrein.sandbox.snapshots.manifest import Manifest
from checkrein.sandbox.snapshots.repository import ShadowRepository
from checkrein.sandbox.snapshots.saving import SnapshotTaker
from checkrein.sandbox.snapshots.snapshot import GitSnapshot
from checkrein.sandbox.snapshots.timeline import SnapshotSpan


@dataclass(frozen=True)
class WorkspaceHistory:
    root: Path
    repository: ShadowRepository
    own_paths: Collection[bytes]
    limits: SnapshotLimits

    def take(self, boundary: bool, wanted: Collection[bytes] = (), of_any_size: bool = False) -> GitSnapshot:
        """A `wanted` folder is saved even if it looks like a build folder, and `of_any_size` is for wanted files."""
        taker = SnapshotTaker(self.repository, os.fsencode(self.root), self.own_paths, self.limits, wanted, of_any_size)
        return taker.take(boundary)

    def manifest(self, snapshot: str) -> Manifest:
        if not self.repository.has(snapshot):
            kept = f"{self.limits.days:g} days, and up to {self.limits.repository_bytes / 10**9:g} GB for a workspace"
            raise SnapshotError(
                f"These snapshots of {printable(str(self.root))} have been pruned, or were taken by another user or on "
                f"another machine. Snapshots are kept for {kept}."
            )
        return self.repository.manifest(snapshot)

    def changes_in(self, spans: Sequence[SnapshotSpan], of_any_size: bool = False) -> ChangeSet:
        changes = ChangeSet()
        for span in spans:
            first = self.manifest(span.first)
            last = self.manifest(span.last) if span.last else self.take(False, first.files, of_any_size).manifest
            changes.add(first, last, span.doubt)
        return changes
