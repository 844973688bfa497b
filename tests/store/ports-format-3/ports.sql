-- Written with format 3. Every later release must open it, so never edit it.
BEGIN TRANSACTION;
CREATE TABLE baselines (device TEXT PRIMARY KEY, time REAL NOT NULL, columns TEXT NOT NULL, learned BLOB NOT NULL, clock_offset REAL NOT NULL DEFAULT 0);
INSERT INTO "baselines" VALUES('leaf01',1767226100.0,'["kept.was_up", "kept.learned.log_ber.samples", "kept.learned.log_rtt", "kept.learned.log_rtt.samples", "kept.streak.latency.samples", "kept.streak.latency.since", "kept.streak.latency.seen_at", "kept.counter.link_downs"]',X'000000000000F03F000000000000000071A379094F9302400000000000001C400000000000001440000080B06E55DA41000000BD6E55DA410000000000001C40',0.0);
CREATE TABLE declarations (device TEXT PRIMARY KEY, declaration BLOB NOT NULL);
INSERT INTO "declarations" VALUES('leaf01',X'0A066C656166303119000000000000244022060A04737770312A090A076F7065725F75702A0C0A0A6C696E6B5F646F776E732A080A067274745F7573');
COMMIT;
PRAGMA user_version = 3;
