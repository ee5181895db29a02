"""Reading what a collector has received."""

from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp


def spans_in(exports):
    spans = [
        span
        for export in exports
        for resource in export.resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]
    return sorted(spans, key=lambda span: (span.start_time_unix_nano, bool(span.parent_span_id)))


def received(collector):
    return spans_in(otlp.ExportTraceServiceRequest.FromString(request.body) for request in collector.requests)
