"""Pass, fail or unknown for every cable: the repair list, and the acceptance test of a new cluster."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from collector.api.views.inventory import Inventory
from collector.engine.detectors.registry import implications
from collector.engine.diagnoser import Diagnoser
from collector.engine.fabric.cabling import NONE
from collector.model.alert import Alert
from collector.model.arrays import Bools, Ints

VERDICTS = ("fail", "unknown", "pass")
COLUMNS = (
    *("verdict", "device", "port", "peer_device", "peer_port", "reason", "kind", "severity", "state", "cause"),
    *("action", "alert_id", "module_serial", "peer_module_serial", "pre_fec_ber", "earlier_incidents", "watched_s"),
)
_SIGNALS = ("admin_up", "oper_up", "was_up", "saturated", "pre_fec_ber", "error_rate")
# The detectors need a few samples before they can object.
_LEAST_SAMPLES, _LEAST_S = 5, 30.0


class CableReport:
    """Build it in the engine's thread; `judge` it, and read it, in another."""

    def __init__(self, diagnoser: Diagnoser, since: float, now: float) -> None:
        scene = diagnoser.stage.scene(now)
        self._inventory, self._since = Inventory(scene, []), since
        self._signals = {name: scene.last(name).copy() for name in _SIGNALS}
        self._watched_s = diagnoser.stage.watched.watched_s(since, now)
        needed_s = np.maximum(_LEAST_SAMPLES * scene.fabric.interval, _LEAST_S)
        self._too_new = diagnoser.stage.watched.watched_s(0, now) < needed_s
        self._ber_limit: float = diagnoser.detectors["bad_link"].settings.ber

    def judge(self, alerts: list[Alert]) -> dict[str, int]:
        """`alerts` are all that are stored, since the older ones count as earlier incidents. Returns the totals."""
        inventory = self._inventory
        self._far = np.where(inventory.peer == NONE, np.arange(len(inventory.peer)), inventory.peer)
        self._sort_out(alerts)
        self._doubts = self._find_doubts()
        # By port, its first doubt; one past the last where it has none.
        self._doubt = np.argmax([*(ports for ports, _ in self._doubts), np.ones(len(self._far), bool)], axis=0)
        ber = self._signals["pre_fec_ber"]
        ber = np.where(inventory.reporting[inventory.owner], ber, np.nan)
        self._ber = np.fmax(ber, ber[self._far])
        self._verdict = np.where(np.minimum(self._doubt, self._doubt[self._far]) < len(self._doubts), 1, 2)
        gravity = np.zeros(len(self._far), np.int8)
        for row, alert in self._faults.items():
            self._verdict[row], gravity[row] = 0, _gravity(alert)
        rows = self._cables()
        self._rows = rows[np.lexsort((-np.nan_to_num(self._ber[rows]), -gravity[rows], self._verdict[rows]))]
        return dict(zip(VERDICTS, np.bincount(self._verdict[rows], minlength=3).tolist(), strict=True))

    def cables(self, verdict: str | None = None, limit: int | None = None) -> Iterator[dict[str, Any]]:
        """Worst first. The faulty or doubtful end of each is `device` and `port`."""
        inventory, rows = self._inventory, self._rows
        for row in (rows[self._verdict[rows] == VERDICTS.index(verdict)] if verdict else rows)[:limit].tolist():
            alert, far = self._faults.get(row), int(self._far[row])
            earlier = len(self._incidents.get(row, set()) - {alert.incident_id if alert else ""})
            if far in self._placed if alert else self._doubt[far] < self._doubt[row]:
                row, far = far, row
            ber = float(self._ber[row])
            yield {
                "verdict": "fail" if alert else VERDICTS[self._verdict[row]],
                **inventory.ends(row),
                "reason": alert.summary if alert else self._reason(row),
                **{name: alert and getattr(alert, name) for name in ("kind", "severity", "state", "cause", "action")},
                "alert_id": alert and alert.id,
                "module_serial": inventory.declared(row).module_serial or None,
                "peer_module_serial": (far != row and inventory.declared(far).module_serial) or None,
                "pre_fec_ber": None if math.isnan(ber) else float(f"{ber:.3g}"),
                "earlier_incidents": earlier,
                "watched_s": round(min(self._watched_s[inventory.owner[end]] for end in (row, far))),
            }

    def _sort_out(self, alerts: list[Alert]) -> None:
        """By the lower row of each cable: its gravest fault in the period, and all its incidents."""
        self._faults: dict[int, Alert] = {}
        self._incidents: dict[int, set[str]] = {}
        own_ends: dict[int, list[int]] = {}
        for alert in sorted(filter(_is_of_a_cable, alerts), key=lambda alert: (_gravity(alert), alert.detected_at)):
            places = alert.faulty_ends
            for row in self._inventory.cable_ends(places).tolist():
                if row <= self._far[row]:
                    self._incidents.setdefault(row, set()).add(alert.incident_id)
                    if alert.resolved_at is None or alert.resolved_at >= self._since:
                        self._faults[row], own_ends[row] = alert, self._inventory.rows_at(places[0])
        self._placed = {end for row, ends in own_ends.items() for end in ends if end == self._far[row]}

    def _find_doubts(self) -> list[tuple[Bools, str]]:
        inventory, signals = self._inventory, self._signals
        reporting, owner = inventory.reporting[inventory.owner], inventory.owner
        # A port sees the errors of what it receives, so a cable needs both its ends.
        return [
            (reporting & (signals["admin_up"] == 0), "{port} is shut."),
            (~reporting, "{device} does not report."),
            (inventory.position == NONE, "{device} does not report this port."),
            (signals["oper_up"] == 0, "{port} is down."),
            (signals["saturated"] > 0, "A counter of {port} is stuck at its top."),
            (self._too_new[owner], "{device} has not been watched for long enough."),
            (
                np.isnan(signals["pre_fec_ber"]) & np.isnan(signals["error_rate"]),
                "{port} has no error or FEC counters.",
            ),
            (signals["error_rate"] > 0, "{port} had errors in its last sample, though it has no alert of its own."),
            (signals["pre_fec_ber"] >= self._ber_limit, "{port} has a high BER, though it has no alert of its own."),
        ]

    def _cables(self) -> Ints:
        """With each port whose far end is not known, unless it is an empty cage."""
        inventory, signals = self._inventory, self._signals
        in_use = (signals["oper_up"] != 0) | (signals["was_up"] == 1) | (self._verdict == 0)
        return np.union1d(
            inventory.cables(), np.flatnonzero((inventory.peer == NONE) & (inventory.position != NONE) & in_use)
        )

    def _reason(self, row: int) -> str:
        if self._doubt[row] == len(self._doubts):
            return "No fault at either end." if self._far[row] != row else "No fault here; the far end is not known."
        ends = self._inventory.ends(row)
        return self._doubts[int(self._doubt[row])][1].format(
            device=ends["device"], port=f"{ends['device']} {ends['port']}"
        )


def _is_of_a_cable(alert: Alert) -> bool:
    return not alert.superseded_by and bool(alert.port) and implications(alert.kind).given(alert.cause).fails_cable


def _gravity(alert: Alert) -> int:
    costs_traffic = not implications(alert.kind).early_warning
    return 4 * (alert.resolved_at is None) + 2 * (alert.severity == "critical") + costs_traffic
