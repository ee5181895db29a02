"""Sums over events for the console's charts, and the tags by which runs are found."""

import math
from collections import Counter, defaultdict
from enum import StrEnum, auto

from checkrein.core.events import SIDE_REQUESTS, Event, EventType
from checkrein.core.jsontext import Json
from checkrein.core.text import BoundedNames
from checkrein.runs.model import Run

MINUTE, HOUR = 60, 3600
_LATENCY_STEP = 1.25  # Each band of latency is this much wider than the one before.


class Topic(StrEnum):
    OUTCOME = auto()
    TOKENS = auto()
    MICRO_USD = auto()
    PRICED = auto()  # Turns, by how well their cost is known.
    VERDICT = auto()
    TOOL = auto()
    RULE = auto()
    LATENCY = auto()


def tag(kind: str, name: str) -> str:
    return f"{kind}:{name}"


class Rollups:
    """Sums are gathered in memory and stored in batches, since every turn would otherwise write the same few rows."""

    def __init__(self) -> None:
        self._sums: Counter[tuple[int, Topic, str]] = Counter()
        self._tags: set[tuple[str, str]] = set()
        self._bounded: defaultdict[Topic, BoundedNames] = defaultdict(BoundedNames)

    def observe(self, run: Run, event: Event) -> None:
        data, sums, minute = event.data, self._sums, int(event.at) // MINUTE * MINUTE
        match event.type:
            case EventType.RUN_COMPLETED | EventType.RUN_STOPPED:
                sums[minute, Topic.OUTCOME, data["stop_reason"]] += 1
            case EventType.TURN_COMPLETED:
                self._add_usage(run, data, minute)
                sums[minute, Topic.LATENCY, _latency_band(event.at - data["started_at"])] += 1
            case type if type in SIDE_REQUESTS and data["input_tokens"]:
                self._add_usage(run, data, minute)
            case EventType.CALL_DECIDED:
                is_only_reported = not data["enforced"] and data["verdict"] != "allow"
                sums[minute, Topic.VERDICT, "reported" if is_only_reported else data["verdict"]] += 1
                for topic, name in ((Topic.TOOL, data["tool"]), *((Topic.RULE, rule) for rule in data["rules"])):
                    sums[minute, topic, self._bounded[topic](name)] += 1
                    self._tags.add((tag(topic, name), run.id))

    def _add_usage(self, run: Run, data: Json, minute: int) -> None:
        sums = self._sums
        sums[minute, Topic.TOKENS, "input"] += data["input_tokens"]
        sums[minute, Topic.TOKENS, "output"] += data["output_tokens"]
        sums[minute, Topic.MICRO_USD, "all"] += round((data["usd"] or 0) * 1e6)
        if data["input_tokens"]:
            sums[minute, Topic.PRICED, data["priced"]] += 1
        self._tags.add((tag("model", data.get("model", run.model)), run.id))

    def take(self) -> "Batch":
        batch, self._sums, self._tags = (self._sums, self._tags), Counter(), set()
        return batch

    def give_back(self, batch: "Batch") -> None:
        """Put back a batch that could not be stored."""
        self._sums.update(batch[0])
        self._tags |= batch[1]


Batch = tuple[Counter[tuple[int, Topic, str]], set[tuple[str, str]]]


def _latency_band(seconds: float) -> str:
    return str(round(math.log(max(seconds * 1000, 1), _LATENCY_STEP)))


def percentile(bands: dict[str, int], share: float) -> float | None:
    """A latency in seconds, accurate to about an eighth."""
    left = share * sum(bands.values())
    for band in sorted(bands, key=int):
        if (left := left - bands[band]) <= 0:
            return float(_LATENCY_STEP ** int(band) / 1000)
    return None
