"""Ollama's /api/chat. The real one takes any history, and this one is as strict as the other providers."""

from ..encoding import json_bytes
from ..history import Entry, call_entry, result_entry
from ..reply import deltas
from ..rules import RejectionError
from ..script import Pause, Raw

NAME = "ollama"


def history(body):
    for message in body["messages"]:
        yield from message_entries(message)


def produced(document):
    return message_entries(document["message"])


def message_entries(message):
    role, content, calls = message["role"], message.get("content") or "", message.get("tool_calls") or []
    if not isinstance(content, str):
        raise RejectionError("content must be a string")
    # Its client drops the ids of calls, so results pair with them by name.
    if role == "tool":
        yield result_entry(content, message["tool_name"])
    elif content or not calls:
        yield Entry(role, "text", content)
    for function in (call["function"] for call in calls):
        yield call_entry(function["name"], {**function["arguments"]}, function["name"])


def previous_id(body):
    return None


def is_stored(body):
    return False


def is_streamed(request):
    return request.json.get("stream") is not False


def error(reason):
    return {"error": reason}


def document(request, reply):
    message = {"content": "".join(part.text for part in reply.parts_of("text"))}
    if thoughts := reply.parts_of("thinking"):
        message["thinking"] = "".join(part.text for part in thoughts)
    if calls := reply.parts_of("call"):
        message["tool_calls"] = list(map(tool_call, calls))
    return line(request, message) | ending(reply)


def line(request, message):
    head = {"model": request.json["model"], "created_at": "2026-01-01T00:00:00Z"}
    return head | {"message": {"role": "assistant", "content": ""} | message, "done": False}


def ending(reply):
    counts = dict(zip(["prompt_eval_count", "eval_count"], reply.usage, strict=True)) if reply.usage else {}
    return {"done": True, "done_reason": "stop", **counts}


def tool_call(part):
    return {"id": part.weak_id or f"call_{part.token}", "function": {"name": part.name, "arguments": part.args}}


def stream(request, reply):
    def lines_of(part, index):
        if part.kind == "call":
            return [line(request, {"tool_calls": [tool_call(part)]})]
        return [line(request, {"content" if part.kind == "text" else "thinking": piece}) for piece in deltas(part)]

    lines = [*reply.stream(lines_of), line(request, {}) | ending(reply)]
    chunks = [each if isinstance(each, Pause) else json_bytes(each) + b"\n" for each in lines]
    return Raw(chunks, content_type="application/x-ndjson")
