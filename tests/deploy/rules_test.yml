rule_files: [../../deploy/prometheus/rules.yml]
evaluation_interval: 1m

tests:
  - name: a healthy cluster, with a standby and a spare shard, raises only the heartbeat
    interval: 1m
    input_series:
      - {series: 'up{job="fabricwatch", instance="a"}', values: 1x10 0 1x10}
      - {series: 'up{job="node", instance="a"}', values: 0x20}
      - {series: 'fabricwatch_active{job="fabricwatch", instance="a"}', values: 1x20}
      - {series: 'fabricwatch_active{job="fabricwatch", instance="b"}', values: 0x20}
      - {series: 'fabricwatch_port_samples_total{job="fabricwatch", instance="c"}', values: 0+600x20}
      - {series: 'fabricwatch_port_samples_total{job="fabricwatch", instance="d"}', values: 0x20}
      - {series: 'fabricwatch_outbox_notices{job="fabricwatch", instance="a"}', values: 2x20}
      - {series: 'fabricwatch_component_up{job="fabricwatch", instance="a", component="webhook_1"}', values: 1x20}
      - {series: 'fabricwatch_report_latency_seconds_bucket{job="fabricwatch", le="1"}', values: 0+100x20}
      - {series: 'fabricwatch_report_latency_seconds_bucket{job="fabricwatch", le="15"}', values: 0+101x20}
      - {series: 'fabricwatch_report_latency_seconds_bucket{job="fabricwatch", le="+Inf"}', values: 0+101x20}
      - {series: 'fabricwatch_streams_refused_total{job="fabricwatch", reason="replaced"}', values: 0+1x20}
      - {series: 'fabricwatch_streams_refused_total{job="fabricwatch", reason="identity"}', values: 0 0 1x18}
      - {series: 'fabricwatch_gnmi_target_up{job="fabricwatch", instance="c", target="leaf01"}', values: 0x3 1x16}
      - {series: 'fabricwatch_process_start_time_seconds{job="fabricwatch", instance="a"}', values: 0x11 700x8}
    promql_expr_test:
      - expr: count by (alertname) (count_over_time(ALERTS{alertstate="firing"}[20m]))
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="FabricwatchHeartbeat"}', value: 1}

  - name: each failure raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="fabricwatch/monitoring/east", instance="gone"}', values: 0x20}
      - {series: 'fabricwatch_active{job="fabricwatch", instance="a"}', values: 0x20}
      - {series: 'fabricwatch_port_samples_total{job="fabricwatch", instance="a"}', values: 0+600x5 3000x14}
      - {series: 'fabricwatch_outbox_notices{job="fabricwatch", instance="a"}', values: 2x20}
      - {series: 'fabricwatch_component_up{job="fabricwatch", instance="a", component="webhook_1"}', values: 0x20}
      - {series: 'fabricwatch_report_latency_seconds_bucket{job="fabricwatch", le="5"}', values: 0+50x20}
      - {series: 'fabricwatch_report_latency_seconds_bucket{job="fabricwatch", le="15"}', values: 0+100x20}
      - {series: 'fabricwatch_report_latency_seconds_bucket{job="fabricwatch", le="+Inf"}', values: 0+100x20}
      - {series: 'fabricwatch_streams_refused_total{job="fabricwatch", reason="identity"}', values: 0+2x20}
      - {series: 'fabricwatch_gnmi_target_up{job="fabricwatch", instance="a", target="leaf01"}', values: 0x20}
      - {series: 'fabricwatch_gnmi_target_up{job="fabricwatch", instance="a", target="leaf02"}', values: 0x20}
      - {series: 'fabricwatch_process_start_time_seconds{job="fabricwatch", instance="a"}', values: 0+60x20}
      - {series: 'fabricwatch_host_over_drain_cap{job="fabricwatch", instance="a", device="gpu09"}', values: 1x20}
      - {series: 'fabricwatch_host_over_drain_cap{job="fabricwatch", instance="a", device="gpu05"}', values: 1x20}
    promql_expr_test:
      - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="FabricwatchDown", severity="critical"}', value: 1}
          - {labels: '{alertname="FabricwatchNoActiveDiagnoser", severity="critical"}', value: 1}
          - {labels: '{alertname="FabricwatchNoSamples", severity="critical"}', value: 1}
          - {labels: '{alertname="FabricwatchNotificationsStuck", severity="critical"}', value: 1}
          - {labels: '{alertname="FabricwatchDegraded", severity="warning"}', value: 1}
          - {labels: '{alertname="FabricwatchFallingBehind", severity="warning"}', value: 1}
          - {labels: '{alertname="FabricwatchRefusingAgents", severity="warning"}', value: 1}
          - {labels: '{alertname="FabricwatchGnmiTargetsDown", severity="warning"}', value: 1}
          - {labels: '{alertname="FabricwatchDrainCapReached", severity="critical"}', value: 1}
          - {labels: '{alertname="FabricwatchRestarting", severity="warning"}', value: 1}
          - {labels: '{alertname="FabricwatchHeartbeat", severity="none"}', value: 1}
    alert_rule_test:
      - alertname: FabricwatchGnmiTargetsDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: fabricwatch, instance: a, severity: warning}
            exp_annotations:
              summary: "gNMI targets that a cannot read: 2"
              action: /api/v1/targets has the last error of each.
      - alertname: FabricwatchDrainCapReached
        eval_time: 20m
        exp_alerts:
          - exp_labels: {job: fabricwatch, severity: critical}
            exp_annotations:
              summary: "Unfit hosts that stay in service because the drain cap is reached: 2"
              hosts: gpu05, gpu09
              action: Repair their faults, drain them by hand, or raise drain.max_share and reload.

  - name: a target that has left the config is noticed
    interval: 1m
    input_series:
      - {series: 'up{job="node", instance="a"}', values: 1x10}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing", severity="critical"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="FabricwatchNotScraped"}', value: 1}
