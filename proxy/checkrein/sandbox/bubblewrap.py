"""A plan as bubblewrap's options. None is newer than its version 0.5."""

import os
import platform
from collections.abc import Iterator
from contextlib import suppress

from checkrein.policy.actions.paths import is_within, parents
from checkrein.policy.confinement import Access, Mount
from checkrein.sandbox import seccomp
from checkrein.sandbox.memory_files import open_memory_file
from checkrein.sandbox.plan import Plan

# Each entry of a rebuilt folder is a mount, and mounts are most of what a start costs.
MAX_REBUILT_ENTRIES = 100


class Options:
    """`descriptors` are files in memory that bubblewrap must inherit, and the caller must close."""

    def __init__(self, plan: Plan, folder: str) -> None:
        self._plan, self._access = plan, {mount.path: mount.access for mount in plan.mounts}
        self._rebuilt = self._folders_to_rebuild()
        self._sealed: list[str] = []  # Made read-only at the end, when nothing more is mounted in them.
        self.descriptors: list[int] = []
        self._words = [*self._isolation(), *self._mounts(), *self._links(), "--chdir", folder]

    def add_file(self, path: str, content: bytes) -> None:
        """In place of the host's. What the agent writes to it is thrown away."""
        self._words += ["--bind-data", self._in_memory(content), path]

    def arguments(self) -> list[str]:
        """Through a file, so that `ps` shows the agent's command and not pages of mounts."""
        words = [*self._words, *(word for path in self._sealed for word in ("--remount-ro", path))]
        return ["--args", self._in_memory(b"".join(os.fsencode(word) + b"\0" for word in words))]

    def _isolation(self) -> Iterator[str]:
        yield from ("--unshare-user-try", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts")
        yield from ("--unshare-cgroup-try", "--die-with-parent", "--cap-drop", "ALL")
        if platform.machine() in seccomp.MACHINES:
            yield from ("--seccomp", self._in_memory(seccomp.terminal_filter()))
        else:
            yield "--new-session"  # As safe, but the agent loses /dev/tty and Ctrl-C.

    def _mounts(self) -> Iterator[str]:
        rebuilt = [Mount(each, Access.READ_ONLY) for each in self._rebuilt if each not in self._access]
        for mount in sorted([*self._plan.mounts, *rebuilt], key=lambda each: each.path.split("/")):
            path, around = mount.path, self._access_around(mount.path)
            if path in self._rebuilt:
                yield from self._rebuild(path)
            elif mount.access is Access.PRIVATE:
                yield from ({"/dev": "--dev", "/proc": "--proc"}.get(path, "--tmpfs"), path)
            elif mount.access is Access.HIDDEN:
                yield from self._hide(path, around)
            elif mount.access is Access.WRITABLE:
                yield from ("--dev-bind-try" if is_within(path, "/dev") else "--bind-try", path, path)
            elif around is not Access.READ_ONLY and os.path.exists(path):
                yield from ("--ro-bind", path, path)

    def _hide(self, path: str, around: Access | None) -> Iterator[str]:
        exists = os.path.exists(path)
        if around is Access.HIDDEN or not (exists or around is Access.PRIVATE):
            return
        if exists and not os.path.isdir(path):
            # Devices do not work on this mount, so opening it is refused. An empty file would pass for the real one.
            yield from ("--ro-bind", os.devnull, path)
            return
        self._sealed.append(path)
        if path != "/":
            has_openings = any(each != path and is_within(each, path) for each in self._visible_paths())
            yield from ("--perms", "0111" if has_openings else "0000", "--tmpfs", path)

    def _folders_to_rebuild(self) -> dict[str, list[str]]:
        """The read-only folders that hold a hidden file, with their entries.

        A mask falls off when the host renames a new file into its place, which is how most programs save a login.
        A copy of the folder, with a mount for each entry, never gets the new file. The user's own come first.
        """
        folders: dict[str, list[str]] = {}
        home = self._plan.confinement.resolve(self._plan.confinement.home)
        for path, access in sorted(self._access.items(), key=lambda each: not is_within(each[0], home)):
            folder = os.path.dirname(path)
            if access is not Access.HIDDEN or folder in (*folders, "/", "/etc") or not os.path.isfile(path):
                continue
            with suppress(OSError):
                names = os.listdir(folder) if self._access_around(path) is Access.READ_ONLY else []
                if names and len(names) + sum(map(len, folders.values())) <= MAX_REBUILT_ENTRIES:
                    folders[folder] = names
        return folders

    def _rebuild(self, folder: str) -> Iterator[str]:
        self._sealed.append(folder)
        yield from ("--perms", f"{os.stat(folder).st_mode & 0o777:04o}", "--tmpfs", folder)
        for path in (f"{folder}/{name}" for name in self._rebuilt[folder]):
            if os.path.islink(path):
                yield from ("--symlink", os.readlink(path), path)
            elif self._access.get(path, Access.READ_ONLY) is Access.READ_ONLY and path not in self._rebuilt:
                yield from ("--ro-bind-try", path, path)

    def _links(self) -> Iterator[str]:
        """Those that lie in a folder that the sandbox replaces, and lead to something that it shows."""
        confinement = self._plan.confinement
        for link, target in confinement.links.items():
            is_replaced = self._access_around(link) in (Access.PRIVATE, Access.HIDDEN)
            is_shown = confinement.mount_at(confinement.resolve(link)).access is not Access.HIDDEN
            if is_replaced and is_shown and not link.startswith(("/dev/", "/proc/")):
                yield from ("--symlink", target, link)

    def _visible_paths(self) -> Iterator[str]:
        return (path for path, access in self._access.items() if access is not Access.HIDDEN)

    def _access_around(self, path: str) -> Access | None:
        return next((self._access[each] for each in parents(path) if each in self._access), None)

    def _in_memory(self, content: bytes) -> str:
        self.descriptors.append(descriptor := open_memory_file("checkrein"))
        os.pwrite(descriptor, content, 0)
        return str(descriptor)
