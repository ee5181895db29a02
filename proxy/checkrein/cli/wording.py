"""Wording that several commands share."""

from typing import Any

ORPHANED = "An orphaned run did not end, and no proxy is serving its store. The proxy was stopped or killed."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def changes_in_words(run: dict[str, Any], flags: str = "") -> str:
    """Empty if the run has no snapshot, or is known to have changed nothing. `flags` follow each command."""
    changed = run.get("files_changed")
    if changed == 0 or not run.get("first_snapshot"):
        return ""
    what = "files may have changed" if changed is None else f"{count(changed, 'file')} changed"
    return f"{what}. See: checkrein diff {run['id']}{flags}  Take back: checkrein undo {run['id']}{flags}"
