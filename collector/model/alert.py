"""An alert, and the JSON in which it is served and stored."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, TypeAlias

from collector.model.samples import Endpoint
from collector.model.stretches import Severity as Severity
from collector.model.stretches import Stretch, worst_severity

State: TypeAlias = Literal["firing", "resolved"]
_TIMES = ("started_at", "detected_at", "resolved_at", "acknowledged_at")
_LISTS = ("hosts", "jobs", "acknowledgements", "reopenings")


def rfc3339(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def unix_seconds(stamp: str) -> float:
    return datetime.fromisoformat(stamp).timestamp()


class FaultyPlace(NamedTuple):
    """A port, or a whole device, that has an alert's fault itself. A faulty cable has its far end too."""

    device: str
    port: str | None = None
    peer_device: str | None = None
    peer_port: str | None = None
    ongoing: bool = True  # False once this place has recovered
    rack: str | None = None
    peer_rack: str | None = None

    @property
    def ends(self) -> list[Endpoint]:
        far = [Endpoint(self.peer_device, self.peer_port)] if self.peer_device and self.peer_port else []
        return [Endpoint(self.device, self.port or ""), *far]


@dataclass(frozen=True, slots=True)
class Alert:
    """A change makes a new object, so one can be handed to another thread. Times are Unix seconds."""

    id: str
    incident_id: str
    kind: str
    severity: Severity
    device: str
    port: str | None
    started_at: float
    detected_at: float
    summary: str
    action: str
    cause: str | None = None
    peer_device: str | None = None
    peer_port: str | None = None
    resolved_at: float | None = None
    superseded_by: str | None = None
    evidence: dict[str, Any] = field(default_factory=dict)
    affected: tuple[Endpoint, ...] = ()  # an empty port stands for the whole device
    fabric: str | None = None
    rack: str | None = None
    module_serial: str | None = None
    # The fault can be neither seen nor ruled out, because its telemetry has stopped.
    stale: bool = False
    acknowledged_at: float | None = None
    acknowledged_by: str | None = None
    acknowledgement_note: str | None = None
    hosts: tuple[str, ...] = ()
    jobs: tuple[dict[str, Any], ...] = ()
    drain: dict[str, Any] | None = None
    # Signals of the port before and during the fault: "time", and one list of the same length per signal.
    series: dict[str, list[float | None]] = field(default_factory=dict)
    # The alert's own place comes first. Whatever else is in `affected` is a victim.
    faulty: tuple[FaultyPlace, ...] = ()
    peer_rack: str | None = None
    peer_module_serial: str | None = None
    # What following `action` does to running jobs, and how to take it back.
    cost: str | None = None
    undo: str | None = None
    resolution: str | None = None  # why it ended
    clearing: bool = False  # the fault no longer shows, and the alert waits out its hold time
    acknowledgements: tuple[dict[str, Any], ...] = ()  # each with `at`, `by` and `note`; the latest last
    stretches: tuple[Stretch, ...] = ()  # oldest first
    # Each time that it had ended, with `resolved_at`, `resolution` and `reopened_at`; the latest last.
    reopenings: tuple[dict[str, Any], ...] = ()
    # Its cable has been repaired, and has shown no fault since. The JSON says so only through `action`.
    left_to_soak: bool = field(default=False, compare=False)

    @property
    def state(self) -> State:
        return "firing" if self.resolved_at is None else "resolved"

    @property
    def place_name(self) -> str:
        return f"{self.device} {self.port}" if self.port else self.device

    @property
    def faulty_ends(self) -> list[Endpoint]:
        """Every place that has had the fault, with the far ends of its cables."""
        return [end for place in self.faulty for end in place.ends]

    @property
    def worst_severity(self) -> Severity:
        return worst_severity(self.severity, *(each.severity for each in self.stretches))

    @property
    def is_holding(self) -> bool:
        """Its fault has not been seen to be gone."""
        return bool(self.stretches) and self.stretches[-1].until is None

    def during(self, since: float, until: float) -> "Alert | None":
        """The fault of that time alone, whatever came before or after. None if it did not hold then.

        `started_at` is the start of the unbroken run that the period first meets. A faulty place is `ongoing` if it
        had the fault at the end of the last stretch.
        """
        met = [at for at, each in enumerate(self.stretches) if each.overlaps(since, until)]
        if not met:
            return None
        first, stretches = met[0], self.stretches[met[0] : met[-1] + 1]
        while first and self.stretches[first - 1].until == self.stretches[first].since:
            first -= 1
        started_at, latest = self.stretches[first].since, set(stretches[-1].places)
        places = {at: moved for moved, at in enumerate(sorted({at for each in stretches for at in each.places}))}
        return replace(
            self,
            severity=worst_severity(*(each.severity for each in stretches)),
            started_at=started_at,
            detected_at=max(self.detected_at, started_at),
            superseded_by=self.superseded_by if (self.resolved_at or math.inf) <= until else None,
            faulty=tuple(self.faulty[at]._replace(ongoing=at in latest) for at in places),
            affected=self.affected[: stretches[-1].affected],
            stretches=tuple(each._replace(places=tuple(places[at] for at in each.places)) for each in stretches),
        )

    def to_json(self, with_series: bool = False) -> dict[str, Any]:
        left_out = ("left_to_soak",) if with_series else ("left_to_soak", "series")
        document = {each.name: getattr(self, each.name) for each in fields(self) if each.name not in left_out}
        return document | {
            **{name: rfc3339(document[name]) for name in _TIMES if document[name] is not None},
            "state": self.state,
            "affected": [{"device": device, "port": port or None} for device, port in self.affected],
            "faulty": [
                place._asdict() | {"ongoing": place.ongoing and self.resolved_at is None} for place in self.faulty
            ],
            **{name: list(document[name]) for name in _LISTS},
            "stretches": [
                each._asdict()
                | {
                    "since": rfc3339(each.since),
                    "until": each.until and rfc3339(each.until),
                    "places": list(each.places),
                }
                for each in self.stretches
            ],
        }

    @classmethod
    def from_json(cls, document: dict[str, Any]) -> "Alert":
        known = {each.name: document[each.name] for each in fields(cls) if each.name in document}
        known |= {name: unix_seconds(known[name]) for name in _TIMES if known.get(name)}
        known["affected"] = tuple(Endpoint(each["device"], each["port"] or "") for each in known.get("affected", ()))
        known["faulty"] = tuple(FaultyPlace(**each) for each in known.get("faulty", ()))
        known["stretches"] = tuple(map(_stretch_from_json, known.get("stretches", ())))
        known |= {name: tuple(known.get(name, ())) for name in _LISTS}
        return cls(**known)


def faults_during(documents: Iterable[dict[str, Any]], since: float, until: float) -> list[Alert]:
    """What every answer about a period is to be judged on. See `Alert.during`."""
    return [alert for each in documents if (alert := Alert.from_json(each).during(since, until))]


def _stretch_from_json(document: dict[str, Any]) -> Stretch:
    since, until = unix_seconds(document["since"]), document["until"] and unix_seconds(document["until"])
    return Stretch(since, until, document["severity"], tuple(document["places"]), document["affected"])
