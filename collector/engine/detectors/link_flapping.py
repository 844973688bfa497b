"""A link keeps going down and coming back."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import Account, Fault, duration
from collector.engine.analysis.link_faults import by_cable, ends, link_symptoms
from collector.engine.analysis.optics import optical_evidence
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import CABLE_FAULT
from collector.engine.detectors.needs import FLAPS
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.ports.link_state import TRAINING_S
from collector.engine.ports.state import KEPT
from collector.engine.tuning import Hold, Tuning
from collector.model.updates import Finding

_FLAPS_AT = KEPT + "flaps_at"


class Settings(Tuning):
    hold_s: Hold = 420
    flaps: int = Field(3, ge=1, le=10)
    window_s: float = Field(600, gt=0)


class LinkFlapping(Detector[Settings]):
    name, settings_type = "link_flapping", Settings
    family, rank = "link", 5
    implies = CABLE_FAULT
    needs = (FLAPS,)
    watches = peer_watches = ("flap_rate",)

    def watch(self, samples: Batch) -> Suspects:
        tuned = partial(self.settings.value, traits=samples.traits)
        if samples["operator_changed"].any():
            samples.state.clear(samples.rows[samples["operator_changed"] > 0], _FLAPS_AT)
        # After a long gap there is no telling how close together the flaps were.
        counts = (samples["enabled_for_s"] >= TRAINING_S) & (samples.elapsed <= tuned("window_s"))
        flaps = np.where(counts, samples["flaps"], 0)
        times = samples.event_times(_FLAPS_AT, flaps, self.settings.largest("flaps") + 1)
        together = times[0] - times <= tuned("window_s")
        # Once a link is flapping, any further flap within the window keeps it so.
        was_flapping = samples.recall(KEPT + "flapping_at") >= times[0] - tuned("window_s")
        flapping = (together.sum(axis=0) >= tuned("flaps")) | was_flapping
        samples.latest(KEPT + "flapping_at", np.where(flapping, times[0], np.nan))
        flapping &= samples.time - times[0] <= np.maximum(45, 2 * samples.interval)
        since = np.where(together, times, np.inf).min(axis=0) - samples.interval

        def evidence(port: int) -> dict[str, float]:
            return {"recent_flaps": int(together[:, port].sum()), "within_s": times[0, port] - since[port]}

        return Suspects(flapping, since, times[0], True, evidence)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        findings = scene.findings(self.name)
        for both in by_cable(scene, findings):
            row, finding, peer = both[0], findings[both[0]], scene.peer(both[0])
            # An operator who bounces the far end makes flaps here. If the link flaps as well, that end says so.
            bounced = scene.sampled_at(peer) - scene.value("enabled_for_s", peer) >= finding.since
            if len(both) == 2 or (scene.has_answered(peer, finding.seen_at) and not bounced):
                places, seen_at = ends(scene, [row]), max(findings[end].seen_at for end in both)
                account = partial(_account, scene, row, finding)
                yield Fault(row, finding.since, seen_at, True, account, places, link_symptoms(scene, places))


def _account(scene: Scene, row: int, finding: Finding) -> Account:
    here, there, evidence = scene.name(row), scene.name(scene.peer(row)), finding.evidence
    return Account(
        f"The link from {here} to {there} keeps flapping:"
        f" at least {evidence['recent_flaps']} times in {duration(evidence['within_s'])}.",
        f"Shut the link, as each flap stalls the jobs on it. Clean and reseat it at {here} and at {there};"
        " if it still flaps, replace the modules.",
        evidence | optical_evidence(scene, row),
    )
