alerts exits: ['0']
alerts json: [alerts]
alerts json.alerts[]: [acknowledged_at, acknowledged_by, acknowledgement_note, action, affected, cause,
  detected_at, device, drain, evidence, fabric, hosts, id, incident_id, jobs, kind, module_serial, peer_device,
  peer_port, port, rack, resolved_at, runbook_url, severity, silenced_by, stale, started_at, state, summary,
  superseded_by]
alerts json.alerts[].affected[]: [device, port]
alerts json.alerts[].drain: [advice, capacity_left, capped, hosts, reason, safe]
alerts json.alerts[].evidence: [ber_limit, estimated, highest_bin, paused_ports, pausing_share, peer_rx_drop_db,
  peer_rx_power_dbm, peer_tx_drop_db, peer_tx_power_dbm, pre_fec_ber, predicted_flr, priority, recent_flaps,
  root_confirmed, root_is_host, rx_drop_db, rx_power_dbm, rx_utilization, sign, tx_drop_db, tx_power_dbm,
  within_s]
alerts json.alerts[].jobs[]: [id, name, user]
analyze exits: ['0']
analyze json: [alerts]
analyze json.alerts[]: [acknowledged_at, acknowledged_by, acknowledgement_note, action, affected, cause,
  detected_at, device, drain, evidence, fabric, hosts, id, incident_id, jobs, kind, module_serial, peer_device,
  peer_port, port, rack, resolved_at, severity, stale, started_at, state, summary, superseded_by]
analyze json.alerts[].drain: [advice, capacity_left, capped, hosts, reason, safe]
analyze json.alerts[].evidence: [ber_limit, pre_fec_ber, rx_drop_db, rx_power_dbm, sign]
check exits: [0 if healthy, 1 if unhealthy, 3 if unknown]
check json: [alerts, node, reason, status]
check json.alerts[]: [id, kind, summary]
inspect exits: ['0']
inspect json: [ports]
inspect json.ports[]: [device, port, reasons, saturated, values, verdict]
inspect json.ports[].values: [crc_errors, rx_bytes]
report exits: ['0']
report json: [cables, counts, since, until]
report json.cables[]: [action, alert_id, cause, device, earlier_incidents, kind, module_serial, peer_device,
  peer_module_serial, peer_port, port, pre_fec_ber, reason, severity, state, verdict, watched_s]
report json.counts: [fail, pass, unknown]
topology plan exits: ['0']
topology plan json: [cores, leaves, links, optics_kw, oversubscription, spines, switches]
topology show exits: ['0']
topology show json: [devices, links]
topology show json.devices[]: [name, rack, rail, role]
topology show json.links[]: [device, domain, length_m, peer_device, peer_port, port, speed_gbps]
