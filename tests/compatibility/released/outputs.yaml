alerts exits: ['0']
alerts json: [alerts]
alerts json.alerts[]: [acknowledged_at, acknowledged_by, acknowledgement_note, acknowledgements, action,
  affected, cause, clearing, cost, detected_at, device, drain, evidence, fabric, faulty, hosts, id, incident_id,
  jobs, kind, module_serial, peer_device, peer_module_serial, peer_port, peer_rack, port, rack, resolution,
  resolved_at, runbook_url, severity, silenced_by, stale, started_at, state, summary, superseded_by, undo]
alerts json.alerts[].affected[]: [device, port]
alerts json.alerts[].drain: [advice, capacity_left, capped, hosts, reason, safe]
alerts json.alerts[].evidence: [ber_limit, estimated, highest_bin, last_gap_s, link_downs, module_serial,
  part, paused_ports, pausing_share, peer_module_serial, peer_rack, peer_rx_drop_db, peer_rx_power_dbm,
  peer_tx_drop_db, peer_tx_power_dbm, pre_fec_ber, predicted_flr, priority, rack, recent_flaps, root_confirmed,
  root_is_host, rx_drop_db, rx_power_dbm, rx_utilization, sign, tx_drop_db, tx_power_dbm, within_s]
alerts json.alerts[].faulty[]: [device, ongoing, peer_device, peer_port, peer_rack, port, rack]
alerts json.alerts[].jobs[]: [id, name, user]
analyze exits: ['0']
analyze json: [alerts, coverage]
analyze json.alerts[]: [acknowledged_at, acknowledged_by, acknowledgement_note, acknowledgements, action,
  affected, cause, clearing, cost, detected_at, device, drain, evidence, fabric, faulty, hosts, id, incident_id,
  jobs, kind, module_serial, peer_device, peer_module_serial, peer_port, peer_rack, port, rack, resolution,
  resolved_at, severity, stale, started_at, state, summary, superseded_by, undo]
analyze json.alerts[].drain: [advice, capacity_left, capped, hosts, reason, safe]
analyze json.alerts[].evidence: [ber_limit, module_serial, part, peer_rack, pre_fec_ber, rack, rx_drop_db,
  rx_power_dbm, sign]
analyze json.alerts[].faulty[]: [device, ongoing, peer_device, peer_port, peer_rack, port, rack]
analyze json.coverage: [blind, devices, unreported]
analyze json.coverage.blind[]: [count, devices, kind, lacks]
analyze json.coverage.unreported: [count, devices]
check exits: [0 if healthy, 1 if unhealthy, 3 if unknown]
check json: [alerts, node, reason, status, verified, why_unverified]
check json.alerts[]: [id, kind, summary]
inspect exits: ['0']
inspect json: [ports]
inspect json.ports[]: [device, port, reasons, saturated, values, verdict]
inspect json.ports[].values: [crc_errors, rx_bytes]
report exits: ['0']
report json: [cables, counts, criteria, criteria_in_words, repaired, since, until, verdict]
report json.cables[]: [action, alert_id, cause, device, earlier_incidents, errors, flaps, height, kind,
  label, mean_load, module_serial, peer_device, peer_height, peer_label, peer_module_serial, peer_port,
  peer_rack, port, pre_fec_ber, rack, reason, repair_status, repaired_at, severity, state, verdict, watched_s,
  worst_ber, worst_effective_ber]
report json.counts: [fail, pass, unknown]
report json.criteria: [max_ber, max_effective_ber, max_flaps, max_symbol_ber, min_load, min_watched_s,
  preset]
topology plan exits: ['0']
topology plan json: [cores, leaves, links, optics_kw, oversubscription, spines, switches]
topology show exits: ['0']
topology show json: [devices, links]
topology show json.devices[]: [aliases, height, name, rack, rail, role]
topology show json.links[]: [device, domain, label, length_m, peer_device, peer_label, peer_port, port,
  speed_gbps]
