"""Starting the agent, with or without a sandbox."""

import errno
import gc
import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from checkrein.cli.exec.aws import for_a_sandbox
from checkrein.cli.exec.commands import program_name, program_position, resolve_program
from checkrein.cli.exec.session import Session
from checkrein.core.errors import SetupError
from checkrein.core.text import printable
from checkrein.policy.confinement import Access
from checkrein.sandbox.probe import find_bubblewrap
from checkrein.sandbox.terms import Terms

NOT_RUNNABLE = 127


class NotRunnableError(SetupError):
    """The agent's program could not be started."""


class AgentProcess(Protocol):
    @property
    def pid(self) -> int: ...

    def send_signal(self, number: int, /) -> None: ...

    def poll(self) -> int | None: ...

    def wait(self) -> int: ...


@contextmanager
def start_unconfined(
    session: Session, command: Sequence[str], environment: dict[str, str], output: int | None
) -> Iterator[AgentProcess]:
    session.start(_launch(command))
    try:
        agent = _spawn(command, environment, output)
        if output is None:
            _forward_signals(agent)
        yield agent
    finally:
        session.end()


def _spawn(command: Sequence[str], environment: dict[str, str], output: int | None) -> AgentProcess:
    try:
        return subprocess.Popen(
            resolve_program(command, environment),
            env=environment,
            stdin=None if output is None else subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=output is not None,
        )
    except OSError as error:
        raise NotRunnableError(f"Cannot run {printable(command[0])}: {error.strerror}.") from None


@contextmanager
def start_confined(
    session: Session,
    terms: Terms,
    command: Sequence[str],
    environment: dict[str, str],
    tell: Callable[[str], None],
    output: int | None,
) -> Iterator[AgentProcess]:
    find_bubblewrap(environment)  # The rest cannot even be imported on some systems.
    if not shutil.which(command[0], os.F_OK, os.pathsep.join(os.get_exec_path(environment))):
        raise NotRunnableError(f"Cannot run {printable(command[0])}: {os.strerror(errno.ENOENT)}.")
    from checkrein.sandbox.confined import ConfinedProcess
    from checkrein.sandbox.plan import AgentCommand, plan_sandbox

    if not gc.get_freeze_count():
        gc.freeze()  # Planning makes many objects, and each collection would go through all that was imported.
    agent = AgentCommand(command, _agent_name(command), str(Path.cwd()), environment)
    plan = plan_sandbox(terms, agent)

    def is_hidden(path: Path) -> bool:
        return plan.confinement.mount_at(str(path.resolve())).access in (Access.HIDDEN, Access.PRIVATE)

    agent = agent._replace(environment=for_a_sandbox(environment, agent.name, is_hidden))
    for warning in plan.warnings:
        tell(warning)
    if not (terms.takes_snapshots or any("reads" in rule.denied for rule in terms.rules)):
        tell("this policy hides no credentials and takes no snapshots for undo. --policy pack:coding-agent does both.")
    if any(os.environ.get(name) for name in ("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy")):
        tell("connections from the sandbox are made directly, and not through your HTTP_PROXY or HTTPS_PROXY.")
    with ConfinedProcess(plan, agent, tell, output) as process:
        session.start(_launch(command) | {"confinement": plan.confinement.model_dump(mode="json")}, process.listeners)
        try:
            if output is None:
                _forward_signals(process)
            process.release()
            yield process
        finally:
            session.end()


def _launch(command: Sequence[str]) -> dict[str, object]:
    return {"workspace": str(Path.cwd()), "agent": printable(_agent_name(command), 100)}


def _agent_name(command: Sequence[str]) -> str:
    return program_name(command[program_position(command)])


def _forward_signals(agent: AgentProcess) -> None:
    # The terminal sends Ctrl-C and Ctrl-\ to the agent as well, which may only stop its current task.
    for ignored in (signal.SIGINT, getattr(signal, "SIGQUIT", signal.SIGINT)):
        signal.signal(ignored, signal.SIG_IGN)
    for forwarded in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        signal.signal(forwarded, lambda number, frame: agent.send_signal(number))
