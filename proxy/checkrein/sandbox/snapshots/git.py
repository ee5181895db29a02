"""Running git on a shadow repository, with none of the user's configuration."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from checkrein.core.text import printable
from checkrein.guard.snapshots import SnapshotError

_SETTINGS = (
    f"core.excludesFile={os.devnull}",
    f"core.attributesFile={os.devnull}",
    "core.compression=1",
    "core.quotePath=false",
    "core.protectNTFS=false",  # git never checks these files out, so any name will do.
    "core.protectHFS=false",
    "fastimport.unpackLimit=0",  # One pack for a snapshot, which git syncs to the disk.
)


def find_git() -> str:
    # A relative entry of PATH could find a program that the agent wrote.
    path = os.pathsep.join(folder for folder in os.get_exec_path() if Path(folder).is_absolute())
    if not (program := shutil.which("git", path=path)):
        raise SnapshotError("Snapshots need git, which is not on PATH. Install it, or set `snapshots: false`.")
    return program


class Git:
    def __init__(self, folder: Path, lock: int) -> None:
        self._program = find_git()
        self._folder = folder
        self._lock = lock

    def run(
        self, *arguments: str, stdin: bytes = b"", variables: Mapping[str, str] | None = None, timeout: float = 600
    ) -> bytes:
        with self._start(arguments, variables or {}, subprocess.PIPE) as process:
            try:
                output, errors = process.communicate(stdin, timeout)
            except subprocess.TimeoutExpired:
                process.kill()
                raise SnapshotError(f"git {arguments[0]} did not finish in {timeout:g} s.") from None
        if process.returncode:
            raise self._failure(arguments[0], errors)
        return output

    @contextmanager
    def pipes(self, *arguments: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """git's input and output, for more data than should be held in memory."""
        with tempfile.TemporaryFile(dir=self._folder) as errors:
            process = self._start(arguments, {}, errors)
            assert process.stdin is not None
            assert process.stdout is not None
            # If git has ended early, its own message says why.
            with suppress(BrokenPipeError), process:
                yield process.stdin, process.stdout
            if process.wait():
                errors.seek(0)
                raise self._failure(arguments[0], errors.read())

    def _start(
        self, arguments: tuple[str, ...], variables: Mapping[str, str], errors: int | IO[bytes]
    ) -> subprocess.Popen[bytes]:
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(self._folder),
            "GIT_DIR": str(self._folder),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
        }
        return subprocess.Popen(
            [self._program, *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            cwd=variables.get("GIT_WORK_TREE", self._folder),
            env=environment | dict(variables),
            umask=0o077,
            pass_fds=[self._lock],  # If we are killed, the repository stays locked until git has ended too.
            start_new_session=True,  # A Ctrl-C that is meant for the agent must not fail a snapshot.
        )

    def _failure(self, command: str, errors: bytes) -> SnapshotError:
        message = printable(errors.decode(errors="replace").partition("\n")[0])
        return SnapshotError(f"git {command} failed in {self._folder}: {message or 'it was stopped'}")
