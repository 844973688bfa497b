"""Silences and maintenance windows. They hold back notifications; detection goes on."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, NamedTuple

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

    def covered(self, subject: "Subject") -> frozenset[int]:
        """The positions of the places that it matches. Work on one end of a cable shows at the other."""
        if self.incident_id not in (None, subject.incident_id) or self.kind not in (None, subject.kind):
            return frozenset()
        return frozenset(at for at, ends in enumerate(subject.places) if any(map(self._matches, ends)))

    def _matches(self, end: "_End") -> bool:
        return (
            _fits(end.device, self.device, _is_device)
            and _fits(end.port, self.port, _is_port)
            and _fits(end.rack, self.rack, _is_rack)
        )


class _End(NamedTuple):
    device: str | None
    port: str | None
    rack: str | None


class Subject(NamedTuple):
    """All that silences match of an alert."""

    incident_id: str
    kind: str
    places: tuple[tuple[_End, _End], ...]

    @classmethod
    def of(cls, alert: dict[str, Any]) -> "Subject":
        faulty = alert.get("faulty") or [alert]  # a notice of an earlier release has none
        ongoing = [place for place in faulty if place.get("ongoing")] or faulty
        places = tuple(
            (
                _End(place["device"], place["port"], _rack_of(place, alert)),
                _End(place["peer_device"], place["peer_port"], place.get("peer_rack")),
            )
            for place in ongoing
        )
        return cls(alert["incident_id"], alert["kind"], places)


def _rack_of(place: dict[str, Any], alert: dict[str, Any]) -> str | None:
    rack: str | None = place.get("rack") or (alert["rack"] if place["device"] == alert["device"] else None)
    return rack


class _Matches(NamedTuple):
    subject: Subject
    tried: list[Silence]  # the log, as far as it went then
    length: int
    hits: tuple[tuple[Silence, frozenset[int]], ...]


class Silences:
    """Each alert is matched against each silence once, since there can be thousands of both. Any thread may ask."""

    def __init__(self) -> None:
        self.by_id: dict[str, Silence] = {}
        self._log: list[Silence] = []  # in order of arrival, with some that have since gone
        self._matches: dict[str, _Matches] = {}

    def put(self, silence_id: str, silence: Silence | None) -> None:
        if silence is None:
            self.by_id.pop(silence_id, None)
        else:
            self.by_id[silence_id] = silence
            self._log.append(silence)

    def tidy(self, firing: Container[str], now: float) -> None:
        self.by_id = {key: each for key, each in self.by_id.items() if each.ends_at > now}
        self._matches = {key: each for key, each in self._matches.copy().items() if key in firing}
        if len(self._log) > 2 * len(self.by_id) + 100:
            self._log = list(self.by_id.values())

    def holding_back(self, alert: dict[str, Any], now: float) -> list[str]:
        """The ids of the silences on an alert; none unless, between them, they cover every place that has the fault."""
        if not self.by_id:
            return []
        subject = Subject.of(alert)
        in_force = [
            (silence.id, places)
            for silence, places in self._hits(alert["id"], subject)
            if self.by_id.get(silence.id) is silence and silence.starts_at <= now < silence.ends_at
        ]
        covered = frozenset[int]().union(*(places for _, places in in_force))
        return [silence_id for silence_id, _ in in_force] if len(covered) == len(subject.places) else []

    def _hits(self, alert_id: str, subject: Subject) -> tuple[tuple[Silence, frozenset[int]], ...]:
        log, known = self._log, self._matches.get(alert_id)
        if known is None or known.tried is not log or known.subject != subject:
            known = _Matches(subject, log, 0, ())
        untried = log[known.length :]
        hits = known.hits + tuple((each, places) for each in untried if (places := each.covered(subject)))
        self._matches[alert_id] = _Matches(subject, log, known.length + len(untried), hits)
        return hits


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
