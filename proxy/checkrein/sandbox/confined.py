"""An agent's process in its sandbox, from the first placeholder to the last process."""

import os
import re
import signal
import socket
import struct
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from checkrein.core.text import printable
from checkrein.policy.actions.paths import is_within
from checkrein.policy.confinement import Access
from checkrein.sandbox.bubblewrap import Options
from checkrein.sandbox.handover import MAX_SOCKETS
from checkrein.sandbox.memory_files import open_memory_file
from checkrein.sandbox.mount_watcher import MountWatcher
from checkrein.sandbox.placeholders import Placeholders, wait_for_end_of
from checkrein.sandbox.plan import PYTHON, STUB, AgentCommand, Plan
from checkrein.sandbox.probe import NoSandboxError, agents_bubblewrap, explain_failure, find_bubblewrap

START_TIMEOUT = 60
_NOT_PROXIED = "localhost,127.0.0.1,::1"
# The terminal sends these to bubblewrap as well, and it would take the agent with it.
_TERMINAL_SIGNALS = (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGTERM)
_IGNORE_FILE = "/run/checkrein-gitignore"
_CREDENTIALS = struct.Struct("iII")


class ConfinedProcess:
    """Entering it makes the sandbox and its `listeners`. The agent does not start before `release`."""

    def __init__(self, plan: Plan, agent: AgentCommand, tell: Callable[[str], None], output: int | None = None) -> None:
        """With the descriptor `output`, the agent writes there, has no input or terminal, and is in the group `pid`."""
        self._plan, self._agent, self._tell, self._output = plan, agent, tell, output
        self._placeholders = Placeholders(plan.placeholders)
        self._environment = dict(agent.environment)
        self._received: list[int] = []
        self._agent_pid = self._first_pid = 0
        self.listeners: list[int] = []

    def __enter__(self) -> Self:
        with ExitStack() as self._undo:
            self._start()
            self._undo = self._undo.pop_all()
        return self

    def __exit__(self, *error: object) -> None:
        self._undo.close()

    @property
    def pid(self) -> int:
        return self._bubblewrap.pid

    def poll(self) -> int | None:
        return self._bubblewrap.poll()

    def release(self) -> None:
        self._channel.sendall(b".")

    def send_signal(self, number: int) -> None:
        if self._bubblewrap.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self._agent_pid, number)

    def wait(self) -> int:
        """The agent's exit code, or 128 and the signal that ended it. What it left running has ended too."""
        code = self._bubblewrap.wait()
        if first_pid := self._first_pid:
            self._first_pid = 0  # The id may be given to another process.
            wait_for_end_of(first_pid)
        return code

    def _start(self) -> None:
        program = self._trusted_bubblewrap()
        self._undo.callback(_close_all, self._received)
        self._undo.callback(self._placeholders.remove)
        self._make_placeholders()
        watcher = MountWatcher(self._plan, self._environment, self._tell)
        self._undo.callback(watcher.stop)
        options = Options(self._plan, self._agent.folder)
        self._keep_git_working(options)
        self._adjust_environment()
        self._undo.enter_context(_terminal_given_back())
        output = self._spawn(program, options)
        namespace, *self.listeners = self._receive_descriptors(output)
        self._placeholders.keep_until_end_of(self._first_pid)
        watcher.start(namespace)

    def _trusted_bubblewrap(self) -> str:
        program = find_bubblewrap(self._environment)
        for path in (os.path.abspath(program), os.path.realpath(program)):
            if self._plan.confinement.mount_at(path).access is Access.WRITABLE:
                raise agents_bubblewrap(path)
        return program

    def _make_placeholders(self) -> None:
        confinement = self._plan.confinement
        for path, error in self._placeholders.make().items():
            # What we cannot make the agent cannot make either, unless it may change the folder's mode.
            folder = next(each for each in Path(path).parents if os.path.exists(each))
            is_the_agents = folder.stat().st_uid == os.getuid() and not os.statvfs(folder).f_flag & os.ST_RDONLY
            if is_the_agents and confinement.mount_at(path).access in (Access.READ_ONLY, Access.HIDDEN):
                raise NoSandboxError(f"To protect {printable(path, 500)} it must be made first: {error.strerror}.")

    def _keep_git_working(self, options: Options) -> None:
        """git cannot add a hidden file, and must not add a placeholder."""
        confinement, repository = self._plan.confinement, self._plan.repository
        workspace = confinement.resolve(confinement.workspace)
        root = str(repository.root or workspace)
        hidden = [path for path, access, _ in self._plan.mounts if access is Access.HIDDEN]
        hidden = [path for path in hidden if is_within(path, workspace) and os.path.exists(path)]
        made = [each for each in self._placeholders.paths if confinement.mount_at(each).access is not Access.WRITABLE]
        names = [path[len(root) :] for path in (*hidden, *made) if is_within(path, root)]
        lines = os.fsencode("\n" + "".join(re.sub(r"[\\*?\[ ]", r"\\\g<0>", name) + "\n" for name in names))
        own_file = repository.ignore_file()
        if own_file and confinement.mount_at(str(own_file)).access is Access.WRITABLE:
            options.add_file(str(own_file), _read_or_empty(own_file) + lines)
        else:
            users_file = repository.users_ignore_file(self._plan.users_ignore_file)
            is_hidden = confinement.mount_at(os.path.realpath(users_file)).access is Access.HIDDEN
            options.add_file(_IGNORE_FILE, lines if is_hidden else _read_or_empty(users_file) + lines)
            self._add_git_setting(f"core.excludesFile={_IGNORE_FILE}")
        if tracked := repository.tracked(hidden):
            self._add_git_setting("add.ignoreErrors=true")
            self._tell(
                f"git tracks {tracked[0]}, which the sandbox hides. Its committed text can still be read through git, "
                "and `git add -A` and `git commit -a` will complain about it."
            )

    def _add_git_setting(self, setting: str) -> None:
        earlier = self._environment.get("GIT_CONFIG_PARAMETERS", "")
        self._environment["GIT_CONFIG_PARAMETERS"] = f"{earlier} '{setting}'".lstrip()

    def _adjust_environment(self) -> None:
        """The stub adds the forward proxy's address."""
        environment, confinement = self._environment, self._plan.confinement
        for name in ("ALL_PROXY", "all_proxy"):
            environment.pop(name, None)
        environment |= {"NO_PROXY": _NOT_PROXIED, "no_proxy": _NOT_PROXIED}
        environment.setdefault("NODE_USE_ENV_PROXY", "1")
        if confinement.mount_at(os.path.realpath(environment.get("TMPDIR", "/tmp"))).access is Access.READ_ONLY:
            environment["TMPDIR"] = "/tmp"

    def _spawn(self, program: str, options: Options) -> int:
        """Returns the file that gets bubblewrap's own errors."""
        confinement = self._plan.confinement
        self._channel, inside = socket.socketpair()
        self._undo.enter_context(self._channel)
        self._channel.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        is_detached = self._output is not None
        output, stderr, arguments = open_memory_file("bwrap-errors"), os.dup(self._output or 2), options.arguments()
        self._undo.callback(os.close, output)
        ports = ",".join(map(str, (confinement.agent_port, *confinement.ports)))
        inherited = [inside.detach(), stderr, *options.descriptors]
        stub = [PYTHON, "-I", "-S", str(STUB), str(inherited[0]), str(stderr), ports]
        unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, _TERMINAL_SIGNALS)
        try:
            self._bubblewrap = subprocess.Popen(
                [program, *arguments, "--", *stub, *self._agent.command],
                env=self._environment,
                stdin=subprocess.DEVNULL if is_detached else None,
                stdout=self._output,
                stderr=output,
                start_new_session=is_detached,
                pass_fds=inherited,
            )
            self._undo.callback(self._kill)
        except OSError as error:
            raise NoSandboxError(f"Cannot run {printable(program, 500)}: {error.strerror}.") from None
        finally:
            _close_all(inherited)
            signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)
        return output

    def _receive_descriptors(self, output: int) -> list[int]:
        self._channel.settimeout(START_TIMEOUT)
        space = socket.CMSG_SPACE(_CREDENTIALS.size) + socket.CMSG_SPACE(4 * (MAX_SOCKETS + 1))
        try:
            messages = self._channel.recvmsg(1, space, socket.MSG_CMSG_CLOEXEC)[1]
        except OSError:
            messages = []
        received = {kind: data for _, kind, data in messages}
        if socket.SCM_RIGHTS not in received:
            with suppress(subprocess.TimeoutExpired):
                self._bubblewrap.wait(1)
            raise explain_failure(os.pread(output, 2**16, 0).decode(errors="replace"))
        descriptors = list(memoryview(received[socket.SCM_RIGHTS]).cast("i"))
        self._received += descriptors
        # The kernel gives the sender's id as we see it, and the sender's parent is the sandbox's first process.
        self._agent_pid = _CREDENTIALS.unpack(received[socket.SCM_CREDENTIALS])[0]
        self._first_pid = int(Path(f"/proc/{self._agent_pid}/stat").read_bytes().rpartition(b") ")[2].split()[1])
        return descriptors

    def _kill(self) -> None:
        self._channel.close()
        self._bubblewrap.kill()
        self.wait()


@contextmanager
def _terminal_given_back() -> Iterator[None]:
    """A shell in the sandbox cannot name our process group, so it cannot give the terminal back to it as it ends."""
    try:
        was_ours = os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        was_ours = False
    try:
        yield
    finally:
        unblocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
        with suppress(OSError):
            if was_ours and not _has_members(os.tcgetpgrp(0)):
                os.tcsetpgrp(0, os.getpgrp())
        signal.pthread_sigmask(signal.SIG_SETMASK, unblocked)


def _has_members(group: int) -> bool:
    try:
        os.killpg(group, 0)
    except ProcessLookupError:
        return False
    return True


def _read_or_empty(path: Path) -> bytes:
    try:
        return path.read_bytes() if path.is_file() else b""
    except OSError:
        return b""


def _close_all(descriptors: Sequence[int]) -> None:
    for each in descriptors:
        os.close(each)
