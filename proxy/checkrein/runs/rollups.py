"""Counts that add up over runs, and the cells of time in which their sums are stored."""

import math
from collections import defaultdict
from collections.abc import Iterator
from enum import StrEnum, auto

from checkrein.core.usage import Priced
from checkrein.runs.totals import COUNTS, Totals

MINUTE, HOUR = 60, 3600
CELL_SECONDS = (4 * HOUR, 15 * MINUTE, MINUTE)  # Each is a multiple of the next.
_LATENCY_STEP = 1.25  # Each band of latency is this much wider than the one before.

# A key is TOPIC:NAME. The topic is a `Topic`, or one of `Totals`' counts with a model as the name.
Counts = dict[str, int]


class Topic(StrEnum):
    OUTCOME = auto()
    VERDICT = auto()
    TOOL = auto()
    RULE = auto()
    LATENCY = auto()
    # The rest are by model. Flags are kept as counts, so that a run can be taken out of a sum again.
    FILES_CHANGED = auto()
    HAS_FILE_COUNT = auto()
    ESTIMATED_TOKENS = auto()
    ESTIMATED_PRICE = auto()
    UNKNOWN_PRICE = auto()


PRICE_TOPICS: dict[str, Topic] = {Priced.ESTIMATED: Topic.ESTIMATED_PRICE, Priced.UNKNOWN: Topic.UNKNOWN_PRICE}


def add_counts(total: Counts, more: Counts, sign: int = 1) -> None:
    """What comes to nothing is left out."""
    for key, amount in more.items():
        if amount := total.get(key, 0) + sign * amount:
            total[key] = amount
        else:
            total.pop(key, None)


def by_topic(counts: Counts) -> defaultdict[str, dict[str, int]]:
    topics: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for key, amount in counts.items():
        topic, _, name = key.partition(":")
        topics[topic][name] = amount
    return topics


def totals_by_model(counts: Counts) -> dict[str, Totals]:
    topics = by_topic(counts)
    models: defaultdict[str, Totals] = defaultdict(Totals)
    for figure in COUNTS:
        for model, amount in topics[figure].items():
            setattr(models[model], figure, amount)
    for model in topics[Topic.HAS_FILE_COUNT]:
        models[model].files_changed = topics[Topic.FILES_CHANGED].get(model, 0)
    for model in topics[Topic.ESTIMATED_TOKENS]:
        models[model].estimated = True
    for priced, topic in PRICE_TOPICS.items():
        for model in topics[topic]:
            models[model].priced = Priced(priced)
    return dict(models)


def cells_covering(start: int, end: int, sizes: tuple[int, ...] = CELL_SECONDS) -> Iterator[tuple[int, int, int]]:
    """The fewest cells for a span of whole minutes, as (their size, the first one's start, the last one's end)."""
    if start >= end:
        return
    size, smaller = sizes[0], sizes[1:]
    first, last = -(-start // size) * size, end // size * size
    if first >= last:
        yield from cells_covering(start, end, smaller)
        return
    yield from cells_covering(start, first, smaller)
    yield size, first, last
    yield from cells_covering(last, end, smaller)


def latency_band(seconds: float) -> int:
    return round(math.log(max(seconds * 1000, 1), _LATENCY_STEP))


def percentile(bands: dict[str, int], share: float) -> float | None:
    """A latency in seconds, accurate to about an eighth."""
    left = share * sum(bands.values())
    for band in sorted(bands, key=int):
        if (left := left - bands[band]) <= 0:
            return float(_LATENCY_STEP ** int(band) / 1000)
    return None
