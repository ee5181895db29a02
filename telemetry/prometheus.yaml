# prometheus --config.file telemetry/prometheus.yaml
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: checkrein
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:4101"]
