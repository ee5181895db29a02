"""Hashes of a thread's steps, in which a loop shows as a cycle. A step is one reply's calls with their results."""

import hashlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import re2

from checkrein.core import jsontext
from checkrein.core.policy_keys import Repeats
from checkrein.core.text import digest

LONGEST_CYCLE = 4

_COUNTDOWN = r"(?i:\b(?:eta|remaining|left)\b)\W{1,6}\d[\d.:]*\s?[a-z]*|\d[\d.]*\s?[a-z]+ (?:remaining|left)\b"
_UUID = r"\b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b"
_HEX = r"(?:\b|_| at 0x)[0-9a-f]{6,}\b"
_LABELLED_ID = (
    r"(?i:\b(?:(?:chunk|request|req|trace|span|session|process|correlation|call)[ _-]?id|pg?ids?))\W{1,6}[\w-]+"
)
_CLOCK = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?|\b\d\d:\d\d:\d\d(?:[.,]\d+)?"
_TIME_LABEL = r"(?i:\b\w*(?:time|timestamp|elapsed|duration|latency|took|_at)(?:_?(?:ms|s|secs?|seconds))?)"
_LABELLED_TIME = _TIME_LABEL + r"\W{1,6}\d[\d.e-]*(?:[T ]?[\d:.]+(?:Z|[+-]\d\d:?\d\d)?)?"
_DURATION = r"\b(?:\d+m)?\d+(?:\.\d+\s?(?:s|secs?|seconds?)|s|(?:\.\d+)?\s?(?:ns|us|µs|ms|milliseconds?))\b"
_EDGE = 10_000  # Only the edges of a longer result are searched, which bounds the time that it takes.

# What differs between two runs of the same command. RE2, because results are long and anyone may write them.
# It has no groups, since finding those takes RE2 several times as long.
_NOISE = re2.compile(f"{_COUNTDOWN}|{_LABELLED_ID}|{_LABELLED_TIME}|{_CLOCK}|{_DURATION}|{_UUID}|{_HEX}".encode())
_PROGRESS = re2.compile(_COUNTDOWN.encode())


class AnsweredCall(NamedTuple):
    namespace: str
    call_digest: str
    texts: list[str]


def with_step(
    step_hashes: list[str], answers: Iterable[AnsweredCall], attachments: list[Any], settings: Repeats
) -> list[str]:
    """The latest hashes, ending with this step's."""
    pairs = [answer.namespace + answer.call_digest + _hash_without_noise(answer.texts) for answer in answers]
    # A screenshot can change while the text beside it does not.
    step = digest(*sorted(pairs), jsontext.dumps(attachments).decode())[:12]
    return [*step_hashes, step][-LONGEST_CYCLE * max(settings.stop or 2, settings.warn or 2) :]


def count_cycles(step_hashes: list[str]) -> int:
    """How many times in a row the last one to four steps have occurred."""
    most = 0
    for length in range(1, LONGEST_CYCLE + 1):
        matching = 0
        while (
            matching + length < len(step_hashes) and step_hashes[-1 - matching] == step_hashes[-1 - matching - length]
        ):
            matching += 1
        most = max(most, 1 + matching // length)
    return most


def _hash_without_noise(texts: list[str]) -> str:
    # Claude Code appends a reminder to a result now and then.
    first, *reminders = "\n".join(texts).split("<system-reminder>")
    text = first + "".join(each.split("</system-reminder>", 1)[-1] for each in reminders)
    raw = text.strip().encode(errors="replace")
    head, middle, tail = (raw, b"", b"") if len(raw) <= 2 * _EDGE else (raw[:_EDGE], raw[_EDGE:-_EDGE], raw[-_EDGE:])
    return hashlib.sha256(_without_noise(head) + middle + _without_noise(tail)).hexdigest()


def _without_noise(raw: bytes) -> bytes:
    kept, at = [], 0
    for match in _NOISE.finditer(raw):
        start, end = match.span()
        # A number with no letter in it is more likely a count than an id.
        if not (raw[start:end].isdigit() or _is_countdown(raw, start, end)):
            kept.append(raw[at:start])
            at = end
    return b"".join(kept) + raw[at:]


def _is_countdown(raw: bytes, start: int, end: int) -> bool:
    """A countdown is progress."""
    found = raw[start:end].lower()
    return (b"eta" in found or b"left" in found or b"remaining" in found) and bool(_PROGRESS.match(raw, start))
