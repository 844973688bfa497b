"""Every cable with its verdict, worst first, whether the evidence is a period of history or one dump."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from typing import Literal, get_args

import numpy as np

from collector.answers.acceptance.checks import SIGNALS_READ, Objection
from collector.answers.acceptance.criteria import Criteria
from collector.answers.acceptance.faults import Faults, gravity
from collector.answers.acceptance.places import RackPositions, in_walking_order
from collector.answers.acceptance.plan import Unplanned
from collector.answers.acceptance.wording import exact_duration, repair_in_words
from collector.answers.inventory import Inventory
from collector.answers.traffic_advice import TrafficAdvice
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.model.alert import rfc3339
from collector.model.arrays import Bools, Floats, Ints
from collector.model.document import Document
from collector.model.figures import rounded

Verdict = Literal["fail", "unknown", "pass"]
VERDICTS = get_args(Verdict)
_LEVELS = ("pre_fec_ber", "worst_ber", "worst_effective_ber", "mean_load")
_COUNTS = ("watched_s", "flaps", "errors")
FIGURES = (*_LEVELS, *_COUNTS)
_FAIL, _UNKNOWN, _PASS = range(3)
_REPAIR_AGAIN = "The last repair did not hold. Replace the part that it left in place: a module, or else the cable."


class JudgedCables(ABC):
    """A cable goes by its lower row. A subclass copies the scene, finds what is declared here, and ranks."""

    is_of_a_dump = False
    criteria: Criteria
    criteria_in_words: list[str]
    since: float
    until: float
    judged_at: float
    advice: list[TrafficAdvice]
    _faults: Faults
    _breaches: "FirstObjections"
    _doubts: "FirstObjections"
    _figures: dict[str, Floats]  # by row; NaN where one was not measured

    @property
    def verdict(self) -> str:
        """Of the whole fabric. One with no cables has not passed."""
        return next((name for name in VERDICTS if self.counts[name]), "unknown")

    def cables(self, verdict: str | None = None, limit: int | None = None) -> Iterator[Document]:
        """Worst first. The faulty or doubtful end of each is `device` and `port`. It blocks."""
        rows = self._rows[self._verdict[self._rows] == VERDICTS.index(verdict)] if verdict else self._rows
        cables = rows[:limit].tolist()
        earlier = self._earlier_incidents(set(cables))
        return (self._describe(cable) | {"earlier_incidents": earlier.get(cable, 0)} for cable in cables)

    def worklist(self, verdict: str, limit: int | None = None) -> list[Document]:
        """In walking order. Cables that were swapped with each other are one piece of work, and are listed once."""
        work: dict[object, Document] = {}
        for cable in in_walking_order(self.cables(verdict, limit)):
            is_a_swap = cable["kind"] == "miswired" and self._cables_of_alert[cable["alert_id"]] == 2
            work.setdefault(cable["alert_id"] if is_a_swap else len(work), cable)
        return list(work.values())

    @abstractmethod
    def _earlier_incidents(self, cables: set[int]) -> dict[int, int]: ...

    def _copy(self, scene: Scene) -> None:
        self._inventory = Inventory(scene, [])
        self._places = RackPositions(scene.fabric, self._inventory)
        self._in_plan = (scene.fabric.planned == scene.fabric.peer) & (scene.fabric.peer != NONE)
        self._unplanned = Unplanned(scene)
        self._signals = {name: scene.last(name).copy() for name in SIGNALS_READ}
        self._ignored = scene.ignored.copy()
        self._is_host = scene.fabric.role == HOST
        peer, self._planned = self._inventory.peer, scene.fabric.planned.copy()
        self._far = np.where(peer == NONE, np.arange(len(peer)), peer)

    def _doubt_of_ignored(self) -> Objection:
        return Objection(self._ignored, "{port} is ignored in the config, so it raises no alert.")

    def _rank(self, by_ber: str) -> Ints:
        faults, far = self._faults, self._far
        self._cables_of_alert = Counter(alert.id for alert in faults.open.values())
        self._verdict = np.where(self._doubts.any | self._doubts.any[far], _UNKNOWN, _PASS)
        self._verdict[[cable for cable in faults.repairs if faults.status(cable) == "soaking"]] = _UNKNOWN
        self._verdict[[cable for cable in faults.repairs if faults.status(cable) == "reopened"]] = _FAIL
        self._verdict[self._breaches.any | self._breaches.any[far]] = _FAIL
        gravities = np.zeros(len(far), np.int8)
        for cable, alert in faults.open.items():
            self._verdict[cable], gravities[cable] = _FAIL, 1 + gravity(alert)
        rows = self._cables()
        ber = np.nan_to_num(self._figures[by_ber][rows])
        is_repaired = np.isin(rows, list(faults.repairs))
        self._rows = rows[np.lexsort((-ber, ~is_repaired, -gravities[rows], self._verdict[rows]))]
        self.counts = dict(zip(VERDICTS, np.bincount(self._verdict[rows], minlength=3).tolist(), strict=True))
        self.planned = int(self._in_plan[rows].sum())
        self.repaired = int((is_repaired & (self._verdict[rows] == _PASS)).sum())
        return rows

    def _cables(self) -> Ints:
        """With each port whose far end is not known, unless it is an empty cage."""
        inventory, signals = self._inventory, self._signals
        in_use = (signals["oper_up"] != 0) | (signals["was_up"] == 1) | (self._verdict == _FAIL)
        return np.union1d(
            inventory.cables(), np.flatnonzero((inventory.peer == NONE) & (inventory.position != NONE) & in_use)
        )

    def _describe(self, cable: int) -> Document:
        inventory, alert, repair = self._inventory, self._faults.open.get(cable), self._faults.repairs.get(cable)
        row, reason, action = self._explain(cable)
        far, figures = int(self._far[row]), self._figures
        return {
            "verdict": VERDICTS[self._verdict[cable]],
            **inventory.ends(row),
            "reason": reason,
            **{name: alert and getattr(alert, name) for name in ("kind", "severity", "state", "cause")},
            "action": action,
            "alert_id": alert and alert.id,
            "module_serial": inventory.declared(row).module_serial or None,
            "peer_module_serial": (far != row and inventory.declared(far).module_serial) or None,
            **self._places.of(row, far),
            **{name: rounded(figures[name][row]) for name in _LEVELS},
            **{name: None if math.isnan(count := figures[name][row]) else round(count) for name in _COUNTS},
            "repaired_at": repair and rfc3339(repair.at),
            "repair_status": self._faults.status(cable),
        }

    def _explain(self, cable: int) -> tuple[int, str, str | None]:
        """The end to name first, the reason for the verdict, and what to do."""
        faults, far = self._faults, int(self._far[cable])
        repair, status = faults.repairs.get(cable), faults.status(cable)
        story = f" It was {repair_in_words(repair)}." if repair else ""
        if alert := faults.open.get(cable):
            if alert.kind == "miswired" and self._cables_of_alert[alert.id] > 2 and (move := self._move(cable)):
                return move
            return far if far in faults.placed_at[cable] else cable, alert.summary + story, alert.action
        if breach := self._breaches.at_either(cable, far):
            return breach[0], self._words(*breach) + story, breach[1].action
        if repair and status == "reopened":
            return (
                cable,
                f"It was {repair_in_words(repair)}, which did not hold. {repair.reason}".strip(),
                _REPAIR_AGAIN,
            )
        if repair and cable in faults.mended:
            story = f" It failed ({faults.mended[cable].kind.replace('_', ' ')}), and was {repair_in_words(repair)}."
        if status == "soaking":
            return cable, f"{story.strip()} It is still soaking.", None
        if doubt := self._doubts.at_either(cable, far):
            return doubt[0], self._words(*doubt) + story, None
        if repair:
            clean_s = self._figures["watched_s"][cable]
            return cable, f"{story.strip()} It has since run clean for {exact_duration(clean_s)}.", None
        return cable, "No fault at either end." if far != cable else "No fault here; the far end is not known.", None

    def _move(self, cable: int) -> tuple[int, str, str] | None:
        """One cable's part in a tangle, whose alert may not spell out every move. The end at a host stays."""
        inventory, name = self._inventory, self._inventory.endpoint
        planned = [end for end in (cable, int(self._far[cable])) if self._planned[end] not in (NONE, self._far[end])]
        if not planned:
            return None
        stays = min(planned, key=lambda end: (not self._is_host[inventory.owner[end]], name(end)))
        seen, meant = name(self._far[stays]), name(self._planned[stays])
        reason = f"{name(stays)} is cabled to {seen}; the plan says {meant}."
        return (
            int(self._far[stays]),
            reason,
            f"Move the cable from {seen} to {meant}. If it is right, correct the plan.",
        )

    def _words(self, row: int, objection: Objection) -> str:
        end = self._inventory.endpoint(row)
        return objection.text.format(device=end.device, port=end, figure=objection.figure(row))


class FirstObjections:
    """By port, the first objection that it meets. A port sees the errors of what it receives, so both ends count."""

    def __init__(self, objections: list[Objection]) -> None:
        self._objections = objections
        met = np.array([each.ports for each in objections])
        self.any: Bools = np.asarray(met.any(axis=0))
        self._first = np.where(self.any, met.argmax(axis=0), len(objections))

    def at_either(self, row: int, far: int) -> tuple[int, Objection] | None:
        end = far if self._first[far] < self._first[row] else row
        return (end, self._objections[self._first[end]]) if self.any[end] else None
