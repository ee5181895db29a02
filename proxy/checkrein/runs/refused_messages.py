"""Recognising a refused message when a client sends it again, with no copy of its words.

Clients keep a message whose request failed. Some join it to the next with a line break, so it is looked for as whole
lines of a text.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

from checkrein.core.text import digest

REFUSED_KEY = "refused/"
# Conversations under way hold this, so it must stay as it is.
NOTE = "[checkrein] A message here was refused and is left out."

LINE = re.compile(r"\S(?:[^\n]*\S)?")  # Without the white space around it.
_END_OF_A_LINE = re.compile(r"[^\S\n]*(?:\n|\Z)")
# Coding agents put their own context beside the user's words, and still need it after a refusal.
_CLIENTS_OWN = re.compile(r"\s*<(system-reminder|session_context|environment_context)>.*</\1>\s*", re.DOTALL)


class Refusal(NamedTuple):
    """One text of a refused message."""

    first_line_chars: int
    chars: int
    digest: str

    @classmethod
    def of(cls, text: str) -> Self:
        text = text.strip()
        return cls(len(text.partition("\n")[0].rstrip()), len(text), digest(text))

    @classmethod
    def from_key(cls, key: str) -> Self:
        first_line_chars, chars, of_text = key.split("/")[1:4]
        return cls(int(first_line_chars), int(chars), of_text)

    @property
    def key(self) -> str:
        return f"{REFUSED_KEY}{self.first_line_chars}/{self.chars}/{self.digest}"


class FoundRefusal(NamedTuple):
    start: int
    end: int
    refusal: Refusal


def refusals_of(message: Sequence[str]) -> list[Refusal]:
    texts = [text for text in message if text.strip()]
    return [Refusal.of(text) for text in [text for text in texts if not _CLIENTS_OWN.fullmatch(text)] or texts]


class Refusals:
    def __init__(self, times: Mapping[Refusal, float]) -> None:
        """The texts of one message share the time of their refusal."""
        self._times = times
        self._lengths: defaultdict[int, set[int]] = defaultdict(set)
        for each in times:
            self._lengths[each.first_line_chars].add(each.chars)

    def __bool__(self) -> bool:
        return bool(self._times)

    def find(self, text: str) -> list[FoundRefusal]:
        found: list[FoundRefusal] = []
        for line in LINE.finditer(text) if self._times else ():
            if not found or found[-1].end <= line.start():
                found += list(self._starting_with(line))[:1]
        return found

    def sent_again(self, message: Sequence[str]) -> list[tuple[int, FoundRefusal]]:
        """The refused message that this one ends with, by the position of each text. It is to be judged afresh."""
        ending: list[tuple[int, FoundRefusal]] = []
        for position, text in reversed(list(enumerate(message))):
            found, end = self.find(text), len(text)
            if not found and _CLIENTS_OWN.fullmatch(text):
                continue
            for each in reversed(found):
                is_another = ending and self._times[each.refusal] != self._times[ending[0][1].refusal]
                if is_another or text[each.end : end].strip():
                    return ending
                ending.append((position, each))
                end = each.start
            if text[:end].strip():
                break
        return ending

    def words_to_judge(self, message: Sequence[str]) -> list[str]:
        """The texts of a message, without any refused one that the client has merged into it."""
        kept = self.sent_again(message)
        return [
            piece
            for position, text in enumerate(message)
            for piece in _around([each for each in self.find(text) if (position, each) not in kept], text)
        ]

    def _starting_with(self, line: re.Match[str]) -> Iterator[FoundRefusal]:
        """The longest first."""
        text, start = line.string, line.start()
        for chars in sorted(self._lengths.get(len(line[0]), ()), reverse=True):
            end = start + chars
            if end <= len(text) and _END_OF_A_LINE.match(text, end):
                refusal = Refusal(len(line[0]), chars, digest(text[start:end]))
                if refusal in self._times:
                    yield FoundRefusal(start, end, refusal)


def _around(found: Iterable[FoundRefusal], text: str) -> list[str]:
    pieces, at = [], 0
    for each in found:
        pieces.append(text[at : each.start])
        at = each.end
    return [piece.strip() for piece in (*pieces, text[at:]) if piece.strip()] if pieces else [text]
