"""Where spans go, by the standard OTEL_* variables. Exporters are slow to import, so only the chosen one is."""

import os
from typing import TYPE_CHECKING

from checkrein.core.errors import SetupError

if TYPE_CHECKING:
    from opentelemetry.sdk.trace.export import SpanExporter


def chosen_exporter() -> "SpanExporter | None":
    """None unless an endpoint or an exporter is named, so that nothing is sent by default."""
    named = _setting("OTEL_TRACES_EXPORTER") or ("otlp" if _otlp_setting("ENDPOINT") else "none")
    if named == "none" or _setting("OTEL_SDK_DISABLED") == "true":
        return None
    if named == "console":
        from opentelemetry.sdk.trace.export import ConsoleSpanExporter

        return ConsoleSpanExporter()
    if named != "otlp":
        raise SetupError(f'OTEL_TRACES_EXPORTER cannot be "{named}". Use otlp, console or none.')
    match protocol := _otlp_setting("PROTOCOL") or "http/protobuf":
        case "http/protobuf" | "http/json":  # A collector takes either at the same address.
            from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

            return over_http.OTLPSpanExporter()
        case "grpc":
            try:
                from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc
            except ImportError:
                raise SetupError(
                    "OTLP over gRPC needs checkrein's grpc extra. Install it, or use http/protobuf."
                ) from None
            return over_grpc.OTLPSpanExporter()
        case _:
            raise SetupError(f'OTEL_EXPORTER_OTLP_PROTOCOL cannot be "{protocol}". Use http/protobuf or grpc.')


def _otlp_setting(name: str) -> str:
    return _setting(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or _setting(f"OTEL_EXPORTER_OTLP_{name}")


def _setting(variable: str) -> str:
    return os.environ.get(variable, "").strip().lower()
