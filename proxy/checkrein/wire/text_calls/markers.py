"""Markers as patterns, and finding where a call could begin in a reply that is still growing."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# A marker is a regular expression in pieces, each of bounded length, so that any beginning of it can be matched too.
Pieces = Sequence[str]
_LONGEST_MARKER = 400
WIDE_COLON = "\uff1a"  # As Chinese and Japanese write it.
COLON = f"[:{WIDE_COLON}]"
FILLER = r"[\s\d*]"  # Inside a label, as in `**Action 2** :`.


def literal(text: str) -> list[str]:
    return [re.escape(char) for char in text]


def label_pattern(label: str) -> str:
    words = rf"{FILLER}*+_?".join(map(re.escape, label.rstrip(": ").split()))
    if label.endswith(":"):
        return rf"{words}{FILLER}*+{COLON}(?:\*\*(?=\s))?"
    return rf"{words}\b:?" if label[-1].isalnum() else words


class Openings(NamedTuple):
    whole: re.Pattern[str]
    begun: re.Pattern[str]  # The beginning of a marker, at the end of the text.

    @classmethod
    def of(cls, markers: Iterable[Pieces]) -> "Openings":
        markers = [each for each in markers if each]
        whole = "|".join("".join(each) for each in markers) or "(?!)"
        begun = "|".join(first + "".join(rf"(?:{piece}|\Z)" for piece in rest) for first, *rest in markers) or "(?!)"
        return cls(re.compile(whole, re.IGNORECASE), re.compile(rf"(?:{begun})\Z", re.IGNORECASE))


class Watcher:
    """Follows the text of one reply. The work is linear in its length, however it is split."""

    def __init__(self, openings: Openings, holds_everything: bool) -> None:
        self._openings = openings
        self._unsure = ""  # The text after `free`.
        self.free = 0  # No call can begin in this many characters, so they may be sent.
        self.holding = holds_everything  # A call may have begun at `free`, which then no longer grows.

    def feed(self, chunk: str) -> int:
        """Take in more text, and return `free`."""
        if self.holding:
            return self.free
        text = self._unsure + chunk
        whole = self._openings.whole.search(text)
        begun = self._openings.begun.search(text, max(0, len(text) - _LONGEST_MARKER))
        start = min((each.start() for each in (whole, begun) if each), default=len(text))
        self.holding = whole is not None
        self.free, self._unsure = self.free + start, text[start:]
        return self.free
