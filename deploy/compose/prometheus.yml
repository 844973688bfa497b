global:
  scrape_interval: 10s
  evaluation_interval: 30s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: fabricwatch
    static_configs:
      - targets: ["collector:9470"]
