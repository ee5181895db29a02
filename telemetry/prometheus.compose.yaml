# For deploy/compose.yaml.
rule_files: [alerts.yaml]
scrape_configs:
  - job_name: checkrein
    scrape_interval: 15s
    static_configs:
      - targets: ["proxy:4101"]
