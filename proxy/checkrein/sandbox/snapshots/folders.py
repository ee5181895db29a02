"""Reaching into a workspace without following a link, even while something else changes it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

# Undo writes a file under this name and then renames it. One that a kill has left behind is never saved.
TEMPORARY_NAME = b".checkrein-restoring"


def open_subfolder(parent: int | None, name: bytes) -> int:
    return os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)


@contextmanager
def open_folder(root: bytes, path: bytes) -> Iterator[int]:
    """A descriptor of the folder at `path`. Raises OSError if any step of the way is a link."""
    folder = open_subfolder(None, root)
    try:
        for name in path.split(b"/") if path else ():
            parent, folder = folder, open_subfolder(folder, name)
            os.close(parent)
        yield folder
    finally:
        os.close(folder)
