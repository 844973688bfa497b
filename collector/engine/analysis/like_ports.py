"""The speed that a link should have, going by the links that are like it."""

import numpy as np

from collector.engine.analysis.comparison import majority, numbered
from collector.engine.analysis.like_adapters import SLOWER, compare_adapters, nominal_speeds
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, Fabric
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Floats, Ints

_INFINIBAND_LANES = 4
_ON_A_RAIL_ONE_IN = 10


class LikeLinks:
    def __init__(self) -> None:
        self._version, self._names = -1, np.zeros(0, np.intp)
        self._inputs: tuple[int, bytes] | None = None
        self._expected: Floats = np.zeros(0)

    def expected_speed(self, scene: Scene, speed: Floats) -> Floats:
        """By row; NaN where nothing speaks for a higher speed. `speed` is NaN for a link that is down."""
        # Speeds seldom change, and comparing a large fleet takes tens of milliseconds.
        inputs = scene.fabric.version, np.stack([speed, scene.last("lanes"), scene.last("infiniband")]).tobytes()
        if inputs != self._inputs:
            self._inputs, self._expected = inputs, self._compare(scene, speed)
        return self._expected

    def _compare(self, scene: Scene, speed: Floats) -> Floats:
        fabric, expected = scene.fabric, np.full(len(speed), np.nan)
        speed = np.where(np.isnan(speed) & (fabric.peer != NONE) & (fabric.position == NONE), speed[fabric.peer], speed)
        rows = np.flatnonzero(~np.isnan(speed))
        if not len(rows) or speed[rows].min() >= SLOWER * speed[rows].max():
            return expected
        speed[rows] = nominal_speeds(speed[rows])
        is_adapter = fabric.role[fabric.owner] == HOST
        adapters = rows[is_adapter[rows]]
        by_name = compare_adapters(fabric.owner[adapters], self._adapter_names(fabric)[adapters], speed[adapters])
        expected[adapters] = by_name.expected
        if not by_name.is_judged.all():
            expected[adapters] = np.where(
                by_name.is_judged, by_name.expected, _on_its_rail(fabric, adapters, speed[adapters])
            )

        peers, usual = fabric.peer[rows], np.full(len(speed), np.nan)
        has_peer = peers != NONE
        here = usual[rows] = _usual_on_its_device(fabric, rows, speed[rows])
        # Hosts of different kinds share a leaf by design, and a spine's leaves may be of different ages.
        is_odd_at_both_ends = has_peer & ~is_adapter[rows] & ~is_adapter[peers] & ~np.isnan(usual[peers])
        # A quarter of the speed may also be a storage adapter, which the hosts are the ones to tell.
        is_for_hosts = is_adapter[rows] | np.isin(peers, adapters[by_name.is_judged])
        has_one_lane = _has_one_lane(scene, rows, np.where(is_for_hosts, np.nan, here / speed[rows]))
        has_one_lane &= ~np.isin(rows, fabric.with_peers(adapters[by_name.is_as_built]))
        is_odd = is_odd_at_both_ends | np.isin(rows, fabric.uplinks) | has_one_lane
        expected[rows] = np.fmax(expected[rows], np.where(is_odd, here, np.nan))
        return expected

    def _adapter_names(self, fabric: Fabric) -> Ints:
        """By row. A bare number is a port of some adapter, and does not say which."""
        if self._version != fabric.version or len(self._names) != len(fabric.owner):
            rows = np.flatnonzero((fabric.owner != NONE) & (fabric.role[fabric.owner] == HOST))
            names = ((row, fabric.port_names[row].lower()) for row in rows.tolist())
            self._version, self._names = fabric.version, -1 - np.arange(len(fabric.owner))
            self._names[rows] = numbered(row if name.isdigit() else name for row, name in names)
        return self._names


def _on_its_rail(fabric: Fabric, rows: Ints, speed: Floats) -> Floats:
    """For adapters whose names match no other host's: those on one switch are alike."""
    hosts, peers = fabric.owner[rows], fabric.peer[rows]
    found = compare_adapters(hosts, np.where(peers != NONE, fabric.owner[peers], -1 - rows), speed)
    # A leaf has hosts of any kind, so another adapter must show that this host is of the faster one.
    return np.where(found.like.is_rare(_ON_A_RAIL_ONE_IN) & (np.bincount(hosts)[hosts] > 1), found.expected, np.nan)


def _usual_on_its_device(fabric: Fabric, rows: Ints, speed: Floats) -> Floats:
    """The speed of most of the device's other ports that lead to the same tier, if that is higher."""
    peers = fabric.peer[rows]
    far_role = np.where(peers != NONE, fabric.role[fabric.owner[peers]], NONE)
    like = majority(speed, fabric.owner[rows], far_role, fabric.domain[rows])
    # These ports were built alike, so a bare majority will do: a leaf may have only two uplinks.
    return np.where((speed < like.usual) & (2 * like.agreeing >= like.alike), like.usual, np.nan)


def _has_one_lane(scene: Scene, rows: Ints, times_slower: Floats) -> Bools:
    """Nobody plans a 1x InfiniBand link among 4x ones, though 2x is common."""
    lanes = scene.last("lanes")[rows]
    is_infiniband = (scene.last("infiniband")[rows] == 1) | scene.fabric.discovered[rows]
    return np.asarray(is_infiniband & np.where(np.isnan(lanes), times_slower == _INFINIBAND_LANES, lanes == 1))
