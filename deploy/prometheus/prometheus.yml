# Paths are relative to this file. The rules expect a job whose name starts with `fabricwatch`.
global:
  evaluation_interval: 30s

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: fabricwatch
    scrape_interval: 30s
    scrape_timeout: 20s
    scheme: https
    tls_config:
      ca_file: fabricwatch-ca.pem
    authorization:
      credentials_file: fabricwatch-read.token
    static_configs:
      # In a cluster, list every shard and every diagnoser.
      - targets: ["collector.example:9470"]
