"""Ports that the plan gives a host, and of which the host says nothing though it reports."""

import re

import numpy as np

from collector.engine.analysis.fault import NO_ROWS
from collector.engine.analysis.host_adapters import (
    has_failed_reader,
    has_lapsed,
    is_listed,
    is_only_swept,
    vanished_rows,
)
from collector.engine.analysis.relevance import is_outside_fabric
from collector.engine.fabric.cabling import NONE, naming_scheme
from collector.engine.fabric.graph import HOST, Node
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Ints


def lacking_rows(scene: Scene) -> list[int]:
    """The ports whose adapters have vanished, or that the plan expects in vain. Use it as a view of the scene."""
    fabric, rows = scene.fabric, missing_ports(scene)
    vanished = [row for row in vanished_rows(scene) if scene.value("was_up", row) == 1 or fabric.planned[row] != NONE]
    if len(rows):
        hosts = fabric.owner[rows]
        is_told = ~(is_only_swept(scene)[hosts] & (scene.read("oper_up", fabric.peer[rows]) == 0))
        if scene.is_snapshot:
            declared = np.flatnonzero(fabric.position != NONE)
            is_told &= ~is_only_swept(scene)[hosts] & np.isin(hosts, fabric.owner[declared[is_listed(scene, declared)]])
            is_told &= fabric.setting_column("asked_by_port").codes[hosts] == 0
        rows = rows[is_told]
    found = {*vanished, *(row for row in rows.tolist() if not _may_be_renamed(scene, row))}
    return sorted(row for row in found if scene.value("admin_up", scene.peer(row)) != 0)


def missing_ports(scene: Scene, rows: Ints | None = None) -> Ints:
    """Of these rows, or of all.

    Silence proves nothing if the plan has other names for the host's ports, or if no source reads ports of that
    sort. So the host must report a planned port whose name is of the same pattern, or else no port at all.
    """
    fabric = scene.fabric
    if rows is None:
        rows = (np.isnan(scene.last("oper_up")) & (fabric.planned != NONE)).nonzero()[0]
    if not len(rows):
        return NO_ROWS
    hosts = fabric.owner[rows]
    rows = rows[(fabric.role[hosts] == HOST) & scene.fresh[hosts] & (fabric.planned[rows] != NONE)]
    rows = rows[~has_failed_reader(scene)[fabric.owner[rows]] & ~fabric.setting_is("netdev_only", "yes")[rows]]
    # A cable that is seen to end at another port is miswired, and nothing is missing.
    rows = rows[_is_unheard(scene, rows) & (fabric.peer[rows] == fabric.planned[rows])]
    if not len(rows):
        return NO_ROWS
    fellows = np.concatenate([fabric.nodes[host].declared_rows for host in np.unique(fabric.owner[rows]).tolist()])
    heard = fellows[~_is_unheard(scene, fellows)]
    planned = heard[fabric.planned[heard] != NONE]
    missing = np.isin(_patterns(scene, rows), _patterns(scene, planned))
    missing |= ~np.isin(fabric.owner[rows], fabric.owner[heard])
    by_alias: dict[Node, set[int]] = {}
    for at in np.flatnonzero(~missing & np.isin(fabric.owner[rows], fabric.owner[planned])).tolist():
        if (host := fabric.node_of(rows[at])) not in by_alias:
            by_alias[host] = _patterns_of_aliases(scene, host)
        missing[at] = int(fabric.scheme[rows[at]]) in by_alias[host]
    return np.asarray(rows[missing])


def _may_be_renamed(scene: Scene, row: int) -> bool:
    """Its host has a live port with no cable, which is named as a breakout of it, or unlike any planned port."""
    fabric, node = scene.fabric, scene.fabric.node_of(row)
    patterns = set(fabric.scheme[node.rows[fabric.planned[node.rows] != NONE]].tolist())
    breakout = re.compile(rf"{re.escape(fabric.port_names[row])}\D")
    return any(
        (fabric.scheme[other] not in patterns or breakout.match(fabric.port_names[other]))
        and not is_outside_fabric(scene, other)
        for other in node.declared_rows.tolist()
        if scene.value("oper_up", other) == 1 and scene.peer(other) == NONE
    )


def _is_unheard(scene: Scene, rows: Ints) -> Bools:
    """Never declared, or no longer giving the state that it gave."""
    return np.asarray((scene.fabric.position[rows] == NONE) | has_lapsed(scene, rows))


def _patterns(scene: Scene, rows: Ints) -> Ints:
    """Equal for ports of one device whose names differ only in their numbers."""
    return np.asarray(scene.fabric.owner[rows].astype(np.int64) << 32 | scene.fabric.scheme[rows])


def _patterns_of_aliases(scene: Scene, host: Node) -> set[int]:
    """The plan may say `ib0` where the agent says `mlx5_0`."""
    return {naming_scheme(alias) for alias, row in host.port_aliases.items() if scene.fabric.planned[row] != NONE}
