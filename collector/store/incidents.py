"""An index of the alerts by port, which counts a cable's incidents without reading their documents."""

import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from collector.model.samples import Endpoint

_FILL = """
    INSERT OR IGNORE INTO alert_ports
    SELECT
        json_extract(place.value, side.value || 'device'), json_extract(place.value, side.value || 'port'),
        kind, coalesce(json_extract(document, '$.cause'), ''), json_extract(document, '$.incident_id'),
        alerts.id, started_at
    FROM alerts, json_each(document, '$.faulty') AS place, json_each('["$.", "$.peer_"]') AS side
    WHERE json_extract(document, '$.superseded_by') IS NULL AND json_extract(document, '$.port') != ''
        AND json_extract(place.value, side.value || 'device') != ''
        AND json_extract(place.value, side.value || 'port') != ''
"""
# A migration of alerts.db, so never to be edited.
INDEX_OF_PORTS = f"""
    CREATE TABLE alert_ports (
        device TEXT NOT NULL, port TEXT NOT NULL, kind TEXT NOT NULL, cause TEXT NOT NULL, incident_id TEXT NOT NULL,
        id TEXT NOT NULL, started_at REAL NOT NULL, PRIMARY KEY (device, port, kind, cause, incident_id, id)
    ) WITHOUT ROWID;
    {_FILL};
    CREATE INDEX alert_ports_by_id ON alert_ports (id);
    CREATE TRIGGER alert_ports_expire AFTER DELETE ON alerts BEGIN DELETE FROM alert_ports WHERE id = old.id; END;
    CREATE TRIGGER alert_ports_follow AFTER INSERT ON alerts BEGIN
        DELETE FROM alert_ports WHERE id = new.id;
        {_FILL} AND alerts.id = new.id;
    END
"""


class IncidentSelector(NamedTuple):
    """The alerts of one kind and cause at one port, as part of a group."""

    group: int
    end: Endpoint
    kind: str
    cause: str
    but_for: str  # the id of an incident that is not to be counted


class Incidents:
    """Superseded alerts, and those of a whole device, are not in it. Names are spelled as the alerts have them."""

    def __init__(self, rows: Callable[[str, Sequence[Any]], list[Any]]) -> None:
        self._rows = rows

    def devices(self) -> list[str]:
        # From each name to the next, as DISTINCT would pass over every alert.
        sql = """
            WITH RECURSIVE names (name) AS (
                SELECT min(device) FROM alert_ports
                UNION ALL SELECT (SELECT min(device) FROM alert_ports WHERE device > name) FROM names WHERE name NOTNULL
            ) SELECT name FROM names WHERE name NOTNULL
        """
        return [name for (name,) in self._rows(sql, ())]

    def sorts_at(self, devices: list[str]) -> list[tuple[Endpoint, str, str]]:
        """Each port, kind and cause that these devices' alerts have had."""
        sql = """
            SELECT DISTINCT device, port, kind, cause FROM alert_ports WHERE device IN (SELECT value FROM json_each(?))
        """
        rows = self._rows(sql, [json.dumps(devices)])
        return [(Endpoint(device, port), kind, cause) for device, port, kind, cause in rows]

    def count(self, members: list[IncidentSelector], started_by: float) -> dict[int, int]:
        """By group. An incident counts once, however many members have it."""
        sql = """
            SELECT json_extract(value, '$[0]') AS name, count(DISTINCT incident_id)
            FROM json_each(?) CROSS JOIN alert_ports
            ON device = json_extract(value, '$[1][0]') AND port = json_extract(value, '$[1][1]')
                AND kind = json_extract(value, '$[2]') AND cause = json_extract(value, '$[3]')
            WHERE incident_id != json_extract(value, '$[4]') AND started_at <= ? GROUP BY name
        """
        return dict(self._rows(sql, [json.dumps(members), started_by]))
