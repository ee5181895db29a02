"""Whether this machine can confine an agent, and if not, the cause and the remedy."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from checkrein.core.errors import SetupError
from checkrein.core.text import printable

# Kernel settings that turn user namespaces off: the value that does, and what to do about it.
_SWITCHES = {
    "user/max_user_namespaces": ("0", "User namespaces are off. Run: sudo sysctl user.max_user_namespaces=15000"),
    "kernel/unprivileged_userns_clone": (
        "0",
        "User namespaces are off. Run: sudo sysctl kernel.unprivileged_userns_clone=1",
    ),
    "kernel/apparmor_restrict_unprivileged_userns": (
        "1",
        "AppArmor keeps user namespaces from programs with no profile. Give bwrap one in /etc/apparmor.d that "
        'allows "userns", as the manual\'s page on the sandbox shows.',
    ),
}
_IN_A_CONTAINER = (
    "It needs user namespaces, which a container's defaults usually forbid. With Docker, add --security-opt for "
    "each of seccomp=unconfined, apparmor=unconfined and systempaths=unconfined."
)
# What a real sandbox asks of the kernel, and the newest option that it uses.
_TRIAL = (
    "--unshare-all --die-with-parent --cap-drop ALL --ro-bind / / --dev /dev --proc /proc --perms 0755 --dir /dev/x --"
)


class NoSandboxError(SetupError):
    def __init__(self, cause_and_remedy: str) -> None:
        super().__init__(f"The sandbox cannot be set up, so the agent was not started. {cause_and_remedy}")
        self.cause_and_remedy = cause_and_remedy


def find_bubblewrap(environment: Mapping[str, str]) -> str:
    """Whether it also works shows when it is started, since a trial would double the wait."""
    if sys.platform != "linux":
        raise NoSandboxError(
            "It needs Linux. Run checkrein in a Linux virtual machine or container, or go without --sandbox "
            'and the policy\'s "sandbox" key.'
        )
    if not (found := shutil.which("bwrap", path=os.pathsep.join(os.get_exec_path(environment)))):
        raise NoSandboxError(
            "It needs bubblewrap, and no bwrap is on the PATH. Install it, as with: sudo apt install bubblewrap"
        )
    return found


def try_bubblewrap(environment: Mapping[str, str], workspace: Path, timeout: float) -> str:
    """Makes an empty sandbox, and returns the program's path. Raises NoSandboxError."""
    program = find_bubblewrap(environment)
    paths = map(Path, (os.path.abspath(program), os.path.realpath(program)))
    if workspace != workspace.parent and any(path.is_relative_to(workspace) for path in paths):
        raise agents_bubblewrap(program)
    command = [program, *_TRIAL.split(), sys.executable, "-I", "-S", "-c", ""]
    try:
        trial = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        raise NoSandboxError(f"{printable(program, 500)} did not finish in {timeout:g} s. Install it again.") from None
    except OSError as error:
        raise NoSandboxError(f"Cannot run {printable(program, 500)}: {error.strerror}.") from None
    if trial.returncode:
        raise explain_failure(trial.stderr.decode(errors="replace"))
    return program


def agents_bubblewrap(path: str) -> NoSandboxError:
    return NoSandboxError(
        f"The bubblewrap on the PATH, {printable(path, 500)}, is where an agent can write. "
        "Remove it, and install the system's."
    )


def explain_failure(output: str, settings: Path = Path("/proc/sys")) -> NoSandboxError:
    """`output` is what bubblewrap or the stub wrote before giving up."""
    said = printable(output.strip().rpartition("\n")[2], 500).rstrip(".") or "nothing"
    return NoSandboxError(f"bubblewrap said: {said}. {_remedy(said, settings)}")


def _remedy(said: str, settings: Path) -> str:
    if "Unknown option" in said:
        return "Install bubblewrap 0.5 or later."
    if not any(word in said for word in ("namespace", "uid map", "loopback", "mount proc", "slave", "pivot_root")):
        return 'If that names a path, check it against the policy\'s deny rules and its "sandbox" key.'
    for name, (value, remedy) in _SWITCHES.items():
        with suppress(OSError):
            if (settings / name).read_text("ascii").strip() == value:
                return remedy
    return _IN_A_CONTAINER
