"""Handing committed events to each of their readers."""

import threading
from collections.abc import Callable

from checkrein.core.events import Event
from checkrein.runs.model import Run
from checkrein.telemetry.exporters import chosen_exporter
from checkrein.telemetry.metrics import Metrics
from checkrein.telemetry.narration import log_event

FLUSH_PATIENCE = 3.0


class Telemetry:
    def __init__(self) -> None:
        self.metrics = Metrics()
        self._readers: list[Callable[[Run, Event], None]] = [log_event, self.metrics.observe]
        self._flush: Callable[[], None] = lambda: None
        self.is_tracing = False
        if exporter := chosen_exporter():
            from checkrein.telemetry.traces import Traces  # The SDK costs start-up time and memory.

            traces = Traces(exporter)
            self._readers.append(traces.observe)
            self._flush, self.is_tracing = traces.close, True

    def on_commit(self, run: Run) -> None:
        for event in run.new_events:
            for read in self._readers:
                read(run, event)

    def close(self) -> None:
        """Send the spans that are left, without waiting long for a collector that is down."""
        flushing = threading.Thread(target=self._flush, daemon=True)
        flushing.start()
        flushing.join(FLUSH_PATIENCE)
