"""A port that runs PFC discards packets."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import Account, Fault
from collector.engine.analysis.grouping import device_wide
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import DISCARDS
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.tuning import Tuning
from collector.model.updates import Finding

_EPISODE_BREAK_S = 300.0


class Settings(Tuning):
    samples: int = Field(2, ge=1)
    packets: int = Field(100, ge=1)


class LosslessDrops(Detector[Settings]):
    name, settings_type = "lossless_drops", Settings
    family, groups = "drops", True
    implies = Implications()
    needs = (DISCARDS,)
    watches = ("discard_rate",)

    def watch(self, samples: Batch) -> Suspects | None:
        runs_pfc = (samples["paused_timed"] >= 0) | (samples["paused_framed"] >= 0)
        runs_pfc |= (samples["pausing_timed"] >= 0) | (samples["pausing_framed"] >= 0)
        dropping = runs_pfc & (samples["discards"] > 0)
        if not dropping.any() and "lossless_drops.packets" not in samples.state:
            return None
        over = samples.time - samples.recall("lossless_drops.seen_at") > _EPISODE_BREAK_S
        so_far = np.where(over, 0, np.nan_to_num(samples.recall("lossless_drops.packets")))
        packets = so_far + np.where(dropping, samples["discards"], 0)
        samples.remember("lossless_drops.packets", packets)
        samples.streak("lossless_drops", np.zeros_like(over), over)
        episode, tuned = (
            samples.streak("lossless_drops", dropping, np.zeros_like(over)),
            partial(self.settings.value, traits=samples.traits),
        )
        enough = (episode.samples >= tuned("samples")) | (packets >= tuned("packets"))
        # A storm, a dead link or a bad one discards too, and each takes a few samples to be named.
        settled = samples.time - episode.since >= 3.5 * samples.interval
        recent = samples.time - episode.seen_at <= np.maximum(60, 4 * samples.interval)

        def evidence(port: int) -> dict[str, float]:
            return {"discarded_packets": packets[port], "discards_per_s": samples["discard_rate"][port]}

        return Suspects(enough & settled & recent, episode.since, episode.seen_at, True, evidence)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        faults = [
            Fault(row, each.since, each.seen_at, True, partial(_account, scene, row, each))
            for row, each in scene.findings(self.name).items()
        ]
        return device_wide(scene, faults, "{count} ports of {device} discard packets that PFC should keep lossless.")


def _account(scene: Scene, row: int, finding: Finding) -> Account:
    return Account(
        f"{scene.name(row)} has discarded {finding.evidence['discarded_packets']:,.0f} packets, though it runs PFC.",
        f"Check that the PFC headroom on {scene.fabric.node_of(row).name} suits the cable length and MTU, and that both"
        " ends map RoCE to the same lossless priority.",
        finding.evidence | {"length_m": scene.fabric.length_m[row]},
    )
