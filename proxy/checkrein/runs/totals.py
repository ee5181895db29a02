"""What a group of runs adds up to."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, fields
from enum import StrEnum, auto
from typing import Self

from checkrein.core.jsontext import Json
from checkrein.core.usage import Priced
from checkrein.runs.costs import least_known


class Grouping(StrEnum):
    WORKSPACE = auto()
    AGENT = auto()
    MODEL = auto()
    KEY = auto()
    TEAM = auto()
    USER = auto()
    # Every time zone's days are made of these, so a client can add them up to its own.
    QUARTER_HOUR = auto()

    @property
    def column(self) -> str:
        return "end_user" if self is Grouping.USER else self.value


@dataclass(slots=True)
class Totals:
    runs: int = 0
    turns: int = 0
    tool_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    micro_usd: int = 0
    denials: int = 0
    unanswered: int = 0
    blocked: int = 0
    # These five count runs.
    failed: int = 0
    waiting: int = 0
    orphaned: int = 0
    unguarded: int = 0
    uncounted: int = 0  # They have snapshots, but no count of changed files.

    files_changed: int | None = None  # None if no run has a count.
    estimated: bool = False
    priced: Priced = Priced.EXACT

    @classmethod
    def from_json(cls, item: Json) -> Self:
        """From an item of a report."""
        figures = {name: item[name] for name in _JSON_FIELDS}
        return cls(**figures, micro_usd=round(item["usd"] * 1e6), priced=Priced(item["priced"]))

    def as_json(self) -> Json:
        return {name: getattr(self, name) for name in _JSON_FIELDS} | {
            "usd": self.micro_usd / 1e6,
            "priced": self.priced,
        }

    def add(self, other: "Totals") -> None:
        for name in COUNTS:
            setattr(self, name, getattr(self, name) + getattr(other, name))
        if other.files_changed is not None:
            self.files_changed = (self.files_changed or 0) + other.files_changed
        self.estimated |= other.estimated
        if other.priced is not self.priced:
            self.priced = least_known([self.priced, other.priced])


COUNTS = tuple(each.name for each in fields(Totals) if each.type is int)
_JSON_FIELDS = tuple(each.name for each in fields(Totals) if each.name not in ("micro_usd", "priced"))


def add_up(parts: Iterable[tuple[str, Totals]]) -> dict[str, Totals]:
    """The sum of the parts under each name."""
    sums: defaultdict[str, Totals] = defaultdict(Totals)
    for name, part in parts:
        sums[name].add(part)
    return dict(sums)


def sum_of(parts: Iterable[Totals]) -> Totals:
    total = Totals()
    for part in parts:
        total.add(part)
    return total
