"""What the tests ask of any client."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from tempfile import TemporaryFile
from typing import NamedTuple

from tests.agents.manual import exports
from tests.support.aws import NO_AWS_LOOKUPS
from tests.support.proxy import TOKEN

PATIENCE = 300
DUMMY_KEYS = dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"], "dummy")


class Outcome(NamedTuple):
    code: int
    shown: str


class Client:
    """Has a home and a workspace of its own, and nothing of the developer's environment.

    `run(prompt)` starts a conversation and `resume(prompt)` continues it. `shell(command)` and `delegate(task)` give
    what a model replies to make this client run a command or start a sub-agent.
    """

    title: str  # Its name in a heading of docs/guides.
    tells_session = False
    side_requests = 0  # Made at the start of a conversation.

    def __init__(self, folder):
        self.home, self.workspace, temporary = (folder / name for name in ("home", "workspace", "tmp"))
        for each in (self.home, self.workspace, temporary):
            each.mkdir()
        self.environment = DUMMY_KEYS | {"HOME": str(self.home), "TMPDIR": str(temporary), "PATH": os.defpath}
        self.environment |= {"LANG": "C.UTF-8", "NO_COLOR": "1"} | NO_AWS_LOOKUPS

    def side_reply(self, request):
        """What a model says to a request for a title, a summary or the like. None for any other request."""
        return

    def report(self, text):
        """The reply that ends a sub-agent's work."""
        return text

    def point_at(self, url):
        self.environment |= exports(self.title, url)

    def run_under_exec(self, proxy, prompt, launcher=()):
        admin = {"CHECKREIN_ADMIN_PORT": proxy.admin_url.rpartition(":")[2], "CHECKREIN_ADMIN_TOKEN": TOKEN}
        return self.spawn([sys.executable, "-m", "checkrein", "exec", "--", *launcher, *self.command(prompt)], admin)

    def spawn(self, command, variables=None):
        environment = self.environment | (variables or {})
        # A file, since a helper that outlives the agent would keep a pipe open.
        with TemporaryFile("w+", encoding="utf-8") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            process = subprocess.Popen(command, cwd=self.workspace, env=environment, start_new_session=True, **streams)
            try:
                process.wait(PATIENCE)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                output.seek(0)
                print(shown := output.read())
        return Outcome(process.returncode, shown)

    def files(self):
        return sorted(path.name for path in self.workspace.iterdir() if not path.name.startswith("."))

    def close(self):
        pass
