"""Silences and maintenance windows. They hold back notifications; detection goes on."""

from collections.abc import Container
from dataclasses import dataclass
from typing import Any, NamedTuple

from collector.alerting.aliases import Aliases
from collector.engine.fabric.graph import Fabric
from collector.topology.patterns import device_pattern, port_pattern, rack_pattern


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
    saved_at: float | None = None  # tells one that began under a clock that was ahead from one that is still to come

    def covered(self, subject: "Subject") -> frozenset[int]:
        """The positions of the places that it matches. Work on one end of a cable shows at the other."""
        if self.incident_id not in (None, subject.incident_id) or self.kind not in (None, subject.kind):
            return frozenset()
        return frozenset(at for at, ends in enumerate(subject.places) if any(map(self._matches, ends)))

    def _matches(self, end: "_FaultyEnd") -> bool:
        """Leniently, since an earlier release stored patterns without checking them."""
        if self.device is not None and not (end.names and device_pattern(self.device, True).matches(*end.names)):
            return False
        if self.port is not None and not (end.port and port_pattern(self.port, True).matches(end.port)):
            return False
        return self.rack is None or bool(end.rack and rack_pattern(self.rack, True).matches(end.rack))


class _FaultyEnd(NamedTuple):
    names: tuple[str, ...]  # of its device; none where the far end is not known
    port: str | None
    rack: str | None


class Subject(NamedTuple):
    """All that silences match of an alert."""

    incident_id: str
    kind: str
    places: tuple[tuple[_FaultyEnd, _FaultyEnd], ...]

    @classmethod
    def of(cls, alert: dict[str, Any], aliases: Aliases) -> "Subject":
        def names(device: str | None) -> tuple[str, ...]:
            return aliases.names_of(device) if device else ()

        faulty = alert.get("faulty") or [alert]  # a notice of an earlier release has none
        ongoing = [place for place in faulty if place.get("ongoing")] or faulty
        places = tuple(
            (
                _FaultyEnd(names(place["device"]), place["port"], _rack_of(place, alert)),
                _FaultyEnd(names(place["peer_device"]), place["peer_port"], place.get("peer_rack")),
            )
            for place in ongoing
        )
        return cls(alert["incident_id"], alert["kind"], places)


def _rack_of(place: dict[str, Any], alert: dict[str, Any]) -> str | None:
    rack: str | None = place.get("rack") or (alert["rack"] if place["device"] == alert["device"] else None)
    return rack


class _MatchCache(NamedTuple):
    subject: Subject
    tried: list[Silence]  # the log, as far as it went then
    length: int
    hits: tuple[tuple[Silence, frozenset[int]], ...]


class Silences:
    """Each alert is matched against each silence once, since there can be thousands of both. Any thread may ask."""

    def __init__(self) -> None:
        self.by_id: dict[str, Silence] = {}
        self._log: list[Silence] = []  # in order of arrival, with some that have since gone
        self._matches: dict[str, _MatchCache] = {}
        self.aliases = Aliases(Fabric())
        self._fabric_version: int | None = None

    def follow(self, fabric: Fabric) -> None:
        """In the engine's thread."""
        if fabric.version != self._fabric_version:
            self.aliases, self._fabric_version = Aliases(fabric), fabric.version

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
        subject = Subject.of(alert, self.aliases)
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
            known = _MatchCache(subject, log, 0, ())
        untried = log[known.length :]
        hits = known.hits + tuple((each, places) for each in untried if (places := each.covered(subject)))
        self._matches[alert_id] = _MatchCache(subject, log, known.length + len(untried), hits)
        return hits
