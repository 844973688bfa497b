"""NICs keep sending packets again, and no other fault says where they were lost."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import Account, Fault, grouped
from collector.engine.analysis.grounds import Grounds
from collector.engine.analysis.grouping import network_of
from collector.engine.analysis.link_drops import LinkDrops
from collector.engine.analysis.timers import LOSS_WAIT
from collector.engine.analysis.together import common_neighbour
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import RETRANSMITS
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.ports.state import KEPT, LIVE, StreakColumns
from collector.engine.tuning import Tuning
from collector.model.arrays import Floats
from collector.model.updates import Finding
from collector.model.wording import plural

KIND = "retransmissions"
_LONGEST_BREAK_S = 60.0
_USUAL_OVER_S = 3600.0
_LOADED = 0.05
_SAMPLES_TO_LEARN = 3
_USUAL, _USUAL_SAMPLES = KEPT.column(f"{KIND}.usual"), KEPT.column(f"{KIND}.samples")
_EPISODE, _HIGH_RATE = StreakColumns(KIND), LIVE.column(f"{KIND}.rate", np.float32)


class RetransmitGrounds(Grounds):
    retransmits_per_s: float
    samples: float
    timeouts_per_s: float = 0


class Settings(Tuning):
    per_s: float = Field(1.0, gt=0)
    factor: float = Field(10.0, gt=1)
    lasting_s: float = Field(120, ge=0)


class Retransmissions(Detector[Settings]):
    name, settings_type = KIND, Settings
    groups = True
    implies = Implications()
    needs = (RETRANSMITS,)
    scans = ("flap_rate", "down_for_s")
    watches = ("retransmit_rate",)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._drops = LinkDrops()

    def watch(self, samples: Batch) -> Suspects | None:
        """A port has a finding from its first sample on, so that a fault which is named sooner can cite it."""
        if "retransmit_rate" not in samples:
            return None
        tuned = partial(self.settings.value, traits=samples.traits)
        rate, timeouts = samples["retransmit_rate"], samples["timeout_rate"]
        usual = _usual_rate(samples, rate, tuned("per_s"), tuned("factor"))
        # Adaptive routing reorders packets all day, but only a lost one times out.
        high = (timeouts >= tuned("per_s")) | (rate >= np.maximum(tuned("per_s"), tuned("factor") * usual))
        episode = samples.episode(_EPISODE, high, np.maximum(_LONGEST_BREAK_S, 2.5 * samples.interval))
        latest = samples.latest(_HIGH_RATE, np.where(high, rate, np.nan))

        def evidence(port: int) -> dict[str, float]:
            return {
                "retransmits_per_s": latest[port],
                "timeouts_per_s": timeouts[port],
                "usual_per_s": usual[port],
                "samples": episode.samples[port],
            }

        return Suspects(episode.samples > 0, episode.since, episode.seen_at, False, evidence)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        findings = scene.findings(self.name)
        self._drops.note(scene)
        if not findings:
            return
        lasting_s = np.broadcast_to(self.tuned("lasting_s", scene, np.array(list(findings))), len(findings))
        lasting = [
            row
            for (row, each), seconds in zip(findings.items(), lasting_s, strict=True)
            if self._lasts(each, scene.interval(row), seconds)
        ]
        network = partial(network_of, scene)
        members = {network(rows[0]): rows for rows in grouped(findings, network)}
        # A job's flows cross the whole of a network, so one lossy place shows on any number of its NICs.
        for rows in grouped(lasting, network):
            rows.sort(key=lambda row: (-RetransmitGrounds(findings[row]).retransmits_per_s, row))
            since, seen_at = findings[rows[0]].since, max(findings[row].seen_at for row in rows)
            yield Fault(rows[0], since, seen_at, False, partial(_account, scene, rows), members[network(rows[0])])

    def _lasts(self, finding: Finding, interval_s: float, lasting_s: float) -> bool:
        if (samples := RetransmitGrounds(finding).samples) < LOSS_WAIT.samples:
            return False
        excused_s = self._drops.disturbed_s(finding.since, finding.seen_at, interval_s)
        has_samples = samples - excused_s / interval_s >= LOSS_WAIT.samples
        return bool(has_samples and finding.seen_at - finding.since - excused_s >= lasting_s)


def _usual_rate(samples: Batch, rate: Floats, floor: Floats, factor: Floats) -> Floats:
    """What the port's past predicts at its present load; NaN until it has carried traffic for a few samples."""
    load = np.fmax(samples["tx_utilization"], samples["rx_utilization"])
    load = np.where(np.isnan(load), 1, load)
    before, counted = samples.recall(_USUAL), samples.recall(_USUAL_SAMPLES)
    known, count = np.fmax(before, 0), np.fmax(counted, 0)
    usual = np.where(count >= _SAMPLES_TO_LEARN, before * np.maximum(load, _LOADED), np.nan)
    learns = (load >= _LOADED) & (rate >= 0) & ~(rate >= np.maximum(floor, factor * usual))
    weight = np.minimum(np.maximum(samples.elapsed / _USUAL_OVER_S, 1 / (count + 1)), 1)
    moved = known + weight * (rate / load - known)
    samples.remember(_USUAL, np.where(learns, moved, before))
    samples.remember(_USUAL_SAMPLES, np.where(learns, count + 1, counted))
    return np.asarray(usual)


def _account(scene: Scene, rows: list[int]) -> Account:
    fabric, worst = scene.fabric, scene.findings(KIND)[rows[0]].evidence
    summary = f"{scene.name(rows[0])} sends {worst['retransmits_per_s']:,.0f} packets a second again"
    summary += f", and {plural(len(rows) - 1, 'more NIC')} retransmit too." if len(rows) > 1 else "."
    summary += " No other alert says where they are lost."
    if len(set(fabric.owner[rows].tolist())) == 1:
        where = f"the NICs, cables and switch ports of {fabric.node_of(rows[0]).name}"
    elif switch := common_neighbour(scene, rows):
        where = f"{switch}, to which they are all cabled"
    else:
        where = "the switches and the peers that these NICs share"
    action = f"Look for discards and errors on {where}. `fabricwatch coverage` lists what cannot be seen from here."
    evidence = {name: value for name, value in worst.items() if name != "samples"} | evidence_of_all(scene)
    return Account(summary, action, evidence, confidence=len(rows), affected=rows, faulty=rows)


def evidence_of_all(scene: Scene) -> dict[str, float]:
    findings = scene.findings(KIND).values()
    rate = sum(RetransmitGrounds(finding).retransmits_per_s for finding in findings)
    return {"retransmitting_ports": len(findings), "retransmits_per_s": rate} if findings else {}
