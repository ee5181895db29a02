"""Sampling spans and queueing them for their exporters, as the standard OTEL_* variables say."""

from collections.abc import Sequence
from typing import Any, cast

from opentelemetry.context import Context
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.sampling import Decision

from checkrein.telemetry.spans import FinishedSpan, SpanBatch


class SpanQueues:
    """Each exporter has a queue and a thread of its own, so one that is stuck does not hold up another."""

    def __init__(self, exporters: list[SpanExporter]) -> None:
        resource = Resource.create()
        if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
            resource = resource.merge(Resource({SERVICE_NAME: "checkrein"}))
        self._sampler = TracerProvider(resource=resource, shutdown_on_exit=False).sampler
        self._queues: list[SpanProcessor] = [
            BatchSpanProcessor(_BatchExporter(each, resource, SpanLimits())) for each in exporters
        ]

    def keeps(self, trace_id: int) -> bool:
        """The sampler's decision on a trace's root, which holds for all of the trace."""
        return self._sampler.should_sample(Context(), trace_id, "invoke_agent").decision is Decision.RECORD_AND_SAMPLE

    def add(self, span: FinishedSpan) -> None:
        for queue in self._queues:
            queue.on_end(cast(ReadableSpan, span))  # The queue reads only its context.

    def close(self) -> None:
        for queue in self._queues:
            queue.shutdown()


class _BatchExporter(SpanExporter):
    def __init__(self, exporter: SpanExporter, resource: Resource, limits: SpanLimits) -> None:
        self._exporter, self._resource, self._limits = exporter, resource, limits

    def export(self, spans: Sequence[Any]) -> SpanExportResult:
        return self._exporter.export(SpanBatch(spans, self._resource, self._limits))

    def shutdown(self) -> None:
        self._exporter.shutdown()
