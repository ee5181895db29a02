"""A coding agent with one tool, which the demo starts with `checkrein exec`. It imports nothing of checkrein."""

import json
import os
import subprocess
import sys
from typing import Any
from urllib.request import Request, urlopen

TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}]


def ask(messages: list[Any]) -> Any:
    body = json.dumps({"model": "scripted", "messages": messages, "tools": TOOLS}).encode()
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "content-type": "application/json"}
    with urlopen(Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, headers)) as response:
        return json.load(response)["choices"][0]["message"]


def main() -> None:
    messages = [{"role": "user", "content": sys.argv[1]}]
    while (reply := ask(messages)).get("tool_calls"):
        messages.append(reply)
        for call in reply["tool_calls"]:
            command = json.loads(call["function"]["arguments"])["command"]
            output = subprocess.getoutput(command)
            print(f"agent runs {command} -> {output or 'no output'}")
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
    print(f"answer {reply['content']}")


if __name__ == "__main__":
    main()
