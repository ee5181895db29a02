"""Finding earlier replies and their results in the text of a request."""

import re
from collections.abc import Sequence
from typing import NamedTuple


class Span(NamedTuple):
    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]


class Step(NamedTuple):
    """A reply and its result, where a client keeps both inside one message."""

    reply: Span
    result: Span


def result_span(text: str, markers: Sequence[str]) -> Span | None:
    """The result in a message that opens with one of the markers."""
    opening = re.match(rf"\s*(?:{'|'.join(map(re.escape, markers)) or '(?!)'})[ ]?\n?", text)
    return Span(opening.end(), len(text)) if opening else None
