"""Where spans go, by the standard OTEL_* variables. Exporters are slow to import, so only the chosen ones are."""

import os
from typing import TYPE_CHECKING, TextIO, cast

from checkrein.core.errors import SetupError
from checkrein.core.text import printable
from checkrein.telemetry.output import span_output

if TYPE_CHECKING:
    from opentelemetry.sdk.trace.export import SpanExporter


def chosen_exporters() -> "list[SpanExporter]":
    """The list is empty unless an endpoint or an exporter is named, so that nothing is sent by default."""
    if _setting("OTEL_SDK_DISABLED") == "true":
        return []
    listed = _setting("OTEL_TRACES_EXPORTER") or ("otlp" if _otlp_setting("ENDPOINT") else "none")
    names = dict.fromkeys(name.strip() for name in listed.split(","))
    return [_exporter(name) for name in names if name not in ("", "none")]


def _exporter(name: str) -> "SpanExporter":
    if name == "otlp":
        return _otlp_exporter()
    if name == "console":
        from opentelemetry.sdk.trace.export import ConsoleSpanExporter

        return ConsoleSpanExporter(out=cast(TextIO, span_output()))
    raise SetupError(
        f'OTEL_TRACES_EXPORTER cannot be "{printable(name)}". Use otlp, console or none, with commas between several.'
    )


def _otlp_exporter() -> "SpanExporter":
    from checkrein.telemetry.otlp import use_our_encoder

    match protocol := _otlp_setting("PROTOCOL") or "http/protobuf":
        case "http/protobuf" | "http/json":  # A collector takes either at the same address.
            from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

            use_our_encoder(over_http)
            return over_http.OTLPSpanExporter()
        case "grpc":
            try:
                from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc
            except ImportError:
                raise SetupError(
                    "OTLP over gRPC needs checkrein's grpc extra. Install it, or use http/protobuf."
                ) from None
            use_our_encoder(over_grpc)
            return over_grpc.OTLPSpanExporter()
        case _:
            raise SetupError(f'OTEL_EXPORTER_OTLP_PROTOCOL cannot be "{protocol}". Use http/protobuf or grpc.')


def _otlp_setting(name: str) -> str:
    return _setting(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or _setting(f"OTEL_EXPORTER_OTLP_{name}")


def _setting(variable: str) -> str:
    return os.environ.get(variable, "").strip().lower()
