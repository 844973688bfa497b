alertmanager[]: [annotations, endsAt, generatorURL, labels, startsAt]
alertmanager[].annotations: [action, affected, cause, cost, drain, hosts, incident_id, jobs, module_serial,
  peer_device, peer_module_serial, peer_port, peer_rack, resolution, runbook_url, silenced, summary, superseded_by,
  undo]
alertmanager[].labels: [alert_id, alertname, alertname=fabricwatch_KIND, device, fabric, kind, port, rack,
  severity]
webhook: [alert, event, event=firing, event=resolved, event=silenced, sequence, version, version=1]
webhook.alert: [acknowledged_at, acknowledged_by, acknowledgement_note, acknowledgements, action, affected,
  cause, clearing, cost, detected_at, device, drain, evidence, fabric, faulty, hosts, id, incident_id,
  jobs, kind, module_serial, peer_device, peer_module_serial, peer_port, peer_rack, port, rack, resolution,
  resolved_at, runbook_url, severity, stale, started_at, state, summary, superseded_by, undo, url]
webhook.alert.affected[]: [device, port]
webhook.alert.drain: [advice, capacity_left, capped, hosts, reason, safe]
webhook.alert.evidence: [ber_limit, estimated, highest_bin, last_gap_s, link_downs, module_serial, part,
  paused_ports, pausing_share, peer_module_serial, peer_rack, peer_rx_drop_db, peer_rx_power_dbm, peer_tx_drop_db,
  peer_tx_power_dbm, pre_fec_ber, predicted_flr, priority, rack, recent_flaps, root_confirmed, root_is_host,
  rx_drop_db, rx_power_dbm, rx_utilization, sign, tx_drop_db, tx_power_dbm, was_up, within_s]
webhook.alert.faulty[]: [device, ongoing, peer_device, peer_port, peer_rack, port, rack]
webhook.alert.jobs[]: [id, name, user]
