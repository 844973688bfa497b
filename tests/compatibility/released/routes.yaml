DELETE /api/v1/devices/*: ['204']
DELETE /api/v1/repairs/*: ['204']
DELETE /api/v1/silences/*: ['204']
GET /: ['200']
GET /api/v1/alerts: ['200', cursor/string, '[cursor]', device/string, '[device]', kind/string, '[kind]',
  limit/integer, '[limit]', severity/string, severity=critical, severity=warning, '[severity]', since/string,
  '[since]', state/string, state=firing, state=resolved, '[state]']
GET /api/v1/alerts reply: [alerts/array, next/string]
GET /api/v1/alerts reply.alerts[]: [acknowledged_at/string, acknowledged_by/string, acknowledgement_note/string,
  acknowledgements/array, action/string, affected/array, cause/string, clearing/boolean, cost/string,
  detected_at/string, device/string, drain/object, evidence/object, fabric/string, faulty/array, hosts/array,
  id/string, incident_id/string, jobs/array, kind/string, module_serial/string, peer_device/string, peer_module_serial/string,
  peer_port/string, peer_rack/string, port/string, rack/string, resolution/string, resolved_at/string,
  runbook_url/string, severity/string, severity=critical, severity=warning, silenced_by/array, stale/boolean,
  started_at/string, state/string, state=firing, state=resolved, summary/string, superseded_by/string,
  undo/string]
GET /api/v1/alerts reply.alerts[].acknowledgements[]: [at/string, by/string, note/string]
GET /api/v1/alerts reply.alerts[].affected[]: [device/string, port/string]
GET /api/v1/alerts reply.alerts[].drain: [advice/string, advice=already_out, advice=drain_host, advice=keep,
  advice=take_out, advice=unknown, capacity_left/number, capped/boolean, hosts/array, reason/string, safe/boolean]
GET /api/v1/alerts reply.alerts[].faulty[]: [device/string, ongoing/boolean, peer_device/string, peer_port/string,
  peer_rack/string, port/string, rack/string]
GET /api/v1/alerts reply.alerts[].jobs[]: [id/string, name/string, user/string]
GET /api/v1/alerts/*: ['200']
GET /api/v1/alerts/* reply: [acknowledged_at/string, acknowledged_by/string, acknowledgement_note/string,
  acknowledgements/array, action/string, affected/array, cause/string, clearing/boolean, cost/string,
  detected_at/string, device/string, drain/object, evidence/object, fabric/string, faulty/array, hosts/array,
  id/string, incident_id/string, jobs/array, kind/string, module_serial/string, peer_device/string, peer_module_serial/string,
  peer_port/string, peer_rack/string, port/string, rack/string, resolution/string, resolved_at/string,
  runbook_url/string, series/object, severity/string, severity=critical, severity=warning, silenced_by/array,
  stale/boolean, started_at/string, state/string, state=firing, state=resolved, summary/string, superseded_by/string,
  undo/string]
GET /api/v1/alerts/* reply.acknowledgements[]: [at/string, by/string, note/string]
GET /api/v1/alerts/* reply.affected[]: [device/string, port/string]
GET /api/v1/alerts/* reply.drain: [advice/string, advice=already_out, advice=drain_host, advice=keep,
  advice=take_out, advice=unknown, capacity_left/number, capped/boolean, hosts/array, reason/string, safe/boolean]
GET /api/v1/alerts/* reply.faulty[]: [device/string, ongoing/boolean, peer_device/string, peer_port/string,
  peer_rack/string, port/string, rack/string]
GET /api/v1/alerts/* reply.jobs[]: [id/string, name/string, user/string]
GET /api/v1/check: ['200', node/string]
GET /api/v1/check reply: [alerts/array, node/string, reason/string, status/string, status=healthy, status=unhealthy,
  status=unknown, verified/boolean, why_unverified/string]
GET /api/v1/check reply.alerts[]: [id/string, kind/string, summary/string]
GET /api/v1/coverage: ['200', limit/integer, '[limit]']
GET /api/v1/coverage reply: [blind/array, devices/integer, unreported/object]
GET /api/v1/coverage reply.blind[]: [count/integer, devices/array, kind/string, lacks/string]
GET /api/v1/coverage reply.unreported: [count/integer, devices/array]
GET /api/v1/devices: ['200']
GET /api/v1/devices reply: [devices/array]
GET /api/v1/devices reply.devices[]: [fabric/string, health/string, health=critical, health=ok, health=unknown,
  health=warning, last_sample_at/string, name/string, planned/boolean, ports/integer, rack/string, rail/integer,
  reporting/boolean, role/string]
GET /api/v1/failures: ['200', since/string, '[since]']
GET /api/v1/failures reply: [offenders/array, parts/array, since/string, until/string]
GET /api/v1/failures reply.offenders[]: [device/string, incidents/integer, last_at/string, peer_device/string,
  peer_port/string, port/string, reopened/integer, repairs/integer]
GET /api/v1/failures reply.parts[]: [at_most_per_module_year/number, failures/integer, failures_per_module_year/number,
  firmware/array, module_years/number, modules/integer, part_number/string, replaced/integer, vendor/string]
GET /api/v1/impact: ['200', job/string, '[job]', nodes/string, '[nodes]', since/string, '[since]', until/string,
  '[until]']
GET /api/v1/impact reply: [alerts/array, events/array, examined/object, findings/array, findings_left_out/integer,
  job/object, network_at_fault/string, network_at_fault=no, network_at_fault=unknown, network_at_fault=yes,
  places_left_out/integer, reason/string, since/string, unseen/array, until/string, unwatched/array]
GET /api/v1/impact reply.alerts[]: [acknowledged_at/string, acknowledged_by/string, acknowledgement_note/string,
  acknowledgements/array, action/string, affected/array, cause/string, clearing/boolean, cost/string,
  detected_at/string, device/string, drain/object, evidence/object, fabric/string, faulty/array, hosts/array,
  id/string, incident_id/string, jobs/array, kind/string, module_serial/string, peer_device/string, peer_module_serial/string,
  peer_port/string, peer_rack/string, port/string, rack/string, resolution/string, resolved_at/string,
  runbook_url/string, severity/string, severity=critical, severity=warning, silenced_by/array, stale/boolean,
  started_at/string, state/string, state=firing, state=resolved, summary/string, superseded_by/string,
  undo/string]
GET /api/v1/impact reply.alerts[].acknowledgements[]: [at/string, by/string, note/string]
GET /api/v1/impact reply.alerts[].affected[]: [device/string, port/string]
GET /api/v1/impact reply.alerts[].drain: [advice/string, advice=already_out, advice=drain_host, advice=keep,
  advice=take_out, advice=unknown, capacity_left/number, capped/boolean, hosts/array, reason/string, safe/boolean]
GET /api/v1/impact reply.alerts[].faulty[]: [device/string, ongoing/boolean, peer_device/string, peer_port/string,
  peer_rack/string, port/string, rack/string]
GET /api/v1/impact reply.alerts[].jobs[]: [id/string, name/string, user/string]
GET /api/v1/impact reply.events[]: [count/integer, detail/string, device/string, kind/string, on_own_link/boolean,
  peer_device/string, peer_port/string, port/string, time/string, until/string]
GET /api/v1/impact reply.examined: [links/integer, nodes/integer, uplinks/integer]
GET /api/v1/impact reply.findings[]: [alert_id/string, proves_harm/boolean, text/string]
GET /api/v1/impact reply.job: [ended_at/string, id/string, name/string, started_at/string, user/string]
GET /api/v1/impact reply.unseen[]: [device_count/integer, devices/array, kind/string, kind=blind_detector,
  kind=ignored, kind=no_agent, kind=no_counters, kind=stuck_counter, kind=unseen_switch, kind=unwatched,
  rules_out_no/boolean, since/string, text/string, until/string]
GET /api/v1/jobs: ['200']
GET /api/v1/jobs reply: [jobs/array]
GET /api/v1/jobs reply.jobs[]: [ended_at/string, id/string, name/string, nodes/array, started_at/string,
  user/string]
GET /api/v1/links: ['200', cursor/string, '[cursor]', device/string, '[device]', limit/integer, '[limit]']
GET /api/v1/links reply: [links/array, next/string]
GET /api/v1/links reply.links[]: [device/string, domain/string, health/string, health=critical, health=ok,
  health=unknown, health=warning, length_m/number, peer_device/string, peer_port/string, port/string,
  speed_gbps/number]
GET /api/v1/links/history: ['200', device/string, port/string]
GET /api/v1/links/history reply: [alerts/array, repairs/array]
GET /api/v1/links/history reply.alerts[]: [acknowledged_at/string, acknowledged_by/string, acknowledgement_note/string,
  acknowledgements/array, action/string, affected/array, cause/string, clearing/boolean, cost/string,
  detected_at/string, device/string, drain/object, evidence/object, fabric/string, faulty/array, hosts/array,
  id/string, incident_id/string, jobs/array, kind/string, module_serial/string, peer_device/string, peer_module_serial/string,
  peer_port/string, peer_rack/string, port/string, rack/string, resolution/string, resolved_at/string,
  runbook_url/string, severity/string, severity=critical, severity=warning, silenced_by/array, stale/boolean,
  started_at/string, state/string, state=firing, state=resolved, summary/string, superseded_by/string,
  undo/string]
GET /api/v1/links/history reply.alerts[].acknowledgements[]: [at/string, by/string, note/string]
GET /api/v1/links/history reply.alerts[].affected[]: [device/string, port/string]
GET /api/v1/links/history reply.alerts[].drain: [advice/string, advice=already_out, advice=drain_host,
  advice=keep, advice=take_out, advice=unknown, capacity_left/number, capped/boolean, hosts/array, reason/string,
  safe/boolean]
GET /api/v1/links/history reply.alerts[].faulty[]: [device/string, ongoing/boolean, peer_device/string,
  peer_port/string, peer_rack/string, port/string, rack/string]
GET /api/v1/links/history reply.alerts[].jobs[]: [id/string, name/string, user/string]
GET /api/v1/links/history reply.repairs[]: [at/string, device/string, fitted/string, port/string, removed/string]
GET /api/v1/map: ['200', alert/string, '[alert]', device/string, '[device]', group/string, '[group]']
GET /api/v1/matches: ['200', device/string, '[device]', port/string, '[port]', rack/string, '[rack]']
GET /api/v1/matches reply: [devices/integer, names/array, ports/integer]
GET /api/v1/modules/*: ['200']
GET /api/v1/modules/* reply: [firmware/string, fitted/boolean, part_number/string, serial/string, stays/array,
  vendor/string]
GET /api/v1/modules/* reply.stays[]: [alerts/array, device/string, errors/number, flaps/number, levels/array,
  port/string, repairs/array, replaced_by/string, since/string, until/string, worst/object]
GET /api/v1/modules/* reply.stays[].alerts[]: [acknowledged_at/string, acknowledged_by/string, acknowledgement_note/string,
  acknowledgements/array, action/string, affected/array, cause/string, clearing/boolean, cost/string,
  detected_at/string, device/string, drain/object, evidence/object, fabric/string, faulty/array, hosts/array,
  id/string, incident_id/string, jobs/array, kind/string, module_serial/string, peer_device/string, peer_module_serial/string,
  peer_port/string, peer_rack/string, port/string, rack/string, resolution/string, resolved_at/string,
  runbook_url/string, severity/string, severity=critical, severity=warning, silenced_by/array, stale/boolean,
  started_at/string, state/string, state=firing, state=resolved, summary/string, superseded_by/string,
  undo/string]
GET /api/v1/modules/* reply.stays[].alerts[].acknowledgements[]: [at/string, by/string, note/string]
GET /api/v1/modules/* reply.stays[].alerts[].affected[]: [device/string, port/string]
GET /api/v1/modules/* reply.stays[].alerts[].drain: [advice/string, advice=already_out, advice=drain_host,
  advice=keep, advice=take_out, advice=unknown, capacity_left/number, capped/boolean, hosts/array, reason/string,
  safe/boolean]
GET /api/v1/modules/* reply.stays[].alerts[].faulty[]: [device/string, ongoing/boolean, peer_device/string,
  peer_port/string, peer_rack/string, port/string, rack/string]
GET /api/v1/modules/* reply.stays[].alerts[].jobs[]: [id/string, name/string, user/string]
GET /api/v1/modules/* reply.stays[].levels[]: [ber/number, module_temp_c/number, rx_power_dbm/number,
  time/string, tx_power_dbm/number]
GET /api/v1/modules/* reply.stays[].repairs[]: [action/string, action=cleaned, action=other, action=replaced_cable,
  action=replaced_module, action=reseated, at/string, by/string, clean_s/number, decided_at/string, device/string,
  fitted/string, id/string, note/string, peer_device/string, peer_port/string, port/string, reason/string,
  removed/string, soak_from/string, status/string, status=reopened, status=soaking, status=verified, ticket/string]
GET /api/v1/modules/* reply.stays[].worst: [ber/number, module_temp_c/number, rx_power_dbm/number, tx_power_dbm/number]
GET /api/v1/ports: ['200', device/string, '[device]', limit/integer, '[limit]', q/string, '[q]']
GET /api/v1/ports reply: [ports/array]
GET /api/v1/ports reply.ports[]: [alerts/array, description/string, device/string, health/string, health=critical,
  health=ok, health=unknown, health=warning, module_serial/string, peer_device/string, peer_port/string,
  port/string, rack/string, signals/object]
GET /api/v1/ports reply.ports[].alerts[]: [id/string, kind/string, severity/string, severity=critical,
  severity=warning, summary/string]
GET /api/v1/ports/history: ['200', device/string, port/string, since/string, '[since]', until/string,
  '[until]']
GET /api/v1/ports/history reply: [device/string, events/array, events_left_out/integer, peer/object, port/string,
  series/object, since/string, totals/object, until/string, watched_s/number]
GET /api/v1/ports/history reply.events[]: [count/number, detail/string, kind/string, kind=discards, kind=errors,
  kind=flap, kind=module, kind=pause, kind=retransmissions, kind=unwatched, time/string, until/string]
GET /api/v1/ports/history reply.peer: [device/string, events/array, events_left_out/integer, port/string,
  series/object, totals/object, watched_s/number]
GET /api/v1/ports/history reply.peer.events[]: [count/number, detail/string, kind/string, kind=discards,
  kind=errors, kind=flap, kind=module, kind=pause, kind=retransmissions, kind=unwatched, time/string,
  until/string]
GET /api/v1/ports/history reply.peer.series: [effective_ber/array, load/array, module_temp_c/array, peak_load/array,
  pre_fec_ber/array, rx_power_dbm/array, time/array, tx_power_dbm/array, until/array]
GET /api/v1/ports/history reply.series: [effective_ber/array, load/array, module_temp_c/array, peak_load/array,
  pre_fec_ber/array, rx_power_dbm/array, time/array, tx_power_dbm/array, until/array]
GET /api/v1/repairs: ['200', device/string, '[device]', limit/integer, '[limit]', port/string, '[port]',
  since/string, '[since]', status/string, status=reopened, status=soaking, status=verified, '[status]']
GET /api/v1/repairs reply: [repairs/array, soak_s/number, total/integer]
GET /api/v1/repairs reply.repairs[]: [action/string, action=cleaned, action=other, action=replaced_cable,
  action=replaced_module, action=reseated, at/string, by/string, clean_s/number, decided_at/string, device/string,
  fitted/string, id/string, note/string, peer_device/string, peer_port/string, port/string, reason/string,
  removed/string, soak_from/string, status/string, status=reopened, status=soaking, status=verified, ticket/string]
GET /api/v1/report: ['200', format/string, format=csv, format=html, format=json, format=worklist, format=worklist_csv,
  '[format]', limit/integer, '[limit]', max_ber/number, '[max_ber]', max_effective_ber/number, '[max_effective_ber]',
  max_flaps/integer, '[max_flaps]', max_symbol_ber/number, '[max_symbol_ber]', min_load/number, '[min_load]',
  min_watched/string, '[min_watched]', preset/string, preset=nvidia, '[preset]', since/string, '[since]',
  title/string, '[title]', until/string, '[until]', verdict/string, verdict=fail, verdict=pass, verdict=unknown,
  '[verdict]']
GET /api/v1/report reply: [cables/array, counts/object, criteria/object, criteria_in_words/array, repaired/integer,
  since/string, until/string, verdict/string, verdict=fail, verdict=pass, verdict=unknown]
GET /api/v1/report reply.cables[]: [action/string, alert_id/string, cause/string, device/string, earlier_incidents/integer,
  errors/integer, flaps/integer, height/number, kind/string, label/string, mean_load/number, module_serial/string,
  peer_device/string, peer_height/number, peer_label/string, peer_module_serial/string, peer_port/string,
  peer_rack/string, port/string, pre_fec_ber/number, rack/string, reason/string, repair_status/string,
  repair_status=reopened, repair_status=soaking, repair_status=verified, repaired_at/string, severity/string,
  severity=critical, severity=warning, state/string, state=firing, state=resolved, verdict/string, verdict=fail,
  verdict=pass, verdict=unknown, watched_s/integer, worst_ber/number, worst_effective_ber/number]
GET /api/v1/report reply.criteria: [max_ber/number, max_effective_ber/number, max_flaps/integer, max_symbol_ber/number,
  min_load/number, min_watched_s/number, preset/string, preset=nvidia]
GET /api/v1/silences: ['200']
GET /api/v1/silences reply: [silences/array]
GET /api/v1/silences reply.silences[]: [comment/string, created_by/string, device/string, ends_at/string,
  id/string, incident_id/string, kind/string, port/string, rack/string, starts_at/string]
GET /api/v1/targets: ['200']
GET /api/v1/targets reply: [targets/array]
GET /api/v1/targets reply.targets[]: [last_error/string, name/string, up/boolean, updates/integer]
GET /api/v1/topology: ['200']
GET /api/v1/topology reply: [devices/array, links/array]
GET /api/v1/topology reply.devices[]: [fabric/string, health/string, health=critical, health=ok, health=unknown,
  health=warning, last_sample_at/string, name/string, planned/boolean, ports/integer, rack/string, rail/integer,
  reporting/boolean, role/string]
GET /api/v1/topology reply.links[]: [device/string, domain/string, health/string, health=critical, health=ok,
  health=unknown, health=warning, length_m/number, peer_device/string, peer_port/string, port/string,
  speed_gbps/number]
GET /docs: ['200']
GET /healthz: ['200']
GET /metrics: ['200']
GET /openapi.json: ['200']
GET /readyz: ['200']
GET /readyz reply: [problems/object, status/string, status=degraded, status=ready, status=stalled, status=standby]
GET /runbooks: ['200']
GET /runbooks/bad_link: ['200']
POST /api/v1/alerts/*/acknowledge: ['200']
POST /api/v1/alerts/*/acknowledge body: [by/string, '[by]', note/string, '[note]']
POST /api/v1/alerts/*/acknowledge reply: [acknowledged_at/string, acknowledged_by/string, acknowledgement_note/string,
  acknowledgements/array, action/string, affected/array, cause/string, clearing/boolean, cost/string,
  detected_at/string, device/string, drain/object, evidence/object, fabric/string, faulty/array, hosts/array,
  id/string, incident_id/string, jobs/array, kind/string, module_serial/string, peer_device/string, peer_module_serial/string,
  peer_port/string, peer_rack/string, port/string, rack/string, resolution/string, resolved_at/string,
  runbook_url/string, series/object, severity/string, severity=critical, severity=warning, silenced_by/array,
  stale/boolean, started_at/string, state/string, state=firing, state=resolved, summary/string, superseded_by/string,
  undo/string]
