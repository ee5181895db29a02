"""Keeping snapshots within their age and size."""

import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

from checkrein.core.periods import DAY
from checkrein.guard.snapshots import SnapshotError
from checkrein.sandbox.snapshots.limits import SnapshotLimits
from checkrein.sandbox.snapshots.repository import ShadowRepository, is_boundary, locked_repository, taken_at

MAX_PACKS = 200  # Each snapshot adds one, and git looks into all of them.
_REPOSITORY_NAME = re.compile(r"[0-9a-f]{32}")
_REMOVED_SUFFIX = ".removed"


def prune_all(folder: Path, limits: SnapshotLimits) -> None:
    """The workspaces that were saved last get their share of the space first."""
    space = limits.total_bytes
    repositories = [each for each in folder.glob("*") if _REPOSITORY_NAME.fullmatch(each.name)]
    for each in sorted(repositories, key=_last_snapshot_name, reverse=True):
        # One that is busy or damaged must not keep the others from being pruned.
        with suppress(SnapshotError, OSError), locked_repository(each, wait_seconds=0) as repository:
            space -= _prune(repository, limits.days, min(space, limits.repository_bytes))
    for removed in folder.glob(f"*{_REMOVED_SUFFIX}"):
        shutil.rmtree(removed, ignore_errors=True)


def _last_snapshot_name(repository: Path) -> str:
    return max((ref.name for ref in repository.glob("refs/snapshots/*")), default="")


def _prune(repository: ShadowRepository, days: float, max_bytes: int) -> int:
    """Returns the size that is left."""
    snapshots = repository.snapshots()
    expired = [snapshot for snapshot in snapshots if taken_at(snapshot) < time.time() - days * DAY]
    if len(expired) < len(snapshots):
        for snapshot in expired:
            repository.drop(snapshot)
        if expired or len(repository.pack_sizes()) > MAX_PACKS:
            repository.compact()
        if (size := shrink(repository, max_bytes)) <= max_bytes:
            return size
    # Renamed first, so that a kill cannot leave half of a repository in use.
    repository.folder.rename(repository.folder.with_suffix(f".{time.time_ns()}{_REMOVED_SUFFIX}"))
    return 0


def shrink(repository: ShadowRepository, max_bytes: int) -> int:
    """Drops old snapshots until the rest fit, though never the last. Returns the size that is left.

    Turns in the middle of a run go first, since undoing a whole run needs only its boundaries.
    """
    while (size := sum(repository.pack_sizes())) > max_bytes and (older := repository.snapshots()[:-1]):
        candidates = [snapshot for snapshot in older if not is_boundary(snapshot)] or older
        for snapshot in candidates[: (len(candidates) + 1) // 2]:
            repository.drop(snapshot)
        repository.compact()
    return size
