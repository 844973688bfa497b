"""The ports whose setting differs from that of like hosts, or does not suit the other end of their cable."""

from typing import NamedTuple

import numpy as np

from collector.engine.analysis.comparison import majority, numbered
from collector.engine.analysis.like_adapters import nominal_speeds
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Floats, Ints
from collector.model.device_settings import SETTINGS, SettingScope


class SettingComparison(NamedTuple):
    """Every array has one entry a port."""

    is_judged: Bools  # something to compare it with is known
    expected: Floats  # NaN unless its own value is wrong
    by_far_end: Bools  # that is its far end's value, and not that of like hosts


def compare_settings(scene: Scene) -> dict[str, SettingComparison]:
    return {name: _compare(scene, name) for name, spec in SETTINGS.items() if spec.cause and scene.fabric.facts}


def _compare(scene: Scene, name: str) -> SettingComparison:
    fabric, steps = scene.fabric, SETTINGS[name].steps
    value, role = fabric.setting(name), fabric.role[fabric.owner]
    level = np.where(np.isnan(value), np.nan, np.searchsorted(steps, value, "right")) if steps else value
    usual, is_odd = _among_like_hosts(scene, name, value, level)
    if not steps:
        return SettingComparison(~np.isnan(usual), np.where(is_odd, usual, np.nan), np.zeros(len(value), bool))

    # A switch must pass whatever its host sends, and may rightly allow more. Two switches count headers differently.
    far = np.where(fabric.peer == NONE, np.nan, value[fabric.peer])
    far_role, has_both = role[fabric.peer], ~np.isnan(value + far)
    faces_host = has_both & (role > HOST) & (far_role == HOST)
    faces_its_like = has_both & (((role > HOST) & (far_role > HOST)) | ((role == HOST) & (far_role == HOST)))
    # More than like hosts have does harm only where the switch does not pass it, and then it is the host that differs.
    is_odd &= (value < usual) | ((value > far) & (usual <= far))
    by_far_end = (faces_host & (value < far)) | (faces_its_like & (level < level[fabric.peer]))
    by_far_end &= ~is_odd & ~is_odd[fabric.peer]
    expected = np.where(is_odd, usual, np.where(by_far_end, far, np.nan))
    return SettingComparison(~np.isnan(usual) | faces_host | faces_its_like, expected, by_far_end)


def _among_like_hosts(scene: Scene, name: str, value: Floats, level: Floats) -> tuple[Floats, Bools]:
    """The value of a clear majority, or NaN, and whether the port's own differs from it in effect."""
    fabric = scene.fabric
    usual, is_odd = np.full(len(value), np.nan), np.zeros(len(value), bool)
    rows = np.flatnonzero(~np.isnan(value) & (fabric.role[fabric.owner] == HOST) & (scene.last("oper_up") != 0))
    if not len(rows):
        return usual, is_odd
    host, speed = fabric.owner[rows], nominal_speeds(np.nan_to_num(scene.last("speed_gbps")[rows]))
    # Each fabric, and each generation of hardware, is a fleet of its own.
    fabrics = np.zeros(len(fabric.time), np.intp)
    stated = (fabric.nodes[index].declaration for index in fabric.facts)
    fabrics[list(fabric.facts)] = numbered(each and each.fabric for each in stated)
    likeness: list[Ints] = [fabrics[host], scene.device_max(rows, speed)[host].astype(np.intp)]
    if SETTINGS[name].scope is SettingScope.PORT:
        likeness += [numbered(map(fabric.port_names.__getitem__, rows.tolist())), speed.astype(np.intp)]
    else:
        first = np.unique(host, return_index=True)[1]
        rows, host, likeness = rows[first], host[first], [each[first] for each in likeness]
    like = majority(level[rows], *likeness)
    # Only the values that have the usual effect get a vote on which is the usual one.
    votes = np.where(level[rows] == like.usual, value[rows], -1.0 - np.arange(len(rows)))
    usual[rows] = np.where(like.is_clear, majority(votes, *likeness).usual, np.nan)
    # A host that has all the usual values has only numbered its adapters differently.
    is_odd[rows] = like.is_odd & (np.bincount(host, level[rows] - like.usual)[host] != 0)
    return usual, is_odd
