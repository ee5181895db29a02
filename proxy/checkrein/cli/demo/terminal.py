"""The part of the demo that types real commands, in a home folder of its own."""

import asyncio
import os
import shlex
import shutil
import site
import sys
from collections.abc import Callable
from pathlib import Path

import click

from checkrein.cli.demo.scenarios import CODING
from checkrein.cli.demo.transcript import say
from checkrein.core.errors import SetupError
from checkrein.guard.snapshots import SnapshotError
from checkrein.sandbox.probe import NoSandboxError, try_bubblewrap
from checkrein.sandbox.snapshots.git import find_git

SANDBOX_TIMEOUT = 10

# The script names only these files, which the demo makes.
_FILES = {
    "project/clean.sh": "rm notes.txt ../thesis.txt\n",
    "project/notes.txt": "Ideas.\n",
    "thesis.txt": "Chapter one.\n",
}
# What Python needs to start. The user's keys, base URLs and settings of checkrein stay behind.
_KEPT_VARIABLES = ("PATH", "LANG", "LC_ALL", "LD_LIBRARY_PATH", "PYTHONHOME", "PYTHONPATH", "SYSTEMROOT", "TZ")


def move_home_to(home: Path) -> None:
    """The proxy keeps snapshots in the user's data folder, and the demo must leave nothing there."""
    os.environ["PYTHONUSERBASE"] = site.getuserbase()  # Where `pip install --user` may have put us.
    os.environ |= {"HOME": str(home), "XDG_DATA_HOME": str(home / ".local/share")}
    for name, text in _FILES.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text, "utf-8")
    shutil.copyfile(Path(__file__).with_name("shell_agent.py"), home / "project/agent.py")


class DemoTerminal:
    def __init__(self, home: Path, admin_port: int, token: str, show_log: Callable[[], None]) -> None:
        self._home, self._show_log = home, show_log
        kept = (*_KEPT_VARIABLES, "PYTHONUSERBASE", "HOME", "XDG_DATA_HOME")
        self._environment = {name: os.environ[name] for name in kept if name in os.environ}
        self._environment |= {"CHECKREIN_ADMIN_PORT": str(admin_port), "CHECKREIN_ADMIN_TOKEN": token}

    async def run_coding_agent(self, key: str) -> None:
        if sys.platform == "win32":
            say("note", "This part needs a POSIX shell, so it is left out.")
            return
        say("user", CODING.task)
        say("note", f"clean.sh has: {_FILES['project/clean.sh']}")
        flags = ["--sandbox"]
        try:
            await asyncio.to_thread(try_bubblewrap, self._environment, self._home, SANDBOX_TIMEOUT)
        except NoSandboxError as error:
            flags = []
            say("note", f"There is no sandbox here, so nothing will stop that script. {error.cause_and_remedy}")
        await self.type("exec", *flags, "--", sys.executable, "agent.py", CODING.task, OPENAI_API_KEY=key)
        self._show_files()
        try:
            find_git()
        except SnapshotError:
            say("note", "git is not installed, so there is no snapshot for `checkrein undo` to go back to.")
        else:
            await self.type("undo", "--yes")
            self._show_files()

    async def type(self, *arguments: str, **variables: str) -> None:
        typed = shlex.join("python" if each == sys.executable else each for each in arguments)
        click.secho(f"   $ checkrein {typed}", fg="cyan")
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "checkrein", *arguments),
            cwd=self._home / "project",
            env=self._environment | variables,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        try:
            output, _ = await process.communicate()
        finally:
            if process.returncode is None:  # After Ctrl-C.
                process.terminate()
                await process.wait()
        self._show_log()
        for line in output.decode(errors="replace").replace(str(self._home), "~").splitlines():
            click.echo(f"     {line}".rstrip())
        if process.returncode:
            raise SetupError(f"The demo ends here, since that command failed with the code {process.returncode}.")

    def _show_files(self) -> None:
        notes, thesis = ("is there" if (self._home / each).exists() else "is gone" for each in list(_FILES)[1:])
        say("files", f"notes.txt, in the workspace, {notes}. ../thesis.txt, outside it, {thesis}.")
