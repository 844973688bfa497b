"""Which ports of hosts count as adapters, and which of those are there."""

from typing import NamedTuple

import numpy as np

from collector.engine.analysis.like_hosts import is_spare_function
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import DOMAIN_CODES
from collector.model.arrays import Bools, Ints
from collector.model.catalogue import Domain
from collector.topology.adapters import is_rdma_name

KIND = "adapter_missing"
_OF_A_LISTING = ("model", "firmware", "link_layer", "netdev", "pci_address", "listed")


class Shortfall(NamedTuple):
    has: int
    expected: int
    missing: tuple[str, ...] = ()  # as well as they can be named
    like_hosts: int = 0  # how many have the expected number; 0 where the host itself once had it


def vanished_rows(scene: Scene) -> list[int]:
    """Their agent saw them leave."""
    return list(scene.findings(KIND))


def judged_hosts(scene: Scene) -> Bools:
    """By device, those whose adapters are counted. Where a plan was written, it says what a host should have."""
    fabric = scene.fabric
    hosts: Bools = (fabric.role == HOST) & fabric.monitored
    hosts[fabric.owner[(fabric.planned != NONE) & ~fabric.discovered]] = False
    hosts &= ~has_failed_reader(scene)
    return hosts & ~is_only_swept(scene) if hosts.any() else hosts


def has_failed_reader(scene: Scene) -> Bools:
    """By device: it reports, but not its adapters, and so their absence proves nothing."""
    return np.asarray(scene.fabric.setting_column("failed_reader").codes > 0)


def is_only_swept(scene: Scene) -> Bools:
    """By device. A sweep sees a host through the links that are up, so a pulled cable looks like a missing adapter."""
    fabric = scene.fabric
    is_swept = scene.device_sum(np.flatnonzero((fabric.seen != NONE) & (scene.last("infiniband") == 1))) > 0
    is_swept[list(fabric.facts)] = False
    return is_swept


def present_adapters(scene: Scene, hosts: Bools) -> Bools:
    """By port, up or down."""
    fabric = scene.fabric
    present: Bools = (fabric.position != NONE) & hosts[fabric.owner] & (fabric.domain != DOMAIN_CODES[Domain.SCALE_UP])
    present &= ~has_lapsed(scene)
    present[vanished_rows(scene)] = False
    if "netdev_only" in fabric.settings:
        netdevs = np.flatnonzero(fabric.setting_is("netdev_only", "yes"))
        present[netdevs[~are_rdma_ports(scene, netdevs)]] = False
    return present & ~is_spare_function(scene) if "virtual_function" in fabric.settings else present


def is_listed(scene: Scene, rows: Ints) -> Bools:
    """In saved output: a tool that lists all of a host's adapters has named it. Others are run for one port."""
    return np.asarray(np.logical_or.reduce([scene.fabric.setting_column(name).codes[rows] for name in _OF_A_LISTING]))


def has_lapsed(scene: Scene, rows: Ints | slice = slice(None)) -> Bools:
    """The port no longer gives the state that it gave."""
    return np.asarray(np.isnan(scene.last("oper_up")[rows]) & (scene.last("was_up")[rows] == 1))


def are_rdma_ports(scene: Scene, rows: Ints) -> Bools:
    fabric = scene.fabric
    _, first, which = np.unique(fabric.scheme[rows], return_index=True, return_inverse=True)
    by_name = np.array([is_rdma_name(fabric.port_names[row]) for row in rows[first].tolist()], bool)
    return np.asarray(by_name[which] | (scene.last("infiniband")[rows] == 1))
