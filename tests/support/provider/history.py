"""A conversation as a flat list, without the differences of spelling that providers ignore."""

import json
from typing import NamedTuple

from .encoding import compact


class Entry(NamedTuple):
    role: str
    kind: str  # text, thinking, call, result, other, or boundary where the dialect does not merge messages
    content: object = None
    call_id: str | None = None
    item_id: str | None = None
    signature: str | None = None


def blocks(content):
    """A string is one text block, and so is a message with nothing in it."""
    return content if content and isinstance(content, list) else [{"type": "text", "text": content or ""}]


def plain_entry(role, block):
    if "text" in block:
        return Entry(role, "text", block["text"])
    return Entry(role, "other", {key: value for key, value in block.items() if key != "cache_control"})


def call_entry(name, arguments, call_id):
    if isinstance(arguments, str):
        arguments = parsed(arguments)
    return Entry("assistant", "call", (name, arguments), call_id)


def result_entry(content, call_id):
    if isinstance(content, dict):
        content = compact(content)
    return Entry("tool", "result", [plain_entry("tool", block) for block in blocks(content)], call_id)


def result_text(result):
    return "".join(entry.content for entry in result.content if entry.kind == "text")


def parsed(arguments):
    try:
        return json.loads(arguments)
    except ValueError:
        return arguments
