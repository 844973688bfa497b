"""alerts.db: what the events add up to."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from collector.model.alert import unix_seconds
from collector.model.document import Document
from collector.store.data_directory import ALERTS, PORTS
from collector.store.database import Database, damaged
from collector.store.events import Event, Kind
from collector.store.incidents import INDEX_OF_PORTS, Incidents
from collector.store.upgrades import upgraded_alert
from collector.topology.names import device_key, same_device

MOST_RESOLVED_ALERTS = 100_000

_MIGRATIONS = [
    """
    CREATE TABLE alerts (
        id TEXT PRIMARY KEY, kind TEXT NOT NULL, severity TEXT NOT NULL, device TEXT NOT NULL, peer_device TEXT,
        started_at REAL NOT NULL, detected_at REAL NOT NULL, resolved_at REAL,
        document TEXT NOT NULL, series TEXT NOT NULL
    );
    CREATE INDEX alerts_by_time ON alerts (detected_at, id);
    CREATE INDEX alerts_by_end ON alerts (resolved_at);
    CREATE INDEX alerts_by_device ON alerts (device);
    CREATE INDEX alerts_by_peer ON alerts (peer_device);
    CREATE TABLE records (kind TEXT, key TEXT, ended_at REAL, document TEXT NOT NULL, PRIMARY KEY (kind, key));
    CREATE INDEX records_by_end ON records (ended_at);
    CREATE TABLE journal (stream TEXT PRIMARY KEY, position INTEGER NOT NULL)
    """,
    """
    UPDATE alerts SET document = _upgraded_alert(document);
    DROP INDEX alerts_by_device;
    DROP INDEX alerts_by_peer;
    CREATE TABLE alert_devices (
        id TEXT NOT NULL, device TEXT NOT NULL, short_name TEXT NOT NULL, PRIMARY KEY (id, device)
    ) WITHOUT ROWID;
    CREATE INDEX alert_devices_by_name ON alert_devices (short_name);
    CREATE TRIGGER alert_expires AFTER DELETE ON alerts BEGIN DELETE FROM alert_devices WHERE id = old.id; END;
    INSERT INTO alert_devices
        SELECT DISTINCT alerts.id, value, device_key(value) FROM alerts, json_tree(document, '$.faulty')
        WHERE key IN ('device', 'peer_device') AND value IS NOT NULL
    """,
    INDEX_OF_PORTS,
    "UPDATE alerts SET document = _upgraded_alert(document)",
]
_ENDED_SINCE = "(resolved_at IS NULL OR resolved_at >= ?)"
_ENDED_SINCE_BY_INDEX = """rowid IN (
    SELECT rowid FROM alerts WHERE resolved_at IS NULL UNION ALL SELECT rowid FROM alerts WHERE resolved_at >= ?
)"""
_AT_DEVICE = "id IN (SELECT id FROM alert_devices WHERE short_name = device_key(?) AND same_device(device, ?))"
_NEAR = """(
    id IN (SELECT id FROM alert_devices WHERE short_name IN (SELECT value FROM json_each(?)))
    OR EXISTS (
        SELECT 1 FROM json_each(document, '$.hosts') WHERE device_key(value) IN (SELECT value FROM json_each(?))
    )
)"""


@dataclass(frozen=True, slots=True)
class AlertQuery:
    """Newest first. `since` and `until` select by an alert's first start and last end.

    Its fault need not have held in between: `faults_during` tells.
    """

    state: str | None = None
    kind: str | None = None
    severity: str | None = None
    device: str | None = None  # at any end of a faulty place, however it is spelled
    since: float | None = None
    until: float | None = None
    before: tuple[float, str] | None = None  # the `order` of the last alert of the previous page
    limit: int | None = None
    near: frozenset[str] | None = None  # short names (`device_key`), one of which is at a faulty place or in `hosts`

    def matches(self, alert: Document) -> bool:
        return (
            all(getattr(self, name) in (None, alert[name]) for name in ("state", "kind", "severity"))
            and (self.device is None or any(same_device(self.device, name) for name in _devices(alert)))
            and (self.since is None or not alert["resolved_at"] or unix_seconds(alert["resolved_at"]) >= self.since)
            and (self.until is None or unix_seconds(alert["started_at"]) <= self.until)
            and (self.before is None or order(alert) < self.before)
            and (self.near is None or not self.near.isdisjoint(map(device_key, (*_devices(alert), *alert["hosts"]))))
        )


def order(alert: Document) -> tuple[float, str]:
    return unix_seconds(alert["detected_at"]), alert["id"]


class RecordStore:
    def __init__(self, directory: Path) -> None:
        self.path = directory / ALERTS
        if self.path.exists() and not self.path.stat().st_size and (directory / PORTS).exists():
            raise damaged(self.path, "it is empty, though this directory has been in use")
        self.is_new = not self.path.exists()
        self._database = Database(self.path, _MIGRATIONS, (device_key, same_device, _upgraded_alert))
        self._rows = self._database.rows
        self.incidents = Incidents(self._rows)
        self.expiries = 0

    def apply(self, events: Iterable[Event], position: tuple[str, int] | None = None) -> None:
        """`position` is the journal, and the sequence in it, that these events bring the store up to."""
        with self._database.writing() as db:
            for kind, key, data, ended_at in events:
                if data is None:
                    db.execute("DELETE FROM records WHERE kind = ? AND key = ?", (kind, key))
                elif kind == "alert":
                    texts = [data[name] for name in ("kind", "severity", "device", "peer_device")]
                    times = [unix_seconds(data["started_at"]), unix_seconds(data["detected_at"]), ended_at]
                    documents = [json.dumps(without_series(data)), json.dumps(data["series"])]
                    db.execute(
                        "INSERT OR REPLACE INTO alerts VALUES (?,?,?,?,?,?,?,?,?,?)", (key, *texts, *times, *documents)
                    )
                    devices = [(key, name, device_key(name)) for name in _devices(data)]
                    db.executemany("INSERT OR IGNORE INTO alert_devices VALUES (?,?,?)", devices)
                else:
                    db.execute(
                        "INSERT OR REPLACE INTO records VALUES (?,?,?,?)", (kind, key, ended_at, json.dumps(data))
                    )
            if position:
                db.execute("INSERT OR REPLACE INTO journal VALUES (?, ?)", position)

    def position(self, stream: str) -> int:
        return next((int(row[0]) for row in self._rows("SELECT position FROM journal WHERE stream = ?", [stream])), 0)

    def alert(self, alert_id: str) -> Document | None:
        rows = self._rows("SELECT document, series FROM alerts WHERE id = ?", [alert_id])
        return next((json.loads(document) | {"series": json.loads(series)} for document, series in rows), None)

    def alerts(self, query: AlertQuery) -> list[Document]:
        filters: list[tuple[str, Any]] = [
            ("kind = ?", query.kind),
            ("severity = ?", query.severity),
            (_ENDED_SINCE if query.limit else _ENDED_SINCE_BY_INDEX, query.since),
            ("started_at <= ?", query.until),
            (_AT_DEVICE, None if query.device is None else (query.device, query.device)),
            ("(detected_at, id) < (?, ?)", query.before),
            ("resolved_at IS NULL" if query.state == "firing" else "resolved_at IS NOT NULL", query.state and ()),
            (_NEAR, None if query.near is None else (json.dumps(sorted(query.near)),) * 2),
        ]
        given = [
            (test, value if isinstance(value, tuple) else (value,)) for test, value in filters if value is not None
        ]
        where = " AND ".join(test for test, _ in given) or "1"
        values = [*(each for _, values in given for each in values), query.limit or -1]
        # With no limit to stop at, walking the index of times would visit every alert. The plus rules it out.
        newest_first = "detected_at DESC, id DESC" if query.limit else "+detected_at DESC, id DESC"
        rows = self._rows(f"SELECT document FROM alerts WHERE {where} ORDER BY {newest_first} LIMIT ?", values)
        return [json.loads(document) for (document,) in rows]

    def records(self, kind: Kind, ended_after: float = 0.0) -> list[Event]:
        sql = (
            "SELECT key, document, ended_at FROM records WHERE kind = ? AND (ended_at IS NULL OR ended_at >= ?)"
            " ORDER BY key"
        )
        return [
            Event(kind, key, json.loads(document), ended)
            for key, document, ended in self._rows(sql, [kind, ended_after])
        ]

    def records_starting(self, kind: Kind, prefix: str) -> list[Document]:
        sql = "SELECT document FROM records WHERE kind = ? AND key >= ? AND key < ? ORDER BY key"
        return [json.loads(document) for (document,) in self._rows(sql, [kind, prefix, f"{prefix}\U0010ffff"])]

    def record(self, kind: Kind, key: str) -> Document | None:
        rows = self._rows("SELECT document FROM records WHERE kind = ? AND key = ?", [kind, key])
        return next((json.loads(document) for (document,) in rows), None)

    def expire(self, ended_before: float) -> None:
        newest = "SELECT resolved_at FROM alerts WHERE resolved_at IS NOT NULL ORDER BY resolved_at DESC"
        [(last_kept,)] = self._rows(f"{newest} LIMIT 1 OFFSET ?", [MOST_RESOLVED_ALERTS]) or [(0,)]
        due = max(ended_before, last_kept)
        [(latest,)] = self._rows("SELECT max(resolved_at) FROM alerts WHERE resolved_at < ?", [due])
        self.note_alerts_lost(latest or 0)
        with self._database.writing() as db:
            db.execute("DELETE FROM records WHERE ended_at < ?", (ended_before,))
            db.execute("DELETE FROM alerts WHERE resolved_at <= ?", (latest,))
        self.expiries += 1

    def note_alerts_lost(self, until: float) -> None:
        if until > self.alerts_lost_until():
            self.apply([Event("setup", "alerts_lost", {"until": until})])

    def alerts_lost_until(self) -> float:
        """History may go further back than the alerts, and would then seem to show a time without faults."""
        return float((self.record("setup", "alerts_lost") or {"until": 0})["until"])

    @contextmanager
    def refusing_damage(self) -> Iterator[None]:
        """For start-up. SQLite cannot tell that a flipped byte has spoilt a document."""
        try:
            yield
        except (sqlite3.Error, ValueError, LookupError, TypeError) as error:
            raise damaged(self.path, f"{type(error).__name__}: {error}") from None

    def close(self) -> None:
        self._database.close()


def without_series(alert: Document) -> Document:
    return {name: value for name, value in alert.items() if name != "series"}


def _devices(alert: Document) -> set[str]:
    return {name for place in alert["faulty"] for name in (place["device"], place["peer_device"]) if name}


def _upgraded_alert(document: str) -> str:
    return json.dumps(upgraded_alert(json.loads(document)))
