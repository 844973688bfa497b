# These watch the collector and its drain cap. It sends the fabric's own alerts to Alertmanager itself, so no rule repeats them.
groups:
  - name: fabricwatch
    rules:
      - alert: FabricwatchDown
        expr: up{job=~"fabricwatch.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes"
          action: Check the process and its log, then the certificate and the read token.

      - alert: FabricwatchNotScraped
        expr: absent(up{job=~"fabricwatch.*"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus has no Fabricwatch target
          action: Check the scrape config or the ServiceMonitor.

      - alert: FabricwatchNoActiveDiagnoser
        expr: max by (job) (fabricwatch_active) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Every diagnoser of {{ $labels.job }} is on standby, so no alert is raised
          action: Check the broker, and /readyz of each diagnoser.

      # By job, since a spare shard rightly has no agents.
      - alert: FabricwatchNoSamples
        expr: sum by (job) (rate(fabricwatch_port_samples_total[3m])) == 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No device reports to {{ $labels.job }}
          action: Check the management network, and whether a certificate has expired.

      - alert: FabricwatchNotificationsStuck
        expr: fabricwatch_outbox_notices > 0 and on (job, instance) fabricwatch_component_up{component=~"(alertmanager|webhook).*"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} holds alerts that it cannot deliver"
          action: Read them with `fabricwatch alerts`. /readyz says why the receiver fails.

      - alert: FabricwatchDegraded
        expr: fabricwatch_component_up == 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.component }} of {{ $labels.instance }} is degraded"
          action: /readyz and the log say why.

      - alert: FabricwatchFallingBehind
        expr: histogram_quantile(0.9, rate(fabricwatch_report_latency_seconds_bucket[5m])) > 5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Reports wait more than 5 s in {{ $labels.instance }}
          action: Give it a whole core, lengthen the agents' interval, or add shards.

      - alert: FabricwatchRefusingAgents
        expr: rate(fabricwatch_streams_refused_total{reason!~"idle|replaced"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing agents: {{ $labels.reason }}"
          action: The log names each of them.

      - alert: FabricwatchGnmiTargetsDown
        expr: count by (job, instance) (fabricwatch_gnmi_target_up == 0)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "gNMI targets that {{ $labels.instance }} cannot read: {{ $value }}"
          action: /api/v1/targets has the last error of each.

      - alert: FabricwatchDrainCapReached
        expr: count by (job) (fabricwatch_host_over_drain_cap)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Unfit hosts that stay in service because the drain cap is reached: {{ $value }}"
          hosts: >-
            {{ range $at, $host := printf "fabricwatch_host_over_drain_cap{job=%q}" $labels.job | query | sortByLabel "device" }}
            {{- if lt $at 100 }}{{ if $at }}, {{ end }}{{ $host.Labels.device }}{{ end }}{{ end }}
          action: Repair their faults, drain them by hand, or raise drain.max_share and reload.

      - alert: FabricwatchRestarting
        expr: changes(fabricwatch_process_start_time_seconds[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps restarting"
          action: Check its log and its memory limit.

      - alert: FabricwatchHeartbeat
        expr: vector(1)
        labels: {severity: none}
        annotations:
          summary: Always fires. If it stops arriving, Prometheus or Alertmanager is down
