"""A generateContent chunk that only adds text or a thought, and says what has been used so far."""

from typing import Literal

import msgspec

from checkrein.core.jsontext import Json
from checkrein.wire.text_deltas import Strict


class _TextPart(Strict):
    text: str
    thought: bool = False


class _TextContent(Strict):
    parts: tuple[_TextPart]
    role: str = ""


class _TextCandidate(Strict):
    content: _TextContent
    index: Literal[0] = 0


class GeminiTextChunk(Strict, rename="camel"):
    candidates: tuple[_TextCandidate]
    usage_metadata: Json | None = None
    model_version: str = ""
    response_id: str = ""
    create_time: str = ""


decode_text_chunk = msgspec.json.Decoder(GeminiTextChunk).decode
