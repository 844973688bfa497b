"""A switch's uplinks share the load badly: one is near full, or one stands idle, while the others do not."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import Account, Fault
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import CABLES, LOAD, is_host
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import Hold, Tuning
from collector.model.arrays import Ints

_IDLE_SHARE, _BUSY = 0.05, 0.3
_SAMPLES = 2  # one long sample may hold a link that was down for most of it


class Settings(Tuning):
    hold_s: Hold = 240
    utilization: float = Field(0.65, gt=0, le=1)
    ratio: float = Field(1.8, gt=1)
    lasting_s: float = Field(90, ge=0)


class UplinkImbalance(Detector[Settings]):
    name, settings_type = "uplink_imbalance", Settings
    groups = True
    implies = Implications()
    needs = (LOAD.unless(is_host), CABLES.unless(is_host))
    scans = ("tx_utilization",)
    watches = ("tx_utilization",)
    period_s = 5.0

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        fabric, rows = scene.fabric, scene.fabric.uplinks
        rows = rows[~np.isnan(scene.read("tx_utilization", rows)) & (scene.last("oper_up")[rows] != 0)]
        used, devices = scene.average("tx_utilization", rows), fabric.owner[rows]
        count = scene.device_sum(rows)[devices]
        others = (scene.device_sum(rows, used)[devices] - used) / (count - 1)
        hot = (used >= self.tuned("utilization", scene, rows)) & (used >= others * self.tuned("ratio", scene, rows))
        idle = (others >= _BUSY) & (used <= others * _IDLE_SHARE)
        # With few flows, hashing leaves some links empty by chance. One idle link among evenly busy ones is no chance.
        idle &= scene.device_sum(rows[used < others / 2])[devices] == 1
        # A paused link carries little for another reason.
        paused = scene.device_max(rows, scene.average("paused", rows))[devices]
        uneven = (hot | idle) & (count >= 2) & (paused < 0.1)
        ripe = {}
        for index in sorted(
            np.flatnonzero(uneven).tolist(), key=lambda index: (-used[index], fabric.endpoint(rows[index]))
        ):
            row = int(rows[index])
            episode = self.episodes.note(row, scene.sampled_at(row), scene.interval(row))
            if episode.lasts(_SAMPLES, self.tuned("lasting_s", scene, row)) and devices[index] not in ripe:
                uplinks = ripe[devices[index]] = rows[devices == devices[index]]
                account = partial(_account, scene, row, uplinks, float(others[index]))
                yield Fault(row, episode.since, episode.seen_at, False, account, uplinks.tolist(), uplinks.copy)


def _account(scene: Scene, row: int, uplinks: Ints, others: float) -> Account:
    used, device = float(scene.average("tx_utilization", row)), scene.fabric.node_of(row).name
    if used > others:
        action = (
            f"Check the ECMP hash of {device} (its seed, and that it covers the UDP source port), or turn on"
            " adaptive routing."
        )
    else:
        action = f"Check that {scene.name(row)} is in the ECMP group of {device}: its routing session may be down."
    return Account(
        f"{scene.name(row)} is {used:.0%} full, while the other uplinks of {device} average {others:.0%}.",
        action,
        {"tx_utilization": used, "others_utilization": others, "uplinks": len(uplinks)},
        affected=uplinks,
    )
