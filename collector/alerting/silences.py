"""Silences and maintenance windows. They hold back notifications; detection goes on."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any

from collector.model.errors import InputError
from collector.topology.hostlist import expand_hostlist
from collector.topology.names import device_key, plain_name, port_key, same_device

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
            and _fits(alert["rack"], self.rack, _is_rack)
            and any(
                _fits(device, self.device, _is_device) and _fits(port, self.port, _is_port) for device, port in ends
            )
        )


def _fits(name: str | None, pattern: str | None, matches: Callable[[str, str], bool]) -> bool:
    if pattern is None or name is None:
        return pattern is None
    return matches(name.lower(), pattern.strip().lower())


def _is_device(name: str, pattern: str) -> bool:
    if _has_wildcard(pattern):
        return _matches_any({name, plain_name(name), device_key(name)}, pattern)
    return any(same_device(name, listed) for listed in _listed_devices(pattern).get(device_key(name), ()))


def _is_port(name: str, pattern: str) -> bool:
    if _has_wildcard(pattern):
        return _matches_any({name, port_key(name)}, pattern)
    return port_key(name) in _listed_ports(pattern)


def _is_rack(name: str, pattern: str) -> bool:
    return _matches_any({name}, pattern) if _has_wildcard(pattern) else name in _listed(pattern)


def _has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def _matches_any(spellings: set[str], pattern: str) -> bool:
    return pattern in spellings or any(fnmatchcase(each, pattern) for each in spellings)


@lru_cache(maxsize=4096)
def _listed_devices(pattern: str) -> dict[str, list[str]]:
    by_key: dict[str, list[str]] = {}
    for name in _listed(pattern):
        by_key.setdefault(device_key(name), []).append(name)
    return by_key


@lru_cache(maxsize=4096)
def _listed_ports(pattern: str) -> frozenset[str]:
    return frozenset(map(port_key, _listed(pattern)))


@lru_cache(maxsize=4096)
def _listed(pattern: str) -> frozenset[str]:
    """Operators write gpu[001-016] for sixteen hosts, where a shell would see one character."""
    try:
        return frozenset(
            (pattern, *(expand_hostlist(pattern, _MOST_LISTED) if "[" in pattern or "," in pattern else ()))
        )
    except InputError:
        return frozenset([pattern])
