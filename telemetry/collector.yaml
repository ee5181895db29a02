# An OpenTelemetry Collector between the proxy and a trace store, such as Jaeger:
#
#   TRACE_STORE=jaeger:4317 otelcol --config telemetry/collector.yaml
#   OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 checkrein serve
#
# It has no tail sampling, because a run's root span comes only when the run ends, which can be hours later.
receivers:
  otlp:
    protocols:
      http: {endpoint: "127.0.0.1:4318"}

processors:
  memory_limiter: {check_interval: 1s, limit_mib: 256}
  batch: {}

exporters:
  otlp:
    endpoint: ${env:TRACE_STORE}
    tls: {insecure: true}

service:
  pipelines:
    traces:
      receivers: [otlp]
      processors: [memory_limiter, batch]
      exporters: [otlp]
