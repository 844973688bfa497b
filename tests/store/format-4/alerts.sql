-- Written by a release with format 4. Every later one must open it, so never edit it.
BEGIN TRANSACTION;
CREATE TABLE alert_devices (
        id TEXT NOT NULL, device TEXT NOT NULL, short_name TEXT NOT NULL, PRIMARY KEY (id, device)
    ) WITHOUT ROWID;
INSERT INTO "alert_devices" VALUES('84ef3cd8ae9e0c9f','leaf01','leaf01');
CREATE TABLE alert_ports (
        device TEXT NOT NULL, port TEXT NOT NULL, kind TEXT NOT NULL, cause TEXT NOT NULL, incident_id TEXT NOT NULL,
        id TEXT NOT NULL, started_at REAL NOT NULL, PRIMARY KEY (device, port, kind, cause, incident_id, id)
    ) WITHOUT ROWID;
INSERT INTO "alert_ports" VALUES('leaf01','swp1','bad_link','unknown','84ef3cd8ae9e0c9f','84ef3cd8ae9e0c9f',1767226030.0);
CREATE TABLE alerts (
        id TEXT PRIMARY KEY, kind TEXT NOT NULL, severity TEXT NOT NULL, device TEXT NOT NULL, peer_device TEXT,
        started_at REAL NOT NULL, detected_at REAL NOT NULL, resolved_at REAL,
        document TEXT NOT NULL, series TEXT NOT NULL
    );
INSERT INTO "alerts" VALUES('84ef3cd8ae9e0c9f','bad_link','warning','leaf01',NULL,1767226030.0,1767226060.0,NULL,'{"id": "84ef3cd8ae9e0c9f", "incident_id": "84ef3cd8ae9e0c9f", "kind": "bad_link", "severity": "warning", "device": "leaf01", "port": "swp1", "started_at": "2026-01-01T00:07:10.000Z", "detected_at": "2026-01-01T00:07:40.000Z", "summary": "leaf01 swp1 has a pre-FEC BER of 2.0e-04 (FEC limit 2.4e-04). The port reports no optical power to tell the cause by.", "action": "Reseat the cable at leaf01 swp1 and at the far end. If the errors go on, replace it.", "cause": "unknown", "peer_device": null, "peer_port": null, "resolved_at": null, "superseded_by": null, "evidence": {"sign": "ber", "pre_fec_ber": 0.0002, "baseline_ber": 1e-09, "ber_limit": 0.00024, "part": "the cable between leaf01 swp1 and the far end"}, "affected": [], "fabric": null, "rack": null, "module_serial": null, "stale": false, "acknowledged_at": null, "acknowledged_by": null, "acknowledgement_note": null, "hosts": [], "jobs": [], "drain": {"advice": "unknown", "safe": null, "reason": "The far end is not known, so the capacity left cannot be worked out.", "capacity_left": null, "capped": false, "hosts": []}, "faulty": [{"device": "leaf01", "port": "swp1", "peer_device": null, "peer_port": null, "ongoing": true, "rack": null, "peer_rack": null}], "peer_rack": null, "peer_module_serial": null, "cost": "The link is down while you work. A job that has no other path may fail.", "undo": "Put back any part that you changed, and enable the port again.", "resolution": null, "clearing": false, "acknowledgements": [], "stretches": [{"since": "2026-01-01T00:07:10.000Z", "until": null, "severity": "warning", "places": [0], "affected": 0}], "reopenings": [], "state": "firing"}','{"time": [1767226000.0, 1767226010.0, 1767226020.0, 1767226030.0, 1767226040.0, 1767226050.0, 1767226060.0], "pre_fec_ber": [9.97e-10, 9.97e-10, 9.97e-10, 9.97e-10, 0.0002, 0.0002, 0.0002]}');
CREATE TABLE journal (stream TEXT PRIMARY KEY, position INTEGER NOT NULL);
CREATE TABLE records (kind TEXT, key TEXT, ended_at REAL, document TEXT NOT NULL, PRIMARY KEY (kind, key));
INSERT INTO "records" VALUES('memory','84ef3cd8ae9e0c9f',NULL,'{"published_at": 1767226060.0, "confidence": 0, "symptoms": [[["lossless_drops", "latency", "counter_saturated"], "leaf01", ["swp1"]]], "whereabouts": {"was_planned": false, "fell_mute": false, "ports": ["swp1"]}, "worst": [[0.0, 0.0, 1.0, 0.0, 0.00019999999494757503], {"summary": "leaf01 swp1 has a pre-FEC BER of 2.0e-04 (FEC limit 2.4e-04). The port reports no optical power to tell the cause by.", "action": "Reseat the cable at leaf01 swp1 and at the far end. If the errors go on, replace it.", "cause": "unknown", "evidence": {"sign": "ber", "pre_fec_ber": 0.0002, "baseline_ber": 1e-09, "ber_limit": 0.00024, "part": "the cable between leaf01 swp1 and the far end"}}], "returns": [0.0, null]}');
INSERT INTO "records" VALUES('progress','diagnosis',NULL,'{"until": 1767226090.0, "behind": {}}');
CREATE INDEX alerts_by_time ON alerts (detected_at, id);
CREATE INDEX alerts_by_end ON alerts (resolved_at);
CREATE INDEX records_by_end ON records (ended_at);
CREATE INDEX alert_devices_by_name ON alert_devices (short_name);
CREATE TRIGGER alert_expires AFTER DELETE ON alerts BEGIN DELETE FROM alert_devices WHERE id = old.id; END;
CREATE INDEX alert_ports_by_id ON alert_ports (id);
CREATE TRIGGER alert_ports_expire AFTER DELETE ON alerts BEGIN DELETE FROM alert_ports WHERE id = old.id; END;
CREATE TRIGGER alert_ports_follow AFTER INSERT ON alerts BEGIN
        DELETE FROM alert_ports WHERE id = new.id;
        
    INSERT OR IGNORE INTO alert_ports
    SELECT
        json_extract(place.value, side.value || 'device'), json_extract(place.value, side.value || 'port'),
        kind, coalesce(json_extract(document, '$.cause'), ''), json_extract(document, '$.incident_id'),
        alerts.id, started_at
    FROM alerts, json_each(document, '$.faulty') AS place, json_each('["$.", "$.peer_"]') AS side
    WHERE json_extract(document, '$.superseded_by') IS NULL AND json_extract(document, '$.port') != ''
        AND json_extract(place.value, side.value || 'device') != ''
        AND json_extract(place.value, side.value || 'port') != ''
 AND alerts.id = new.id;
    END;
COMMIT;
PRAGMA user_version = 4;
