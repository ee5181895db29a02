"""The host's Unix sockets. A read-only mount does not stop a connection to one, so each needs a mask."""

import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

_VARIABLES = ("DOCKER_HOST", "CONTAINER_HOST", "SSH_AUTH_SOCK")
_COLUMNS_BEFORE_PATH = 7


def host_sockets(environment: Mapping[str, str]) -> set[str]:
    """Their real paths. The kernel lists only those of our own network namespace, so variables name some more."""
    paths = {environment.get(name, "").removeprefix("unix://") for name in _VARIABLES}
    with suppress(OSError):
        rows = (line.split(None, _COLUMNS_BEFORE_PATH) for line in Path("/proc/net/unix").read_bytes().splitlines())
        paths |= {os.fsdecode(row[-1]) for row in rows if len(row) > _COLUMNS_BEFORE_PATH}
    return {os.path.realpath(path) for path in paths if path.startswith("/") and _is_socket(path)}


def _is_socket(path: str) -> bool:
    try:
        return stat.S_ISSOCK(Path(path).stat().st_mode)
    except (OSError, ValueError):
        return False
