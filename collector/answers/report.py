"""Pass, fail or unknown for every cable: the repair list, and the acceptance test of a new cluster."""

from collections.abc import Iterator

import numpy as np

from collector.answers.acceptance.checks import Checks, Objection
from collector.answers.acceptance.criteria import Criteria
from collector.answers.acceptance.evidence import Evidence
from collector.answers.acceptance.faults import Faults
from collector.answers.acceptance.judged_cables import FirstObjections, JudgedCables
from collector.answers.traffic_advice import traffic_advice
from collector.answers.view import FabricView
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert, rfc3339
from collector.model.arrays import Bools, Floats
from collector.model.samples import Endpoint
from collector.store.records import AlertQuery
from collector.store.setups import PastSetup

# The detectors need a few samples before they can object.
_LEAST_SAMPLES, _LEAST_S = 5, 30.0


class CableReport(JudgedCables):
    """To build it blocks while the cables are judged. A cable goes by its lower row."""

    def __init__(self, view: FabricView, criteria: Criteria, since: str | None, until: str | None) -> None:
        self._view, self.criteria, self.judged_at = view, criteria, view.clock()
        self.since, self.until = criteria.period(since, until, self.judged_at)
        self._runs_to_now = self.until >= self.judged_at
        view.look(self._copy)
        self._judge()

    def _copy(self, scene: Scene) -> None:
        super()._copy(scene)
        self._needed_s = np.maximum(_LEAST_SAMPLES * scene.fabric.interval, _LEAST_S)
        traits = scene.traits(np.arange(len(self._ignored)))
        self._bad_ber = self._view.diagnoser.detectors["bad_link"].settings.value("ber", traits)
        self.advice = traffic_advice(scene, self._view.diagnoser.alerts.firing) if self._runs_to_now else []

    def _judge(self) -> None:
        view, inventory = self._view, self._inventory
        far = self._far
        faults = self._faults = Faults(inventory, view.repairs.of(), self.since, self.until)
        starts = faults.fresh_starts()
        later = {
            end: start for cable, start in starts.items() if start > self.since for end in (cable, int(far[cable]))
        }
        self._evidence = Evidence(view.history, inventory, self.since, self.until, later)
        checks = Checks(self.criteria, self._evidence, self._signals, far, self._bad_ber)
        self._breaches = FirstObjections([*checks.breaches(), self._unplanned.breach(self._evidence["up_s"] > 0)])
        alerts = map(Alert.from_json, view.ledger.alerts(AlertQuery(since=self.since, until=self.until)))
        faults.sort_out(alerts, self._runs_to_now)
        self._doubts = FirstObjections(list(self._find_doubts(checks)))
        self._figures = self._find_figures()

        rows = self._rank("pre_fec_ber" if self._runs_to_now else "worst_ber")
        self.criteria_in_words = self.criteria.in_words(*checks.ber_limits(np.union1d(rows, far[rows])))

    def _earlier_incidents(self, cables: set[int]) -> dict[int, int]:
        return self._faults.earlier_incidents(self._view.ledger.store.incidents, cables)

    def _find_doubts(self, checks: Checks) -> Iterator[Objection]:
        yield self._doubt_of_ignored()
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
