"""How much is saved, and for how long."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SnapshotLimits:
    file_bytes: int = 20 * 10**6
    files: int = 100_000
    snapshot_bytes: int = 10**9
    repository_bytes: int = 2 * 10**9
    total_bytes: int = 5 * 10**9
    days: float = 14
