"""Finding earlier replies and their results in the text of a request."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from checkrein.wire.text_calls.markers import label_pattern

_THOUGHT = re.compile(r"(?:(?:\A|\n)Thought[ \d]*+:[ ]*+)++")
# What clients say about a reply that they could not use.
_COMPLAINT = re.compile(
    r"\s*+(?:No code blocks found|\[ERROR\]|Format error|Invalid Format|Please always provide"
    r"|Error while parsing the output:)"
)


class Span(NamedTuple):
    start: int
    end: int

    def of(self, text: str) -> str:
        return text[self.start : self.end]


class QuotedStep(NamedTuple):
    """A reply and its result, where a client keeps both inside one message."""

    reply: Span
    result: Span


class ResultMarkers:
    def __init__(self, markers: Sequence[str]) -> None:
        self._tags = [each for each in markers if re.fullmatch(r"<[\w-]+>", each)]
        patterns = {each: label_pattern(each) for each in markers}
        self._opening = re.compile(rf"\s*+(?:{'|'.join(patterns.values()) or '(?!)'}) ?\n?")
        within = (pattern if marker in self._tags else f"\n{pattern}" for marker, pattern in patterns.items())
        self._within = re.compile(rf"(?:{'|'.join(within) or '(?!)'}) ?\n?")

    def result_in(self, message: str) -> Span | None:
        """If the message opens with a marker."""
        opening = self._opening.match(message)
        return self._before_closing_tag(message, opening, len(message)) if opening else None

    def complaint_in(self, message: str) -> Span | None:
        opening = _COMPLAINT.match(message)
        return Span(opening.end(), len(message)) if opening else None

    def steps_in(self, message: str, start: int, call_in: Callable[[str], int | None], answer: str) -> list[QuotedStep]:
        """`call_in` gives the place of the last call in a text. A marker that follows no call is part of a result.

        `answer` is the label of a final answer, if one may follow the last result.
        """
        found: list[tuple[Span, re.Match[str]]] = []
        for marker in self._within.finditer(message, start):
            if (call := call_in(message[start : marker.start()])) is not None:
                thoughts = list(_THOUGHT.finditer(message, start, start + call))
                begins = thoughts[-1].start() if thoughts else start + call
                found.append((Span(begins, marker.start()), marker))
            start = marker.end()
        # The client ends with the label after which the model is to go on.
        cue = _THOUGHT.search(message, max(start, len(message) - 20))
        last_end = cue.start() if cue else len(message)
        if answer and (answered_at := message.rfind(f"\n{answer}", start)) >= 0:
            thoughts = list(_THOUGHT.finditer(message, start, answered_at))
            last_end = thoughts[-1].start() if thoughts else answered_at
        ends = [*(reply.start for reply, _ in found[1:]), last_end]
        return [
            QuotedStep(reply, self._before_closing_tag(message, marker, end))
            for (reply, marker), end in zip(found, ends, strict=False)
        ]

    def _before_closing_tag(self, message: str, marker: re.Match[str], end: int) -> Span:
        tag = marker[0].strip()
        closing = message.rfind(f"</{tag[1:]}", marker.end(), end) if tag in self._tags else -1
        return Span(marker.end(), marker.end() + len(message[marker.end() : end if closing < 0 else closing].rstrip()))
