"""The alerts and repairs of each cable. A cable goes by the lower row of its two ends."""

import math
from collections.abc import Iterable

import numpy as np

from collector.answers.inventory import Inventory
from collector.engine.detectors.registry import fails_cable, implications
from collector.engine.fabric.cabling import NONE
from collector.model.alert import Alert
from collector.model.arrays import Bools
from collector.model.repair_terms import Status
from collector.model.repairs import Repair
from collector.model.samples import Endpoint
from collector.store.incidents import Incidents, IncidentSelector


class Faults:
    """`repairs` are oldest first."""

    def __init__(self, inventory: Inventory, repairs: Iterable[Repair], since: float, until: float) -> None:
        self._inventory, self._since, self._until = inventory, since, until
        last = {cable: each for each in repairs if each.at <= until for cable in self._cables_at(each.ends[:1])}
        self.repairs = {
            cable: each.as_at(until) for cable, each in last.items() if (each.decided_at or math.inf) >= since
        }
        self.open: dict[int, Alert] = {}  # the gravest that no repair has mended
        self.mended: dict[int, Alert] = {}
        self.placed_at: dict[int, list[int]] = {}  # the rows at which the open alert is placed

    def sort_out(self, alerts: Iterable[Alert], runs_to_now: bool) -> None:
        """A fault counts for the time in which it held. Up to the present, so does an alert that is still firing."""
        alerts, met = list(alerts), []
        blinding = (alert for alert in alerts if implications(alert.kind).blinds)
        self.were_stuck = self.stuck_ports(filter(None, (each.during(self._since, self._until) for each in blinding)))
        for alert in filter(_is_of_a_cable, alerts):
            if fault := alert.during(self._since, self._until):
                met.append(fault)
            if runs_to_now and alert.state == "firing":
                met += filter(None, [alert.during(alert.stretches[-1].since, math.inf)])
        for alert in sorted(met, key=lambda alert: (gravity(alert), alert.detected_at)):
            if alert.superseded_by:
                continue
            own_rows = self._inventory.rows_at(Endpoint(alert.device, alert.port or ""))
            last_held = {at: each.until or math.inf for each in alert.stretches for at in each.places}
            for at, place in enumerate(alert.faulty):
                for cable in self._cables_at(place.ends):
                    if self._is_mended(cable, last_held[at]):
                        self.mended[cable] = alert
                    else:
                        self.open[cable], self.placed_at[cable] = alert, own_rows

    def stuck_ports(self, alerts: Iterable[Alert]) -> Bools:
        """By row, from alerts of missing telemetry. A silent device is not among them: history has its gaps."""
        stuck = np.zeros(len(self._inventory.peer), bool)
        ends = (place.ends[0] for alert in alerts for place in alert.faulty if place.port)
        stuck[[row for end in ends for row in self._inventory.rows_at(end)]] = True
        return stuck

    def status(self, cable: int) -> Status | None:
        """Of its last repair, at the end of the period."""
        return self.repairs[cable].status if cable in self.repairs else None

    def fresh_starts(self) -> dict[int, float]:
        """By cable, from when a repair that has held so far lets it be judged anew."""
        held = {cable: each for cable, each in self.repairs.items() if self.status(cable) != "reopened"}
        return {cable: min(_settled_at(repair), self._until) for cable, repair in held.items()}

    def earlier_incidents(self, incidents: Incidents, cables: set[int]) -> dict[int, int]:
        """All that are stored up to the end of the period, but for the one that fails the cable."""
        devices = [name for name in incidents.devices() if not cables.isdisjoint(self._cables_at([Endpoint(name, "")]))]
        members = [
            IncidentSelector(cable, end, kind, cause, self.open[cable].incident_id if cable in self.open else "")
            for end, kind, cause in incidents.sorts_at(devices)
            if implications(kind).given(cause).fails_cable
            for cable in self._cables_at([end]) & cables
        ]
        return incidents.count(members, self._until)

    def _is_mended(self, cable: int, held_until: float) -> bool:
        if self.status(cable) in (None, "reopened") or held_until > self._until:
            return False
        return held_until <= _settled_at(self.repairs[cable])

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
    return bool(alert.port) and fails_cable(alert)
