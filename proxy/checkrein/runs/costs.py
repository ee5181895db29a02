"""Adding up and showing costs, some of which are not known exactly."""

from collections.abc import Iterable
from typing import NamedTuple

from checkrein.core.usage import Priced

_BEST_KNOWN_FIRST = (Priced.EXACT, Priced.ESTIMATED, Priced.UNKNOWN)


class Spent(NamedTuple):
    """What a run or a session has used. Tokens and money include what is reserved."""

    turns: int = 0
    tool_calls: int = 0
    tokens: int = 0
    micro_usd: int = 0
    seconds: float = 0.0


def least_known(parts: Iterable[str]) -> Priced:
    """A sum is known only as well as its least known part."""
    return max(map(Priced, parts), key=_BEST_KNOWN_FIRST.index, default=Priced.EXACT)


def cost_in_words(usd: float, priced: str, unit: str = "$") -> str:
    """With no `unit` it is for a table's column, where every amount has the same number of places."""
    amount = f"{unit}{usd:,.2f}" if unit and usd >= 1 else f"{unit}{usd:.4f}"
    if unit and 0 < usd < 0.00005:
        amount = f"<{unit}0.0001"
    if priced == Priced.UNKNOWN:
        return f"{amount} + unknown" if usd else "unknown"
    return f"{amount} (estimated)" if priced == Priced.ESTIMATED else amount
