DELETE /api/v1/devices/*: ['204']
DELETE /api/v1/silences/*: ['204']
GET /: ['200']
GET /api/v1/alerts: ['200', cursor/string, '[cursor]', device/string, '[device]', kind/string, '[kind]',
  limit/integer, '[limit]', severity/string, severity=critical, severity=warning, '[severity]', since/string,
  '[since]', state/string, state=firing, state=resolved, '[state]']
GET /api/v1/alerts reply: [alerts/array, next/string]
GET /api/v1/alerts reply.alerts[]: [acknowledged_at/string, acknowledged_by/string, acknowledgement_note/string,
  action/string, affected/array, cause/string, detected_at/string, device/string, drain/object, evidence/object,
  fabric/string, hosts/array, id/string, incident_id/string, jobs/array, kind/string, module_serial/string,
  peer_device/string, peer_port/string, port/string, rack/string, resolved_at/string, runbook_url/string,
  severity/string, severity=critical, severity=warning, silenced_by/array, stale/boolean, started_at/string,
  state/string, state=firing, state=resolved, summary/string, superseded_by/string]
GET /api/v1/alerts reply.alerts[].affected[]: [device/string, port/string]
GET /api/v1/alerts reply.alerts[].drain: [advice/string, advice=already_out, advice=drain_host, advice=keep,
  advice=take_out, advice=unknown, capacity_left/number, capped/boolean, hosts/array, reason/string, safe/boolean]
GET /api/v1/alerts reply.alerts[].jobs[]: [id/string, name/string, user/string]
GET /api/v1/alerts/*: ['200']
GET /api/v1/alerts/* reply: [acknowledged_at/string, acknowledged_by/string, acknowledgement_note/string,
  action/string, affected/array, cause/string, detected_at/string, device/string, drain/object, evidence/object,
  fabric/string, hosts/array, id/string, incident_id/string, jobs/array, kind/string, module_serial/string,
  peer_device/string, peer_port/string, port/string, rack/string, resolved_at/string, runbook_url/string,
  series/object, severity/string, severity=critical, severity=warning, silenced_by/array, stale/boolean,
  started_at/string, state/string, state=firing, state=resolved, summary/string, superseded_by/string]
GET /api/v1/alerts/* reply.affected[]: [device/string, port/string]
GET /api/v1/alerts/* reply.drain: [advice/string, advice=already_out, advice=drain_host, advice=keep,
  advice=take_out, advice=unknown, capacity_left/number, capped/boolean, hosts/array, reason/string, safe/boolean]
GET /api/v1/alerts/* reply.jobs[]: [id/string, name/string, user/string]
GET /api/v1/check: ['200', node/string]
GET /api/v1/check reply: [alerts/array, node/string, reason/string, status/string, status=healthy, status=unhealthy,
  status=unknown]
GET /api/v1/check reply.alerts[]: [id/string, kind/string, summary/string]
GET /api/v1/devices: ['200']
GET /api/v1/devices reply: [devices/array]
GET /api/v1/devices reply.devices[]: [fabric/string, health/string, health=critical, health=ok, health=unknown,
  health=warning, last_sample_at/string, name/string, planned/boolean, ports/integer, rack/string, rail/integer,
  reporting/boolean, role/string]
GET /api/v1/impact: ['200', job/string, '[job]', nodes/string, '[nodes]', since/string, '[since]', until/string,
  '[until]']
GET /api/v1/impact reply: [alerts/array, network_at_fault/string, network_at_fault=no, network_at_fault=unknown,
  network_at_fault=yes, reason/string, since/string, until/string, unwatched/array]
GET /api/v1/impact reply.alerts[]: [acknowledged_at/string, acknowledged_by/string, acknowledgement_note/string,
  action/string, affected/array, cause/string, detected_at/string, device/string, drain/object, evidence/object,
  fabric/string, hosts/array, id/string, incident_id/string, jobs/array, kind/string, module_serial/string,
  peer_device/string, peer_port/string, port/string, rack/string, resolved_at/string, runbook_url/string,
  severity/string, severity=critical, severity=warning, silenced_by/array, stale/boolean, started_at/string,
  state/string, state=firing, state=resolved, summary/string, superseded_by/string]
GET /api/v1/impact reply.alerts[].affected[]: [device/string, port/string]
GET /api/v1/impact reply.alerts[].drain: [advice/string, advice=already_out, advice=drain_host, advice=keep,
  advice=take_out, advice=unknown, capacity_left/number, capped/boolean, hosts/array, reason/string, safe/boolean]
GET /api/v1/impact reply.alerts[].jobs[]: [id/string, name/string, user/string]
GET /api/v1/jobs: ['200']
GET /api/v1/jobs reply: [jobs/array]
GET /api/v1/jobs reply.jobs[]: [id/string, name/string, nodes/array, started_at/string, user/string]
GET /api/v1/links: ['200', cursor/string, '[cursor]', device/string, '[device]', limit/integer, '[limit]']
GET /api/v1/links reply: [links/array, next/string]
GET /api/v1/links reply.links[]: [device/string, domain/string, health/string, health=critical, health=ok,
  health=unknown, health=warning, length_m/number, peer_device/string, peer_port/string, port/string,
  speed_gbps/number]
GET /api/v1/links/history: ['200', device/string, port/string]
GET /api/v1/links/history reply: [alerts/array, repairs/array]
GET /api/v1/links/history reply.alerts[]: [acknowledged_at/string, acknowledged_by/string, acknowledgement_note/string,
  action/string, affected/array, cause/string, detected_at/string, device/string, drain/object, evidence/object,
  fabric/string, hosts/array, id/string, incident_id/string, jobs/array, kind/string, module_serial/string,
  peer_device/string, peer_port/string, port/string, rack/string, resolved_at/string, runbook_url/string,
  severity/string, severity=critical, severity=warning, silenced_by/array, stale/boolean, started_at/string,
  state/string, state=firing, state=resolved, summary/string, superseded_by/string]
GET /api/v1/links/history reply.alerts[].affected[]: [device/string, port/string]
GET /api/v1/links/history reply.alerts[].drain: [advice/string, advice=already_out, advice=drain_host,
  advice=keep, advice=take_out, advice=unknown, capacity_left/number, capped/boolean, hosts/array, reason/string,
  safe/boolean]
GET /api/v1/links/history reply.alerts[].jobs[]: [id/string, name/string, user/string]
GET /api/v1/links/history reply.repairs[]: [at/string, device/string, fitted/string, port/string, removed/string]
GET /api/v1/map: ['200', alert/string, '[alert]', group/string, '[group]']
GET /api/v1/ports: ['200', device/string, '[device]', limit/integer, '[limit]', q/string, '[q]']
GET /api/v1/ports reply: [ports/array]
GET /api/v1/ports reply.ports[]: [description/string, device/string, health/string, health=critical, health=ok,
  health=unknown, health=warning, module_serial/string, peer_device/string, peer_port/string, port/string,
  signals/object]
GET /api/v1/report: ['200', format/string, format=csv, format=json, '[format]', limit/integer, '[limit]',
  since/string, '[since]', verdict/string, verdict=fail, verdict=pass, verdict=unknown, '[verdict]']
GET /api/v1/report reply: [cables/array, counts/object, since/string, until/string]
GET /api/v1/report reply.cables[]: [action/string, alert_id/string, cause/string, device/string, earlier_incidents/integer,
  kind/string, module_serial/string, peer_device/string, peer_module_serial/string, peer_port/string,
  port/string, pre_fec_ber/number, reason/string, severity/string, severity=critical, severity=warning,
  state/string, state=firing, state=resolved, verdict/string, verdict=fail, verdict=pass, verdict=unknown,
  watched_s/integer]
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
  action/string, affected/array, cause/string, detected_at/string, device/string, drain/object, evidence/object,
  fabric/string, hosts/array, id/string, incident_id/string, jobs/array, kind/string, module_serial/string,
  peer_device/string, peer_port/string, port/string, rack/string, resolved_at/string, runbook_url/string,
  series/object, severity/string, severity=critical, severity=warning, silenced_by/array, stale/boolean,
  started_at/string, state/string, state=firing, state=resolved, summary/string, superseded_by/string]
POST /api/v1/alerts/*/acknowledge reply.affected[]: [device/string, port/string]
POST /api/v1/alerts/*/acknowledge reply.drain: [advice/string, advice=already_out, advice=drain_host,
  advice=keep, advice=take_out, advice=unknown, capacity_left/number, capped/boolean, hosts/array, reason/string,
  safe/boolean]
POST /api/v1/alerts/*/acknowledge reply.jobs[]: [id/string, name/string, user/string]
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
