# A trial of the whole stack on a simulated fabric: docker compose -f deploy/compose/compose.yaml up --build
# It has no credentials, so every port is published on loopback only.
name: fabricwatch

x-fabricwatch: &fabricwatch
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped

services:
  collector:
    <<: *fabricwatch
    command: [serve, --config, /etc/fabricwatch/collector.yaml]
    ports: ["127.0.0.1:9470:9470"]
    volumes:
      - ./collector.yaml:/etc/fabricwatch/collector.yaml:ro
      - collector:/var/lib/fabricwatch
    stop_grace_period: 60s
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9470/healthz', timeout=4)"]
      interval: 5s
      start_period: 30s

  simulator:
    <<: *fabricwatch
    command: [sim, --collector, "collector:9471", --scenario, storm]
    depends_on:
      collector: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yml:/etc/prometheus/rules.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  alertmanager:
    image: prom/alertmanager:v0.28.1
    ports: ["127.0.0.1:9093:9093"]
    volumes:
      - ../alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.2.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/fabricwatch/fabricwatch-overview.json
    volumes:
      - ../../grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ../../grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ../../grafana/dashboards:/etc/grafana/fabricwatch:ro
    restart: unless-stopped

volumes:
  collector:
  prometheus:
