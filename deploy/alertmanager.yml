# As shipped, the receivers send nothing: fill in at least `pager`.
route:
  receiver: tickets
  # A batch of bad optics is one ticket, not fifty.
  group_by: [alertname, fabric]
  group_wait: 5m
  group_interval: 30m
  repeat_interval: 24h
  routes:
    - matchers: [alertname="FabricwatchHeartbeat"]
      receiver: heartbeat
      group_wait: 0s
      group_interval: 1m
      repeat_interval: 1m
    # Traffic is being lost or stalled now, or the fabric is unwatched. The collector has already made one alert of
    # each fault, so there is little to wait for.
    - matchers: [severity="critical"]
      receiver: pager
      group_wait: 5s
      group_interval: 1m
      repeat_interval: 4h

receivers:
  - name: pager
    # webhook_configs: [{url: "https://pager.example/hook", send_resolved: true}]
  - name: tickets
    # webhook_configs: [{url: "https://tickets.example/hook", send_resolved: true}]
  # For a service that pages when the heartbeat stops.
  - name: heartbeat
    # webhook_configs: [{url: "https://heartbeat.example/hook", send_resolved: false}]
