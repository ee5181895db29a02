"""Adding the metrics of workers to the main process's own, so that one scrape has the whole proxy's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from prometheus_client.metrics_core import Metric
from prometheus_client.registry import Collector

from checkrein.core.text import BoundedNames

_ONLY_GROWING = ("counter", "histogram")
_MOMENTS = ("_created", "process_start_time_seconds")


def adds_up(family: Metric) -> bool:
    """Our own gauges are about the store and the files, which only the main process reports."""
    return family.type in _ONLY_GROWING or family.name.startswith("process_")


class WorkerMetrics(Collector):
    def __init__(self, own: Collector) -> None:
        self._own = own
        self._latest: dict[int, list[Metric]] = {}
        self._of_the_ended: list[Metric] = []
        self._highest: dict[tuple[str, frozenset[tuple[str, str]]], float] = {}
        # Each worker bounds its own labels, and they need not have met the same names.
        self._bounds: defaultdict[str, BoundedNames] = defaultdict(BoundedNames)

    def note(self, worker: int, families: list[Metric]) -> None:
        self._latest[worker] = families

    def retire(self, worker: int) -> None:
        """What it has counted stays in the sums. Its memory and its files do not."""
        counted = [family for family in self._latest.pop(worker, []) if family.type in _ONLY_GROWING]
        self._of_the_ended = list(self._added_up(chain(self._of_the_ended, counted)))

    def collect(self) -> Iterator[Metric]:
        if not (self._latest or self._of_the_ended):
            return iter(self._own.collect())
        families = chain(self._own.collect(), self._of_the_ended, *self._latest.values())
        return map(self._never_lower, self._added_up(families))

    def _never_lower(self, family: Metric) -> Metric:
        """Fractions added in another order can round lower, and Prometheus would count the whole sum again."""
        if family.type in _ONLY_GROWING:
            for at, sample in enumerate(family.samples):
                if not sample.name.endswith(_MOMENTS):
                    series = sample.name, frozenset(sample.labels.items())
                    highest = self._highest[series] = max(sample.value, self._highest.get(series, 0))
                    family.samples[at] = sample._replace(value=highest)
        return family

    def _added_up(self, families: Iterable[Metric]) -> Iterator[Metric]:
        by_name = defaultdict(list)
        for family in families:
            by_name[family.name].append(family)
        for parts in by_name.values():
            yield self._sum_of(parts) if adds_up(parts[0]) else parts[0]

    def _sum_of(self, parts: list[Metric]) -> Metric:
        values = defaultdict(list)
        for sample in chain.from_iterable(part.samples for part in parts):
            labels = tuple((name, value and self._bounds[name](value)) for name, value in sample.labels.items())
            values[sample.name, labels].append(sample.value)
        total = Metric(parts[0].name, parts[0].documentation, parts[0].type, parts[0].unit)
        for (name, labels), each in values.items():
            total.add_sample(name, dict(labels), min(each) if name.endswith(_MOMENTS) else sum(each))
        return total
