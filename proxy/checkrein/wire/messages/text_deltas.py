"""A Messages event that only adds text or thinking."""

from typing import Literal

import msgspec

from checkrein.wire.text_deltas import Strict


class _BlockDelta(Strict):
    type: Literal["text_delta", "thinking_delta"]
    text: str = ""
    thinking: str = ""


class BlockTextDelta(Strict):
    type: Literal["content_block_delta"]
    index: int
    delta: _BlockDelta


decode_text_delta = msgspec.json.Decoder(BlockTextDelta).decode
