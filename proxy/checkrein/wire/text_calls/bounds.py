"""Limits on the work of reading one reply, whose text a model or an attacker chose."""

from collections.abc import Iterable
from itertools import islice
from typing import TypeVar

MAX_CALLS = 200
TOO_MUCH = "The reply has too many calls, or too much that could be one, to be read."

_STEPS = 400_000
_CHARS_PER_STEP = 200
T = TypeVar("T")


class TooMuchError(Exception):
    """Reading on would take more work than a reply is given."""


class WorkLeft:
    """A step is about what Python does for one token or one node of a syntax tree."""

    def __init__(self, steps: int = _STEPS) -> None:
        self.left = steps

    def step(self, count: int = 1) -> None:
        self.left -= count
        if self.left < 0:
            raise TooMuchError

    def scan(self, chars: int) -> None:
        """For a pass over text that is made in C."""
        self.step(1 + chars // _CHARS_PER_STEP)


def limited(found: Iterable[T]) -> list[T]:
    listed = list(islice(found, MAX_CALLS + 1))
    if len(listed) > MAX_CALLS:
        raise TooMuchError
    return listed
