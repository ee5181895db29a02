import os
import shutil
import signal
import subprocess
from contextlib import suppress
from random import Random

import pytest

from checkrein.policy.actions.model import Kind
from checkrein.policy.shell.flow import read_shell
from checkrein.policy.shell.tokens import Budget
from tests.policy.scripts import PROGRAMS, WRAPPERS, mangled, script

SCRIPTS = int(os.environ.get("DIFFERENTIAL_SCRIPTS", 600))


@pytest.fixture
def run_in_bash(tmp_path):
    """Gives the names that ran. PATH holds only stubs, and a wrapper's stub goes on to the real one."""
    real = {name: shutil.which(name) for name in WRAPPERS}
    if not all(real.values()):
        pytest.skip(f"one of {', '.join(WRAPPERS)} is not installed")
    stubs = tmp_path / "bin"
    stubs.mkdir()
    for name in (*PROGRAMS, *WRAPPERS):
        then = f'exec {real[name]} "$@"' if name in real else ""
        (stubs / name).write_text(f'#!{real["sh"]}\necho {name} >> "$LOG"\n{then}\n')
        (stubs / name).chmod(0o555)

    def run(command, number):
        folder = tmp_path / str(number)
        folder.mkdir()
        (folder / "bin").symlink_to(stubs)
        log = tmp_path / f"{number}.log"
        log.touch()
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        environment = {"PATH": str(stubs), "LOG": str(log), "HOME": str(folder)}
        with subprocess.Popen(
            [real["bash"], "--norc", "-c", "--", command], cwd=folder, env=environment, start_new_session=True, **quiet
        ) as bash:
            with suppress(subprocess.TimeoutExpired):
                bash.wait(0.5)
            with suppress(ProcessLookupError):
                os.killpg(bash.pid, signal.SIGKILL)
        return set(log.read_text().split())

    return run


@pytest.mark.parametrize(("is_mangled", "least_read"), [(False, 0.7), (True, 0.15)])
def test_bash_runs_no_command_that_was_neither_seen_nor_doubted(run_in_bash, is_mangled, least_read):
    random, missed, compared = Random(int(os.environ.get("DIFFERENTIAL_SEED", 1))), {}, 0
    for number in range(SCRIPTS):
        command = script(random, depth=3)
        # Without the one slash, no accident can spell a path outside the folder.
        command = mangled(random, command.replace("bin/", "")) if is_mangled else command
        actions = read_shell(command, "/work", Budget())
        if any(action.kind is Kind.DOUBT for action in actions):
            continue
        ran = run_in_bash(command, number)
        compared += bool(ran)
        if unseen := ran - {action.target.rpartition("/")[2] for action in actions if action.kind is Kind.RUN}:
            missed[command] = unseen

    assert missed == {}
    assert compared > SCRIPTS * least_read, "doubting everything would pass too"
