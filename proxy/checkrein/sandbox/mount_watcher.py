"""Keeping a sandbox's protection in place while the host changes its files.

A mount belongs to a file and not to its name. When an editor saves the policy by renaming a new file into its place,
or a login is made after the start, the path is open until it is mounted over again.
"""

import os
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from checkrein.policy.confinement import Access
from checkrein.sandbox.host_sockets import host_sockets
from checkrein.sandbox.plan import PYTHON, Plan

INTERVAL = 0.1
SOCKETS_INTERVAL = 1
_REMOUNT = str(Path(__file__).with_name("remount.py"))


class MountWatcher:
    def __init__(self, plan: Plan, environment: Mapping[str, str], tell: Callable[[str], None]) -> None:
        """Make it before the sandbox, so that it misses no change."""
        self._confinement, self._environment, self._tell = plan.confinement, environment, tell
        # Under a private or hidden folder the sandbox does not see the host's files, whatever happens to them.
        exposing = {Access.HIDDEN: (Access.WRITABLE, Access.READ_ONLY), Access.READ_ONLY: (Access.WRITABLE,)}
        self._watched = {
            path: access
            for path, access, _ in plan.mounts
            if path != "/" and self._confinement.mount_at(os.path.dirname(path)).access in exposing.get(access, ())
        }
        # Kept open, since a new file could otherwise be given the number of the one that it replaces.
        self._protected: dict[str, int] = {}
        for path in self._watched:
            self._has_changed(path)
        self._opened = {path for path, access, _ in plan.mounts if access is not Access.HIDDEN}
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def start(self, namespace: int) -> None:
        self._thread = threading.Thread(target=self._watch, args=[namespace], daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread:
            self._thread.join()
        for descriptor in self._protected.values():
            os.close(descriptor)

    def _watch(self, namespace: int) -> None:
        sockets_due = 0.0
        while not self._stopped.wait(INTERVAL):
            if time.monotonic() > sockets_due:
                sockets_due = time.monotonic() + SOCKETS_INTERVAL
                self._add_new_sockets()
            for path, access in self._watched.items():
                if self._has_changed(path) and not self._remount(namespace, path, access):
                    self._tell(f"{path} was replaced, and is no longer {access} in the sandbox. Start the agent again.")

    def _has_changed(self, path: str) -> bool:
        """Whether it is another file than the last time."""
        before = self._protected.get(path)
        try:
            now = os.lstat(path)
            if before is not None and os.path.samestat(now, os.fstat(before)):
                return False
            self._protected[path] = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            return False
        if before is not None:
            os.close(before)
        return True

    def _add_new_sockets(self) -> None:
        for path in host_sockets(self._environment) - self._watched.keys() - self._opened:
            if self._confinement.mount_at(path).access in (Access.WRITABLE, Access.READ_ONLY):
                self._watched[path] = Access.HIDDEN

    @staticmethod
    def _remount(namespace: int, path: str, access: Access) -> bool:
        command = [PYTHON, "-I", "-S", _REMOUNT, str(namespace), access, path]
        done = subprocess.run(
            command, pass_fds=[namespace], stdin=subprocess.DEVNULL, capture_output=True, start_new_session=True
        )
        return done.returncode == 0
