"""A probe's round trip, or its jitter, has risen well above the wire's own."""

from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import Account, Fault
from collector.engine.analysis.grounds import Grounds
from collector.engine.analysis.grouping import fabric_wide
from collector.engine.analysis.link_faults import by_cable, ends
from collector.engine.analysis.pause_graph import FULL, SPREADING, PauseGraph
from collector.engine.analysis.spread import delayed_by
from collector.engine.analysis.timers import QUEUE_WAIT
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import ROUND_TRIP
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.ports.state import LENGTH_M, LIVE, StreakColumns
from collector.engine.tuning import Tuning
from collector.model.alert import Alert
from collector.model.arrays import Floats, Ints
from collector.model.catalogue import Domain
from collector.model.updates import Finding

_ROUND_TRIP_US_PER_M = 0.01  # light in glass, there and back
_PROBES = 6
_SLOW, _LAST_PROBES = StreakColumns("latency"), LIVE.column("latency.probes", np.float32, _PROBES)


class LatencyGrounds(Grounds):
    rtt_us: float = 0
    baseline_rtt_us: float = 0


class Settings(Tuning):
    rise_us: float = Field(15, gt=0)
    rise_share: float = Field(1.0, ge=0)
    jitter_share: float = Field(0.5, ge=0)
    lasting_s: float = Field(60, ge=0)
    # Distance makes the round trip long and very steady: a tenth more is a deep queue, or another path.
    built_in_overrides = ({"domain": Domain.SCALE_ACROSS, "rise_us": 100.0, "rise_share": 0.1, "jitter_share": 0.05},)


class Latency(Detector[Settings]):
    name, settings_type = "latency", Settings
    groups = True
    implies = Implications()
    needs = (ROUND_TRIP,)
    scans = ()
    watches = ("rtt_us",)

    def watch(self, samples: Batch) -> Suspects | None:
        if "rtt_us" not in samples:
            return None
        tuned, rtt = partial(self.settings.value, traits=samples.traits), samples["rtt_us"]
        # A link that is slow from the start has no better past, but its length sets a floor.
        wire = samples.recall(LENGTH_M) * _ROUND_TRIP_US_PER_M
        baseline = np.fmin(samples["baseline_rtt_us"], np.where(wire >= 50, 1.5 * wire, np.nan))
        allowed_jitter = np.maximum(tuned("rise_us"), baseline * tuned("jitter_share"))
        jitter, last_change = _jitter(samples, rtt)
        rise = (rtt - baseline) / np.maximum(tuned("rise_us"), baseline * tuned("rise_share"))
        excess = np.where(np.isnan(rtt), np.nan, np.fmax(rise, jitter / allowed_jitter))
        slow = samples.streak(_SLOW, excess >= 1, excess < 0.7)
        # The median remembers a few samples, which at long intervals is longer than a cause's alert stays open.
        has_settled = (rise < 0.7) & (last_change < allowed_jitter / 4)

        def evidence(port: int) -> dict[str, float]:
            return {
                "rtt_us": rtt[port],
                "baseline_rtt_us": baseline[port],
                "jitter_us": jitter[port],
                "wire_us": wire[port],
            }

        return Suspects(slow.lasts(5, tuned("lasting_s")) & ~has_settled, slow.since, slow.seen_at, False, evidence)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        findings = scene.findings(self.name)
        if not findings:
            return
        queues = _queues(scene)
        delayed = set(delayed_by(scene, queues).tolist()) if len(queues) else set()
        # A queue's own detector needs a little longer to name it. Probes that pass none are a fault apart.
        behind_a_queue = {row: each for row, each in findings.items() if row in delayed}
        yield from _faults(scene, {row: each for row, each in findings.items() if row not in delayed})
        yield from _faults(
            scene,
            {row: each for row, each in behind_a_queue.items() if each.seen_at - each.since >= QUEUE_WAIT.seconds},
        )

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        """A port stage that has lost the port's baseline learns the slow path as normal. The alert knows better."""
        if place > NONE and self.settings.enabled and (usual := LatencyGrounds(alert).baseline_rtt_us):
            allowed = max(self.tuned("rise_us", scene, place), usual * self.tuned("rise_share", scene, place))
            if min(scene.value("rtt_us", place), LatencyGrounds(alert).rtt_us) - usual >= allowed:
                return None
        return super().clear_at(scene, alert, place)


def _queues(scene: Scene) -> Ints:
    """Egress ports that are paused or mark. InfiniBand marks nothing: there a full port makes its switch pause."""
    graph = scene.view(PauseGraph)
    full = scene.where_average("tx_utilization", FULL)
    full = full[graph.average_pressure()[scene.fabric.owner[full]] >= SPREADING]
    paused, marking = graph.rows[graph.paused_bound >= SPREADING], scene.where_average("ecn_share", 0.05)
    return np.unique(np.concatenate([paused, marking, full]))


def _faults(scene: Scene, findings: dict[int, Finding]) -> Iterable[Fault]:
    faults = []
    for row, *_ in by_cable(scene, findings):
        each = findings[row]
        account = partial(_account, scene, row, each)
        faults.append(Fault(row, each.since, each.seen_at, False, account, ends(scene, [row])))
    # Probes share paths, so many that slow at once have one cause.
    return fabric_wide(scene, faults, "Probes from {count} ports of {device} have become slow or unsteady.")


def _jitter(samples: Batch, rtt: Floats) -> tuple[Floats, Floats]:
    """The median change between the last few probes, which no one probe or step moves, and the latest change."""
    column = samples.state.column(_LAST_PROBES)
    probes = column[samples.rows]
    probed = ~np.isnan(rtt)
    probes[probed] = np.column_stack([probes[probed, 1:], rtt[probed]])
    column[samples.rows] = probes
    changes = np.nan_to_num(np.abs(np.diff(probes)))
    return np.sort(changes, axis=1)[:, (_PROBES - 1) // 2], changes[:, -1]


def _account(scene: Scene, row: int, finding: Finding) -> Account:
    rtt, usual, jitter = (finding.evidence.get(name, 0) for name in ("rtt_us", "baseline_rtt_us", "jitter_us"))
    return Account(
        f"The round trip from {scene.name(row)} is {rtt:,.0f} µs with {jitter:,.0f} µs of jitter;"
        f" {usual:,.0f} µs is normal.",
        "Look for a standing queue on the path."
        " On a long link, ask the carrier whether it has moved to a protection path.",
        dict(finding.evidence),
    )
