"""The frameworks whose models write calls as text: how to run each, and what its model would write."""

import json
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from tests.support.provider import call, text
from tests.support.proxy import clean_environment

PYTHON = Path(__file__).parents[3] / ".agents/frameworks/bin/python"
PIECES = 40  # So many that each marker of a call is split across chunks.


class Outcome(NamedTuple):
    answer: str
    error: str
    ran: list[str]


class Framework(NamedTuple):
    program: str
    calling: Callable[[str, int], object]
    answering: Callable[[str], object]
    streams: bool = True


class Worker:
    """One process for all the tasks, since the frameworks take seconds to import."""

    def __init__(self, folder):
        # DSPy would fetch a list of prices.
        environment = clean_environment(folder, LITELLM_LOCAL_MODEL_COST_MAP="True", HF_HUB_OFFLINE="1")
        command = [PYTHON, "-P", Path(__file__).with_name("programs.py")]
        with (folder / "log.txt").open("w") as log:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": log}
            self._process = subprocess.Popen(command, cwd=folder, env=environment, text=True, **pipes)

    def run(self, framework, url, stream, prompt="Look after order 7.", result="shipped"):
        task = {"program": framework.program, "url": f"{url}/v1", "prompt": prompt, "stream": stream, "result": result}
        print(json.dumps(task), file=self._process.stdin, flush=True)
        return Outcome(**json.loads(self._process.stdout.readline()))

    def close(self):
        self._process.kill()
        self._process.communicate()


def written(words):
    return text(words, PIECES)


def as_python(code):
    """The closing tag is a stop, so the provider leaves it out."""
    return written(f"Thought: This is the next step.\n<code>\n{code}\n")


def as_dspy_fields(name, **args):
    calls = json.dumps({"tool_calls": [{"name": name, "args": args}]})
    return written(f"<next_thought>\nThis is the next step.\n</next_thought>\n\n<tool_calls>\n{calls}\n</tool_calls>")


FRAMEWORKS = {
    "smolagents-code": Framework(
        "code_agent",
        lambda tool, id: as_python(f"print({tool}({id}))"),
        lambda answer: as_python(f"final_answer({answer!r})"),
    ),
    "smolagents-native": Framework(
        "tool_calling_agent",
        lambda tool, id: call(tool, id=id),
        lambda answer: call("final_answer", answer=answer),
    ),
    "smolagents-json": Framework(
        "tool_calling_agent",
        lambda tool, id: written(f"Action:\n{json.dumps({'name': tool, 'arguments': {'id': id}})}"),
        lambda answer: written(f"Action:\n{json.dumps({'name': 'final_answer', 'arguments': {'answer': answer}})}"),
    ),
    "llamaindex": Framework(
        "llama_index",
        lambda tool, id: written(f'Thought: This is the next step.\nAction: {tool}\nAction Input: {{"id": {id}}}'),
        lambda answer: written(f"Thought: I can answer now.\nAnswer: {answer}"),
    ),
    "dspy": Framework(
        "dspy_react",
        lambda tool, id: as_dspy_fields(tool, id=id),
        lambda answer: as_dspy_fields("submit", answer=answer),
        streams=False,
    ),
    "autogen": Framework(
        "autogen",
        lambda tool, id: written(f"This is the next step.\n```sh\n{tool} {id}\n```\nTell me what it prints."),
        lambda answer: written(f"{answer} TERMINATE"),
    ),
}
