"""What a sandbox lets a program do, as a value: which actions the kernel refuses, and which rules it enforces."""

import posixpath
from collections.abc import Iterator
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from pydantic import BaseModel

from checkrein.core.calls import Call, Effect
from checkrein.policy.actions.marks import HOME, has_unknown, shown
from checkrein.policy.actions.model import Action, Kind
from checkrein.policy.actions.paths import SPARES_CONTENT, fixed_part, is_within, parents
from checkrein.policy.patterns.globs import ANY_DEPTH, paths_overlap
from checkrein.policy.patterns.paths import CONTAINER, CONTENT, PathPatterns, Site, spellings
from checkrein.policy.patterns.selection import KINDS_BY_KEY, PATH_KEYS
from checkrein.policy.rules import ActiveRule

# Only a rule that is for every tool names this one.
_UNNAMED_TOOL = Call("", "\0", {})
MAX_LINKS = 40


class Access(StrEnum):
    WRITABLE = "writable"
    READ_ONLY = "read-only"
    HIDDEN = "hidden"
    PRIVATE = "private"  # An empty folder of the sandbox's own, in place of the host's.


class Mount(NamedTuple):
    """Holds for its path and everything in it, except where a deeper one does."""

    path: str  # Absolute, and through no link.
    access: Access
    is_fixed: bool = False  # One of checkrein's own files, which no policy key opens.


