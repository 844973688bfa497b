"""Silences and maintenance windows. They hold back notifications; detection goes on."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any


@dataclass(frozen=True, slots=True)
class Silence:
    """Every field that is set must match. `device`, `port` and `rack` may be shell patterns."""

    id: str
    starts_at: float
    ends_at: float
    comment: str = ""
    created_by: str = ""
    incident_id: str | None = None
    kind: str | None = None
    device: str | None = None
    port: str | None = None
    rack: str | None = None

    def covers(self, alert: dict[str, Any], now: float) -> bool:
        # Work on one end of a cable shows at the other.
        ends = ((alert["device"], alert["port"]), (alert["peer_device"], alert["peer_port"]))
        return (
            self.starts_at <= now < self.ends_at
            and self.incident_id in (None, alert["incident_id"])
            and self.kind in (None, alert["kind"])
            and _fits(alert["rack"], self.rack)
            and any(_fits(device, self.device) and _fits(port, self.port) for device, port in ends)
        )


def _fits(name: str | None, pattern: str | None) -> bool:
    return pattern is None or (name is not None and (name == pattern or fnmatchcase(name, pattern)))
