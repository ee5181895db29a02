"""Content blocks, as requests and replies share them. A block's one key says what it is."""

from checkrein.core.jsontext import Json, as_object, as_objects, as_text

HOSTED = "server_tool_use"


def is_thinking(block: Json) -> bool:
    return "reasoningContent" in block


def is_cache_point(block: Json) -> bool:
    return "cachePoint" in block


def text_holders(block: Json) -> list[Json]:
    """The objects whose `text` is a part of what the block says."""
    guarded = as_object(as_object(block.get("guardContent")).get("text"))
    cited = as_objects(as_object(block.get("citationsContent")).get("content"))
    return [each for each in (block, guarded, *cited) if isinstance(each.get("text"), str)]


def signature_of(block: Json) -> str:
    thinking = as_object(block.get("reasoningContent"))
    return as_text(as_object(thinking.get("reasoningText")).get("signature") or thinking.get("redactedContent"))


def is_blank(block: Json) -> bool:
    """Bedrock refuses such a block."""
    return isinstance(block.get("text"), str) and not block["text"].strip()
