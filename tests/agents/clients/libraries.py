"""The Python clients: the loops of `tests.support.agents`, with a real shell and a sub-agent for tools."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from pkgutil import resolve_name
from unittest import mock

from tests.support.provider import call

from .client import Client, Outcome

ROOT = Path(__file__).parents[3]
AS_A_PROGRAM = """
import pkgutil, sys
print(pkgutil.resolve_name(sys.argv[1])(None, "dummy", streams=True).run(sys.argv[2]))
"""


class Library(Client):
    """Runs in the tests' own process, since importing one takes longer than all its cases."""

    def __init__(self, folder, title, loop, streams):
        super().__init__(folder)
        self.title, self._loop, self._streams = title, f"tests.support.agents.{loop}", streams
        self.environment["PYTHONPATH"] = str(ROOT)
        self._agent = None

    def point_at(self, url):
        super().point_at(url)
        self._agent = self._new_agent()

    def run(self, prompt):
        try:
            return Outcome(0, self._agent.run(prompt))
        except Exception as error:
            return Outcome(1, f"{type(error).__name__}: {error}")

    resume = run

    def command(self, prompt):
        return [sys.executable, "-c", AS_A_PROGRAM, self._loop, prompt]

    def shell(self, command):
        return call("bash", command=command)

    def delegate(self, task):
        return [call("delegate", task=task)]

    def close(self):
        if self._agent:
            self._agent.close()

    def _new_agent(self):
        def bash(command: str):
            options = {"cwd": self.workspace, "env": self.environment, "timeout": 30, "text": True}
            return subprocess.check_output(["sh", "-c", command], **options) or "No output."

        def delegate(task: str):
            with ThreadPoolExecutor(1) as pool:  # This thread may be running an event loop.
                return pool.submit(self._run_sub_agent, task).result()

        with mock.patch.dict(os.environ, self.environment):
            agent = resolve_name(self._loop)(None, "dummy", self._streams)
        agent.tools = {"bash": bash, "delegate": delegate}
        return agent

    def _run_sub_agent(self, task):
        with closing(self._new_agent()) as agent:
            return agent.run(task)
