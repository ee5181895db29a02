"""Content blocks, as requests and replies share them."""

from checkrein.core.jsontext import Json, as_objects, as_text


def blocks_of(message: Json) -> list[Json]:
    content = message.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else as_objects(content)


def is_thinking(block: Json) -> bool:
    return as_text(block.get("type")).endswith("thinking")


def tool_result(id: str, text: str, is_error: bool) -> Json:
    return {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error}


def text_events(index: int, text: str) -> list[Json]:
    return [
        {"type": "content_block_start", "index": index, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": index},
    ]
