"""Content blocks, as requests and replies share them."""

from checkrein.core.jsontext import Json, as_object, as_objects, as_text


def blocks_of(message: Json) -> list[Json]:
    content = message.get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else as_objects(content)


def is_thinking(block: Json) -> bool:
    return as_text(block.get("type")).endswith("thinking")


def tool_result(id: str, toolset: str, text: str, is_error: bool) -> Json:
    result = {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error}
    return result | {"toolset_name": toolset} if toolset else result


def takes_no_text(result: Json) -> bool:
    """The provider refuses text beside a tool's reference, and in the result of a browser's call about its tabs."""
    kinds = [block.get("type") for block in as_objects(result.get("content"))]
    return kinds == ["browser_state"] or ("tool_reference" in kinds and "text" not in kinds)


def text_events(index: int, text: str) -> list[Json]:
    return [
        {"type": "content_block_start", "index": index, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": index},
    ]


def without_empty_blocks(events: list[Json]) -> list[Json]:
    """A whole message, or the end of a stream, less the text blocks that begin in it and have no text."""
    empty = {event.get("index") for event in events if _is_empty_text(as_object(event.get("content_block")))}
    empty -= {event.get("index") for event in events if as_object(event.get("delta")).get("text")}
    dropped = {index for index in empty if isinstance(index, int)}
    kept = []
    for event in filter(None, events):
        if isinstance(event.get("content"), list):
            kept.append(
                event | {"content": [each for each in as_objects(event["content"]) if not _is_empty_text(each)]}
            )
        elif not isinstance(index := event.get("index"), int):
            kept.append(event)
        elif index not in dropped:
            kept.append(event | {"index": index - sum(each < index for each in dropped)})
    return kept


def _is_empty_text(block: Json) -> bool:
    return block.get("type") == "text" and not block.get("text")
