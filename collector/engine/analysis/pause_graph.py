"""Who pauses whom, and how far a port's pauses spread.

A switch pauses its senders because one of its own egress ports cannot drain. A host forwards nothing, so its pauses
are its own. Each device is judged by its own counters where it has them, since those were read at one instant.
"""

from functools import cached_property

import numpy as np

from collector.engine.analysis.unseen_switches import UnseenSwitches
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, Node
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Floats, Ints
from collector.model.updates import PAUSED_TIMED, PAUSING_TIMED

NOTICEABLE = 0.02
SPREADING = 0.05
STALLED = 0.9
FULL = 0.85  # of the line rate
QUEUE_MARKS = 0.05  # the share of marked packets that shows a standing queue
# A healthy burst can hold a link still for the whole of a short sample.
STALLED_FOR_S = 6.0
_NO_TRAFFIC = 0.01
_OVERRUN, _MOST_OF_OTHER_CLASSES = 0.1, 0.5  # of the line rate; a pause stops only its own priority
# How much harder than any of its egress ports is paused a switch must pause, to be doing so of its own accord.
_OWN_SHARE = 0.08


class PauseGraph:
    """Arrays follow `rows`: the ports at either end of a link with noticeable pauses."""

    def __init__(self, scene: Scene) -> None:
        self._scene, fabric = scene, scene.fabric
        involved = (scene.last("paused_bound") >= NOTICEABLE) | (scene.last("pausing_bound") >= NOTICEABLE)
        involved[scene.where_average("paused_bound", SPREADING)] = True
        involved[scene.where_average("pausing_bound", SPREADING)] = True
        peers = fabric.peer[involved]
        involved[peers[peers != NONE]] = True
        self.rows = rows = np.flatnonzero(involved)
        self.peers: Ints = fabric.peer[rows]
        self.devices: Ints = fabric.owner[rows]
        self.forwards: Bools = fabric.role[self.devices] != HOST
        self.from_peer, self.pausing, self.pausing_bound = self._direction(
            "pausing", "paused", PAUSING_TIMED, PAUSED_TIMED
        )
        _, self.paused, self.paused_bound = self._direction("paused", "pausing", PAUSED_TIMED, PAUSING_TIMED)

    def _direction(self, own: str, mirror: str, own_bit: int, mirror_bit: int) -> tuple[Bools, Floats, Floats]:
        """Both ends count the same pauses. The peer's figure serves where ours is missing, older or less exact."""
        scene, fabric, rows, peers = self._scene, self._scene.fabric, self.rows, self.peers
        if not len(rows):
            return np.zeros(0, bool), np.zeros(0, np.float32), np.zeros(0, np.float32)
        mine, theirs = scene.read(own, rows), scene.read(mirror, peers)
        timed = np.nan_to_num(scene.last("pause_timed")[rows]).astype(int) & own_bit > 0
        peer_timed = np.nan_to_num(scene.last("pause_timed")[peers]).astype(int) & mirror_bit > 0
        lagging = fabric.time[fabric.owner[peers]] > fabric.time[self.devices] + 1.2 * fabric.interval[self.devices]
        # A host's ports need not be read at one instant, so a switch that is sampled far more often speaks for them.
        lagging |= ~self.forwards & (2 * fabric.interval[fabric.owner[peers]] < fabric.interval[self.devices])
        from_peer = ~np.isnan(theirs) & (np.isnan(mine) | lagging | (peer_timed & ~timed))
        bound = np.where(from_peer, scene.read(f"{mirror}_bound", peers), scene.read(f"{own}_bound", rows))
        return from_peer, np.nan_to_num(np.where(from_peer, theirs, mine)), np.nan_to_num(bound)

    def witness(self, index: int) -> int:
        """The port whose counters gave `pausing[index]`."""
        return int(self.peers[index] if self.from_peer[index] else self.rows[index])

    @cached_property
    def average_pausing(self) -> Floats:
        return self._average("pausing", "paused")

    def _average(self, own: str, mirror: str) -> Floats:
        mine, theirs = self._scene.average(own, self.rows), self._scene.average(mirror, self.peers)
        return np.nan_to_num(np.where(self.from_peer, theirs, mine))

    @cached_property
    def unseen(self) -> UnseenSwitches:
        return UnseenSwitches(self._scene)

    @cached_property
    def received(self) -> Floats:
        own, sent = self._scene.read("rx_utilization", self.rows), self._scene.read("tx_utilization", self.peers)
        return np.where(self.from_peer | np.isnan(own), sent, own)

    @cached_property
    def stalled(self) -> Bools:
        """Pausing so hard that nothing arrives. Heavy pauses with traffic flowing are a queue at work."""
        still = (self.pausing >= STALLED) & ((self.pausing >= 0.99) | ~(self.received > _NO_TRAFFIC))
        return np.asarray(still & ~self.unheeded)

    @cached_property
    def unheeded(self) -> Bools:
        """More arrives than its pauses would allow, and the sender does not count them. They hold nobody up."""
        too_much = self.received > np.maximum(1 - self.pausing + _OVERRUN, _MOST_OF_OTHER_CLASSES)
        if not too_much.any():
            return np.asarray(too_much)
        return np.asarray(too_much & ~(self._scene.read("paused_bound", self.peers) >= NOTICEABLE))

    @cached_property
    def spreading(self) -> Bools:
        return np.asarray((self.pausing >= SPREADING) | (self.pausing_bound >= 0.5))

    def highest_other(self, values: Floats) -> Floats:
        """For each port, the highest of `values` among the other ports of its device."""
        first = self._scene.device_max(self.rows, values)[self.devices]
        top = values.astype(np.float32) == first
        second = self._scene.device_max(self.rows, np.where(top, 0, values))[self.devices]
        alone = self._scene.device_sum(self.rows[top])[self.devices] == 1
        return np.where(top & alone, second, first)

    @cached_property
    def strained(self) -> Bools:
        """By device: it has an egress that is full or marking though hardly paused, which is reason enough to pause."""
        scene = self._scene
        rows = np.union1d(scene.where("tx_utilization", FULL), scene.where("ecn_share", QUEUE_MARKS))
        return scene.device_sum(rows[~(scene.last("paused_bound")[rows] >= 0.1)]) > 0

    @cached_property
    def stuck_origins(self) -> Bools:
        """Stalled ports that nothing further on accounts for."""
        excused = self.highest_other(self.paused) >= self.pausing - _OWN_SHARE
        # It takes dozens of senders to one full egress to pause any so hard, and then it pauses them all.
        crowded = self.highest_other(self.pausing) >= self.pausing - _OWN_SHARE
        excused |= self.strained[self.devices] & crowded & (self.received > 0.001)
        origins = self.convictable(self.stalled & ~(self.forwards & excused))
        # An estimate from throughput takes a lightly used port for a stalled one, so a stuck host further on wins.
        if (doubtful := origins & self.forwards & self.estimated).any():
            origins &= ~(doubtful & self.upstream(origins & ~self.forwards))
        return np.asarray(origins)

    def convictable(self, suspects: Bools) -> Bools:
        """Those of the `suspects` that nothing can be pausing unseen."""
        if not (suspects & self.forwards & self.from_peer).any():
            return suspects
        return np.asarray(suspects & ~self.unseen.may_be_victims[self.devices])

    @cached_property
    def estimated(self) -> Bools:
        """`pausing` comes from frame counts or wait ticks."""
        witnesses = np.where(self.from_peer, self.peers, self.rows)
        timed = np.nan_to_num(self._scene.last("pause_timed")[witnesses]).astype(int)
        return np.asarray(timed & np.where(self.from_peer, PAUSED_TIMED, PAUSING_TIMED) == 0)

    def upstream(self, origins: Bools, through: Bools | None = None) -> Bools:
        """The pausing ports that `origins` account for, themselves included."""
        through = (self.spreading if through is None else through) & self.forwards
        reached = np.zeros(len(self._scene.fabric.time), bool)
        found, partly_seen = origins.copy(), (through & self.from_peer).any()
        while True:
            peers = self.peers[found]
            reached[self._scene.fabric.owner[peers[peers != NONE]]] = True
            if (peers == NONE).any():  # with no cable on record, it could be pausing any port that has none
                reached[self.devices[(self.peers == NONE) & (self.paused >= SPREADING)]] = True
            if partly_seen:
                reached = self.unseen.widen(reached)
            wider = found | (through & reached[self.devices])
            if wider.sum() == found.sum():
                return found
            found = wider

    def victims(self, pausing: Bools) -> Ints:
        """The ports that these pause, the worst first."""
        chosen = np.flatnonzero(pausing)
        chosen = chosen[np.argsort(-self.pausing[chosen], kind="stable")]
        peers = self.peers[chosen]
        if (peers != NONE).all():
            return peers
        return np.concatenate([peers[peers != NONE], self.rows[(self.peers == NONE) & (self.paused >= SPREADING)]])

    def at(self, indexes: Ints | list[int]) -> Bools:
        chosen = np.zeros(len(self.rows), bool)
        chosen[indexes] = True
        return chosen

    def between_devices(self, most: int) -> list[tuple[str, str, float]]:
        """Who pauses whom, and for what share of the time, the worst pairs first."""
        fabric, pairs = self._scene.fabric, dict[tuple[Node, Node], float]()
        linked = np.flatnonzero((self.pausing >= SPREADING) & (self.peers != NONE))
        for index in linked[np.argsort(-self.pausing[linked], kind="stable")][: 64 * most].tolist():
            pair = fabric.node_of(self.rows[index]), fabric.node_of(self.peers[index])
            pairs.setdefault(pair, float(self.pausing[index]))
        return [(one.name, other.name, share) for (one, other), share in pairs.items()][:most]

    def may_pause_unseen(self, rows: Ints) -> Bools:
        """No InfiniBand port counts the pauses that it sends. With no cables on record, it could be behind any wait."""
        scene = self._scene
        is_anyone_waiting = ((self.peers == NONE) & ((self.paused >= SPREADING) | (self.paused_bound >= 0.5))).any()
        is_mute = (scene.fabric.peer[rows] == NONE) & np.isnan(scene.last("pausing_bound")[rows])
        return np.asarray(is_anyone_waiting & is_mute & (scene.last("paused_bound")[rows] < 0.1))

    def pressure(self) -> Floats:
        """By device: the most that it may be pausing any one sender."""
        return self._scene.device_max(self.rows, self.pausing_bound)

    def average_pressure(self) -> Floats:
        return self._scene.device_max(self.rows, self._average("pausing_bound", "paused_bound"))
