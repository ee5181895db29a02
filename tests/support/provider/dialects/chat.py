"""OpenAI Chat Completions."""

import time

from ..encoding import compact, data_frame, event_stream
from ..history import Entry, blocks, call_entry, plain_entry, result_entry
from ..reply import deltas

NAME = "chat"
TEXT_FIELDS = {"text": "content", "thinking": "reasoning_content"}


def history(body):
    for message in body["messages"]:
        yield from message_entries(message)


def produced(document):
    return message_entries(document["choices"][0]["message"])


def message_entries(message):
    role = message["role"]
    if role == "tool":
        yield result_entry(message["content"], message["tool_call_id"])
        return
    yield Entry(role, "boundary")
    if reasoning := message.get("reasoning_content"):
        yield Entry(role, "thinking", reasoning)
    calls = message.get("tool_calls") or []
    if message.get("content") or not calls:
        yield from (plain_entry(role, block) for block in blocks(message.get("content")))
    for call in calls:
        yield call_entry(call["function"]["name"], call["function"]["arguments"], call["id"])


def previous_id(body):
    return None


def is_stored(body):
    return False


def is_streamed(request):
    return request.json.get("stream")


def error(reason):
    return {"error": {"message": reason, "type": "invalid_request_error", "param": "messages", "code": None}}


def document(request, reply):
    message = {"role": "assistant", "content": None, "refusal": None}
    for kind, field in TEXT_FIELDS.items():
        if parts := reply.parts_of(kind):
            message[field] = "".join(part.text for part in parts)
    if calls := reply.parts_of("call"):
        message["tool_calls"] = [tool_call(part, compact(part.args)) for part in calls]
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": finish_reason(reply)}
    return {**envelope(request, reply, "chat.completion"), "choices": [choice], **usage(reply)}


def stream(request, reply):
    head = envelope(request, reply, "chat.completion.chunk")

    def chunk(delta, finish=None):
        return {**head, "choices": [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}]}

    events = [
        chunk({"role": "assistant", "content": "" if reply.parts_of("text") else None, "refusal": None}),
        *reply.stream(lambda part, _: map(chunk, part_deltas(part, reply))),
        chunk({}, finish_reason(reply)),
    ]
    if reply.usage and (request.json.get("stream_options") or {}).get("include_usage"):
        events.append({**head, "choices": [], **usage(reply)})
    return event_stream(events, data_frame, closing=[b"data: [DONE]\n\n"])


def part_deltas(part, reply):
    if part.kind != "call":
        yield from ({TEXT_FIELDS[part.kind]: piece} for piece in deltas(part))
        return
    index = reply.parts_of("call").index(part)
    yield {"tool_calls": [{"index": index, **tool_call(part, "")}]}
    for piece in deltas(part):
        yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def envelope(request, reply, kind):
    model = request.json.get("model")
    return {"id": f"chatcmpl-{reply.token}", "object": kind, "created": int(time.time()), "model": model}


def tool_call(part, arguments):
    function = {"name": part.name, "arguments": arguments}
    return {"id": part.weak_id or f"call_{part.token}", "type": "function", "function": function}


def finish_reason(reply):
    return "tool_calls" if reply.parts_of("call") else "stop"


def usage(reply):
    if not reply.usage:
        return {}
    read, written = reply.usage
    return {"usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}}
