"""A lasting hot spot: a switch port that is full, with a queue behind it."""

from collections.abc import Hashable, Iterator
from functools import partial

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import NO_ROWS, Account, Fault, connected
from collector.engine.analysis.load_change import IN_USE, SATURATED, SLOWED, ChangeVerdicts, LoadChange
from collector.engine.analysis.pause_graph import SPREADING, PauseGraph
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import LOAD, QUEUES, is_host
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import Hold, Tuning
from collector.model.arrays import Bools, Ints
from collector.model.wording import plural

_BURSTY = 0.8
_FEW_MARKS = 0.1  # of `ecn_share`; DCQCN holds a steady queue with these, and microbursts alone mark fewer
_FULLER = 0.15  # of the line rate
_EVEN = 0.9
_SAMPLES = 3  # so that at long intervals a cause is named first
_MANY_RECEIVERS = 8  # past this, it is the traffic pattern and not any one receiver


class Settings(Tuning):
    hold_s: Hold = 240
    utilization: float = Field(0.9, gt=0, le=1)
    ecn_share: float = Field(0.05, gt=0, le=1)
    lasting_s: float = Field(120, ge=0)


class Congestion(Detector[Settings]):
    name, settings_type = "congestion", Settings
    groups = True
    implies = Implications()
    needs = (LOAD.unless(is_host), QUEUES.unless(is_host))
    scans = ("tx_utilization",)
    watches = ("tx_utilization",)
    period_s = 5.0

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._verdicts = ChangeVerdicts()

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        fabric = scene.fabric
        queued, slightly_queued = (set(rows.tolist()) for rows in self._hot(scene))
        ongoing = {
            row: self.episodes.note(row, scene.sampled_at(row), scene.interval(row)) for row in queued | slightly_queued
        }
        rows = np.array(list(ongoing), np.intp)
        lasting_s = np.broadcast_to(self.tuned("lasting_s", scene, rows), len(rows))
        ripe = {row for row, seconds in zip(ongoing, lasting_s, strict=True) if ongoing[row].lasts(_SAMPLES, seconds)}
        if not ripe:
            return
        their_switches = {int(fabric.owner[row]) for row in ongoing if _cause(scene, row) == "incast"}
        for row in list(ongoing):
            feeds_incast = _cause(scene, row) == "oversubscription" and fabric.owner[scene.peer(row)] in their_switches
            judge = partial(_if_hot_spot, scene, row, row in queued, feeds_incast)
            if not (
                self._verdicts.is_fault(scene, row, ongoing[row], row in self.alerted, judge)
                if row in ripe
                else row in queued
            ):
                del ongoing[row]
        receivers = {int(fabric.owner[scene.peer(row)]) for row in ongoing if _cause(scene, row) == "incast"}

        def ties(row: int) -> list[Hashable]:
            cause, far = _cause(scene, row), int(fabric.owner[scene.peer(row)])
            if cause == "incast":
                return [cause if len(receivers) > _MANY_RECEIVERS else (cause, far)]
            return [(cause, int(fabric.owner[row])), *([(cause, far)] if cause == "oversubscription" else [])]

        # Ports that are about to count are grouped too, or each would open an alert as its time came.
        for group in connected(
            sorted(ongoing, key=lambda row: (row not in ripe, ongoing[row].since, fabric.endpoint(row))), ties
        ):
            if group[0] in ripe:
                seen_at, account = max(ongoing[row].seen_at for row in group), partial(_account, scene, group)
                yield Fault(
                    group[0], ongoing[group[0]].since, seen_at, False, account, group, partial(_queues, scene, group)
                )

    def _hot(self, scene: Scene) -> tuple[Ints, Ints]:
        """Full ports whose marks, or pauses to their senders, show a queue; and those that may have a slight one."""
        fabric, rows = (
            scene.fabric,
            scene.where_average("tx_utilization", _BURSTY * self.settings.smallest("utilization")),
        )
        rows = rows[fabric.role[fabric.owner[rows]] != HOST]
        if not len(rows):
            return NO_ROWS, NO_ROWS
        fill = scene.average("tx_utilization", rows) / self.tuned("utilization", scene, rows)
        marks = scene.average("ecn_share", rows) / self.tuned("ecn_share", scene, rows)
        marking, devices = marks >= 1, fabric.owner[rows]
        graph = scene.view(PauseGraph)
        pausing = (graph.average_pressure()[devices] >= SPREADING) | graph.may_pause_unseen(rows)
        marks_elsewhere = scene.device_sum(rows[marking & (fill >= 1)])[devices] > 0
        # A job that computes between bursts never fills a link on average, so there both signs are needed.
        in_bursts = (fill >= _BURSTY) & marking & pausing & ~(scene.average("paused", rows) >= 2 * SPREADING)
        if in_bursts.any():
            in_bursts &= ~_like_the_other_hosts(scene, rows)
        queued = ((fill >= 1) & (marking | (pausing & ~marks_elsewhere))) | in_bursts
        return rows[queued], rows[(fill >= 1) & ~(marks < _FEW_MARKS) & ~queued]


