"""Gather the evidence for the repairs that are soaking, and decide them."""

import math
from dataclasses import replace
from typing import NamedTuple

from collector.alerting.ledger import Ledger
from collector.engine.detectors.registry import fails_cable
from collector.model.alert import Alert
from collector.model.repairs import Repair
from collector.service.config import RepairSettings
from collector.service.repairs.cables import CableState
from collector.service.repairs.soak import SETTLING, SoakResult, progress, relapse
from collector.store.history.history import Frame, History
from collector.store.records import AlertQuery
from collector.topology.ends import ByEnd

_RECOUNT_EVERY_S = 120.0


class Observed(NamedTuple):
    """From the engine's thread."""

    now: float
    cables: dict[str, CableState | None]  # by repair
    signs: list[tuple[Alert, float]]


class Reviewer:
    def __init__(self, settings: RepairSettings, ledger: Ledger, history: History) -> None:
        self._settings, self._ledger, self._history = settings, ledger, history
        self.progress: dict[str, SoakResult] = {}  # of those still soaking; it is not stored, as history has it
        self._recount_at: dict[str, float] = {}

    def settled_at(self, disturbed_at: float, cable: CableState) -> float:
        """A drop is counted up to an interval after it happened."""
        return disturbed_at + self._settings.settle_s + cable.interval_s

    def review(self, repairs: list[Repair], observed: Observed) -> list[Repair]:
        """Returns those that have changed. It blocks."""
        by_end = ByEnd(repairs, lambda repair: repair.ends)
        soaking = [repair for repair in repairs if repair.status == "soaking"]
        # Work on a cable that is soaking joins the soak: nothing tells which of the two cured it.
        leaders = {repair.id: by_end.at(repair.ends)[-1] for repair in soaking}
        leading = {each.id: self._brought_up_to_date(each, observed) for each in leaders.values()}
        verdicts = self._verdicts(list(leading.values()), observed)
        self.progress = {key: verdicts[each.id] for key, each in leaders.items()}
        changed = []
        for repair in soaking:
            verdict, after = self.progress[repair.id], leading.get(repair.id, repair)
            if verdict.soak_from:
                after = replace(after, soak_from=verdict.soak_from)
            if verdict.status != "soaking":
                shared = "" if leaders[repair.id].id == repair.id else "Judged together with later work. "
                after = replace(after, status=verdict.status, decided_at=observed.now, reason=shared + verdict.reason)
            if after != repair:
                changed.append(after)
        self._recount_at = {key: time for key, time in self._recount_at.items() if key in leading}
        return changed

    def _brought_up_to_date(self, repair: Repair, observed: Observed) -> Repair:
        if not (cable := observed.cables.get(repair.id)):
            return repair
        if cable.peer and not repair.peer_device:
            repair = replace(repair, peer_device=cable.peer.device, peer_port=cable.peer.port)
        # One from an earlier release has no history, and the faults of the months since are not its own.
        return replace(repair, soak_from=repair.soak_from or max(self.settled_at(repair.at, cable), observed.now))

    def _verdicts(self, repairs: list[Repair], observed: Observed) -> dict[str, SoakResult]:
        verdicts: dict[str, SoakResult] = {}
        begun: list[tuple[Repair, CableState, float]] = []
        for repair in repairs:
            cable = observed.cables.get(repair.id)
            if repair.status != "soaking":
                verdicts[repair.id] = SoakResult(repair.status, repair.reason)
            elif cable is None or repair.soak_from is None:
                verdicts[repair.id] = SoakResult("soaking", "The collector does not know this port now.")
            elif observed.now <= repair.soak_from:
                verdicts[repair.id] = SoakResult("soaking", cable.not_up or SETTLING)
            else:
                begun.append((repair, cable, repair.soak_from))
        if not begun:
            return verdicts
        devices = {end.device for _, cable, _ in begun for end in cable.ends}
        events = self._history.events(min(since for _, _, since in begun), observed.now, devices)
        live = ByEnd(observed.signs, lambda sign: [end for at in sign[0].faulty if at.ongoing for end in at.ends])
        for repair, cable, since in begun:
            signs = live.at(cable.ends)
            verdict = self._relapse(repair, cable, signs + self._raised(cable, since), events)
            if any(alert.stale for alert, _ in signs):
                cable = cable._replace(not_up=cable.not_up or "An alert on it can be neither seen nor ruled out.")
            verdicts[repair.id] = verdict or self._progress(repair, cable, events, since, observed.now)
        return verdicts

    def _relapse(
        self, repair: Repair, cable: CableState, signs: list[tuple[Alert, float]], events: Frame
    ) -> SoakResult | None:
        """What came of shutting or enabling a port, or of restarting a device, only starts the soak again."""
        verdict, settled_at = relapse(repair, cable, signs, events), self.settled_at(cable.enabled_at, cable)
        if verdict and settled_at > (repair.soak_from or 0):
            anew = SoakResult("soaking", cable.not_up or SETTLING, soak_from=settled_at)
            return relapse(replace(repair, soak_from=settled_at), cable, signs, events) or anew
        return verdict

    def _raised(self, cable: CableState, since: float) -> list[tuple[Alert, float]]:
        stored = (self._ledger.alerts(AlertQuery(device=end.device, since=since)) for end in cable.ends)
        alerts = filter(fails_cable, (Alert.from_json(each) for documents in stored for each in documents))
        return [(alert, alert.detected_at) for alert in ByEnd(alerts, lambda alert: alert.faulty_ends).at(cable.ends)]

    def _progress(self, repair: Repair, cable: CableState, events: Frame, since: float, now: float) -> SoakResult:
        """Each soak needs a query of its own, so count only now and then until it could be over."""
        known = self.progress.get(repair.id)
        if (
            known
            and known.soak_from is None
            and known.status == "soaking"
            and now < self._recount_at.get(repair.id, -math.inf)
        ):
            return known
        totals = self._history.totals(since, now, [end.device for end in cable.reporting])
        verdict = progress(repair, cable, events, totals, now, self._settings.soak_s)
        self._recount_at[repair.id] = now + min(self._settings.soak_s - verdict.clean_s, _RECOUNT_EVERY_S)
        return verdict