POST /api/v1/alerts/*/acknowledge reply.acknowledgements[]: [at/string, by/string, note/string]
POST /api/v1/alerts/*/acknowledge reply.affected[]: [device/string, port/string]
POST /api/v1/alerts/*/acknowledge reply.drain: [advice/string, advice=already_out, advice=drain_host,
  advice=keep, advice=take_out, advice=unknown, capacity_left/number, capped/boolean, hosts/array, reason/string,
  safe/boolean]
POST /api/v1/alerts/*/acknowledge reply.faulty[]: [device/string, ongoing/boolean, peer_device/string,
  peer_port/string, peer_rack/string, port/string, rack/string]
POST /api/v1/alerts/*/acknowledge reply.jobs[]: [id/string, name/string, user/string]
POST /api/v1/repairs: ['201']
POST /api/v1/repairs body: [action/string, action=cleaned, action=other, action=replaced_cable, action=replaced_module,
  action=reseated, by/string, '[by]', device/string, note/string, '[note]', port/string, ticket/string,
  '[ticket]']
POST /api/v1/repairs reply: [action/string, action=cleaned, action=other, action=replaced_cable, action=replaced_module,
  action=reseated, at/string, by/string, clean_s/number, decided_at/string, device/string, fitted/string,
  id/string, note/string, peer_device/string, peer_port/string, port/string, reason/string, removed/string,
  soak_from/string, status/string, status=reopened, status=soaking, status=verified, ticket/string]
POST /api/v1/silences: ['201']
POST /api/v1/silences body: [comment/string, '[comment]', created_by/string, '[created_by]', device/string,
  '[device]', duration/string, '[duration]', ends_at/string, '[ends_at]', incident_id/string, '[incident_id]',
  kind/string, '[kind]', port/string, '[port]', rack/string, '[rack]', starts_at/string, '[starts_at]']
POST /api/v1/silences reply: [comment/string, created_by/string, device/string, ends_at/string, id/string,
  incident_id/string, kind/string, port/string, rack/string, starts_at/string]
PUT /api/v1/jobs: ['204']
PUT /api/v1/jobs body: [jobs/array]
PUT /api/v1/jobs body.jobs[]: [id/integer, id/string, name/string, '[name]', nodes/array, nodes/string,
  started_at/string, '[started_at]', user/string, '[user]']
PUT /api/v1/silences/*: ['200']
PUT /api/v1/silences/* body: [comment/string, '[comment]', created_by/string, '[created_by]', device/string,
  '[device]', duration/string, '[duration]', ends_at/string, '[ends_at]', incident_id/string, '[incident_id]',
  kind/string, '[kind]', port/string, '[port]', rack/string, '[rack]', starts_at/string, '[starts_at]']
PUT /api/v1/silences/* reply: [comment/string, created_by/string, device/string, ends_at/string, id/string,
  incident_id/string, kind/string, port/string, rack/string, starts_at/string]
