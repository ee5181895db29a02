# docker compose --file deploy/compose.yaml up --build
# Every port is published on loopback only. docs/guides/deploying.md has the next steps.
name: checkrein

x-checkrein: &checkrein
  build: {context: .., dockerfile: deploy/Dockerfile}
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  proxy:
    <<: *checkrein
    command: [serve, --policy, /etc/checkrein/policy.yaml, --sidecar, "http://sidecar:8181", --require-key]
    environment:
      # The baseline and the teams. As a variable, it reaches `checkrein keys` in the container too.
      CHECKREIN_CONFIG: /etc/checkrein-teams/config.yaml
      CHECKREIN_STORE: postgresql://checkrein@postgres:5432/checkrein
      PGPASSWORD: ${POSTGRES_PASSWORD:-checkrein}
      CHECKREIN_RETENTION: 90d
      OTEL_EXPORTER_OTLP_ENDPOINT: http://jaeger:4318
      # Passed on from your shell, if they are set there.
      CHECKREIN_ADMIN_TOKEN:
      CHECKREIN_UPSTREAM:
      CHECKREIN_PROVIDER_KEY:
      OPENAI_API_KEY:
      ANTHROPIC_API_KEY:
      GEMINI_API_KEY:
    # The folder and not the file, which an editor may replace.
    volumes: ["./policy:/etc/checkrein:ro", "./teams:/etc/checkrein-teams:ro", "proxy:/var/lib/checkrein"]
    ports: ["127.0.0.1:4100:4100", "127.0.0.1:4101:4101"]
    networks: [default, private]
    stop_grace_period: 130s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4101/readyz')"]
    depends_on:
      postgres: {condition: service_healthy}
      sidecar: {condition: service_started}

  sidecar:
    <<: *checkrein
    command: [policy, serve, /etc/checkrein/policy.yaml, --host, 0.0.0.0, --port, "8181"]
    volumes: ["./policy:/etc/checkrein:ro"]
    networks: [private]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: checkrein
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-checkrein}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [private]
    healthcheck:
      # Over TCP, since the server that first sets the database up listens on a socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, checkrein]
      interval: 2s
      retries: 30

  jaeger:
    image: jaegertracing/jaeger:2.21.0
    restart: unless-stopped
    command: [--set, "receivers.otlp.protocols.http.endpoint=0.0.0.0:4318"]
    ports: ["127.0.0.1:16686:16686"]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    command: [--config.file, /etc/telemetry/prometheus.compose.yaml, --storage.tsdb.path, /prometheus]
    volumes: ["../telemetry:/etc/telemetry:ro", "prometheus:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ../telemetry/grafana/datasources.yaml:/etc/grafana/provisioning/datasources/checkrein.yaml:ro
      - ../telemetry/grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/checkrein.yaml:ro
      - ../telemetry/dashboard.json:/etc/dashboards/checkrein.json:ro
    ports: ["127.0.0.1:3000:3000"]

networks:
  private: {internal: true}

volumes:
  proxy:
  postgres:
  prometheus:
