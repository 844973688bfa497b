"""Probes are lost, and no other fault says where."""

from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import Account, Fault, connected, grouped
from collector.engine.analysis.grounds import Grounds
from collector.engine.analysis.grouping import network_of
from collector.engine.analysis.timers import LOSS_WAIT
from collector.engine.analysis.together import common_neighbour
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import PROBES
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.ports.state import LIVE, StateColumn, StreakColumns
from collector.engine.tuning import Tuning
from collector.model.alert import Alert
from collector.model.arrays import Bools, Floats
from collector.model.updates import Finding
from collector.model.wording import plural

KIND = "probe_loss"
_LONGEST_BREAK_S = 120.0
_MEMORY_S = 150.0
# A peer loses only its own pair's probes: a quarter as many as the bad port, or half where a rail has three hosts.
_AS_BAD, _STILL_AS_BAD = 0.65, 0.4
_PEERS = 4
# Both ends of a pair count a lost probe, so a bad port's peers lose as many as it does, in all, give or take chance.
_MOST_OF_PEERS = 1.5
_CRITICAL_SHARE = 0.5
_EPISODE = StreakColumns(KIND)
_SENT, _LOST, _WEIGHT = (LIVE.column(f"{KIND}.{name}", np.float32) for name in ("sent", "lost", "weight"))


class _Loss(NamedTuple):
    """One fault's mark on one rail."""

    as_bad: list[int]
    others: list[int]


class ProbeGrounds(Grounds):
    sent: float
    lost: float
    weight: float
    samples: float


class Settings(Tuning):
    share: float = Field(0.02, gt=0, le=1)
    probes: float = Field(10, ge=1)
    lasting_s: float = Field(60, ge=0)


class ProbeLoss(Detector[Settings]):
    name, settings_type = KIND, Settings
    implies = Implications()
    needs = (PROBES,)
    scans = ()
    watches = ("rtt_us",)

    def watch(self, samples: Batch) -> Suspects | None:
        """Any lost probe makes a finding, since ports are judged beside each other."""
        if "probes_lost" not in samples and _EPISODE.samples not in samples.state:
            return None
        loses = (samples["probes_lost"] > 0) & (samples["probes_sent"] > 0)
        episode = samples.episode(_EPISODE, loses, np.maximum(_LONGEST_BREAK_S, 2.5 * samples.interval))
        begins = loses & (episode.samples == 1)
        sent = _fading_total(samples, _SENT, samples["probes_sent"], begins)
        lost = _fading_total(samples, _LOST, samples["probes_lost"], begins)
        # It outlasts the episode, or a port that has healed would leave its peers looking the worst.
        weight = _fading_total(samples, _WEIGHT, samples["probes_lost"], False)

        def evidence(port: int) -> dict[str, float]:
            return {"sent": sent[port], "lost": lost[port], "weight": weight[port], "samples": episode.samples[port]}

        return Suspects((weight >= 0.5) & (episode.samples >= 0), episode.since, episode.seen_at, False, evidence)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        findings = scene.findings(KIND)
        weights = {
            row: ProbeGrounds(finding).weight * _fading(scene.time - scene.sampled_at(row), scene.interval(row))
            for row, finding in findings.items()
        }
        rows = sorted(weights, key=lambda row: (-weights[row], row))
        # Probes keep to their rail, so a loss on one rail explains none on another.
        rails = grouped(rows, lambda row: (network_of(scene, row), scene.fabric.port_names[row]))
        losses = [loss for rail in rails for loss in self._losses_on(scene, rail, weights)]
        for together in connected(losses, partial(_ties, scene, weights)):
            as_bad = sorted((row for each in together for row in each.as_bad), key=lambda row: (-weights[row], row))
            others = sorted((row for each in together for row in each.others), key=lambda row: (-weights[row], row))
            worst, account = findings[as_bad[0]], partial(_account, scene, as_bad, others)
            if not self._is_proven(scene, as_bad[0], worst):
                continue
            # Chance decides which of several like ports is the worst, so an alert stays put until another stands out.
            least = 0 if len(as_bad) > 2 else _STILL_AS_BAD * weights[as_bad[0]]
            alerted = (
                row for row in as_bad + others if row in self.alerted and ProbeGrounds(findings[row]).samples > 0
            )
            place = next((row for row in alerted if weights[row] >= least), as_bad[0])
            critical = _lost_share(worst) >= _CRITICAL_SHARE
            yield Fault(place, worst.since, worst.seen_at, critical, account, extent=as_bad.copy)

    def _losses_on(self, scene: Scene, rail: list[int], weights: dict[int, float]) -> Iterator[_Loss]:
        """`rail` has the heaviest loss first."""
        findings = scene.findings(KIND)

        def holds(row: int) -> bool:
            """A port that has only been a peer until lately has a weight too, but loses no more."""
            is_losing = row in self.alerted or findings[row].seen_at >= scene.sampled_at(row)
            return is_losing and self._is_proven(scene, row, findings[row])

        while rail:
            as_bad = [row for row in rail if weights[row] >= _AS_BAD * weights[rail[0]]]
            others = rail[len(as_bad) :]
            apart = _unexplained(as_bad, others, weights, findings)
            rail = apart if apart and holds(apart[0]) else []
            taken = set(rail)
            yield _Loss(as_bad, [row for row in others if row not in taken])

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        """A port that still loses probes is not shown to be well by another that loses more."""
        finding = scene.findings(KIND).get(place)
        return None if finding and self._is_proven(scene, place, finding) else super().clear_at(scene, alert, place)

    def _is_proven(self, scene: Scene, row: int, finding: Finding) -> bool:
        grounds, tuned = ProbeGrounds(finding), partial(self.tuned, scene=scene, rows=row)
        is_lasting = grounds.samples >= LOSS_WAIT.samples and finding.seen_at - finding.since >= tuned("lasting_s")
        is_heavy = grounds.lost >= tuned("probes") and _lost_share(finding) >= tuned("share")
        return bool(is_lasting and is_heavy)


