"""A Responses event that only adds text or reasoning."""

from typing import Literal

import msgspec

from checkrein.wire.text_deltas import Strict


class ResponseTextDelta(Strict):
    type: Literal[
        "response.output_text.delta", "response.reasoning_summary_text.delta", "response.reasoning_text.delta"
    ]
    delta: str
    sequence_number: int | None = None
    item_id: str | None = None
    output_index: int | None = None
    content_index: int | None = None
    summary_index: int | None = None
    obfuscation: str | None = None
    logprobs: tuple[()] | None = None


decode_text_delta = msgspec.json.Decoder(ResponseTextDelta).decode
