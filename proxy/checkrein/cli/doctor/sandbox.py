"""Whether the programs behind the sandbox and snapshots are there, and run."""

import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from checkrein.cli.doctor.findings import Diagnosis, ok, problem, warning
from checkrein.cli.doctor.network import TIMEOUT
from checkrein.cli.doctor.setup import Setup
from checkrein.cli.doctor.store import why_not_writable
from checkrein.guard.snapshots import SnapshotError
from checkrein.sandbox.probe import NoSandboxError, try_bubblewrap
from checkrein.sandbox.snapshots.git import find_git
from checkrein.server.data_folder import data_folder


def check_sandbox(setup: Setup) -> Iterator[Diagnosis]:
    try:
        yield ok(f"{try_bubblewrap(os.environ, Path.cwd(), TIMEOUT)} can make a sandbox.")
    except NoSandboxError as error:
        is_needed = setup.wants_sandbox or ((policy := setup.policy_in_use) and policy.settings.sandbox is not None)
        yield (problem if is_needed else warning)(f"`exec --sandbox` cannot run. {error.cause_and_remedy}")


def check_snapshots(setup: Setup) -> Iterator[Diagnosis]:
    if not (cause := _why_no_snapshots()):
        yield ok(f"{find_git()} runs, so `diff` and `undo` work under a policy with snapshots.")
    else:
        yield (problem if (policy := setup.policy_in_use) and policy.settings.snapshots else warning)(cause)


def _why_no_snapshots() -> str:
    try:
        git = find_git()
        subprocess.run([git, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT, check=True)
    except SnapshotError as error:
        return str(error)
    except (OSError, subprocess.SubprocessError):
        return f"Snapshots need git, and {git} does not run. Install it again, or set `snapshots: false`."
    cause = why_not_writable(data_folder() / "snapshots" / "any")
    return cause and f"Snapshots cannot be saved: {cause}. Mend that, or set `snapshots: false`."
