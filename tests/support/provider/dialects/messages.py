"""Anthropic Messages."""

from ..encoding import event_stream, named_frame
from ..history import Entry, blocks, call_entry, plain_entry, result_entry
from ..reply import deltas

NAME = "messages"


def history(body):
    if body.get("system") and not previous_id(body):
        yield from (plain_entry("system", block) for block in blocks(body["system"]))
    for message in body["messages"]:
        yield from (block_entry(message["role"], block) for block in blocks(message["content"]))


def produced(document):
    return [block_entry("assistant", block) for block in document["content"]]


def block_entry(role, block):
    match block["type"]:
        case "thinking":
            return Entry(role, "thinking", block["thinking"], signature=block["signature"])
        case "tool_use":
            return call_entry(block["name"], block["input"], block["id"])
        case "tool_result":
            return result_entry(block.get("content"), block["tool_use_id"])
    return plain_entry(role, block)


def previous_id(body):
    return (body.get("thread") or {}).get("previous_message_id")


def is_stored(body):
    return bool(body.get("thread"))


def is_streamed(request):
    return request.json.get("stream")


def error(reason):
    return {"type": "error", "error": {"type": "invalid_request_error", "message": reason}}


def document(request, reply):
    cut = list(map(incomplete_block, reply.parts_of("cut")))
    return {
        "id": f"msg_{reply.token}",
        "type": "message",
        "role": "assistant",
        "model": request.json.get("model", "claude-sonnet-4-6"),
        "content": [content_block(part) for part in reply.parts if part.kind not in ("cut", "stop")],
        **ending(reply),
        **({"incomplete_content": cut} if cut else {}),
        "usage": usage(reply),
    }


def ending(reply):
    fields = {"stop_reason": "tool_use" if reply.parts_of("call") else "end_turn", "stop_sequence": None}
    for stop in reply.parts_of("stop"):
        resumption = {"type": "available", "token": f"resume_{stop.token}"}
        fields |= {"stop_reason": stop.text, "stop_details": {"type": stop.text, "resumption": resumption}}
    if any(part.from_code for part in reply.parts):
        fields["container"] = {"id": f"container_{reply.token}", "expires_at": "2100-01-01T00:00:00Z"}
    return fields


def incomplete_block(part):
    call = {"tool_use_id": f"toolu_{part.token}", "name": part.name, "partial_json": deltas(part)[0]}
    return {"type": "incomplete_tool_use", **call}


def content_block(part):
    if part.kind == "thinking":
        return {"type": "thinking", "thinking": part.text, "signature": f"EqQB{part.token}"}
    if part.kind == "text":
        return {"type": "text", "text": part.text}
    block = {"type": "tool_use", "id": part.weak_id or f"toolu_{part.token}", "name": part.name, "input": part.args}
    if part.namespace:
        block["toolset_name"] = part.namespace
    if part.from_code:
        block["caller"] = {"type": "code_execution_20260120", "tool_id": f"srvtoolu_{part.token}"}
    return block


def usage(reply):
    # Empty rather than absent, which the SDK's stream helper cannot take.
    if not reply.usage:
        return {}
    read, written = reply.usage
    return {
        "input_tokens": read,
        "cache_creation_input_tokens": 0,
        "cache_read_input_tokens": 0,
        "output_tokens": written,
    }


def stream(request, reply):
    return event_stream(events(request, reply), named_frame)


def events(request, reply):
    message = document(request, reply)
    usage_so_far = {**message["usage"], "output_tokens": 1} if reply.usage else {}
    unfilled = dict.fromkeys(ending(reply)) | {"content": [], "usage": usage_so_far}
    message.pop("incomplete_content", None)
    return [
        {"type": "message_start", "message": message | unfilled},
        {"type": "ping"},
        *reply.stream(block_events),
        {"type": "message_delta", "delta": ending(reply), "usage": message["usage"]},
        {"type": "message_stop"},
    ]


def block_events(part, index):
    if part.kind == "stop":
        return
    block = content_block(part)
    if part.kind == "thinking":
        unfilled = {"thinking": "", "signature": ""}
        filling = [{"type": "thinking_delta", "thinking": piece} for piece in deltas(part)]
        filling.append({"type": "signature_delta", "signature": block["signature"]})
    elif part.kind == "text":
        unfilled = {"text": ""}
        filling = [{"type": "text_delta", "text": piece} for piece in deltas(part)]
    else:
        unfilled = {"input": {}}
        pieces = deltas(part) if part.args else []
        pieces = pieces[:1] if part.kind == "cut" else pieces
        filling = [{"type": "input_json_delta", "partial_json": piece} for piece in ["", *pieces]]
    yield {"type": "content_block_start", "index": index, "content_block": block | unfilled}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in filling)
    yield {"type": "content_block_stop", "index": index} | ({"incomplete": True} if part.kind == "cut" else {})
