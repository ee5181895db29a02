"""Files and folders that exist only so that something can be mounted on them, for as long as a sandbox needs that.

Removing one would undo the mount in every sandbox, so each holds a shared lock on it and the last one removes it.
Their mode marks them, by which a later sandbox also removes those that a power cut left.
"""

import fcntl
import json
import os
import stat
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

FILE_MODE = stat.S_IFREG | stat.S_ISVTX | 0o600
FOLDER_MODE = stat.S_IFDIR | stat.S_ISVTX | 0o700
_ATTEMPTS = 5
# Python is started only if our end of the pipe closes first, as when we are killed.
_WAIT_THEN_RUN = 'read -r sandbox; read -r _; exec "$@" "$sandbox"'


class Placeholders:
    def __init__(self, wanted: Mapping[str, str | None]) -> None:
        """For each path, a file's text or None for a folder. Those that exist are left as they are."""
        self._wanted = dict(wanted)
        self._held: dict[str, int] = {}
        self._cleaner: subprocess.Popen[bytes] | None = None

    @property
    def paths(self) -> list[str]:
        return list(self._held)

    def make(self) -> dict[str, OSError]:
        """Returns those that could not be made."""
        self._start_cleaner()
        failed = {}
        for path, text in self._wanted.items():
            try:
                for folder in reversed(Path(path).parents):
                    self._hold(str(folder), None)
                self._hold(path, text)
            except OSError as error:
                failed[path] = error
        return failed

    def keep_until_end_of(self, process: int) -> None:
        if self._cleaner and self._cleaner.stdin:
            os.write(self._cleaner.stdin.fileno(), b"%d\n" % process)

    def remove(self) -> None:
        for path, descriptor in reversed(self._held.items()):
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_UN)
                _remove_if_unused(path, self._wanted.get(path))
            os.close(descriptor)
        self._held = {}
        if self._cleaner:
            with self._cleaner:
                self._cleaner.kill()

    def _hold(self, path: str, text: str | None) -> None:
        for _ in range(0 if path in self._held else _ATTEMPTS):
            if not os.path.lexists(path):
                with suppress(FileExistsError):
                    _create(Path(path), text)
            elif not _is_marked(path):
                return
            with suppress(FileNotFoundError):  # Another sandbox has just ended.
                descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
                fcntl.flock(descriptor, fcntl.LOCK_SH)
                if os.fstat(descriptor).st_nlink:
                    self._held[path] = descriptor
                    return
                os.close(descriptor)

    def _start_cleaner(self) -> None:
        command = [sys.executable, "-I", "-S", __file__, json.dumps(self._wanted)]
        self._cleaner = subprocess.Popen(
            ["/bin/sh", "-c", _WAIT_THEN_RUN, "checkrein-cleaner", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )


def wait_for_end_of(process: int) -> None:
    """The first process of a sandbox ends only when all the others have. It is not our child, so we must ask."""
    with suppress(OSError):
        while Path(f"/proc/{process}/stat").read_bytes().rpartition(b") ")[2][:1] not in b"ZX":
            time.sleep(0.002)


def _create(path: Path, text: str | None) -> None:
    if text is None:
        path.mkdir(stat.S_IMODE(FOLDER_MODE))
        return
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, stat.S_IMODE(FILE_MODE)), "wb") as file:
        file.write(text.encode())


def _is_marked(path: str) -> bool:
    try:
        return os.lstat(path).st_mode & ~stat.S_ISGID in (FILE_MODE, FOLDER_MODE)
    except OSError:
        return False


def _remove_if_unused(path: str, text: str | None) -> None:
    """One that somebody has filled is kept, as an ordinary file or folder."""
    if os.path.realpath(path) != path:
        return
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        mode = os.fstat(descriptor).st_mode
        if stat.S_ISDIR(mode) and not os.listdir(descriptor):
            Path(path).rmdir()
        elif stat.S_ISREG(mode) and text is not None and os.read(descriptor, len(text) + 1) == text.encode():
            Path(path).unlink()
        else:
            os.fchmod(descriptor, stat.S_IMODE(mode) & ~stat.S_ISVTX)
    finally:
        os.close(descriptor)


def _clean_up_after_a_kill(wanted: dict[str, str | None], process: str) -> None:
    if process:
        wait_for_end_of(int(process))
    paths = {str(each) for path in wanted for each in (path, *Path(path).parents)}
    for path in filter(_is_marked, sorted(paths, reverse=True)):
        with suppress(OSError):
            _remove_if_unused(path, wanted.get(path))


if __name__ == "__main__":
    _clean_up_after_a_kill(json.loads(sys.argv[1]), sys.argv[2])
