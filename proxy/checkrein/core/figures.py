"""Amounts as a person reads them."""

from collections.abc import Sequence
from datetime import datetime


def count(number: float, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def first_few(names: Sequence[str], most: int) -> str:
    """As in "a, b and 3 more"."""
    listed = ", ".join(names[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed


def duration_in_words(seconds: float) -> str:
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 59.95:
        return f"{round(seconds, 1):g} s"
    minutes, rest = divmod(round(seconds), 60)
    parts = ((minutes, "min"), (rest, "s")) if minutes < 60 else zip(divmod(minutes, 60), ("h", "min"), strict=True)
    return " ".join(f"{amount:,} {unit}" for amount, unit in parts if amount)


def time_between(start: str, end: str) -> str:
    """Both are in ISO 8601."""
    return duration_in_words(max(0, (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds()))


def tokens_in_words(input: int, output: int, is_estimated: bool) -> str:
    return f"{input:,} tokens in, {output:,} out{' (estimated)' if is_estimated else ''}"
