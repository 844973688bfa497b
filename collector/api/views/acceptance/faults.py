"""The alerts and repairs of each cable. A cable goes by the lower row of its two ends."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from collector.api.views.inventory import Inventory
from collector.engine.detectors.base import Detector
from collector.engine.detectors.registry import fails_cable, implications
from collector.engine.fabric.cabling import NONE
from collector.model.alert import Alert, FaultyPlace
from collector.model.arrays import Bools
from collector.model.repair_terms import Status
from collector.model.repairs import Repair
from collector.model.samples import Endpoint
from collector.model.updates import COUNTED
from collector.store.incidents import Incidents, Member

_COUNTED_RATES = {COUNTED["flap"], COUNTED["errors"]}


class Faults:
    """`repairs` are oldest first."""

    def __init__(self, inventory: Inventory, repairs: Iterable[Repair], since: float, until: float) -> None:
        self._inventory, self._until = inventory, until
        last = {cable: each for each in repairs if each.at <= until for cable in self._cables_at(each.ends[:1])}
        self.repairs = {cable: each for cable, each in last.items() if (each.decided_at or math.inf) >= since}
        self.open: dict[int, Alert] = {}  # the gravest that no repair has mended
        self.mended: dict[int, Alert] = {}
        self.placed_at: dict[int, list[int]] = {}  # the rows at which the open alert is placed

    def sort_out(self, alerts: Iterable[Alert], detectors: Mapping[str, Detector[Any]], is_clean: Bools) -> None:
        """`alerts` overlap the period. A cable `is_clean` if it has had no drop, error or high BER since its repair."""
        for alert in sorted(filter(_is_of_a_cable, alerts), key=lambda alert: (gravity(alert), alert.detected_at)):
            own_rows = self._inventory.rows_at(alert.faulty[0].ends[0]) if alert.faulty else []
            detector = detectors.get(alert.kind)
            for place in alert.faulty:
                for cable in self._cables_at(place.ends):
                    if detector and self._is_mended(cable, alert, place, detector, is_clean[cable]):
                        self.mended[cable] = alert
                    else:
                        self.open[cable], self.placed_at[cable] = alert, own_rows

    def status(self, cable: int) -> Status | None:
        """Of its last repair, at the end of the period."""
        if (repair := self.repairs.get(cable)) is None:
            return None
        return repair.status if (repair.decided_at or math.inf) <= self._until else "soaking"

    def fresh_starts(self) -> dict[int, float]:
        """By cable, from when a repair that has held so far lets it be judged anew."""
        held = {cable: each for cable, each in self.repairs.items() if self.status(cable) != "reopened"}
        return {cable: min(_settled_at(repair), self._until) for cable, repair in held.items()}

    def earlier_incidents(self, incidents: Incidents, cables: set[int]) -> dict[int, int]:
        """All that are stored up to the end of the period, but for the one that fails the cable."""
        devices = [name for name in incidents.devices() if not cables.isdisjoint(self._cables_at([Endpoint(name, "")]))]
        members = [
            Member(cable, end, kind, cause, self.open[cable].incident_id if cable in self.open else "")
            for end, kind, cause in incidents.sorts_at(devices)
            if implications(kind).given(cause).fails_cable
            for cable in self._cables_at([end]) & cables
        ]
        return incidents.count(members, self._until)

    def _is_mended(self, cable: int, alert: Alert, place: FaultyPlace, detector: Detector[Any], is_clean: bool) -> bool:
        """An alert outlasts its repair, and keeps its id if the fault comes back."""
        if self.status(cable) in (None, "reopened") or alert.started_at > _settled_at(self.repairs[cable]):
            return False
        # That of a fault which kept returning may wait for hours, but history has every drop and error.
        if self.status(cable) == "verified" and is_clean and set(detector.watched_for(alert)) & _COUNTED_RATES:
            return True
        if alert.resolved_at is None:
            return not place.ongoing  # an alert on a shared part may go on for other cables
        # Had it come back after the soak, it would have ended a hold time after that at the earliest.
        return bool(alert.resolved_at <= (self.repairs[cable].decided_at or math.inf) + detector.settings.hold_s)

    def _cables_at(self, ends: list[Endpoint]) -> set[int]:
        peer = self._inventory.peer
        rows = (row for end in ends for row in self._inventory.rows_at(end))
        return {row if peer[row] == NONE else min(row, int(peer[row])) for row in rows}


def gravity(alert: Alert) -> int:
    costs_traffic = not implications(alert.kind).early_warning
    return 4 * (alert.resolved_at is None) + 2 * (alert.severity == "critical") + costs_traffic


def _settled_at(repair: Repair) -> float:
    """The work itself takes the link down."""
    return repair.soak_from or (math.inf if repair.status == "soaking" else repair.at)


def _is_of_a_cable(alert: Alert) -> bool:
    return not alert.superseded_by and bool(alert.port) and fails_cable(alert)
