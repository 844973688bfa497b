"""Probes are lost, and no other fault says where."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import Account, Fault
from collector.engine.analysis.link_faults import can_lose_packets
from collector.engine.analysis.spread import REVISES
from collector.engine.analysis.together import common_neighbour
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import PROBES
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, device_place
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.tuning import Tuning
from collector.model.alert import Alert
from collector.model.arrays import Bools, Floats, Ints
from collector.model.updates import Finding
from collector.model.wording import plural

KIND = "probe_loss"
_LONGEST_BREAK_S = 120.0
_MEMORY_S = 150.0
_SAMPLES = 5  # more than any cause needs to be named
# A peer loses only its own pair's probes: a quarter as many as the bad port, or half where a rail has three hosts.
_AS_BAD, _STILL_AS_BAD = 0.65, 0.4
_CRITICAL_SHARE = 0.5


class Settings(Tuning):
    share: float = Field(0.02, gt=0, le=1)
    probes: float = Field(10, ge=1)
    lasting_s: float = Field(60, ge=0)


class ProbeLoss(Detector[Settings]):
    name, settings_type = KIND, Settings
    family = "probes"
    implies = Implications()
    needs = (PROBES,)
    scans = ()
    watches = ("rtt_us",)

    def watch(self, samples: Batch) -> Suspects | None:
        """Any lost probe makes a finding, since ports are judged beside each other."""
        if "probes_lost" not in samples and f"{KIND}.samples" not in samples.state:
            return None
        loses = (samples["probes_lost"] > 0) & (samples["probes_sent"] > 0)
        episode = samples.episode(KIND, loses, np.maximum(_LONGEST_BREAK_S, 2.5 * samples.interval))
        begins = loses & (episode.samples == 1)
        sent = _fading_total(samples, "sent", samples["probes_sent"], begins)
        lost = _fading_total(samples, "lost", samples["probes_lost"], begins)
        # It outlasts the episode, or a port that has healed would leave its peers looking the worst.
        weight = _fading_total(samples, "weight", samples["probes_lost"], False)

        def evidence(port: int) -> dict[str, float]:
            return {"sent": sent[port], "lost": lost[port], "weight": weight[port], "samples": episode.samples[port]}

        return Suspects((weight >= 0.5) & (episode.samples >= 0), episode.since, episode.seen_at, False, evidence)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        findings = scene.findings(KIND)
        weights = {
            row: finding.evidence["weight"] * _fading(scene.time - scene.sampled_at(row), scene.interval(row))
            for row, finding in findings.items()
        }
        rows = sorted(weights, key=lambda row: (-weights[row], row))
        if not rows or not self._is_proven(scene, rows[0], worst := findings[rows[0]]):
            return
        as_bad = [row for row in rows if weights[row] >= _AS_BAD * weights[rows[0]]]
        account = partial(_account, scene, as_bad, rows[len(as_bad) :])
        critical = _lost_share(worst) >= _CRITICAL_SHARE
        # Chance decides which of several like ports is the worst, so an alert stays put until another stands out.
        least = 0 if len(as_bad) > 2 else _STILL_AS_BAD * weights[rows[0]]
        alerted = (row for row in rows if row in self.alerted and findings[row].evidence["samples"] > 0)
        place = next((row for row in alerted if weights[row] >= least), rows[0])
        yield Fault(place, worst.since, worst.seen_at, critical, account, explains={"latency": np.array(as_bad).copy})

    def explained_by(self, scene: Scene, faults: list[Fault], implied: Implications) -> list[Fault]:
        """A fault at a host explains the loss that is placed there. One between switches, or a storm, explains any."""
        if not scene.findings(KIND):
            return faults
        losing, joined = np.array(list(scene.findings(KIND))), []
        for fault in faults:
            if can_lose_packets(scene, fault, implied.downs_links):
                is_storm = REVISES in fault.explains
                rows = _rows_of(scene, fault) if _touches_host(scene, fault.place) and not is_storm else losing
                fault = replace(fault, explains={**fault.explains, KIND: rows.copy})
            joined.append(fault)
        return joined

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        """A port that still loses probes is not shown to be well by another that loses more."""
        finding = scene.findings(KIND).get(place)
        return None if finding and self._is_proven(scene, place, finding) else super().clear_at(scene, alert, place)

    def _is_proven(self, scene: Scene, row: int, finding: Finding) -> bool:
        evidence, tuned = finding.evidence, partial(self.tuned, scene=scene, rows=row)
        is_lasting = evidence["samples"] >= _SAMPLES and finding.seen_at - finding.since >= tuned("lasting_s")
        is_heavy = evidence["lost"] >= tuned("probes") and _lost_share(finding) >= tuned("share")
        return bool(is_lasting and is_heavy)


def _rows_of(scene: Scene, fault: Fault) -> Ints:
    """Both ends of each of its cables."""
    fabric, places = scene.fabric, (fault.place, *fault.also_at)
    rows = [fabric.nodes[device_place(place)].rows if place < NONE else [place] for place in places if place != NONE]
    return fabric.with_peers(np.concatenate(rows).astype(np.intp))


def _touches_host(scene: Scene, place: int) -> bool:
    fabric = scene.fabric
    devices = [device_place(place)] if place < NONE else fabric.owner[fabric.with_peers(np.array([place]))]
    return bool((fabric.role[devices] == HOST).any())


def _fading(seconds: Any, interval_s: Any) -> Any:
    return np.exp(-seconds / np.maximum(_MEMORY_S, _SAMPLES * interval_s))


def _fading_total(samples: Batch, name: str, rise: Floats, restarts: Bools | bool) -> Floats:
    before = np.where(restarts, 0, np.nan_to_num(samples.recall(f"{KIND}.{name}", np.float32)))
    total: Floats = before * _fading(samples.elapsed, samples.interval) + np.nan_to_num(rise)
    samples.remember(f"{KIND}.{name}", total, np.float32)
    return total


def _lost_share(finding: Finding) -> float:
    return float(min(finding.evidence["lost"] / max(finding.evidence["sent"], 1), 1))


def _account(scene: Scene, as_bad: list[int], others: list[int]) -> Account:
    row = as_bad[0]
    worst = scene.findings(KIND)[row]
    summary = f"{scene.name(row)} loses {_lost_share(worst):.0%} of its probes"
    summary += f", and {plural(len(as_bad) - 1, 'more port')} about as many." if len(as_bad) > 1 else "."
    if len(as_bad) == 1:
        where = f"{scene.name(row)} and {scene.name(scene.peer(row))}"
    elif switch := common_neighbour(scene, as_bad):
        where = f"{switch}, to which they are all cabled"
    else:
        where = "the switches between these ports"
    action = f"No other alert explains it. Check the ACLs, queues, routes and forwarding tables of {where}."
    evidence: dict[str, float] = {f"probes_{name}": round(worst.evidence[name]) for name in ("sent", "lost")}
    evidence["lost_share"] = _lost_share(worst)
    return Account(summary, action, evidence, affected=[*as_bad[1:], *others], faulty=as_bad)
