"""Hosts with fewer fabric adapters than like hosts have."""

import re

import numpy as np

from collector.engine.analysis.comparison import FEWEST_ALIKE, groups, majority, numbered
from collector.engine.analysis.host_adapters import Shortfall, are_rdma_ports, is_listed
from collector.engine.analysis.like_hosts import adapter_families, like_hosts, speed_classes
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Ints
from collector.topology.names import natural_order

_BUILT_SO_ONE_IN = 10
_PORTS_OF_A_CARD = 2
_BY_NAME, _BY_ADDRESS = 2, 1


def fewer_than_like(scene: Scene, present: Bools) -> dict[int, Shortfall]:
    """By device."""
    return _with_too_few(scene, present) | _with_none(scene, present)


def _with_too_few(scene: Scene, present: Bools) -> dict[int, Shortfall]:
    fabric = scene.fabric
    rows, listing = _listed(scene, np.flatnonzero(present & np.isfinite(fabric.time)[fabric.owner]))
    hosts, first, host_of, total = np.unique(fabric.owner[rows], True, True, True)
    if len(hosts) < FEWEST_ALIKE or (total == total[0]).all():
        return {}
    # A host's fabric adapters are the fastest of its commonest family. Those that are down may be among them.
    speed = speed_classes(scene, rows)
    family = groups(
        adapter_families(scene, rows), fabric.setting_column("product").codes[rows] * (listing == _BY_ADDRESS)
    )
    fastest = scene.device_max(rows, speed.astype(float))[hosts][host_of]
    main = np.zeros(len(hosts), np.intp)
    is_fast = speed == fastest
    main[host_of[is_fast]] = majority(family[is_fast], host_of[is_fast]).usual
    is_main = family == main[host_of]
    surely, possibly = (
        np.bincount(host_of, is_main & each).astype(np.intp) for each in (is_fast, is_fast | (speed == 0))
    )
    chosen = (fabric.setting_column(name).codes[hosts] for name in ("ports_left_out", "asked_by_port"))
    group = groups(like_hosts(scene)[hosts], main, listing[first], *chosen)
    like, fabric_like = majority(possibly, group), majority(surely, group)
    # An adapter that is slow, down or of another model is still there, so every way of counting must come out short.
    lacks = np.minimum(like.usual - possibly, majority(total, group).usual - total)
    is_short = like.is_odd & (lacks > 0) & (surely < fabric_like.usual)
    # What many hosts share was built so, and a host with far fewer has another job.
    is_short &= (like.sharing <= _PORTS_OF_A_CARD) | like.is_rare(_BUILT_SO_ONE_IN)
    is_short &= (2 * possibly > like.usual) | (
        (2 * possibly == like.usual) & (lacks <= _PORTS_OF_A_CARD) & (like.sharing == 1)
    )
    found = {}
    for at in np.flatnonzero(is_short).tolist():
        whole = np.flatnonzero((group == group[at]) & (possibly == like.usual))[:2]
        own, *others = (rows[(host_of == each) & is_main & (is_fast | (speed == 0))] for each in (at, *whole))
        if (missing := _missing(scene, own, others)) is not None:
            found[int(hosts[at])] = Shortfall(int(possibly[at]), int(like.usual[at]), missing, int(like.agreeing[at]))
    return found


def _with_none(scene: Scene, present: Bools) -> dict[int, Shortfall]:
    """With no adapter to show what kind of host it is, its like are those named as it is but for numbers."""
    fabric = scene.fabric
    if not (is_empty := fabric.setting_column("lists_no_adapter").is_any("yes")).any():
        return {}
    rows = np.flatnonzero(present)
    counts = scene.device_sum(rows[are_rdma_ports(scene, rows) & is_listed(scene, rows)])
    hosts = np.flatnonzero(is_empty | (counts > 0))
    series = numbered(re.sub("[0-9]+", "", fabric.nodes[each].name) for each in hosts.tolist())
    like = majority(counts[hosts].astype(np.intp), series)
    return {
        int(hosts[at]): Shortfall(0, int(like.usual[at]), (), int(like.agreeing[at]))
        for at in np.flatnonzero(like.is_odd & (counts[hosts] == 0)).tolist()
    }


def _listed(scene: Scene, rows: Ints) -> tuple[Ints, Ints]:
    """Each host's adapters by one way of naming them, since two tools' names for one may not have been joined."""
    fabric = scene.fabric
    if not scene.is_snapshot:
        return rows, np.zeros(len(rows), np.intp)
    has_address = fabric.setting_column("pci_address").codes[rows] != 0
    listing = np.select([are_rdma_ports(scene, rows) & is_listed(scene, rows), has_address], [_BY_NAME, _BY_ADDRESS], 0)
    is_best = (listing > 0) & (listing == scene.device_max(rows, listing.astype(float))[fabric.owner[rows]])
    return rows[is_best], listing[is_best]


def _missing(scene: Scene, own: Ints, others: list[Ints]) -> tuple[str, ...] | None:
    """By PCI address, which renumbering leaves alone, or else by name. None if the host is laid out differently."""
    fabric = scene.fabric
    mine, *theirs = ({fabric.setting_text(row, "pci_address") for row in each.tolist()} for each in (own, *others))
    if "" not in mine | theirs[0] and theirs[0] == theirs[-1]:
        return tuple(sorted(theirs[0] - mine)) if mine <= theirs[0] else None
    mine, *theirs = ({fabric.port_names[row] for row in each.tolist()} for each in (own, *others))
    return tuple(sorted(theirs[0] - mine, key=natural_order)) if mine <= theirs[0] == theirs[-1] else ()
