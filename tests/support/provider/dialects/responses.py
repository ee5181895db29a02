"""OpenAI Responses."""

import itertools
import time

from ..encoding import compact, event_stream, named_frame
from ..history import Entry, blocks, call_entry, plain_entry, result_entry
from ..reply import deltas

NAME = "responses"


def history(body):
    if body.get("instructions") and not previous_id(body):
        yield Entry("system", "text", body["instructions"])
    items = body["input"]
    for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
        yield from item_entries(item)


def produced(document):
    return [entry for item in document["output"] for entry in item_entries(item)]


def item_entries(item):
    match item.get("type", "message"):
        case "message":
            entries = [plain_entry(item["role"], block) for block in blocks(item["content"])]
        case "reasoning":
            summary = [block["text"] for block in item["summary"]]
            entries = [Entry("assistant", "thinking", summary, signature=item.get("encrypted_content"))]
        case "function_call":
            entries = [call_entry(item["name"], item["arguments"], item["call_id"])]
        case "custom_tool_call":
            entries = [Entry("assistant", "call", (item["name"], item["input"]), item["call_id"])]
        case kind if kind.startswith("multi_agent_call") or item.get("execution") == "server":
            entries = [Entry("assistant", "other", item)]
        case kind if kind.endswith("_call") and "call_id" in item:
            entries = [Entry("assistant", "call", item, item["call_id"])]
        case kind if kind.endswith("_output"):
            entries = [result_entry(item.get("output"), item["call_id"])]
        case kind:
            entries = [Entry("assistant" if kind.endswith("_call") else "user", "other", item)]
    return [entry._replace(item_id=item.get("id")) if entry.role == "assistant" else entry for entry in entries]


def previous_id(body):
    return body.get("previous_response_id") or conversation_id(body)


def conversation_id(body):
    conversation = body.get("conversation")
    return conversation["id"] if isinstance(conversation, dict) else conversation


def is_a_socket_message(body):
    return body.get("type") == "response.create"


def is_stored(body):
    return body.get("store") is not False or is_a_socket_message(body)  # Its socket says for how long.


def is_streamed(request):
    return request.json.get("stream") or is_a_socket_message(request.json)


def error(reason):
    return {"error": {"message": reason, "type": "invalid_request_error", "param": "input", "code": None}}


def document(request, reply):
    return {
        "id": f"resp_{reply.token}",
        "object": "response",
        "created_at": int(time.time()),
        "status": "completed",
        "error": None,
        "incomplete_details": None,
        "model": request.json.get("model"),
        "output": [output_item(part) for part in reply.parts],
        "parallel_tool_calls": True,
        "previous_response_id": request.json.get("previous_response_id"),
        "store": request.json.get("store") is not False,
        "tool_choice": request.json.get("tool_choice", "auto"),
        "tools": request.json.get("tools", []),
        "usage": usage(reply),
    }


def output_item(part):
    if part.kind == "thinking":
        summary = [{"type": "summary_text", "text": part.text}]
        return {
            "id": f"rs_{part.token}",
            "type": "reasoning",
            "summary": summary,
            "encrypted_content": f"gAAA{part.token}",
        }
    if part.kind == "item":
        return {"id": f"item_{part.token}", **part.fields}
    if part.kind == "compaction":
        return {"id": f"cmp_{part.token}", "type": "compaction", "encrypted_content": part.text}
    if part.kind == "text":
        content = [{"type": "output_text", "text": part.text, "annotations": [], "logprobs": []}]
        return {
            "id": f"msg_{part.token}",
            "type": "message",
            "status": "completed",
            "role": "assistant",
            "content": content,
        }
    call = {"status": "completed", "call_id": part.weak_id or f"call_{part.token}", "name": part.name}
    if part.namespace:
        call["namespace"] = part.namespace
    if part.from_code:
        call["caller"] = {"type": "program", "caller_id": f"prog_{part.token}"}
    if part.args is None:
        return {"id": f"ctc_{part.token}", "type": "custom_tool_call", **call, "input": part.text}
    return {"id": f"fc_{part.token}", "type": "function_call", **call, "arguments": compact(part.args)}


def usage(reply):
    if not reply.usage:
        return None
    read, written = reply.usage
    return {
        "input_tokens": read,
        "input_tokens_details": {"cached_tokens": 0},
        "output_tokens": written,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": read + written,
    }


def stream(request, reply):
    completed = document(request, reply)
    started = {**completed, "status": "in_progress", "output": [], "usage": None}
    events = [
        event("created", response=started),
        event("in_progress", response=started),
        *reply.stream(item_events),
        event("completed", response=completed),
    ]
    numbers = itertools.count()
    return event_stream(events, lambda each: named_frame({**each, "sequence_number": next(numbers)}))


def event(name, /, **fields):
    return {"type": f"response.{name}", **fields}


def item_events(part, index):
    item = output_item(part)
    unfilled, filling = {
        "reasoning": ({"summary": []}, summary_events),
        "message": ({"status": "in_progress", "content": []}, text_events),
        "function_call": ({"status": "in_progress", "arguments": ""}, argument_events),
        "custom_tool_call": ({"status": "in_progress", "input": ""}, input_events),
    }.get(item["type"], ({}, lambda item, pieces: []))
    yield event("output_item.added", output_index=index, item=item | unfilled)
    yield from ({**each, "item_id": item["id"], "output_index": index} for each in filling(item, deltas(part)))
    yield event("output_item.done", output_index=index, item=item)


def summary_events(item, pieces):
    [block] = item["summary"]
    yield event("reasoning_summary_part.added", summary_index=0, part={**block, "text": ""})
    for piece in pieces:
        yield event("reasoning_summary_text.delta", summary_index=0, delta=piece)
    yield event("reasoning_summary_text.done", summary_index=0, text=block["text"])
    yield event("reasoning_summary_part.done", summary_index=0, part=block)


def text_events(item, pieces):
    [block] = item["content"]
    yield event("content_part.added", content_index=0, part={**block, "text": ""})
    for piece in pieces:
        yield event("output_text.delta", content_index=0, delta=piece, logprobs=[])
    yield event("output_text.done", content_index=0, text=block["text"], logprobs=[])
    yield event("content_part.done", content_index=0, part=block)


def argument_events(item, pieces):
    for piece in pieces:
        yield event("function_call_arguments.delta", delta=piece)
    yield event("function_call_arguments.done", name=item["name"], arguments=item["arguments"])


def input_events(item, pieces):
    for piece in pieces:
        yield event("custom_tool_call_input.delta", delta=piece)
    yield event("custom_tool_call_input.done", input=item["input"])
