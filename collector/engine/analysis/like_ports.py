"""The speed that a link should have, going by the links that are like it."""

import numpy as np

from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Floats, Ints

SLOWER = 0.9  # signalling and data rates of one speed differ by a few percent
_INFINIBAND_LANES = 4


def speed_of_like_links(scene: Scene, speed: Floats) -> Floats:
    """By row; NaN where nothing speaks for a higher speed. `speed` is NaN for a link that is down."""
    fabric, expected = scene.fabric, np.full(len(speed), np.nan)
    speed = np.where(np.isnan(speed) & (fabric.peer != NONE) & (fabric.position == NONE), speed[fabric.peer], speed)
    rows = np.flatnonzero(~np.isnan(speed))
    if not len(rows) or speed[rows].min() >= SLOWER * speed[rows].max():
        return expected
    peers = fabric.peer[rows]
    has_peer, far_role = peers != NONE, fabric.role[fabric.owner[peers]]
    usual = np.full(len(speed), np.nan)
    likeness = (
        (fabric.owner[rows].astype(np.int64) << 16)
        + (np.where(has_peer, far_role + 1, 0).astype(np.int64) << 8)
        + fabric.domain[rows]
    )
    usual[rows] = _usual_speed(likeness, speed[rows])

    here, there = usual[rows], np.where(has_peer, usual[peers], np.nan)
    is_odd_at_both_ends = ~np.isnan(here + there)
    # Hosts of different kinds share a leaf by design, and a spine's leaves may be of different ages.
    is_odd = is_odd_at_both_ends | np.isin(rows, fabric.uplinks) | _has_one_lane(scene, rows, here / speed[rows])
    expected[rows] = np.where(is_odd, here, np.nan)
    return expected


def _usual_speed(likeness: Ints, speed: Floats) -> Floats:
    """For a port, the speed of most of its fellows if that is higher."""
    _, group, sizes = np.unique(likeness, return_inverse=True, return_counts=True)
    top = np.zeros(len(sizes))
    np.maximum.at(top, group, speed)
    is_fast = speed >= SLOWER * top[group]
    fellows = sizes[group] - 1
    is_outvoted = ~is_fast & (np.bincount(group, is_fast)[group] > fellows / 2)
    return np.where(is_outvoted, top[group], np.nan)


def _has_one_lane(scene: Scene, rows: Ints, times_slower: Floats) -> Bools:
    """Nobody plans a 1x InfiniBand link among 4x ones, though 2x is common."""
    lanes = scene.last("lanes")[rows]
    is_infiniband = (scene.last("infiniband")[rows] == 1) | scene.fabric.discovered[rows]
    return np.asarray(is_infiniband & np.where(np.isnan(lanes), times_slower == _INFINIBAND_LANES, lanes == 1))
