"""Wording that several commands share."""

import shlex
from typing import Any

from checkrein.core.figures import count
from checkrein.core.text import printable

ORPHANED = "An orphaned run did not end, and no proxy is serving its store. The proxy was stopped or killed."


def store_flag(store: str | None) -> str:
    """For a command that is suggested. A database's address is left out, since it may have a password in it."""
    if not store:
        return ""
    return f" --store {'URL' if '://' in store else printable(shlex.quote(store), 4096)}"


def changes_in_words(run: dict[str, Any], flags: str = "") -> str:
    """Empty if the run has no snapshot, or is known to have changed nothing. `flags` follow each command."""
    changed = run.get("files_changed")
    if changed == 0 or not run.get("first_snapshot"):
        return ""
    what = "files may have changed" if changed is None else f"{count(changed, 'file')} changed"
    return f"{what}. See: checkrein diff {run['id']}{flags}  Take back: checkrein undo {run['id']}{flags}"