def _unexplained(
    as_bad: list[int], others: list[int], weights: dict[int, float], findings: dict[int, Finding]
) -> list[int]:
    """Those of `others` that cannot be mere peers of the worst ports: they lose too much, or there are too many."""
    peers = _PEERS * len(as_bad)
    if len(as_bad) > 2 or len(others) <= peers:
        return []
    is_too_much = sum(weights[row] for row in others) > _MOST_OF_PEERS * sum(weights[row] for row in as_bad)
    if is_too_much and weights[others[1]] < _AS_BAD * weights[others[0]]:
        return others[:1] + others[1 + peers :]
    # By share, since a port that has only just become a peer has little weight yet.
    shares = [_lost_share(findings[row]) for row in others[: peers + 1]]
    return others[peers:] if shares[-1] < _AS_BAD * min(shares[:-1]) else []


def _ties(scene: Scene, weights: dict[int, float], loss: _Loss) -> Iterator[Hashable]:
    """One fault shows on several rails if it is in a host, or on a path that many ports share."""
    yield int(scene.fabric.owner[loss.as_bad[0]])
    worst, *rest = (weights[row] for row in loss.as_bad + loss.others)
    if len(rest) > 2 and rest[0] >= _STILL_AS_BAD * worst:
        yield network_of(scene, loss.as_bad[0])


def _fading(seconds: Any, interval_s: Any) -> Any:
    return np.exp(-seconds / np.maximum(_MEMORY_S, LOSS_WAIT.samples * interval_s))


def _fading_total(samples: Batch, column: StateColumn, rise: Floats, restarts: Bools | bool) -> Floats:
    before = np.where(restarts, 0, np.nan_to_num(samples.recall(column)))
    total: Floats = before * _fading(samples.elapsed, samples.interval) + np.nan_to_num(rise)
    samples.remember(column, total)
    return total


def _lost_share(finding: Finding) -> float:
    grounds = ProbeGrounds(finding)
    return float(min(grounds.lost / max(grounds.sent, 1), 1))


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
