"""A finished span as a plain tuple, since the SDK's own object is slow to make and only some exporters need it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from opentelemetry.attributes import BoundedAttributes
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, SpanLimits
from opentelemetry.sdk.util import BoundedList
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode, TraceFlags

from checkrein.core.jsontext import Json

_SCOPE = InstrumentationScope("checkrein")
_SAMPLED = TraceFlags(TraceFlags.SAMPLED)


class FinishedSpan(NamedTuple):
    """One that the sampler has kept."""

    name: str
    kind: SpanKind
    trace_id: int
    span_id: int
    parent_id: int  # 0 for a root.
    start: int  # In nanoseconds, as is `end`.
    end: int
    attributes: Json
    error: str
    link: SpanContext | None

    @property
    def context(self) -> SpanContext:
        return SpanContext(self.trace_id, self.span_id, is_remote=False, trace_flags=_SAMPLED)


class SpanBatch(Sequence[ReadableSpan]):
    """To an exporter, it is a list of the SDK's spans."""

    def __init__(self, spans: Sequence[FinishedSpan], resource: Resource, limits: SpanLimits) -> None:
        self.spans, self._resource, self._limits = spans, resource, limits

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return SpanBatch(self.spans[at], self._resource, self._limits)
        span, limits = self.spans[at], self._limits
        return ReadableSpan(
            span.name,
            span.context,
            span._replace(span_id=span.parent_id).context if span.parent_id else None,
            self._resource,
            BoundedAttributes(
                limits.max_span_attributes, span.attributes, max_value_len=limits.max_span_attribute_length
            ),
            links=BoundedList.from_seq(limits.max_links, [Link(span.link)] if span.link else []),
            kind=span.kind,
            status=Status(StatusCode.ERROR, span.error) if span.error else Status(),
            start_time=span.start,
            end_time=span.end,
            instrumentation_scope=_SCOPE,
        )

    @property
    def is_within_limits(self) -> bool:
        """Whether the SDK would surely cut nothing from it."""
        limits = self._limits
        if limits.max_span_attribute_length is not None or limits.max_links == 0:
            return False
        most = limits.max_span_attributes
        return most is None or all(len(span.attributes) <= most for span in self.spans)
