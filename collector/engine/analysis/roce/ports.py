"""The ports that RoCE's checks judge, sorted into the few kinds that a fleet has."""

from collections.abc import Iterator

import numpy as np

from collector.engine.analysis.comparison import groups, numbered
from collector.engine.analysis.odd_settings import applies
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Ints


def ports_in_use(scene: Scene) -> Bools:
    """By port: Ethernet, and not known to be down."""
    return np.asarray(applies(scene, "pfc") & (scene.last("oper_up") != 0) & (scene.last("admin_up") != 0))


def is_of_host(scene: Scene) -> Bools:
    return np.asarray(scene.fabric.role[scene.fabric.owner] == HOST)


def codes_of(scene: Scene, name: str, rows: Ints) -> Ints:
    """Equal for equal values, and 0 where the setting is not known. A device's setting is that of each of its ports."""
    column = scene.fabric.setting_column(name)
    return np.asarray(column.codes[rows if column.is_of_ports else scene.fabric.owner[rows]], np.intp)


def alike_rows(rows: Ints, *traits: Ints) -> Iterator[Ints]:
    """The rows that agree in every trait, so that only one of each kind has to be looked at."""
    if len(rows):
        kind = groups(*traits)
        order = np.argsort(kind, kind="stable")
        yield from np.split(rows[order], np.flatnonzero(np.diff(kind[order])) + 1)


def used_by_nccl(scene: Scene, rows: Ints) -> Bools:
    """By NCCL_IB_HCA, where it is set and the port's RDMA name is known."""
    fabric, is_used = scene.fabric, np.ones(len(scene.fabric.owner), bool)
    has_rdma_name = (codes_of(scene, "netdev", rows) > 0) | (codes_of(scene, "gids", rows) > 0)
    listed = rows[(codes_of(scene, "nccl_adapters", rows) > 0) & has_rdma_name]
    names = numbered(map(fabric.port_names.__getitem__, listed.tolist()))
    for same in alike_rows(listed, codes_of(scene, "nccl_adapters", listed), names):
        row = int(same[0])
        is_used[same] = _is_listed(fabric.port_names[row], fabric.setting_text(row, "nccl_adapters"))
    return is_used[rows]


def _is_listed(port: str, adapters: str) -> bool:
    """A leading ^ excludes, and = makes the names exact. Otherwise each is the start of a name."""
    (adapter, _, number), is_exact = port.partition("/"), adapters.removeprefix("^").startswith("=")
    entries = (entry.split(":") for entry in adapters.lstrip("^=").split(",") if entry)
    is_named = any(
        (adapter == name if is_exact else adapter.startswith(name)) and numbers[:1] in ([], [""], [number or "1"])
        for name, *numbers in entries
    )
    return is_named != adapters.startswith("^")
