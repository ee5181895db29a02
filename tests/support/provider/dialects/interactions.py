"""Gemini Interactions."""

from ..encoding import data_frame, event_stream
from ..history import Entry, blocks, call_entry, plain_entry, result_entry
from ..reply import deltas
from ..rules import RejectionError

NAME = "interactions"


def history(body):
    if body.get("system_instruction") and not previous_id(body):
        yield Entry("system", "text", body["system_instruction"])
    given = body["input"]
    for step in [{"type": "user_input", "content": given}] if isinstance(given, str) else given:
        yield from step_entries(step)


def produced(document):
    return [entry for step in document["steps"] for entry in step_entries(step)]


def step_entries(step):
    match step["type"]:
        case "thought":
            summary = "".join(part["text"] for part in step.get("summary", []))
            yield Entry("assistant", "thinking", summary, signature=step.get("signature", ""))
        case "function_call":
            yield call_entry(step["name"], {**step["arguments"]}, step["id"])
        case "function_result":
            if not step.get("name"):
                raise RejectionError("a function's result has no name")
            yield result_entry(step["result"], step["call_id"])
        case "user_input" | "model_output":
            role = "user" if step["type"] == "user_input" else "assistant"
            yield from (plain_entry(role, part) for part in blocks(step.get("content")))
        case unknown:
            raise RejectionError(f"unknown step {unknown}")


def previous_id(body):
    return body.get("previous_interaction_id")


def is_stored(body):
    return body.get("store") is not False


def is_streamed(request):
    return request.json.get("stream")


def error(reason):
    return {"error": {"code": "invalid_request", "message": reason}}


def document(request, reply):
    return head(request, reply) | ending(reply) | {"steps": list(map(whole_step, reply.parts))}


def head(request, reply):
    id = f"v1_{reply.token}" if is_stored(request.json) else ""
    return {"id": id, "object": "interaction", "model": request.json["model"]}


def ending(reply):
    fields = {"status": "requires_action" if reply.parts_of("call") else "completed"}
    if reply.usage:
        read, written = reply.usage
        fields["usage"] = {"total_input_tokens": read, "total_output_tokens": written, "total_tokens": read + written}
    return fields


def whole_step(part):
    content = [{"type": "text", "text": part.text}]
    if part.kind == "thinking":
        return {"type": "thought", "summary": content, "signature": f"CiQB{part.token}"}
    if part.kind == "text":
        return {"type": "model_output", "content": content}
    return {"type": "function_call", "id": part.weak_id or part.token, "name": part.name, "arguments": part.args}


def stream(request, reply):
    interaction = head(request, reply)
    events = [
        {"event_type": "interaction.created", "interaction": interaction | {"status": "in_progress"}},
        {"event_type": "interaction.status_update", "interaction_id": interaction["id"], "status": "in_progress"},
        *reply.stream(step_events),
        {"event_type": "interaction.completed", "interaction": interaction | ending(reply)},
    ]
    return event_stream(events, named_frame, closing=[b"event: done\ndata: [DONE]\n\n"])


def named_frame(event):
    return f"event: {event['event_type']}\n".encode() + data_frame(event)


def step_events(part, index):
    step = whole_step(part)
    start, texts = {"type": step["type"]}, [{"type": "text", "text": piece} for piece in deltas(part)]
    if part.kind == "thinking":
        filling = [{"type": "thought_summary", "content": text} for text in texts]
        filling.append({"type": "thought_signature", "signature": step["signature"]})
    elif part.kind == "text":
        filling = texts
    else:
        start = step | {"arguments": {}}
        filling = [{"type": "arguments_delta", "arguments": piece} for piece in deltas(part)]
    yield {"event_type": "step.start", "index": index, "step": start}
    yield from ({"event_type": "step.delta", "index": index, "delta": delta} for delta in filling)
    yield {"event_type": "step.stop", "index": index}
