"""Links that are down though nobody shut them, and the devices that this points to."""

from functools import cached_property

import numpy as np

from collector.engine.analysis.together import CLOCKS_APART_S, SEVERAL, coinciding
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import device_place
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Floats, Ints
from collector.model.samples import MAX_INTERVAL_S

_MOST = 0.75
# The devices of a rack, and the agent and the links of one device, can stop this far apart.
# The last report can come an interval before that, and the first sight of a lost link an interval after.
SHUTTING_DOWN_S = 90.0


class Outages:
    def __init__(self, scene: Scene) -> None:
        self._scene, fabric = scene, scene.fabric
        self.rows = rows = (scene.last("down_for_s") >= 0).nonzero()[0]
        if not len(rows):
            return
        # An empty cage was never up and is in no plan.
        rows = rows[(scene.last("was_up")[rows] == 1) | (fabric.planned[rows] != NONE)]
        peers = fabric.peer[rows]
        shut = scene.last("admin_up")[peers] == 0
        # The last word of a device that has gone silent counts for less than what its neighbour sees now.
        outdated = ~scene.fresh[fabric.owner[rows]] & (scene.read("oper_up", peers) == 1)
        self.rows = rows[(peers == NONE) | ~(shut | outdated | _may_be_cached(scene, rows))]

    def since(self, row: int) -> float:
        """When the port was first seen down; infinity if it has not been."""
        return float(np.nan_to_num(self._scene.sampled_at(row) - self._scene.value("down_for_s", row), nan=np.inf))

    def _tallies(self) -> tuple[Floats, Floats]:
        """By device: how many of its links the far ends see down, and how many they see up."""
        scene, peers = self._scene, self._scene.fabric.peer
        down = self.rows[scene.fresh[scene.fabric.owner[self.rows]] & (peers[self.rows] != NONE)]
        suspects = np.flatnonzero(scene.device_sum(peers[down]))
        own = np.flatnonzero(np.isin(scene.fabric.owner, suspects, kind="table"))
        return scene.device_sum(peers[down]), scene.device_sum(own[scene.read("oper_up", peers[own]) == 1])

    @cached_property
    def dead(self) -> dict[int, float]:
        """Devices whose links are down and that do not report, with the time at which the links went."""
        return self._with_stranded({device: at for device, at in self._cut_off.items() if not self.awaits(device)})

    @cached_property
    def undecided(self) -> set[int]:
        """Devices that have lost their links and may be dead, but are not silent yet; and those behind them."""
        return self._with_stranded(self._cut_off).keys() - self.dead.keys()

    def awaits(self, device: int) -> bool:
        """More samples are expected of it, and it is not yet silent."""
        scene = self._scene
        return scene.timeline.knows(scene.fabric.nodes[device].name) and device not in scene.silent

    @cached_property
    def loose_ends(self) -> dict[int, list[int]]:
        """For devices with no known cables that stopped reporting: the ports that went down at that moment."""
        scene, fabric = self._scene, self._scene.fabric
        rows = self.rows[(fabric.peer[self.rows] == NONE) & (scene.read("was_up", self.rows) == 1)]
        if len(rows) < SEVERAL:
            return {}
        uncabled = fabric.monitored & (scene.device_sum(np.flatnonzero(fabric.peer != NONE)) == 0)
        heard_at, interval = fabric.time.copy(), float(fabric.interval[fabric.owner[rows]].max())
        for device, (last_heard, _) in scene.silent.items():
            heard_at[device] = last_heard
        found: dict[int, list[int]] = {}
        for group in coinciding(rows.tolist(), self.since, CLOCKS_APART_S + interval):
            since = self.since(group[0])
            stopped = uncabled & (heard_at <= since) & (since - heard_at <= SHUTTING_DOWN_S + 2 * fabric.interval)
            stopped[fabric.owner[group]] = False
            if len(group) >= SEVERAL:
                devices = np.flatnonzero(stopped).tolist()
                found |= {each: group for each in devices if scene.timeline.knows(fabric.nodes[each].name)}
        return found

    @cached_property
    def _cut_off(self) -> dict[int, float]:
        """Devices whose neighbours see their links down, and that have hardly reported since."""
        if not len(self.rows):
            return {}
        scene, fabric, (down, up) = self._scene, self._scene.fabric, self._tallies()
        cut_off = {device: self.since(rows[0]) for device, rows in self.loose_ends.items()}
        for device in np.flatnonzero((down > 0) & (down >= _MOST * (down + up))).tolist():
            far = [row for row in fabric.peer[fabric.nodes[device].rows].tolist() if scene.value("was_up", row) == 1]
            since = min(map(self.since, far), default=np.inf)
            if scene.timeline.knows(fabric.nodes[device].name):
                is_lost = device in scene.silent or fabric.time[device] <= since
            else:
                is_lost = down[device] > 1 and not up[device]
            if is_lost and since <= scene.time:
                cut_off[device] = since
        return cut_off

    def _with_stranded(self, cut_off: dict[int, float]) -> dict[int, float]:
        """Add the devices behind these that fell silent with them. No neighbour is left to see their links go."""
        scene, fabric = self._scene, self._scene.fabric
        found, frontier = dict(cut_off), list(cut_off) if scene.silent else []
        while frontier:
            since = found[behind := frontier.pop()]
            for device in set(fabric.neighbours(behind)):
                if device in found or device not in scene.silent:
                    continue
                peers = fabric.peer[fabric.nodes[device].rows]
                seen_up = (scene.read("oper_up", peers) == 1) & (fabric.time[fabric.owner[peers]] > since)
                if (
                    not seen_up.any()
                    and abs(scene.silent[device][0] - since) <= SHUTTING_DOWN_S + 2 * fabric.interval[device]
                ):
                    found[device] = since
                    frontier.append(device)
        return found


def _may_be_cached(scene: Scene, rows: Ints) -> Bools:
    """The far end says "up", but its byte counters gave no rate. It may have been shut since that reading."""
    fabric, peers = scene.fabric, scene.fabric.peer[rows]
    cached = (scene.read("oper_up", peers) == 1) & np.isnan(scene.last("rx_utilization")[peers])
    cached &= scene.last("down_for_s")[rows] < MAX_INTERVAL_S
    for index in np.flatnonzero(cached).tolist():
        declaration = fabric.node_of(peers[index]).declaration
        cached[index] = declaration and any(column.name == "rx_bytes" for column in declaration.columns)
    return np.asarray(cached)


def heard_again_at(scene: Scene, place: int) -> float | None:
    device = device_place(place)
    return float(scene.fabric.time[device]) if scene.fresh[device] and device not in scene.silent else None
