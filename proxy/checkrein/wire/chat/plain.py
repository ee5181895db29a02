"""Writing and reading the plainest Chat exchange, for the agent and the provider of `checkrein demo`."""

import json
import secrets
from typing import Any

from checkrein.core.calls import Call
from checkrein.core.jsontext import Json

PATH = "/v1/chat/completions"


def request(model: str, history: list[Json], tools: list[str]) -> Json:
    declared = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in tools]
    return {"model": model, "messages": history} | ({"tools": declared} if tools else {})


def system_message(text: str) -> Json:
    return {"role": "system", "content": text}


def user_message(text: str) -> Json:
    return {"role": "user", "content": text}


def result_message(call: Call, text: str) -> Json:
    return {"role": "tool", "tool_call_id": call.id, "content": text}


def reply(step: str | tuple[str, dict[str, Any]]) -> Json:
    """An answer, or a call of a tool with its arguments."""
    message: Json = {"role": "assistant", "content": step}
    if not isinstance(step, str):
        function = {"name": step[0], "arguments": json.dumps(step[1])}
        call = {"id": f"call_{secrets.token_hex(12)}", "type": "function", "function": function}
        message |= {"content": None, "tool_calls": [call]}
    choice = {"index": 0, "message": message, "finish_reason": "stop" if isinstance(step, str) else "tool_calls"}
    return {"id": f"chatcmpl-{secrets.token_hex(12)}", "object": "chat.completion", "choices": [choice]}


def read_reply(body: Json) -> tuple[Json, str, list[Call]]:
    """The message to add to the history, its text, and its calls."""
    message = body["choices"][0]["message"]
    written = message.get("tool_calls", [])
    calls = [Call.parse(call["id"], call["function"]["name"], call["function"]["arguments"]) for call in written]
    return message, message["content"] or "", calls


def read_error(body: Json) -> str:
    return str(body["error"]["message"])
