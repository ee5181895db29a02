"""The mounts of one sandbox, from the policy, the defaults and what is on the disk. Planning changes no file."""

import glob
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from checkrein.core.errors import SetupError
from checkrein.core.text import printable
from checkrein.policy.actions.marks import HOME, is_readable
from checkrein.policy.actions.paths import is_within, parents
from checkrein.policy.confinement import Access, Confinement, Mount
from checkrein.policy.patterns.paths import Site
from checkrein.sandbox.defaults import FOLDER, Defaults
from checkrein.sandbox.denials import Denials
from checkrein.sandbox.finding import MAX_ENTRIES, Finder, names_in
from checkrein.sandbox.git import GitRepository
from checkrein.sandbox.host_sockets import host_sockets
from checkrein.sandbox.layout import Layout
from checkrein.sandbox.terms import Terms

STUB = Path(__file__).resolve().with_name("stub.py")
PYTHON = os.path.realpath(sys.executable)
FIRST_UNPRIVILEGED_PORT = 1024
MAX_PORTS = 100  # Each has two sockets, and all are passed on in one message.

_STUB_NEEDS = (os.path.realpath(sys.base_prefix), PYTHON, str(STUB))
_OUR_PROGRAM = (sys.base_prefix, sys.prefix, str(STUB.parents[1]))
_TEMPORARY_FOLDERS = ("/tmp", "/var/tmp")


class AgentCommand(NamedTuple):
    """What is to be confined."""

    command: Sequence[str]
    name: str  # Of the program behind any launchers, such as codex.
    folder: str  # Where it starts.
    environment: Mapping[str, str]


class Plan(NamedTuple):
    confinement: Confinement
    mounts: list[Mount]  # With those that the confinement leaves out, because their paths are not text.
    placeholders: dict[str, str | None]  # What must be made before it can be mounted: a file's text, or FOLDER.
    repository: GitRepository
    users_ignore_file: str  # Where git looks for it, unless its config says otherwise.
    warnings: list[str]


def plan_sandbox(terms: Terms, agent: AgentCommand) -> Plan:
    """Raises SetupError if no sandbox could keep its promises here."""
    return _Planner(terms, agent).plan()


