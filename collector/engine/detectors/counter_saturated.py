"""A counter has stuck at its top, so the faults that it would show cannot be seen."""

from collections.abc import Iterable

from collector.engine.analysis.fault import Account, Fault
from collector.engine.analysis.grouping import fabric_wide
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.ports.signals import WATCHED_FOR_SATURATION
from collector.engine.ports.state import LIVE, StreakColumns
from collector.engine.tuning import Hold, Tuning
from collector.model.updates import Finding

_STUCK, _BITS = StreakColumns("counter_saturated"), LIVE.column("counter_saturated.bits")


class Settings(Tuning):
    hold_s: Hold = 60


class CounterSaturated(Detector[Settings]):
    name, settings_type = "counter_saturated", Settings
    groups = True
    implies = Implications(blinds=True)
    scans = ()
    watches = ("saturated",)
    period_s = 5.0

    def watch(self, samples: Batch) -> Suspects | None:
        if not samples.ever_had("saturated"):
            return None
        bits = samples["saturated"]
        stuck = samples.streak(_STUCK, bits > 0, bits == 0)
        latest = samples.latest(_BITS, bits) if (stuck.samples > 0).any() else bits

        def evidence(port: int) -> dict[str, list[str]]:
            return {
                "counters": [name for bit, name in enumerate(WATCHED_FOR_SATURATION) if int(latest[port]) >> bit & 1]
            }

        return Suspects(stuck.lasts(3, 0), stuck.since, stuck.seen_at, False, evidence)

    def diagnose(self, scene: Scene) -> Iterable[Fault]:
        summary = "Counters on {count} ports of {device} have stuck at their top, and show nothing."
        return fabric_wide(scene, self.port_faults(scene, _account), summary)


def _account(scene: Scene, row: int, finding: Finding) -> Account:
    return Account(
        f"{' and '.join(finding.evidence['counters'])} of {scene.name(row)} has stuck at its top, so its"
        " rate is unknown.",
        f"Clear the counters of {scene.fabric.node_of(row).name} (perfquery -R on InfiniBand)."
        " If one fills again, the link is bad.",
        dict(finding.evidence),
    )
