"""Saying what snapshots lack."""

from collections.abc import Iterator, Mapping

from checkrein.sandbox.snapshots.changes import ChangeSet
from checkrein.sandbox.snapshots.manifest import Omission, abridged, shown

NAMES_IN_A_LINE = 10


def omissions_in_words(changes: ChangeSet) -> Iterator[str]:
    if changes.lost:
        yield f"Gone, and in no snapshot: {names_with_reasons(_in_words(changes.lost))}."
    left_out = {path: why for path, why in changes.left_out.items() if why is not Omission.DOT_GIT}
    if left_out := {path: why for path, why in left_out.items() if path not in changes.lost}:
        yield f"Left out of the snapshots: {names_with_reasons(_in_words(left_out))}."


def _in_words(omissions: Mapping[bytes, Omission]) -> dict[bytes, str]:
    """Build folders come last, since there can be hundreds and they matter least."""
    paths = sorted(omissions, key=lambda path: (omissions[path] is Omission.BUILD, path.count(b"/"), path))
    return {path: omissions[path].in_words for path in paths}


def names_with_reasons(reasons: Mapping[bytes, str]) -> str:
    return ", ".join(abridged([f"{shown(path)} ({reason})" for path, reason in reasons.items()], NAMES_IN_A_LINE))
