"""A table of mounts that is being put together, over the host's real files."""

import os
import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from checkrein.policy.actions.paths import is_within, parents
from checkrein.policy.confinement import MAX_LINKS, Access, Mount


class Resolved(NamedTuple):
    path: str
    links: list[str]  # Those that were followed.


class Layout:
    def __init__(self) -> None:
        self.mounts = {"/": Mount("/", Access.READ_ONLY)}
        self.links: dict[str, str] = {}
        self._resolved = {"/": Resolved("/", [])}

    def resolve(self, path: str, depth: int = 0) -> Resolved:
        """A mount needs the real path, and the sandbox needs the links that lead there."""
        if path not in self._resolved:
            folder, name = posixpath.split(path)
            parent = self.resolve(folder, depth) if folder != path else self._resolved["/"]
            found = Resolved(posixpath.normpath(posixpath.join(parent.path, name)), parent.links)
            if depth < MAX_LINKS and (written := _link_text(found.path)):
                target = self.resolve(posixpath.join(parent.path, written), depth + 1)
                self.links[found.path] = posixpath.normpath(posixpath.join(parent.path, written))
                found = Resolved(target.path, [*parent.links, found.path, *target.links])
            self._resolved[path] = found
        return self._resolved[path]

    def real(self, path: str) -> str:
        return self.resolve(path).path

    def spellings(self, real: str) -> Iterator[str]:
        """A real path, and the same through each link that is known."""
        yield real
        for link in list(self.links):
            if is_within(real, target := self.real(link)):
                yield link + real[len(target) :]

    def replaceable_link(self, path: str) -> str:
        """A link on the way to a path that the agent can change, or may have made in an earlier run."""
        links = self.resolve(path).links
        return next((each for each in links if self.access_around(each) is Access.WRITABLE), "")

    def set(self, real: str, access: Access, is_fixed: bool = False) -> None:
        self.mounts[real] = Mount(real, access, is_fixed)

    def access(self, real: str) -> Access:
        return self.mounts[real].access if real in self.mounts else self.access_around(real)

    def access_around(self, real: str) -> Access:
        """What a path would get with no mount of its own."""
        return next((self.mounts[each].access for each in parents(real) if each in self.mounts), Access.READ_ONLY)

    def remove_below(self, real: str) -> None:
        self.mounts = {path: each for path, each in self.mounts.items() if path == real or not is_within(path, real)}

    def drop_needless(self) -> None:
        """Remove the mounts that change nothing, since a file cannot be renamed from one mount to another."""
        for path, mount in sorted(self.mounts.items()):
            is_needed = path == "/" or mount.is_fixed or mount.access is Access.PRIVATE
            if not is_needed and mount.access is self.access_around(path):
                del self.mounts[path]

    def pin(self, real: str) -> None:
        """Mount each writable folder above a path on itself. Otherwise one could be renamed, and made anew."""
        for folder in parents(real):
            if folder not in self.mounts and self.access(folder) is Access.WRITABLE:
                self.set(folder, Access.WRITABLE)


def _link_text(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""
