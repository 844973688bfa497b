"""What changed at a busy port, and whether the hosts around it slowed.

Hashing, marks and back-pressure can all run high in a healthy fabric. Such a level has been there since its job began.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from collector.engine.analysis.episodes import Episode
from collector.engine.analysis.timers import SAME_FAULT
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.load_log import SHORTEST_SPAN_S
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Floats, Ints

SATURATED = 0.97  # a job that computes between its bursts never fills a link so far
SLOWED = 0.1  # the means of a steady job differ by a few hundredths, as their ends fall within its steps
IN_USE = 0.05
_LATELY_S, _LATELY_SAMPLES = 180.0, 3  # several steps of a slow job
_LEAST_BEFORE_S = 40.0  # less may fall within one step
_JUDGED_EVERY_S = 60.0
_IDLE = 0.5  # of the present load


class LoadChange:
    """The minutes since a condition began at a port, against those before. A figure is NaN if there were none."""

    def __init__(self, scene: Scene, row: int, since: float, held: float | None, is_alerted: bool) -> None:
        """`held` is the usual level by which the port was last found at fault."""
        self._scene, self._row, self._held, self._is_alerted = scene, row, held, is_alerted
        self.is_known = is_alerted or held is not None
        lately_s = max(_LATELY_S, _LATELY_SAMPLES * scene.interval(row))
        self._split = max(since, scene.sampled_at(row) - lately_s) + scene.interval(row) / 2

    def lately(self, signal: str, rows: Ints | int) -> Floats:
        """The first span may have begun before the condition did, so it counts only while there is little else."""
        scene, after = self._scene, self._split + SHORTEST_SPAN_S
        if scene.interval(self._row) >= SHORTEST_SPAN_S or scene.sampled_at(self._row) <= after:
            after = self._split
        return mean_between(scene, signal, rows, after, np.inf)

    def before(self, signal: str, rows: Ints | int) -> Floats:
        """Only since the load began, for an idle fabric says nothing of how it bears this job."""
        return mean_between(self._scene, signal, rows, self._loaded_since, self._split, _LEAST_BEFORE_S)

    def usual(self, signal: str) -> float:
        """The port's level before. Where the hosts have sped up since, it is expected to have risen with them."""
        ports = self._downlinks
        speed_up = np.nansum(self.lately("tx_utilization", ports)) / np.nansum(self.before("tx_utilization", ports))
        return self.or_held(float(self.before(signal, self._row) * (speed_up if 1 < speed_up < np.inf else 1)))

    def or_held(self, usual: float) -> float:
        """A fault that lasts must not become usual, and a restart, which loses the past, must not end its alert."""
        if self._held is not None:
            return self._held
        return 0.0 if self._is_alerted and np.isnan(usual) else usual

    @cached_property
    def slowdown(self) -> float:
        """The fall in the pace of the host at the far end, or of most hosts on the switch.

        A training job sends and receives the same bytes at every step, so its traffic gives its pace.
        """
        fabric, ports, far = self._scene.fabric, self._downlinks, self._scene.peer(self._row)
        peers = fabric.peer[ports]
        falls = self._falls(ports[(peers == NONE) | (fabric.role[fabric.owner[peers]] == HOST)])
        own = self._falls(np.array([far])) if far != NONE and fabric.role[fabric.owner[far]] == HOST else ()
        return float(max((*own, *([np.median(falls)] if len(falls) else ())), default=np.nan))

    def _falls(self, rows: Ints) -> Floats:
        before = self.before("tx_utilization", rows)
        falls = 1 - self.lately("tx_utilization", rows) / before
        return np.asarray(falls[(before >= IN_USE) & ~np.isnan(falls)])

    @cached_property
    def _downlinks(self) -> Ints:
        """The other ports by which the cable's lower switch feeds the tier below it. With none known, all others."""
        fabric, row = self._scene.fabric, self._row
        far = self._scene.peer(row)
        if far != NONE and HOST < fabric.role[fabric.owner[far]] < fabric.role[fabric.owner[row]]:
            row = far
        ports = fabric.node_of(row).declared_rows
        ports = ports[ports != self._row]
        peers = fabric.peer[ports]
        leads_down = (peers != NONE) & (fabric.role[fabric.owner[peers]] < fabric.role[fabric.owner[row]])
        return np.asarray(ports[leads_down] if leads_down.any() else ports)

    @cached_property
    def _loaded_since(self) -> float:
        if not len(ports := self._downlinks):
            return -np.inf
        means, ends, seconds = self._scene.loads.spans("tx_utilization", ports)
        # In order of time, and by twos, since one span can fall between a slow job's bursts.
        order = np.argsort(ends[0])
        order = order[seconds.max(axis=0)[order] > 0]
        load, ends = means.sum(axis=0)[order], ends[0, order]
        paired = np.maximum(load, np.append(load[:1], load[:-1]))
        is_idle: Bools = (paired < _IDLE * np.nansum(self.lately("tx_utilization", ports))) & (ends <= self._split)
        # The span after an idle one has only a part of the load.
        return float(ends[min(np.flatnonzero(is_idle)[-1] + 1, len(ends) - 1)]) + 1 if is_idle.any() else -np.inf


class ChangeVerdicts:
    """A busy fabric has many ports whose levels are high and ordinary, so each is judged only once a minute."""

    def __init__(self) -> None:
        self._last: dict[int, tuple[float, float | None]] = {}

    def is_fault(
        self, scene: Scene, row: int, episode: Episode, is_alerted: bool, judge: Callable[[LoadChange], float | None]
    ) -> bool:
        """`judge` gives the port's usual level if it is at fault, and otherwise None."""
        time, (judged_at, usual) = scene.sampled_at(row), self._last.get(row, (-np.inf, None))
        if time - judged_at >= _JUDGED_EVERY_S or judged_at < episode.since:
            held = usual if time - judged_at <= SAME_FAULT.seconds + scene.interval(row) else None
            usual = judge(LoadChange(scene, row, episode.since, held, is_alerted))
            self._last[row] = time, usual
        return usual is not None


def mean_between(
    scene: Scene, signal: str, rows: Ints | int, after: float, until: float, least_s: float = 1e-3
) -> Floats:
    """Of the spans that end in that time; NaN where they cover less than `least_s`."""
    means, ends, seconds = scene.loads.spans(signal, np.atleast_1d(rows))
    seconds = seconds * ((ends > after) & (ends <= until))
    total_s = seconds.sum(axis=1)
    return np.asarray((means * seconds).sum(axis=1) / np.where(total_s >= least_s, total_s, np.nan)).reshape(
        np.shape(rows)
    )
