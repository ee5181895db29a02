"""The host's Unix sockets. A read-only mount does not stop a connection to one, so each needs a mask."""

import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

_VARIABLES = ("DOCKER_HOST", "CONTAINER_HOST", "SSH_AUTH_SOCK")
_COLUMNS_BEFORE_PATH = 7


def host_sockets(environment: Mapping[str, str], candidates: Iterable[str] = ()) -> set[str]:
    """Their real paths. The kernel's list lacks those of containers, and any that were bound by a relative path."""
    paths = {environment.get(name, "").removeprefix("unix://") for name in _VARIABLES} | set(candidates)
    with suppress(OSError):
        rows = (line.split(None, _COLUMNS_BEFORE_PATH) for line in Path("/proc/net/unix").read_bytes().splitlines())
        paths |= {os.fsdecode(row[-1]) for row in rows if len(row) > _COLUMNS_BEFORE_PATH}
    return {os.path.realpath(path) for path in paths if path.startswith("/") and _is_socket(path)}


def _is_socket(path: str) -> bool:
    try:
        return stat.S_ISSOCK(Path(path).stat().st_mode)
    except (OSError, ValueError):
        return False
