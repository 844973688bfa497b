"""A port discards traffic that flow control should have kept."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import Account, Fault
from collector.engine.analysis.grouping import device_wide
from collector.engine.analysis.timers import DISCARDS_WAIT
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import DISCARDS
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.ports.state import LIVE, StateColumn, StreakColumns
from collector.engine.tuning import Tuning
from collector.model.arrays import Bools, Floats
from collector.model.updates import Finding

_EPISODE_BREAK_S = 300.0
_STRAY_PACKETS = 10  # in that time
_CONTROL_PACKETS_PER_S = 5.0  # more than LLDP, ARP and routing protocols send to one port
_ABOVE_USUAL = 10.0
_USUAL_OVER_S = 600.0
_PRESSED = 0.01  # of the time paused; microbursts pause a healthy port for less
_EPISODE, _STATE = StreakColumns("lossless_drops"), LIVE.group("lossless_drops")
_USUAL, _PACKETS, _LATELY = _STATE.column("usual", np.float32), _STATE.column("packets"), _STATE.column("lately")
_AT_LAST, _TIMES_COUNTED, _TIMES_PRESSED = _STATE.column("at_last"), _STATE.column("counted"), _STATE.column("pressed")


class Settings(Tuning):
    samples: int = Field(2, ge=1)
    packets: int = Field(100, ge=1)


class LosslessDrops(Detector[Settings]):
    name, settings_type = "lossless_drops", Settings
    groups = True
    implies = Implications()
    needs = (DISCARDS,)
    scans = ()
    watches = ("discard_rate",)

    def watch(self, samples: Batch) -> Suspects | None:
        if "discards" not in samples:
            return None
        pressure = np.fmax(samples["pausing_bound"], samples["paused_bound"])
        counted = samples["lossless_discards"] > 0
        inferred = _comes_with_pauses(samples, pressure) & ~counted
        dropping = counted | inferred
        if _PACKETS not in samples.state and not dropping.any():
            return None
        dropped = np.where(counted, samples["lossless_discards"], np.where(inferred, samples["discards"], 0))
        episode = samples.episode(_EPISODE, dropping, np.maximum(_EPISODE_BREAK_S, 2.5 * samples.interval))
        packets = _add_up(samples, _PACKETS, dropped, kept=episode.samples > dropping)
        lately = _add_up(samples, _LATELY, dropped, kept=np.exp(-samples.elapsed / _EPISODE_BREAK_S))
        # As of the last discard, or a single burst would have faded before the wait below is over.
        lately = samples.latest(_AT_LAST, np.where(dropping, lately, np.nan))
        by_counter = _add_up(samples, _TIMES_COUNTED, counted, kept=episode.samples > dropping) > 0
        pressed = (
            _add_up(samples, _TIMES_PRESSED, inferred & (pressure >= _PRESSED), kept=episode.samples > dropping) > 0
        )

        tuned = partial(self.settings.value, traits=samples.traits)
        enough = (episode.samples >= tuned("samples")) & (lately >= _STRAY_PACKETS)
        enough |= (lately >= tuned("packets")) & (by_counter | pressed) & (episode.samples > 0)
        wait_s = np.maximum(DISCARDS_WAIT.seconds, DISCARDS_WAIT.samples * samples.interval)
        settled = samples.time - episode.since >= wait_s
        recent = samples.time - episode.seen_at <= np.maximum(60, 4 * samples.interval)

        def evidence(port: int) -> dict[str, Any]:
            return {
                "discarded_packets": packets[port],
                "discards_per_s": samples["discard_rate"][port],
                "counted_as_lossless": by_counter[port],
                "pause_share": pressure[port],
                "infiniband": bool(samples["wait_rate"][port] >= 0) or None,
            }

        return Suspects(enough & settled & recent, episode.since, episode.seen_at, by_counter | pressed, evidence)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        faults = self.port_faults(scene, _account)
        return device_wide(scene, faults, "{count} ports of {device} discard packets that should be lossless.")


def _comes_with_pauses(samples: Batch, pressure: Floats) -> Bools:
    """Judges a total, which also counts control packets and ACL denies.

    A lossless queue overflows only after it has begun to pause, so discards at other times are the port's background.
    """
    rate = np.where(samples["discards_are_lossless"] == 1, np.nan, samples["discard_rate"])
    usual = samples.recall(_USUAL)
    unlearned = np.where(pressure >= _PRESSED, 0, np.inf)
    limit = np.maximum(_CONTROL_PACKETS_PER_S, _ABOVE_USUAL * np.where(np.isnan(usual), unlearned, usual))
    overflows = (pressure > 0) & (rate >= limit) & (samples["discards"] > 0)
    samples.smooth(_USUAL, np.where(overflows, np.nan, rate), _USUAL_OVER_S)
    return np.asarray(overflows)


def _add_up(samples: Batch, total: StateColumn, more: Any, kept: Any) -> Floats:
    return samples.latest(total, np.nan_to_num(samples.recall(total)) * kept + more)


def _account(scene: Scene, row: int, finding: Finding) -> Account:
    summary = f"{scene.name(row)} has discarded {finding.evidence['discarded_packets']:,.0f} packets"
    if finding.evidence["counted_as_lossless"]:
        summary += " of lossless traffic."
    else:
        summary += " while flow control was at work, far more than it usually does."
    if finding.evidence.get("infiniband"):
        action = f"Find what holds up {scene.name(scene.peer(row))}: packets for it outlive their head-of-queue limit."
    else:
        action = (
            f"Check that the PFC headroom on {scene.fabric.node_of(row).name} suits the cable length and MTU, and that"
            " both ends map RoCE to the same lossless priority."
        )
    return Account(summary, action, finding.evidence | {"length_m": scene.fabric.length_m[row]})