class Confinement(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """What no mount covers is read-only."""

    workspace: str
    home: str = ""
    mounts: tuple[Mount, ...] = ()
    links: dict[str, str] = {}  # The symbolic links on the way to any mount, each with its absolute target.
    ports: tuple[int, ...] = ()  # Of the host's loopback, which are reached without a verdict.
    revision: str = ""  # Of the policy that it was made from.
    # What patterns mean here: every home folder, $CHECKREIN_DATA, $CHECKREIN_POLICY and $CHECKREIN_AGENT.
    homes: tuple[str, ...] = ()
    data: tuple[str, ...] = ()
    policy_files: tuple[str, ...] = ()
    agent_port: int = 4100
    admin_port: int = 4101

    def blocks(self, action: Action) -> str:
        """Why the kernel is sure to refuse the whole of a read, write or delete. Otherwise empty."""
        is_on_a_path = action.kind in (Kind.READ, Kind.WRITE, Kind.DELETE)
        if not is_on_a_path or action.in_container or has_unknown(action.target):
            return ""
        if action.target.startswith(HOME) and not self.home:
            return ""
        written = fixed_part(posixpath.normpath(action.target.replace(HOME, self.home, 1)))
        path = self.resolve(written)
        mount = self.mount_at(path)
        # Deleting a link does not touch its target, and the name of a hidden file can still be listed.
        if action.kind is Kind.DELETE and written in self.links:
            return ""
        if action.kind is Kind.READ and action.arguments == SPARES_CONTENT and path == mount.path:
            return ""
        if not all(_refuses(each, action.kind) for each in (mount, *self._mounts_below(path))):
            return ""
        return self._explain_block(mount, path, action.kind)

    def enforces(self, rule: ActiveRule, kind: Kind | None = None) -> bool:
        """Whether no program can do what a deny or ask rule names. With `kind`, only actions of that kind count.

        It is worked out from the mounts, so it is also right for a rule that is newer than the sandbox.
        """
        if rule.effect not in (Effect.DENY, Effect.ASK) or not (rule.enforced and rule.patterns):
            return False
        keys = {key for key, kinds in KINDS_BY_KEY.items() if kind in (None, Kind.DOUBT, *kinds)}
        return not any(key in keys for key, _ in self.gaps(rule))

    def gaps(self, rule: ActiveRule) -> Iterator[tuple[str, str]]:
        """Each key and pattern of a rule that a program could still go against."""
        for key, patterns in rule.patterns.items():
            excepted = [each[1:].lstrip() for each in patterns if each.startswith("!")]
            for pattern in patterns:
                if pattern.startswith("!"):
                    continue
                if key in PATH_KEYS:
                    holds = self._enforces_path(key, pattern, excepted)
                else:
                    holds = key == "hosts" and self._judges_connections(rule)
                if not holds:
                    yield key, pattern

    @cached_property
    def site(self) -> Site:
        return Site(
            self.workspace,
            self.home,
            self.data,
            self.policy_files,
            agent_port=self.agent_port,
            admin_port=self.admin_port,
        )

    def mount_at(self, path: str) -> Mount:
        found = (self._by_path.get(each) for each in (path, *parents(path)))
        return next(filter(None, found), Mount("/", Access.READ_ONLY))

    def resolve(self, path: str) -> str:
        """With the links that are known followed."""
        for _ in range(MAX_LINKS):
            link = next((each for each in reversed([path, *parents(path)]) if each in self.links), None)
            if link is None:
                break
            path = posixpath.normpath(self.links[link].rstrip("/") + path[len(link) :] or "/")
        return path

    def shorten(self, path: str) -> str:
        """As a policy would write it."""
        for folder, name in ((self.workspace, "."), (self.home, "~")):
            if folder not in ("", "/") and is_within(path, real := self.resolve(folder)):
                return name + shown(path[len(real) :])
        return shown(path)

    @cached_property
    def _by_path(self) -> dict[str, Mount]:
        return {mount.path: mount for mount in self.mounts}

    def _mounts_below(self, path: str) -> list[Mount]:
        return [mount for mount in self.mounts if mount.path != path and is_within(mount.path, path)]

    def _explain_block(self, mount: Mount, path: str, kind: Kind) -> str:
        is_hidden = mount.access is Access.HIDDEN
        name = self.shorten(mount.path if is_hidden else path)
        cause = f"The sandbox hides {name}." if is_hidden else f"{name} is read-only in the sandbox."
        if mount.is_fixed:
            return f"{cause} It is checkrein's own, and no policy key opens it."
        key = "sandbox.readable" if kind is Kind.READ else "sandbox.writable"
        is_protected = is_hidden or self.mount_at(posixpath.dirname(mount.path)).access is Access.WRITABLE
        # Opening a folder does not open what is protected inside it.
        what = self.shorten(mount.path) if is_protected else "it or its folder"
        return f'{cause} To allow this, add {what} to "{key}" in the policy, and start the agent again.'

    def _enforces_path(self, key: str, pattern: str, excepted: list[str]) -> bool:
        if pattern.startswith(CONTAINER):  # The container may be on another machine.
            return False
        kind = KINDS_BY_KEY[key][0]
        exceptions = PathPatterns(excepted, self.site, with_contents=False)
        for glob in globs_of(pattern, self.site, self.homes):
            written = fixed_part(glob)
            start = self.resolve(written)
            if kind is not Kind.READ and self._can_be_moved(written):
                return False
            segments = (start.rstrip("/") + glob[len(written.rstrip("/")) :]).split("/")[1:]
            for mount in (self.mount_at(start)._replace(path=start), *self._mounts_below(start)):
                inside = f"{mount.path.rstrip('/')}/{ANY_DEPTH}"
                if _refuses(mount, kind) or not paths_overlap(segments, inside.split("/")[1:], hides_dots=False):
                    continue
                if not exceptions.covers(Action(kind, inside)):
                    return False
        return True

    def _can_be_moved(self, written: str) -> bool:
        """Whether a folder or link on the way to a protected path could be renamed, and a new one made there."""
        mount = self.mount_at(self.resolve(written))
        if not _refuses(mount, Kind.WRITE):
            return False
        folders = [each for each in parents(mount.path) if each not in self._by_path]
        links = [posixpath.dirname(each) for each in self.links if is_within(written, each)]
        return any(self.mount_at(each).access is Access.WRITABLE for each in (*folders, *links))

    def _judges_connections(self, rule: ActiveRule) -> bool:
        """A connection has no tool's name or arguments, and one to an open port gets no verdict."""
        if not is_for_every_call(rule):
            return False
        open_ports = (f"{host}:{port}" for host in ("localhost", "127.0.0.1") for port in self.ports)
        return not any(rule.selection(self.site).matches(Action(Kind.FETCH, each)) for each in open_ports)


def is_for_every_call(rule: ActiveRule) -> bool:
    """Whether its patterns alone decide, whatever the tool, its arguments and the session's history."""
    written = rule.rule
    return rule.names(_UNNAMED_TOOL) and not (written.when or written.unless or written.labelled or written.has_demands)


def globs_of(pattern: str, site: Site, homes: tuple[str, ...]) -> list[str]:
    """The absolute globs that a path pattern stands for, with `~` as each of the home folders that exist."""
    bare = pattern.removeprefix(CONTENT)
    first, _, rest = bare.partition("/")
    if first in ("~", "$HOME", "${HOME}"):
        sites = [site._replace(workspace=home) for home in homes or (site.home,) if home]
        bare = f"./{rest}" if rest else "."
    else:
        sites = [site]
    with_contents = not pattern.startswith(CONTENT)
    return list(dict.fromkeys(glob or "/" for each in sites for glob in spellings(bare, each, with_contents)))


def _refuses(mount: Mount, kind: Kind) -> bool:
    return mount.access is Access.HIDDEN or (mount.access is Access.READ_ONLY and kind is not Kind.READ)