class _Planner:
    def __init__(self, terms: Terms, agent: AgentCommand) -> None:
        self._terms, self._agent, self._layout = terms, agent, Layout()
        self._home = os.path.normpath(agent.environment.get("HOME") or "/nonexistent")
        self._workspace = terms.workspace.replace(HOME, self._home) or agent.folder
        self._homes = _home_folders(self._home)
        self._defaults = Defaults(self._workspace, self._home, agent.environment)
        self._repository = GitRepository(self._layout.real(self._workspace), agent.environment)
        self._finder = Finder(self._workspace, self._home)
        self._exempt: set[str] = set()  # Opened on purpose, so that neither a rule nor a default closes them.
        self._readable: set[str] = set()  # No rule hides them.
        self._placeholders: dict[str, str | None] = {}
        self._warnings: list[str] = []

    def plan(self) -> Plan:
        """Each step may overrule those before it."""
        self._check_ports()
        self._make_temporary_folders_private()
        self._show_what_the_agent_runs_from()
        self._open_workspace_and_caches()
        self._make_users_temporary_folders_private()
        self._open_what_is_asked_for()
        found_anywhere = self._apply_deny_rules()
        self._protect_settings_and_hooks()
        self._warn_if_not_trusted()
        self._hide_sockets()
        self._protect_own_files()
        self._layout.drop_needless()
        for path, mount in list(self._layout.mounts.items()):
            if mount.access is not Access.WRITABLE and path not in found_anywhere:
                self._layout.pin(path)
        return self._finish()

    def _check_ports(self) -> None:
        if len(self._terms.ports) > MAX_PORTS:
            raise SetupError(f"sandbox.ports may list at most {MAX_PORTS} ports.")
        for port in self._terms.ports:
            if port == self._terms.admin_port:
                raise SetupError(
                    f"sandbox.ports lists {port}, the admin port, where the agent could approve its calls."
                )
            if port < FIRST_UNPRIVILEGED_PORT:
                raise SetupError(
                    f"sandbox.ports lists {port}, and nothing in a sandbox may listen below {FIRST_UNPRIVILEGED_PORT}. "
                    "Serve it on a higher port."
                )

    def _make_temporary_folders_private(self) -> None:
        for path in self._defaults.paths("private"):
            if os.path.isdir(path):
                self._layout.set(self._layout.real(path), Access.PRIVATE)

    def _show_what_the_agent_runs_from(self) -> None:
        """Any of this may lie in a temporary folder, where it should be as readable as it would be elsewhere."""
        agent, layout = self._agent, self._layout
        search_path = os.get_exec_path(agent.environment)
        program = shutil.which(agent.command[0], path=os.pathsep.join(search_path)) if agent.command else None
        files = [each for each in agent.command if os.path.isfile(each)]
        git = [str(each) for each in (self._repository.root, self._repository.folder) if each]
        for path in (self._home, self._workspace, agent.folder, program, *search_path, *files, *git, *_OUR_PROGRAM):
            if path and os.path.exists(path := os.path.join(agent.folder, path)):
                self._show(layout.real(path))

    def _make_users_temporary_folders_private(self) -> None:
        layout = self._layout
        for name in ("TMPDIR", "XDG_RUNTIME_DIR"):
            path = self._agent.environment.get(name, "")
            if path.startswith("/") and os.path.isdir(real := layout.real(path)):
                holds_more = any(is_within(layout.real(each), real) for each in (self._home, self._workspace))
                if not (holds_more or layout.access(real) is Access.WRITABLE):
                    layout.set(real, Access.PRIVATE)

    def _show(self, real: str) -> None:
        layout = self._layout
        if (
            layout.access(real) is Access.PRIVATE
            and real not in layout.mounts
            and not real.startswith(("/dev", "/proc"))
        ):
            top = next((each for each in (real, *parents(real)) if os.path.dirname(each) in _TEMPORARY_FOLDERS), real)
            layout.set(top, Access.READ_ONLY)

    def _open_workspace_and_caches(self) -> None:
        layout = self._layout
        workspace = layout.real(self._workspace)
        if not os.path.isdir(workspace):
            raise SetupError(f"The workspace, {printable(self._workspace, 500)}, is not a folder.")
        if workspace == "/" or (workspace in layout.mounts and layout.access(workspace) is Access.PRIVATE):
            raise SetupError(f"{workspace} cannot be a sandbox's workspace. Run exec in the project's folder.")
        layout.set(workspace, Access.WRITABLE)
        for folder in self._repository.writable():
            layout.set(str(folder), Access.WRITABLE)
        search_path = os.pathsep.join(os.get_exec_path(self._agent.environment))
        for program, caches in self._defaults.caches().items():
            is_installed = shutil.which(program, path=search_path)
            for path in caches:
                if os.path.isdir(path) or (is_installed and os.path.isdir(self._home)):
                    self._open(path)

    def _open_what_is_asked_for(self) -> None:
        state = self._defaults.of_agent(self._agent.name, "state")
        for path in (*state, *map(self._defaults.absolute, self._terms.writable)):
            if real := self._open(path):
                self._exempt.add(real)
        self._exempt.update(map(self._layout.real, self._defaults.of_agent(self._agent.name, "login")))
        for path in (*_STUB_NEEDS, *map(self._defaults.absolute, self._terms.readable)):
            if os.path.exists(path) and not self._is_behind_a_doubtful_link(path):
                self._readable.add(real := self._layout.real(path))
                is_writable = self._layout.access(real) is Access.WRITABLE
                self._layout.set(real, Access.WRITABLE if is_writable else Access.READ_ONLY)

    def _open(self, path: str) -> str:
        """The real path, if it was made writable."""
        if self._is_behind_a_doubtful_link(path):
            return ""
        self._layout.set(real := self._layout.real(path), Access.WRITABLE)
        return real

    def _is_behind_a_doubtful_link(self, path: str) -> bool:
        layout = self._layout
        link = layout.replaceable_link(path)
        if link:
            self._warnings.append(
                f"{path} is not opened, since the link {link} is where an agent can write. "
                f"If it is yours, list {layout.real(path)} under sandbox in the policy."
            )
        return bool(link)

    def _apply_deny_rules(self) -> set[str]:
        layout, terms = self._layout, self._terms
        site = Site(self._workspace, self._home, tuple(terms.data), tuple(terms.policy_files))
        denials = Denials(terms.rules, site, self._homes, self._finder)
        denials.apply(layout, self._exempt, self._readable)
        if terms.baseline:
            denials.found_anywhere |= self._apply_the_baseline(terms.baseline, site)
        if layout.access("/") is Access.HIDDEN:
            for path in filter(os.path.exists, self._defaults.paths("system")):
                layout.set(layout.real(path), Access.READ_ONLY)
        if self._finder.has_missed_some:
            self._warnings.append(
                f"only the first {MAX_ENTRIES:,} files were searched for what deny rules name with **. "
                "Deeper ones are not hidden, unless a rule gives their folder."
            )
        return denials.found_anywhere

    def _apply_the_baseline(self, baseline: Terms, site: Site) -> set[str]:
        """What only the key's own policy has opened is no exception to its rules."""

        def real(paths: list[str]) -> set[str]:
            return {self._layout.real(self._defaults.absolute(each)) for each in paths}

        workspace = self._workspace if baseline.workspace else self._agent.folder
        denials = Denials(baseline.rules, site._replace(workspace=workspace), self._homes, self._finder)
        exempt = self._exempt - (real(self._terms.writable) - real(baseline.writable))
        readable = self._readable - (real(self._terms.readable) - real(baseline.readable))
        denials.apply(self._layout, exempt, readable)
        return denials.found_anywhere

    def _protect_settings_and_hooks(self) -> None:
        layout, placeholders = self._layout, self._defaults.placeholders()
        paths = [
            path for each in self._defaults.protected() for path in ([each] if "*" not in each else glob.glob(each))
        ]
        of_git = {str(path): placeholder for path, placeholder in self._repository.protected()}
        paths += of_git
        placeholders |= of_git
        if layout.access(layout.real(self._home)) is Access.WRITABLE:
            programs = (*os.get_exec_path(self._agent.environment), *_OUR_PROGRAM)
            paths += [each for each in programs if is_within(each, self._home)]
        for path in paths:
            real = layout.real(path)
            if real in self._exempt or real == layout.real(self._workspace):
                continue
            if layout.access(real) is Access.WRITABLE and (os.path.exists(real) or path in placeholders):
                layout.set(real, Access.READ_ONLY)
                self._placeholders[real] = placeholders.get(path)
            if link := layout.replaceable_link(path):
                self._warnings.append(f"{link} is a link, which the agent could replace. Only its target is protected.")
        for real in map(layout.real, self._defaults.paths("throwaway")):
            if layout.access(real) is Access.WRITABLE and real not in self._exempt:
                layout.set(real, Access.PRIVATE)

    def _warn_if_not_trusted(self) -> None:
        for path in self._defaults.of_agent(self._agent.name, "trust") if os.isatty(0) else ():
            saved = b""
            with suppress(OSError):
                saved = Path(path).read_bytes()
            is_trusted = any(os.fsencode(f'"{each}"') in saved for each in (self._workspace, *parents(self._workspace)))
            if not is_trusted and self._layout.access(self._layout.real(path)) is not Access.WRITABLE:
                self._warnings.append(
                    f"if {self._agent.name} asks whether to trust this folder, it cannot save your answer, since its "
                    "settings are read-only here. Answer it once without the sandbox."
                )

    def _hide_sockets(self) -> None:
        for path in host_sockets(self._agent.environment, self._finder.special_files()):
            if self._layout.access(path) is not Access.PRIVATE and path not in self._exempt | self._readable:
                self._layout.set(path, Access.HIDDEN)

    def _protect_own_files(self) -> None:
        layout = self._layout
        for path in (*self._terms.data, *self._terms.policy_files):
            if link := layout.replaceable_link(path):
                raise SetupError(
                    f"checkrein reaches {printable(path, 500)} through the link {printable(link, 500)}, which the "
                    f"agent could replace. Name it by its real path, {printable(layout.real(path), 500)}."
                )
        for real in map(layout.real, self._terms.policy_files):
            if layout.access(real) in (Access.WRITABLE, Access.READ_ONLY) and os.path.exists(real):
                layout.set(real, Access.READ_ONLY, is_fixed=True)
        # SQLite would play back a journal that it found beside the store.
        journals = [each.removesuffix("-wal") + "-journal" for each in self._terms.data if each.endswith("-wal")]
        for real in sorted(map(layout.real, (*self._terms.data, *journals))):
            if is_within(layout.real(self._workspace), real):
                raise SetupError(f"The workspace is inside {printable(real, 500)}, which holds checkrein's own data.")
            layout.remove_below(real)
            layout.set(real, Access.HIDDEN, is_fixed=True)
            self._placeholders[real] = "" if real.endswith(("-wal", "-shm", "-journal")) else FOLDER

    def _finish(self) -> Plan:
        layout, terms = self._layout, self._terms
        mounts = sorted(layout.mounts.values(), key=lambda mount: mount.path.split("/"))
        confinement = Confinement(
            workspace=self._workspace,
            home=self._home,
            mounts=tuple(each for each in mounts if is_readable(each.path)),
            links={link: target for link, target in layout.links.items() if is_readable(link + target)},
            ports=tuple(port for port in terms.ports if port != terms.agent_port),
            revision=terms.revision,
            homes=self._homes,
            data=tuple(terms.data),
            policy_files=tuple(terms.policy_files),
            agent_port=terms.agent_port,
            admin_port=terms.admin_port,
        )
        users_ignore_file = self._defaults.absolute("$XDG_CONFIG_HOME/git/ignore")
        warnings = list(dict.fromkeys(self._warnings))
        return Plan(confinement, mounts, self._placeholders_for(mounts), self._repository, users_ignore_file, warnings)

    def _placeholders_for(self, mounts: list[Mount]) -> dict[str, str | None]:
        layout = self._layout
        placeholders = {
            path: self._placeholders.get(path)
            for path, access, _ in mounts
            if Access.WRITABLE in (access, layout.access_around(path))
        }
        for path, text in self._defaults.expected_by(self._agent.name).items():
            folder = os.path.dirname(real := layout.real(path))
            if not layout.replaceable_link(path) and (
                text is FOLDER or folder in placeholders or os.path.isdir(folder)
            ):
                placeholders[real] = text
        return placeholders


def _home_folders(own: str) -> tuple[str, ...]:
    """To a deny rule `~` is every home. Those that we cannot enter need no mounts."""
    others = ["/root", *(f"/home/{name}" for name in sorted(names_in("/home")))]
    return tuple(dict.fromkeys([own, *(each for each in others if os.access(each, os.X_OK) and is_readable(each))]))
