"""Bedrock's Converse and ConverseStream."""

import itertools

from ..history import Entry, call_entry, plain_entry, result_entry
from ..reply import deltas
from ..rules import RejectionError
from .event_stream import binary_stream, frame

NAME = "converse"
FIELDS = {"messages", "system", "inferenceConfig", "toolConfig", "outputConfig", "additionalModelRequestFields"}


def history(body):
    check_request(body)
    yield from (plain_entry("system", block) for block in body.get("system", []) if "cachePoint" not in block)
    for message in body["messages"]:
        yield from message_entries(message)


def check_request(body):
    blocks = [block for message in body["messages"] for block in message["content"]]
    inner = [each for block in blocks for each in block.get("toolResult", {}).get("content", [])]
    config, native = body.get("toolConfig"), body.get("additionalModelRequestFields", {})
    budget = native.get("thinking", {}).get("budget_tokens")
    faults = {
        "unknown field": body.keys() - FIELDS,
        "a block must have exactly one member": any(len(block) != 1 for block in [*blocks, *inner]),
        "blank text": any("text" in block and not block["text"].strip() for block in blocks),
        "a message has no content": not all(message["content"] for message in body["messages"]),
        "roles must alternate": any(a["role"] == b["role"] for a, b in itertools.pairwise(body["messages"])),
        "tool blocks need a toolConfig": not config and any(b.keys() & {"toolUse", "toolResult"} for b in blocks),
        "toolConfig has no tool": config and all("cachePoint" in tool for tool in config["tools"]),
        "unknown toolChoice": config and config.get("toolChoice", {}).keys() - {"auto", "any", "tool"},
        "tool_choice conflicts with toolChoice": config and "toolChoice" in config and "tool_choice" in native,
        "thinking budget out of range": budget
        and not 1024 <= budget < body.get("inferenceConfig", {}).get("maxTokens", 64_000),
    }
    for reason, is_found in faults.items():
        if is_found:
            raise RejectionError(reason)


def produced(document):
    return message_entries(document["output"]["message"])


def message_entries(message):
    for block in message["content"]:
        match block:
            case {"reasoningContent": {"reasoningText": thinking}}:
                yield Entry(message["role"], "thinking", thinking["text"], signature=thinking.get("signature", ""))
            case {"toolUse": use}:
                yield call_entry(use["name"], use["input"], use["toolUseId"])
            case {"toolResult": result}:
                yield result_entry(result["content"], result["toolUseId"])
            case _ if "cachePoint" not in block:
                yield plain_entry(message["role"], block)


def previous_id(body):
    return None


def is_stored(body):
    return False


def is_streamed(request):
    return request.path.endswith("-stream")


def error(reason):
    return {"message": reason}


def document(request, reply):
    message = {"role": "assistant", "content": list(map(content_block, reply.parts))}
    return {"output": {"message": message}, **ending(reply), **metadata(reply)}


def ending(reply):
    return {"stopReason": "tool_use" if reply.parts_of("call") else "end_turn"}


def metadata(reply):
    fields = {"metrics": {"latencyMs": 9}}
    if reply.usage:
        read, written = reply.usage
        fields["usage"] = {"inputTokens": read, "outputTokens": written, "totalTokens": read + written}
    return fields


def content_block(part):
    if part.kind == "thinking":
        return {"reasoningContent": {"reasoningText": {"text": part.text, "signature": f"EqQB{part.token}"}}}
    if part.kind == "text":
        return {"text": part.text}
    return {"toolUse": {"toolUseId": part.weak_id or f"tooluse_{part.token}", "name": part.name, "input": part.args}}


def stream(request, reply):
    events = [
        ("messageStart", {"role": "assistant"}),
        *reply.stream(block_events),
        ("messageStop", ending(reply)),
        ("metadata", metadata(reply)),
    ]
    return binary_stream(events, lambda event: frame(*event))


def block_events(part, index):
    place, block = {"contentBlockIndex": index}, content_block(part)
    if part.kind == "thinking":
        filling = [{"reasoningContent": {"text": piece}} for piece in deltas(part)]
        filling.append({"reasoningContent": {"signature": block["reasoningContent"]["reasoningText"]["signature"]}})
    elif part.kind == "text":
        filling = [{"text": piece} for piece in deltas(part)]
    else:
        del block["toolUse"]["input"]
        yield "contentBlockStart", place | {"start": block}
        filling = [{"toolUse": {"input": piece}} for piece in (deltas(part) if part.args else [""])]
    yield from (("contentBlockDelta", place | {"delta": delta}) for delta in filling)
    yield "contentBlockStop", place
