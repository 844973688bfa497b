"""A switch's uplinks share the load badly: one is near full, or one stands idle, while the others do not."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from pydantic import Field

from collector.engine.analysis.episodes import Episodes
from collector.engine.analysis.fault import Account, Fault
from collector.engine.analysis.load_change import IN_USE, SATURATED, ChangeVerdicts, LoadChange
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import CABLES, LOAD, is_host
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import Hold, Tuning
from collector.model.arrays import Bools, Ints

_IDLE_SHARE, _BUSY = 0.05, 0.3
_TRICKLE = 0.01
_MARKING = 0.02  # ten times what microbursts mark
# Two flows on one link take twice as long. A job that sent 30% of the time slows by 23%, and fills the link to 46%.
_COLLISION_COSTS, _LIMITING = 0.2, 0.45
_GAINED = 1.25  # of its share; one more flow on a link that has three
_MANY_UPLINKS, _EVEN = 7, 0.75  # a link with two flows has twice the load of a link with one
_LONGEST_STEP_S = 60.0  # of a job, whose computing breaks any imbalance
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

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.episodes = Episodes(longest_break_s=_LONGEST_STEP_S)
        self._verdicts = ChangeVerdicts()

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        fabric, rows = scene.fabric, scene.fabric.uplinks
        rows = rows[~np.isnan(scene.read("tx_utilization", rows)) & (scene.last("oper_up")[rows] != 0)]
        used, devices = scene.average("tx_utilization", rows), fabric.owner[rows]
        count = scene.device_sum(rows)[devices]
        others = (scene.device_sum(rows, used)[devices] - used) / (count - 1)
        stands_out = used >= others * self.tuned("ratio", scene, rows)
        hot = stands_out & (used >= self.tuned("utilization", scene, rows))
        queued = stands_out & (used >= _LIMITING) & (scene.average("ecn_share", rows) >= _MARKING)
        idle = (others >= _BUSY) & (used <= others * _IDLE_SHARE)
        # With few flows, hashing leaves some links empty by chance. One idle link among evenly busy ones is no chance.
        idle &= scene.device_sum(rows[used < others / 2])[devices] == 1
        # A paused link carries little for another reason.
        paused = scene.device_max(rows, scene.average("paused", rows))[devices]
        uneven = (hot | queued | idle) & (count >= 2) & (paused < 0.1)
        ripe = set()
        for index in sorted(
            np.flatnonzero(uneven).tolist(), key=lambda index: (-used[index], fabric.endpoint(rows[index]))
        ):
            row = int(rows[index])
            episode = self.episodes.note(row, scene.sampled_at(row), scene.interval(row))
            if devices[index] in ripe or not episode.lasts(_SAMPLES, self.tuned("lasting_s", scene, row)):
                continue
            uplinks = rows[devices == devices[index]]
            judge = (
                partial(_if_idle, uplinks == row, uplinks)
                if idle[index]
                else partial(_if_busy, scene, row, uplinks, hot[index])
            )
            if self._verdicts.is_fault(scene, row, episode, row in self.alerted, judge):
                ripe.add(devices[index])
                account = partial(_account, scene, row, uplinks, float(others[index]))
                yield Fault(row, episode.since, episode.seen_at, False, account, uplinks.tolist(), uplinks.copy)


def _if_idle(own: Bools, uplinks: Ints, change: LoadChange) -> float | None:
    """It must have lost its load, or stand beside more evenly busy links than chance would leave."""
    lately, before = change.lately("tx_utilization", uplinks), change.before("tx_utilization", uplinks)
    others, usual = lately[~own], change.or_held(before[own].item())
    is_even = len(others) >= _MANY_UPLINKS and others.min() >= _EVEN * others.max()
    return usual if is_even or change.is_known or usual >= max(IN_USE, 2 * lately[own].item()) else None


def _if_busy(scene: Scene, row: int, uplinks: Ints, is_hot: bool, change: LoadChange) -> float | None:
    """A few large flows never hash evenly, so load must have moved here, unless a queue never lets up."""
    lately, before = change.lately("tx_utilization", uplinks), change.before("tx_utilization", uplinks)
    # A share of the switch's load does not depend on the job's pace. Where all were idle, each had its due.
    shares, former = lately / np.nansum(lately), (before + _TRICKLE) / np.nansum(before + _TRICKLE)
    own = int(np.flatnonzero(uplinks == row)[0])
    usual = change.or_held(float(former[own]))
    has_gained = shares[own] >= _GAINED * usual
    if is_hot:
        is_fault = has_gained or (lately[own] >= SATURATED and scene.average("ecn_share", row) >= _MARKING)
    else:
        another_has_lost = ((before >= IN_USE) & (shares <= former / 2)).any()
        is_fault = has_gained and (change.is_known or (another_has_lost and change.slowdown >= _COLLISION_COSTS))
    return usual if is_fault else None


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
