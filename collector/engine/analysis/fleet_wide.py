"""Faults that most like hosts share. There is no better host to move a job to, so draining cannot help."""

from collections.abc import Sequence

import numpy as np

from collector.engine.analysis.comparison import majority
from collector.engine.analysis.fault import Account
from collector.engine.analysis.grounds import Grounds
from collector.engine.analysis.like_hosts import like_hosts
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.model.alert import Alert
from collector.model.arrays import Bools, Ints

_SAID = "Most hosts like it are not known to be any better, so no host is drained while this is a warning."


class FleetGrounds(Grounds):
    fleet_wide: bool = False


def no_worse_than_most(scene: Scene, hosts: Sequence[int] | Ints, could_tell: Bools, is_opinion: bool = False) -> Bools:
    """By device. `hosts` has a device once for each of its places with one fault, and `could_tell` is by device.

    An opinion is not held against the only host that can tell, such as the first to get a new agent.
    """
    fabric, like = scene.fabric, like_hosts(scene)
    faults, found = np.bincount(np.asarray(hosts, np.intp), minlength=len(like)), np.zeros(len(like), bool)
    at = np.flatnonzero((like != NONE) & (could_tell | (faults > 0) | scene.is_snapshot))
    if len(at) < 2:
        found[at] = is_opinion and (like != NONE).sum() > 1
        return np.asarray(found & (faults > 0))
    ports = scene.device_sum(np.flatnonzero(fabric.position != NONE))[at]

    def is_usual(group: Ints) -> Bools:
        is_shared = 2 * np.bincount(group, faults[at] > 0) > np.bincount(group)
        usual = np.maximum(majority(faults[at], group).usual, 1)
        more_ports = np.maximum(ports - majority(ports, group).usual, 0)
        return np.asarray(is_shared[group] & (faults[at] > 0) & (faults[at] <= usual + more_ports))

    # A host is like no other while its links are down.
    is_alone = np.bincount(like[at])[like[at]] == 1
    found[at] = np.where(is_alone, is_usual(np.zeros(len(at), np.intp)), is_usual(like[at]))
    return found


def as_fleet_wide(account: Account, is_fleet_wide: bool) -> Account:
    if is_fleet_wide:
        account.summary, account.evidence = f"{account.summary} {_SAID}", account.evidence | {"fleet_wide": True}
    return account


def spares_hosts(alert: Alert) -> bool:
    """Lost traffic, or the config, makes such an alert critical."""
    return alert.severity != "critical" and FleetGrounds(alert).fleet_wide
