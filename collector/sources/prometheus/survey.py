"""What a Prometheus has to go by: its exporters, hosts and ports, what it cannot show, and what would help most."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from collector.engine.detectors.coverage import Coverage
from collector.model.alert import rfc3339
from collector.model.samples import Endpoint
from collector.model.wording import plural
from collector.sources.prometheus.exporters import MetricFamily

MOST_GAPS_LISTED = 10
_FAST_ETHERNET_GBPS = 40


class FoundExporter(NamedTuple):
    name: str
    devices: int
    ports: int


class BestFlag(NamedTuple):
    exporter: str
    flag: str
    shows: str


class Unread(NamedTuple):
    """A time of which some samples, or all, could not be had."""

    since: float
    until: float
    reason: str

    def __str__(self) -> str:
        return f"From {rfc3339(self.since)} to {rfc3339(self.until)}, {self.reason}."


@dataclass(frozen=True, slots=True)
class SiteSurvey:
    exporters: tuple[FoundExporter, ...]
    hosts: int
    switches: int
    ports: int
    best_flag: BestFlag | None
    unread: tuple[Unread, ...] = ()
    # Kinds of alert. Only an engine that has had the samples knows them.
    unseen: tuple[str, ...] = ()
    partly_seen: tuple[str, ...] = ()

    def with_coverage(self, coverage: Coverage) -> "SiteSurvey":
        blind = {kind: coverage.blind_devices(kind) for kind in sorted({each.kind for each in coverage.blind_spots})}
        unseen = tuple(kind for kind, devices in blind.items() if devices >= self.hosts + self.switches)
        return replace(self, unseen=unseen, partly_seen=tuple(kind for kind in blind if kind not in unseen))

    def sentences(self) -> list[str]:
        exporters = ", ".join(f"{each.name} ({plural(each.ports, 'port')})" for each in self.exporters)
        counts = ((self.hosts, "host"), (self.switches, "switch"))
        devices = " and ".join(plural(count, noun) for count, noun in counts if count) or "no device"
        said = [f"Found {devices} with {plural(self.ports, 'port')}, from {exporters}."]
        if self.unseen:
            said.append(f"These faults cannot be seen there: {', '.join(self.unseen)}.")
        if self.partly_seen:
            said.append(f"These are hidden on some devices, or in part: {', '.join(self.partly_seen)}.")
        if best := self.best_flag:
            said.append(f"It would help most to run {best.exporter} with {best.flag}, which shows {best.shows}.")
        return said

    def gaps_in_words(self) -> list[str]:
        more = len(self.unread) - MOST_GAPS_LISTED
        return [*map(str, self.unread[:MOST_GAPS_LISTED]), *[f"--json lists {plural(more, 'more gap')}."] * (more > 0)]

    def to_json(self) -> dict[str, Any]:
        return {
            "exporters": [each._asdict() for each in self.exporters],
            "hosts": self.hosts,
            "switches": self.switches,
            "ports": self.ports,
            "unseen": list(self.unseen),
            "partly_seen": list(self.partly_seen),
            "best_flag": self.best_flag and self.best_flag._asdict(),
            "unread": [
                {"since": rfc3339(since), "until": rfc3339(until), "reason": reason}
                for since, until, reason in self.unread
            ],
        }


def found_exporters(places: Mapping[str, Collection[Endpoint]]) -> tuple[FoundExporter, ...]:
    """`places` are by exporter. The one with most ports comes first."""
    found = (
        FoundExporter(name, len({each.device for each in own}), sum(bool(each.port) for each in own))
        for name, own in places.items()
    )
    return tuple(sorted(found, key=lambda each: (-each.ports, each.name)))


def best_flag(
    families: Iterable[MetricFamily], found: Sequence[FoundExporter], metrics: Collection[str], ethernet_gbps: float
) -> BestFlag | None:
    """Of the exporters that the site runs already."""
    names = {each.name for each in found}
    useful = [
        (advice.worth, BestFlag(family.exporter, advice.flag, advice.shows))
        for family in families
        for advice in (family.advice if family.exporter in names else ())
        if not any(map(advice.lacks.fullmatch, metrics))
        and (ethernet_gbps >= _FAST_ETHERNET_GBPS or not advice.for_ethernet)
    ]
    return max(useful)[1] if useful else None
