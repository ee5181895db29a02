"""Gemini generateContent."""

import itertools

from ..encoding import data_frame, event_stream, json_bytes
from ..history import Entry, call_entry, plain_entry, result_entry
from ..reply import deltas
from ..script import Pause, Raw

NAME = "gemini"


def history(body):
    if instruction := field(body, "systemInstruction", "system_instruction"):
        yield from (part_entry("system", part) for part in instruction["parts"])
    for content in body["contents"]:
        yield from content_entries(content)


def produced(document):
    return content_entries(document["candidates"][0]["content"])


def content_entries(content):
    role = "assistant" if content.get("role") == "model" else "user"
    for part in content.get("parts") or [{"text": ""}]:
        yield part_entry(role, part)._replace(signature=field(part, "thoughtSignature", "thought_signature"))


def part_entry(role, part):
    # Calls have no ids, so results pair with them by name.
    if call := field(part, "functionCall", "function_call"):
        return call_entry(call["name"], call.get("args") or {}, call["name"])
    if result := field(part, "functionResponse", "function_response"):
        return result_entry({**result["response"]}, result["name"])
    if part.get("thought"):
        return Entry(role, "thinking", part.get("text"))
    # Gemini CLI writes this anew when it resumes.
    if role == "user" and str(part.get("text")).startswith("<session_context>"):
        return Entry(role, "text", "<session_context>")
    return plain_entry(role, part)


def field(value, camel_case, snake_case):
    return value.get(camel_case, value.get(snake_case))


def previous_id(body):
    return None


def is_stored(body):
    return False


def is_streamed(request):
    return ":streamGenerateContent" in request.path


def error(reason):
    return {"error": {"code": 400, "message": reason, "status": "INVALID_ARGUMENT"}}


def document(request, reply):
    parts = [wire_part(part, reply) for part in reply.parts]
    return response(request, reply, parts or [closing_part(reply)], finished=True)


def stream(request, reply):
    steps = list(reply.stream(lambda part, _: streamed_parts(part, reply)))
    if not steps or isinstance(steps[-1], Pause):
        steps.append(closing_part(reply))
    events = [
        step if isinstance(step, Pause) else response(request, reply, [step], finished=step is steps[-1])
        for step in steps
    ]
    if "alt=sse" in request.path:
        return event_stream(events, lambda event: data_frame(event, ending=b"\r\n\r\n"))
    separators = itertools.chain([b"["], itertools.repeat(b",\r\n"))
    return Raw([*(each if isinstance(each, Pause) else next(separators) + json_bytes(each) for each in events), b"]"])


def streamed_parts(part, reply):
    whole = wire_part(part, reply)
    return [whole] if part.kind == "call" else [{**whole, "text": piece} for piece in deltas(part)]


def wire_part(part, reply):
    if part.kind == "thinking":
        return {"text": part.text, "thought": True}
    if part.kind == "text":
        return {"text": part.text}
    call = {"functionCall": {"name": part.name, "args": part.args}}
    if reply.parts_of("thinking") and part is reply.parts_of("call")[0]:
        call["thoughtSignature"] = f"CiQB{part.token}"
    return call


def closing_part(reply):
    """Carries the finish reason when nothing else is left to: the SDK forgets a turn that has a chunk with no part."""
    return {"text": "", "thoughtSignature": f"CiQB{reply.token}"}


def response(request, reply, parts, finished):
    candidate = {"content": {"parts": parts, "role": "model"}, "index": 0}
    if finished:
        candidate["finishReason"] = "STOP"
    model = request.path.partition("?")[0].rpartition("/")[2].partition(":")[0]
    return {"candidates": [candidate], **usage(reply, finished), "modelVersion": model, "responseId": reply.token}


def usage(reply, finished):
    if not reply.usage:
        return {}
    read, written = reply.usage
    if not finished:
        return {"usageMetadata": {"promptTokenCount": read, "totalTokenCount": read}}
    counts = {"promptTokenCount": read, "candidatesTokenCount": written, "totalTokenCount": read + written}
    return {"usageMetadata": counts}
