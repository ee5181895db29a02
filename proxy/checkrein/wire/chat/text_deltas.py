"""A Chat chunk that only adds text or reasoning, with the harmless fields that the larger hosts add to it."""

from typing import Literal

import msgspec

from checkrein.core.jsontext import Json
from checkrein.wire.text_deltas import Strict


class _ChunkDelta(Strict):
    content: str | None = None
    reasoning: str | None = None
    reasoning_content: str | None = None
    role: str | None = None
    channel: str | None = None
    refusal: None = None
    tool_calls: None = None
    function_call: None = None


class _TextChoice(Strict):
    delta: _ChunkDelta
    index: Literal[0] = 0
    finish_reason: None = None
    native_finish_reason: None = None
    logprobs: None = None
    token_ids: None = None
    content_filter_results: Json | None = None


class ChatTextChunk(Strict):
    choices: tuple[_TextChoice]
    id: str | None = None
    object: str | None = None
    created: int | None = None
    model: str | None = None
    service_tier: str | None = None
    system_fingerprint: str | None = None
    provider: str | None = None
    obfuscation: str | None = None
    p: str | None = None  # Mistral's padding.
    usage: None = None


decode_text_chunk = msgspec.json.Decoder(ChatTextChunk).decode
