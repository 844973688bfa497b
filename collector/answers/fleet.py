"""Which cables keep failing, and which parts."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from collector.answers.modules import EVIDENCE_S, alerts_of, replacement_of
from collector.answers.view import FabricView
from collector.engine.detectors.registry import fails_cable
from collector.model.alert import Alert, FaultyPlace, faults_during, rfc3339
from collector.model.document import Document
from collector.model.errors import InputError
from collector.model.repairs import Installation, Repair
from collector.model.samples import Endpoint
from collector.parsing.times import parse_moment
from collector.store.installations import read_installations
from collector.store.records import AlertQuery
from collector.topology.ends import ByEnd

_YEAR_S = 365.25 * 86_400
_MOST_OFFENDERS = 100
_Z_95 = 1.645  # one-sided


def fleet_report(view: FabricView, asked_since: str | None, retention_s: float) -> Document:
    until = view.clock()
    if (since := max(until - retention_s, parse_moment(asked_since or "0", until))) > until:
        raise InputError("since is in the future")
    stored = view.ledger.alerts(AlertQuery(since=since - EVIDENCE_S, until=until))
    alerts = list(filter(fails_cable, faults_during(stored, since - EVIDENCE_S, until)))
    repairs = [repair.as_at(until) for repair in view.repairs.of()]
    known = read_installations(view.ledger.records)
    installations = [each for each in known if each.since < until and (each.until or until) >= since]
    gaps = view.history.unwatched(since, until, {installation.device for installation in installations})
    in_period = [fault for alert in alerts if (fault := alert.during(since, until))]
    return {
        "since": rfc3339(since),
        "until": rfc3339(until),
        "offenders": _offenders(in_period, [repair for repair in repairs if since <= repair.at <= until]),
        "parts": _parts(installations, alerts, repairs, _WatchedTime(gaps, since, until), until),
    }


@dataclass(slots=True)
class _CableRecord:
    place: FaultyPlace | Repair
    incidents: set[str] = field(default_factory=set)
    repairs: list[Repair] = field(default_factory=list)
    last_at: float = 0.0


def _offenders(alerts: list[Alert], repairs: list[Repair]) -> list[Document]:
    cables: dict[Endpoint, _CableRecord] = {}

    def cable_of(place: FaultyPlace | Repair, time: float) -> _CableRecord:
        cable = next((cables[end] for end in place.ends if end in cables), None) or _CableRecord(place)
        cables.update(dict.fromkeys(place.ends, cable))
        cable.last_at = max(cable.last_at, time)
        return cable

    for alert in alerts:
        for place in alert.faulty:
            if place.port:
                cable_of(place, alert.detected_at).incidents.add(alert.incident_id)
    for repair in repairs:
        cable_of(repair, repair.at).repairs.append(repair)
    rows = [
        {
            **{name: getattr(cable.place, name) for name in ("device", "port", "peer_device", "peer_port")},
            "incidents": len(cable.incidents),
            "repairs": len(cable.repairs),
            "reopened": sum(repair.status == "reopened" for repair in cable.repairs),
            "last_at": rfc3339(cable.last_at),
        }
        for cable in {id(cable): cable for cable in cables.values()}.values()
    ]
    repeating = [row for row in rows if row["incidents"] + row["reopened"] > 1]
    repeating.sort(key=lambda row: (row["incidents"] + row["reopened"], row["last_at"]), reverse=True)
    return repeating[:_MOST_OFFENDERS]


class _WatchedTime:
    def __init__(self, gaps: Any, since: float, until: float) -> None:
        """`gaps` are history's, for every device that will be asked about."""
        self._since, self._until = since, until
        self._gaps = defaultdict[Endpoint, list[tuple[float, float]]](list)
        for gap in gaps.itertuples():
            self._gaps[Endpoint(gap.device, gap.port)].append((gap.time, gap.until))

    def seconds(self, installations: Iterable[Installation]) -> float:
        """Of one module, oldest first. It counts once while it serves several ports, or both ends of its cable."""
        total, reached = 0.0, self._since
        for installation in installations:
            start, end = max(installation.since, reached), min(installation.until or self._until, self._until)
            gaps = self._gaps.get(installation.end, []) + self._gaps.get(Endpoint(installation.device, ""), [])
            missed = sum(max(min(gap_end, end) - max(gap_start, start), 0) for gap_start, gap_end in gaps)
            total, reached = total + max(end - start - missed, 0), max(reached, end)
        return total


def _parts(
    installations: list[Installation], alerts: list[Alert], repairs: list[Repair], watching: _WatchedTime, until: float
) -> list[Document]:
    parts = defaultdict[tuple[str, str], dict[str, list[Installation]]](dict)
    for installation in installations:
        parts[installation.vendor, installation.part_number].setdefault(installation.serial, []).append(installation)
    alerts_at, repairs_at = ByEnd(alerts, lambda alert: alert.faulty_ends), ByEnd(repairs, lambda repair: repair.ends)

    def fate(installation: Installation) -> str | None:
        """A module has failed if it was replaced after an alert, unless the fault outlived it."""
        work = repairs_at.at([installation.end]) if installation.until else []
        replacement = replacement_of(installation, work)
        if not replacement or replacement.at > until:
            return None
        own = alerts_of(installation, alerts_at.at([installation.end]), work, until)
        was_faulty = any(alert.during(replacement.at - EVIDENCE_S, until) for alert in own)
        return "failed" if was_faulty and replacement.status != "reopened" else "replaced"

    rows = []
    for (vendor, part_number), modules in parts.items():
        fates = [set(map(fate, each)) - {None} for each in modules.values()]
        failures = sum("failed" in each for each in fates)
        years = sum(map(watching.seconds, modules.values())) / _YEAR_S
        rows.append(
            {
                "vendor": vendor or None,
                "part_number": part_number or None,
                "firmware": sorted({each.firmware for module in modules.values() for each in module} - {""}),
                "modules": len(modules),
                "module_years": years,
                "replaced": sum(map(bool, fates)),
                "failures": failures,
                "failures_per_module_year": failures / years if years else None,
                "at_most_per_module_year": _most_expected(failures) / years if years else None,
            }
        )
    return sorted(rows, key=lambda row: (row["failures_per_module_year"] or 0, row["modules"]), reverse=True)


def _most_expected(count: int) -> float:
    """The upper 95% bound of a Poisson mean, by Byar's approximation. It shows how little a short watch proves."""
    shape = count + 1
    return shape * (1 - 1 / (9 * shape) + _Z_95 / (3 * math.sqrt(shape))) ** 3
