"""The requests that the benchmark sends, in each dialect."""

import json
from dataclasses import dataclass, replace

# Replaced in every request and reply, so that none looks like a retry of another.
NONCE = "NONCE-NONCE-NONCE-NONCE-"
CALLED_TOOL = "Bash"
COMMAND = f"cd src && grep -rn {NONCE} tests/ | head -20"
# Replaced in each piece of text by the time at which it is sent.
STAMP = "@STAMP-STAMP;"
SIDECAR_SECONDS = 0.4  # For each answer.


@dataclass(frozen=True)
class Workload:
    name: str
    turns: int = 0
    tools: int = 2
    events: int = 0  # In the reply, and none if it is not streamed.
    gap: float = 0  # Seconds between them.
    gathers: bool = False  # Replies wait after their first event until no more requests come, and so all overlap.
    scripts: int = 0  # Shell scripts that the reply calls, before the call that every reply has.
    lines: int = 1  # In each script.
    padding: int = 0  # Characters added to each line.

    @property
    def prompt(self):
        """It tells the provider how to reply, through any proxy."""
        return f"reply-as-{self.name}: find out what happened to order {NONCE}."


SMALL = Workload("small")
BURST = Workload("burst", turns=40, tools=20, events=200)
PACED = Workload("paced", turns=40, tools=20, events=200, gap=0.01)
CROWD = Workload("crowd", events=100, gap=0.1)
CROWD_IN_STEP = replace(CROWD, name="crowd_in_step", gathers=True)
PACED_IN_STEP = replace(PACED, name="paced_in_step", gathers=True)
TEN_CALLS = Workload("ten_calls", scripts=9)
# A script is read up to about 3,000 words and 1,000,000 characters. 200 of these lines are near the first limit.
MANY_SCRIPTS = Workload("many_scripts", scripts=30, lines=150)
LARGEST_SCRIPT = Workload("largest_script", scripts=1, lines=200, padding=4600)
WORKLOADS = [SMALL, BURST, PACED, CROWD, CROWD_IN_STEP, PACED_IN_STEP, TEN_CALLS, MANY_SCRIPTS, LARGEST_SCRIPT]


def scripts(workload):
    """Harmless, and all different, so that no verdict can be reused."""
    padding = ("left the depot " * workload.padding)[: workload.padding]
    for number in range(workload.scripts):
        names = (f"{NONCE}{number}-{line}" for line in range(workload.lines))
        yield "\n".join(f'grep -n "order {padding}" src/{name}.py | sort > build/found.txt' for name in names)


def tools(workload, schema_key):
    description = "Looks up one record by its number and returns every field that the caller may see. " * 3
    schema = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
    names = [CALLED_TOOL, *(f"get_record_{number}" for number in range(1, workload.tools))]
    return [{"name": name, "description": description, schema_key: schema} for name in names]


def past_calls(workload):
    """Yields an id, arguments and a result for each turn. All differ, or the history would look like a loop."""
    for turn in range(workload.turns):
        rows = (f'{turn}.{row}: parcel "{turn * 7919 + row}" left the depot and was scanned again' for row in range(72))
        yield f"call_{NONCE}{turn}", {"command": f"cat log/{turn}.txt"}, "\n".join(rows)


def chat(workload):
    messages = [{"role": "user", "content": workload.prompt}]
    for call_id, args, result in past_calls(workload):
        call = {"id": call_id, "type": "function", "function": {"name": CALLED_TOOL, "arguments": json.dumps(args)}}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call_id, "content": result})
    functions = [{"type": "function", "function": tool} for tool in tools(workload, "parameters")]
    body = {"model": "gpt-5.4", "messages": messages, "tools": functions}
    if workload.events:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    return "/v1/chat/completions", body


def responses(workload):
    items = [{"role": "user", "content": workload.prompt}]
    for call_id, args, result in past_calls(workload):
        items.append({"type": "function_call", "call_id": call_id, "name": CALLED_TOOL, "arguments": json.dumps(args)})
        items.append({"type": "function_call_output", "call_id": call_id, "output": result})
    functions = [{"type": "function", **tool} for tool in tools(workload, "parameters")]
    return "/v1/responses", {"model": "gpt-5.4", "input": items, "tools": functions, "stream": bool(workload.events)}


def messages(workload):
    history = [{"role": "user", "content": workload.prompt}]
    for call_id, args, result in past_calls(workload):
        call = {"type": "tool_use", "id": call_id, "name": CALLED_TOOL, "input": args}
        answer = {"type": "tool_result", "tool_use_id": call_id, "content": result}
        history += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [answer]}]
    return "/v1/messages", {
        "model": "claude-sonnet-4-6",
        "max_tokens": 4096,
        "messages": history,
        "tools": tools(workload, "input_schema"),
        "stream": bool(workload.events),
    }


def gemini(workload):
    contents = [{"role": "user", "parts": [{"text": workload.prompt}]}]
    for _, args, result in past_calls(workload):
        call = {"functionCall": {"name": CALLED_TOOL, "args": args}}
        answer = {"functionResponse": {"name": CALLED_TOOL, "response": {"result": result}}}
        contents += [{"role": "model", "parts": [call]}, {"role": "user", "parts": [answer]}]
    method = "streamGenerateContent?alt=sse" if workload.events else "generateContent"
    body = {"contents": contents, "tools": [{"functionDeclarations": tools(workload, "parameters")}]}
    return f"/v1beta/models/gemini-2.5-flash:{method}", body


REQUESTS = {"chat": chat, "responses": responses, "messages": messages, "gemini": gemini}


def has_the_call(reply):
    """By the end of its arguments, which the provider sends in one piece."""
    return b"head -20" in reply


def request_for(dialect, workload):
    path, body = REQUESTS[dialect](workload)
    return path, json.dumps(body).encode()
