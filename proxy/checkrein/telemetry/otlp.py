"""Writing spans straight into OTLP's protobuf message, which is several times faster than the SDK's encoder."""

from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1 import trace_pb2
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanKind

from checkrein.telemetry.spans import FinishedSpan, SpanBatch

_LOCAL = trace_pb2.SPAN_FLAGS_CONTEXT_HAS_IS_REMOTE_MASK
_REMOTE = _LOCAL | trace_pb2.SPAN_FLAGS_CONTEXT_IS_REMOTE_MASK
_CLIENT, _INTERNAL = trace_pb2.Span.SPAN_KIND_CLIENT, trace_pb2.Span.SPAN_KIND_INTERNAL


def use_our_encoder(exporter_module: ModuleType) -> None:
    """The exporters take no encoder as an argument. If one stops using this name, it is only slower."""
    vars(exporter_module)["encode_spans"] = encode


def encode(spans: Sequence[ReadableSpan]) -> ExportTraceServiceRequest:
    """The same message as the SDK's encoder makes. Anything unusual is left to that encoder."""
    if isinstance(spans, SpanBatch) and spans and spans.is_within_limits:
        request = encode_spans(spans[:1])  # This one brings the resource and the scope.
        with suppress(TypeError, ValueError):
            encoded = request.resource_spans[0].scope_spans[0].spans
            for span in spans.spans[1:]:
                _write(span, encoded.add())
            return request
    return encode_spans(spans)


def _write(span: FinishedSpan, encoded: trace_pb2.Span) -> None:
    encoded.name, encoded.flags = span.name, _LOCAL
    encoded.kind = _CLIENT if span.kind is SpanKind.CLIENT else _INTERNAL
    encoded.trace_id, encoded.span_id = span.trace_id.to_bytes(16), span.span_id.to_bytes(8)
    encoded.start_time_unix_nano, encoded.end_time_unix_nano = span.start, span.end
    if span.parent_id:
        encoded.parent_span_id = span.parent_id.to_bytes(8)
    if link := span.link:
        encoded.links.add(trace_id=link.trace_id.to_bytes(16), span_id=link.span_id.to_bytes(8), flags=_REMOTE)
    encoded.status.SetInParent()
    if span.error:
        encoded.status.code, encoded.status.message = trace_pb2.Status.STATUS_CODE_ERROR, span.error
    add = encoded.attributes.add
    for key, value in span.attributes.items():
        pair = add()
        pair.key = key
        _write_value(value, pair.value)


def _write_value(value: Any, encoded: Any) -> None:
    if isinstance(value, str):
        encoded.string_value = value
    elif isinstance(value, bool):
        encoded.bool_value = value
    elif isinstance(value, int):
        encoded.int_value = value
    elif isinstance(value, float):
        encoded.double_value = value
    elif isinstance(value, list | tuple):
        encoded.array_value.SetInParent()
        for member in value:
            _write_value(member, encoded.array_value.values.add())
    else:
        raise TypeError(type(value))
