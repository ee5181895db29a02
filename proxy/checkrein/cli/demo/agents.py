"""The demo's agent loops, which know nothing of checkrein."""

import json
import re
from collections.abc import Callable

import aiohttp

from checkrein.cli.demo.scenarios import TOOLS, Scenario
from checkrein.cli.demo.transcript import say
from checkrein.core.jsontext import Json
from checkrein.core.text import printable
from checkrein.wire.chat import plain

MAX_TURNS = 20

_WRITTEN_CALL = re.compile(r"^Action: (\w+)\nAction Input: (.*)", re.MULTILINE)


async def run_agent(http: aiohttp.ClientSession, scenario: Scenario, key: str, show_log: Callable[[], None]) -> None:
    """With `instructions`, it declares no tools, and looks for calls in the reply's text."""
    say("user", scenario.task)
    history, tools = [plain.user_message(scenario.task)], list(TOOLS)
    if scenario.instructions:
        history, tools = [plain.system_message(scenario.instructions), *history], []
        say("model", " ".join(str(scenario.script(1, "")).splitlines()))
    for _ in range(MAX_TURNS):
        request, headers = plain.request("scripted", history, tools), {"authorization": f"Bearer {key}"}
        async with http.post(plain.PATH, json=request, headers=headers) as response:
            body = await response.json()
        show_log()
        if not response.ok:
            say("error", f"HTTP {response.status}: {plain.read_error(body)}", "red")
            return
        message, text, calls = plain.read_reply(body)
        history.append(message)
        if calls:
            history += [plain.result_message(call, _run_tool(call.name, call.args)) for call in calls]
        elif not tools and (written := _WRITTEN_CALL.search(text)):
            history.append(plain.user_message(f"Observation: {_run_tool(written[1], json.loads(written[2]))}"))
        else:
            say("answer", text, "green")
            return


def _run_tool(name: str, args: Json) -> str:
    result, arguments = TOOLS[name](**args), ", ".join(f"{key}={value}" for key, value in args.items())
    say("agent", f"runs {name}({arguments}) -> {printable(result, 60)}")
    return result
