"""Silences and maintenance windows. They hold back notifications; detection goes on."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from collector.model.errors import InputError
from collector.topology.hostlist import expand_hostlist
from collector.topology.names import device_key, port_key

_MOST_LISTED = 4096


@dataclass(frozen=True, slots=True)
class Silence:
    """Every field that is set must match. `device`, `port` and `rack` may be patterns or lists, as gpu[01-16] is."""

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
            and _fits(alert["rack"], self.rack, str.lower)
            and any(
                _fits(device, self.device, device_key) and _fits(port, self.port, port_key) for device, port in ends
            )
        )


def _fits(name: str | None, pattern: str | None, short: Callable[[str], str]) -> bool:
    """A pattern may use a name's `short` form: gpu1 for gpu1.example.org."""
    if pattern is None or name is None:
        return pattern is None
    spellings, pattern = {name.lower(), short(name)}, pattern.strip().lower()
    if "*" in pattern or "?" in pattern:
        return pattern in spellings or any(fnmatchcase(each, pattern) for each in spellings)
    return not spellings.isdisjoint(_listed(pattern)) or (short is port_key and short(pattern) in spellings)


@lru_cache(maxsize=4096)
def _listed(pattern: str) -> frozenset[str]:
    """Operators write gpu[001-016] for sixteen hosts, where a shell would see one character."""
    try:
        return frozenset(
            (pattern, *(expand_hostlist(pattern, _MOST_LISTED) if "[" in pattern or "," in pattern else ()))
        )
    except InputError:
        return frozenset([pattern])