def _if_hot_spot(scene: Scene, row: int, is_queued: bool, feeds_incast: bool, change: LoadChange) -> float | None:
    """A slight queue must have cost the hosts their pace. A clear one counts unless it is the job's own pattern."""
    used, usual = float(change.lately("tx_utilization", row)), change.usual("tx_utilization")
    has_filled = (used - usual >= _FULLER or used >= SATURATED) and not feeds_incast
    if not is_queued:
        is_hot_spot = has_filled and (change.is_known or change.slowdown >= SLOWED)
    elif _cause(scene, row) == "incast":
        is_hot_spot = has_filled or not _like_the_other_hosts(scene, np.array([row]))[0]
    else:
        # Hashing makes some link the busiest. A tier is short of capacity only if its other links are as full.
        others = change.lately("tx_utilization", _parallel_trunks(scene, row))
        is_hot_spot = has_filled or bool(np.nansum(others) >= _EVEN * used * np.count_nonzero(others >= 0))
    return usual if is_hot_spot else None


def _parallel_trunks(scene: Scene, row: int) -> Ints:
    """The other live links between the cable's lower switch and the tier above it, in the same direction."""
    fabric, far = scene.fabric, scene.peer(row)
    if far == NONE:
        return NO_ROWS
    lower = min(row, far, key=lambda end: fabric.role[fabric.owner[end]])
    uplinks = fabric.uplinks[(fabric.owner[fabric.uplinks] == fabric.owner[lower]) & (fabric.uplinks != lower)]
    trunks = uplinks if lower == row else fabric.peer[uplinks]
    return np.asarray(trunks[scene.last("oper_up")[trunks] != 0])


def _like_the_other_hosts(scene: Scene, rows: Ints) -> Bools:
    """An all-to-all queues toward every host of a switch alike, and no one port is a hot spot."""
    fabric = scene.fabric
    loaded = scene.where_average("tx_utilization", IN_USE)
    loaded = loaded[(fabric.peer[loaded] != NONE) & (fabric.role[fabric.owner[fabric.peer[loaded]]] == HOST)]
    used, devices = scene.average("tx_utilization", rows), fabric.owner[rows]
    others = scene.device_sum(loaded)[devices] - 1
    others_used = (scene.device_sum(loaded, scene.average("tx_utilization", loaded))[devices] - used) / others
    return np.asarray(np.isin(rows, loaded) & (others >= 2) & (others_used >= _BURSTY * used))


def _queues(scene: Scene, group: list[int]) -> Ints:
    return np.concatenate([group, _victims(scene, group)])


def _cause(scene: Scene, row: int) -> str:
    peer = scene.peer(row)
    if peer == NONE:
        return "unknown"
    return "incast" if scene.fabric.role[scene.fabric.owner[peer]] == HOST else "oversubscription"


def _victims(scene: Scene, group: list[int]) -> Ints:
    graph = scene.view(PauseGraph)
    return graph.victims(
        graph.upstream(
            (graph.spreading | (graph.average_pausing >= SPREADING)) & np.isin(graph.devices, scene.fabric.owner[group])
        )
    )


def _account(scene: Scene, group: list[int]) -> Account:
    row, cause, victims = group[0], _cause(scene, group[0]), _victims(scene, group)
    here, there, used = scene.name(row), scene.name(scene.peer(row)), float(scene.average("tx_utilization", row))
    summary = f"{here} is {used:.0%} full, with a lasting queue" + (
        f", as are {plural(len(group) - 1, 'more port')}." if len(group) > 1 else "."
    )
    if cause == "incast":
        summary += f" Many senders converge on {there}, which receives at full speed and is not at fault."
        action = (
            f"Spread or stagger the traffic to {there}, such as a checkpoint to one server. No hardware needs repair."
        )
    elif cause == "oversubscription":
        summary += " More traffic crosses this tier than its links can carry."
        action = (
            "Place the job so that its traffic stays within a leaf or rail, or add uplinks. No hardware needs repair."
        )
    else:
        action = f"Find what {here} leads to: a host means incast, a switch too little uplink capacity."
    evidence = {
        "tx_utilization": used,
        "ecn_share": float(scene.average("ecn_share", row)),
        "full_ports": len(group),
        "paused_ports": len(victims),
    }
    return Account(summary, action, evidence, cause, affected=[*group, *victims.tolist()], faulty=group)
