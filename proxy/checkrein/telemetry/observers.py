"""Handing committed events to each of their readers."""

import asyncio
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from checkrein.core.masking import Masker
from checkrein.runs.model import Run
from checkrein.telemetry.exporters import chosen_exporters
from checkrein.telemetry.metrics import Metrics
from checkrein.telemetry.narration import log_event

if TYPE_CHECKING:
    from checkrein.telemetry.traces import Traces

# Events cost less to turn into lines, spans and counts in a batch, while that code is in the processor's cache.
BATCH_SECONDS = 0.2
FLUSH_TIMEOUT = 3.0


class Telemetry:
    def __init__(self, masker: Callable[[], Masker]) -> None:
        self.metrics = Metrics()
        self.traces = _start_tracing(masker)
        self._batch: list[tuple[Run, Masker]] = []

    def on_commit(self, run: Run, masker: Masker) -> None:
        """`masker` belongs to the policy that the events were committed under, which may be a key's own."""
        if run.new_events:
            if not self._batch:
                asyncio.get_running_loop().call_later(BATCH_SECONDS, self.catch_up)
            self._batch.append((run, masker))

    def scrape(self, will_return: bool = False) -> bytes:
        """`will_return` says that the scraper is known to come at intervals, as Prometheus does."""
        self.catch_up()
        return self.metrics.render(will_return)

    def close(self) -> None:
        """Send the spans that are left, without waiting long for a collector that is down."""
        self.catch_up()
        if self.traces:
            flushing = threading.Thread(target=self.traces.close, daemon=True)
            flushing.start()
            flushing.join(FLUSH_TIMEOUT)

    def catch_up(self) -> None:
        batch, self._batch = self._batch, []
        events = [(run, event) for run, _ in batch for event in run.new_events]
        for read in (log_event, self.metrics.observe):  # One reader at a time is quicker than one event at a time.
            for run, event in events:
                read(run, event)
        if self.traces:
            for run, masker in batch:
                self.traces.observe(run, masker)


def _start_tracing(masker: Callable[[], Masker]) -> "Traces | None":
    if exporters := chosen_exporters():
        from checkrein.telemetry.traces import Traces  # The SDK costs start-up time and memory.

        return Traces(exporters, masker)
    return None
