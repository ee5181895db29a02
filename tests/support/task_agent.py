"""An agent for `checkrein eval` that starts fast. It is run as a script, with the prompt as its argument.

The variables SYSTEM and TOOLS say what it tells the model. A few prompts make it misbehave.
"""

import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

SLEEP = [sys.executable, "-c", "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); time.sleep(60)"]


def ask(messages):
    tools = json.loads(os.environ.get("TOOLS", '{"get_order": "Look up an order."}'))
    declared = [{"type": "function", "function": {"name": name, "description": text}} for name, text in tools.items()]
    body = {"model": os.environ.get("MODEL", "gpt-4o"), "messages": messages} | ({"tools": declared} if tools else {})
    headers = {"content-type": "application/json", "authorization": f"Bearer {os.environ.get('KEY', 'k')}"}
    url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as response:
        return json.load(response)["choices"][0]["message"]


def start_helpers():
    """One stays in the agent's process group and one leaves it. Their arguments name the folder, to find them by."""
    for leaves in (False, True):
        subprocess.Popen([*SLEEP, str(Path.cwd())], start_new_session=leaves)
    Path("started").touch()


def work(prompt):
    system = os.environ.get("SYSTEM", "You work in {folder}.").replace("{folder}", str(Path.cwd()))
    messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
    while True:
        messages.append(reply := ask(messages))
        calls = reply.get("tool_calls", [])
        for call in calls:
            with Path("calls").open("a") as log:
                print(call["function"]["name"], file=log)
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": "done"})
        if "\nAction:" in (reply["content"] or ""):
            messages.append({"role": "user", "content": "Observation: done"})
        elif not calls or prompt == "stop early":
            return reply["content"]


def main(prompt):
    if prompt in ("hang", "leave helpers"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        start_helpers()
    if prompt == "hang":
        time.sleep(60)
    if prompt != "ask nobody":
        print(work(prompt), flush=True)
    if prompt == "raise":
        raise RuntimeError("out of luck")
    if prompt == "die":
        os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1])
