"""Pass, fail or unknown for every cable: the repair list, and the acceptance test of a new cluster."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, get_args

import numpy as np

from collector.answers.acceptance.checks import SIGNALS_READ, Checks, Objection
from collector.answers.acceptance.criteria import Criteria
from collector.answers.acceptance.evidence import Evidence
from collector.answers.acceptance.faults import Faults, gravity
from collector.answers.acceptance.places import RackPositions, in_walking_order
from collector.answers.acceptance.plan import Unplanned
from collector.answers.acceptance.wording import exact_duration, repair_in_words
from collector.answers.inventory import Inventory
from collector.answers.traffic_advice import traffic_advice
from collector.answers.view import FabricView
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert, rfc3339
from collector.model.arrays import Bools, Floats, Ints
from collector.model.document import Document
from collector.model.figures import rounded
from collector.model.samples import Endpoint
from collector.store.records import AlertQuery
from collector.store.setups import PastSetup

Verdict = Literal["fail", "unknown", "pass"]
VERDICTS = get_args(Verdict)
_LEVELS = ("pre_fec_ber", "worst_ber", "worst_effective_ber", "mean_load")
_FAIL, _UNKNOWN, _PASS = range(3)
# The detectors need a few samples before they can object.
_LEAST_SAMPLES, _LEAST_S = 5, 30.0
_REPAIR_AGAIN = "The last repair did not hold. Replace the part that it left in place: a module, or else the cable."


class CableReport:
    """To build it blocks while the cables are judged. A cable goes by its lower row."""

    def __init__(self, view: FabricView, criteria: Criteria, since: str | None, until: str | None) -> None:
        self._view, self.criteria, self.judged_at = view, criteria, view.clock()
        self.since, self.until = criteria.period(since, until, self.judged_at)
        self._runs_to_now = self.until >= self.judged_at
        view.look(self._copy)
        self._judge()

    def _copy(self, scene: Scene) -> None:
        self._inventory = Inventory(scene, [])
        self._places = RackPositions(scene.fabric, self._inventory)
        self._in_plan = (scene.fabric.planned == scene.fabric.peer) & (scene.fabric.peer != NONE)
        self._unplanned = Unplanned(scene)
        self._signals = {name: scene.last(name).copy() for name in SIGNALS_READ}
        self._ignored = scene.ignored.copy()
        self._needed_s = np.maximum(_LEAST_SAMPLES * scene.fabric.interval, _LEAST_S)
        traits = scene.traits(np.arange(len(self._ignored)))
        self._bad_ber = self._view.diagnoser.detectors["bad_link"].settings.value("ber", traits)
        self.advice = traffic_advice(scene, self._view.diagnoser.alerts.firing) if self._runs_to_now else []

    def _judge(self) -> None:
        view, inventory = self._view, self._inventory
        far = self._far = np.where(inventory.peer == NONE, np.arange(len(inventory.peer)), inventory.peer)
        faults = self._faults = Faults(inventory, view.repairs.of(), self.since, self.until)
        starts = faults.fresh_starts()
        later = {
            end: start for cable, start in starts.items() if start > self.since for end in (cable, int(far[cable]))
        }
        self._evidence = Evidence(view.history, inventory, self.since, self.until, later)
        checks = Checks(self.criteria, self._evidence, self._signals, far, self._bad_ber)
        self._breaches = _FirstObjections([*checks.breaches(), self._unplanned.breach(self._evidence["up_s"] > 0)])
        alerts = map(Alert.from_json, view.ledger.alerts(AlertQuery(since=self.since, until=self.until)))
        faults.sort_out(alerts, self._runs_to_now)
        self._doubts = _FirstObjections(list(self._find_doubts(checks)))
        self._figures = self._find_figures()

        self._verdict = np.where(self._doubts.any | self._doubts.any[far], _UNKNOWN, _PASS)
        self._verdict[[cable for cable in faults.repairs if faults.status(cable) == "soaking"]] = _UNKNOWN
        self._verdict[[cable for cable in faults.repairs if faults.status(cable) == "reopened"]] = _FAIL
        self._verdict[self._breaches.any | self._breaches.any[far]] = _FAIL
        gravities = np.zeros(len(far), np.int8)
        for cable, alert in faults.open.items():
            self._verdict[cable], gravities[cable] = _FAIL, 1 + gravity(alert)
        rows = self._cables()
        ber = np.nan_to_num(self._figures["pre_fec_ber" if self._runs_to_now else "worst_ber"][rows])
        is_repaired = np.isin(rows, list(faults.repairs))
        self._rows = rows[np.lexsort((-ber, ~is_repaired, -gravities[rows], self._verdict[rows]))]
        self.counts = dict(zip(VERDICTS, np.bincount(self._verdict[rows], minlength=3).tolist(), strict=True))
        self.criteria_in_words = self.criteria.in_words(*checks.ber_limits(np.union1d(rows, far[rows])))
        self.planned = int(self._in_plan[rows].sum())
        self.repaired = int((is_repaired & (self._verdict[rows] == _PASS)).sum())

    @property
    def verdict(self) -> str:
        """Of the whole fabric. One with no cables has not passed."""
        return next((name for name in VERDICTS if self.counts[name]), "unknown")

    def cables(self, verdict: str | None = None, limit: int | None = None) -> Iterator[Document]:
        """Worst first. The faulty or doubtful end of each is `device` and `port`. It blocks."""
        rows = self._rows[self._verdict[self._rows] == VERDICTS.index(verdict)] if verdict else self._rows
        cables = rows[:limit].tolist()
        earlier = self._faults.earlier_incidents(self._view.ledger.store.incidents, set(cables))
        return (self._describe(cable) | {"earlier_incidents": earlier.get(cable, 0)} for cable in cables)

    def worklist(self, verdict: str, limit: int | None = None) -> list[Document]:
        """In walking order. Cables that were swapped with each other are one piece of work, and are listed once."""
        work: dict[object, Document] = {}
        cables_of_alert = Counter(alert.id for alert in self._faults.open.values())
        for cable in in_walking_order(self.cables(verdict, limit)):
            # The alert of a larger tangle may not spell out every move.
            is_a_swap = cable["kind"] == "miswired" and cables_of_alert[cable["alert_id"]] == 2
            work.setdefault(cable["alert_id"] if is_a_swap else len(work), cable)
        return list(work.values())

    def _find_doubts(self, checks: Checks) -> Iterator[Objection]:
        yield Objection(self._ignored, "{port} is ignored in the config, so it raises no alert.")
        yield from self._doubts_of_the_setup()
        if self._runs_to_now:
            yield from checks.doubts_of_now(self._inventory)
        else:
            yield from checks.doubts_of_the_past(self._stuck_later())
        yield Objection(self._faults.were_stuck, "A counter of {port} was stuck at its top.")
        yield from checks.doubts_of_the_period()
        yield self._unplanned.doubt()
        yield Objection(self._too_new(), "{device} has not been watched for long enough.")

    def _doubts_of_the_setup(self) -> Iterator[Objection]:
        inventory, setup = self._inventory, PastSetup(self._view.ledger.store, self.since, self.until)
        ignored, moved = np.zeros((2, len(self._far)), bool)
        ignored[[row for end in setup.ignored for row in inventory.rows_at(end)]] = True
        for end in [*setup.far_ends, *(Endpoint(device, "") for device in setup.forgotten)]:
            for row in inventory.rows_at(end):
                moved[row] = setup.was_elsewhere(end, inventory.endpoint(self._far[row])) and self._far[row] != row
        if setup.alerts_lost_until:
            gone = f"The alerts from before {rfc3339(setup.alerts_lost_until)} are gone; judge a later period."
            yield Objection(np.ones(len(ignored), bool), gone)
        yield Objection(ignored, "{port} was ignored in the config, so it raised no alert.")
        yield Objection(moved & (not self._runs_to_now), "The cable at {port} has been moved since.")

    def _stuck_later(self) -> Bools:
        firing = map(Alert.from_json, self._view.ledger.alerts(AlertQuery("firing", "counter_saturated")))
        return self._faults.stuck_ports(alert for alert in firing if not alert.during(self.since, self.until))

    def _too_new(self) -> Bools:
        """A period may be shorter than the detectors need, if they were at work before it."""
        owner = self._inventory.owner
        too_new: Bools = self._evidence["watched_s"] < self._needed_s[owner]
        if too_new.any():
            watched = self._view.history.watched_s(self.until - 2 * self._needed_s.max(), self.until).to_dict()
            lately_s = np.zeros(len(self._needed_s))
            for index, member in self._inventory.members.items():
                lately_s[index] = watched.get(member.name, 0)
            too_new &= (lately_s < self._needed_s)[owner]
        return too_new

    def _find_figures(self) -> dict[str, Floats]:
        """Each of the cable's worse end."""
        inventory, evidence = self._inventory, self._evidence
        ber = np.where(inventory.reporting[inventory.owner], self._signals["pre_fec_ber"], np.nan)
        by_port = {name: evidence[name] for name in ("worst_ber", "worst_effective_ber", "mean_load", "errors")}
        by_port |= {"pre_fec_ber": ber, "flaps": evidence["flap"]}
        figures = {name: np.fmax(values, values[self._far]) for name, values in by_port.items()}
        return figures | {"watched_s": np.minimum(evidence["watched_s"], evidence["watched_s"][self._far])}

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
            **{name: round(figures[name][row]) for name in ("watched_s", "flaps", "errors")},
            "repaired_at": repair and rfc3339(repair.at),
            "repair_status": self._faults.status(cable),
        }

    def _explain(self, cable: int) -> tuple[int, str, str | None]:
        """The end to name first, the reason for the verdict, and what to do."""
        faults, far = self._faults, int(self._far[cable])
        repair, status = faults.repairs.get(cable), faults.status(cable)
        story = f" It was {repair_in_words(repair)}." if repair else ""
        if alert := faults.open.get(cable):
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

    def _words(self, row: int, objection: Objection) -> str:
        end = self._inventory.endpoint(row)
        return objection.text.format(device=end.device, port=end, figure=objection.figure(row))


class _FirstObjections:
    """By port, the first objection that it meets. A port sees the errors of what it receives, so both ends count."""

    def __init__(self, objections: list[Objection]) -> None:
        self._objections = objections
        met = np.array([each.ports for each in objections])
        self.any: Bools = np.asarray(met.any(axis=0))
        self._first = np.where(self.any, met.argmax(axis=0), len(objections))

    def at_either(self, row: int, far: int) -> tuple[int, Objection] | None:
        end = far if self._first[far] < self._first[row] else row
        return (end, self._objections[self._first[end]]) if self.any[end] else None
