"""Finding runs by their calls: what is kept of a call for that, and what is looked for in it."""

import json
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from enum import StrEnum, auto
from functools import lru_cache
from typing import Any, NamedTuple

from checkrein.core.text import digest

LINE_CHARS = 160
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class VerdictName(StrEnum):
    ALLOW = auto()
    ASK = auto()
    DENY = auto()
    SIMULATE = auto()
    REPORTED = auto()  # Any but `allow`, in report mode.


class IndexedCall(NamedTuple):
    """A call, or a request that was refused."""

    run: str
    seq: int  # Of the event that proposed or refused it.
    verdict_seq: int  # Of the event with its last verdict.
    tags: str
    text: str  # Its arguments, folded.


class CallFilter(NamedTuple):
    """What one call must be. An empty field matches every call."""

    tool: str = ""
    verdict: str = ""
    rule: str = ""
    text: str = ""

    @property
    def tag(self) -> str:
        """What the tags of a matching call contain."""
        tool, verdict, rule = (name and _tag(kind, name) for kind, name in zip("tvr", self[:3], strict=True))
        return tool + verdict + rule if verdict else rule + tool

    def matches(self, call: IndexedCall) -> bool:
        return self.tag in call.tags and fold(self.text) in call.text


@lru_cache(maxsize=4096)
def call_tags(tool: str, verdict: str, rules: tuple[str, ...]) -> tuple[str, ...]:
    """The tool comes first and last, so that any two of the three are side by side, and one substring finds them."""
    ends = _tag("t", tool)
    return tuple(ends + _tag("v", verdict) + _tag("r", rule) + ends for rule in rules or ("",))


def model_tag(model: str) -> str:
    return _tag("m", model)


@lru_cache(maxsize=4096)
def _tag(kind: str, name: str) -> str:
    """A digest, since SQLite's LIKE ignores case and a name may contain another. `kind` is no hexadecimal digit."""
    return kind + digest(name)[:8]


def arguments_as_text(arguments: Any) -> str:
    """Names and values as they would be typed, without JSON's quotes and escapes."""
    return "" if arguments is None else "".join(_pieces(arguments))


def _pieces(arguments: Any) -> Iterator[str]:
    left = [arguments]  # The model chooses the depth, so this does not recurse.
    while left:
        if isinstance(value := left.pop(), str):
            yield value
        elif isinstance(value, dict):
            left += [piece for name, each in value.items() for piece in (", ", f"{name}: ", each)][:0:-1]
        elif isinstance(value, list):
            left += [piece for each in value for piece in (" ", each)][:0:-1]
        else:
            yield json.dumps(value)


def fold(text: str) -> str:
    """The same for texts that differ only in case, or in how their accents are encoded."""
    return unicodedata.normalize("NFC", _storable(text).casefold())


def one_line(text: str, around: str = "") -> str:
    """The start of the text, or the part of it that has `around`."""
    start = 0
    if around and (found := fold(text).find(fold(around))) + len(around) > LINE_CHARS - 10:
        at = bisect_left(range(len(text)), found, key=lambda end: len(fold(text[:end])))
        start = max(0, at - LINE_CHARS // 4)
    end = start + LINE_CHARS
    return f"{'…' if start else ''}{' '.join(_storable(text[start:end]).split())}{'…' if text[end:] else ''}"


def _storable(text: str) -> str:
    return text if text.isascii() and "\0" not in text else _UNSTORABLE.sub("\ufffd", text)
