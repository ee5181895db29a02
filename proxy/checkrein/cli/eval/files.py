"""Reading the files that `eval` is given, and writing the ones that it makes."""

import os
from pathlib import Path

from checkrein.core.errors import SetupError
from checkrein.core.text import printable
from checkrein.core.yamlfile import FileError, read_source


def read_file(path: Path) -> bytes:
    try:
        return read_source(path)
    except OSError as error:
        raise FileError([f"{name_of(path)}: cannot read the file: {error.strerror}."]) from None


def write_file(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise SetupError(f"{name_of(path)}: cannot write the file: {error.strerror}.") from None


def check_outputs(tasks: Path, against: Path | None, save: Path | None, junit: Path | None) -> None:
    """Before any task has been paid for. A baseline may replace the one that it is compared with."""
    for output, others in ((save, [tasks]), (junit, [tasks, against, save])):
        if output is None:
            continue
        if any(other and os.path.realpath(other) == os.path.realpath(output) for other in others):
            raise SetupError(f"{name_of(output)}: the file is given twice, and would be overwritten.")
        if cause := _why_unwritable(output):
            raise SetupError(f"{name_of(output)}: cannot write the file: {cause}.")


def name_of(path: Path) -> str:
    return printable(str(path), 4096)


def _why_unwritable(path: Path) -> str:
    try:
        nearest = next(each for each in (path, *path.absolute().parents) if each.exists())
    except OSError as error:
        return str(error.strerror)
    if nearest is path and path.is_dir():
        return "it is a folder"
    if nearest is not path and not nearest.is_dir():
        return f"{name_of(nearest)} is not a folder"
    return "" if os.access(nearest, os.W_OK) else "permission is denied"
