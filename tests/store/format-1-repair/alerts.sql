BEGIN TRANSACTION;
CREATE TABLE alerts (
        id TEXT PRIMARY KEY, kind TEXT NOT NULL, severity TEXT NOT NULL, device TEXT NOT NULL, peer_device TEXT,
        started_at REAL NOT NULL, detected_at REAL NOT NULL, resolved_at REAL,
        document TEXT NOT NULL, series TEXT NOT NULL
    );
CREATE TABLE journal (stream TEXT PRIMARY KEY, position INTEGER NOT NULL);
CREATE TABLE records (kind TEXT, key TEXT, ended_at REAL, document TEXT NOT NULL, PRIMARY KEY (kind, key));
INSERT INTO "records" VALUES('repair','leaf01
swp1
1767225630',1767225630.0,'{"device": "leaf01", "port": "swp1", "at": 1767225630.0, "removed": "MT2301A", "fitted": "MT2417B"}');
CREATE INDEX alerts_by_time ON alerts (detected_at, id);
CREATE INDEX alerts_by_end ON alerts (resolved_at);
CREATE INDEX alerts_by_device ON alerts (device);
CREATE INDEX alerts_by_peer ON alerts (peer_device);
CREATE INDEX records_by_end ON records (ended_at);
COMMIT;
PRAGMA user_version = 1;
