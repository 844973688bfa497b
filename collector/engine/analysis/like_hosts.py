"""Which hosts, and which adapters, may be compared with each other. Like things get one number, and others NONE."""

import numpy as np

from collector.engine.analysis.comparison import groups, majority, numbered
from collector.engine.analysis.like_adapters import nominal_speeds
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.remembered import remembered
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Bools, Ints
from collector.model.device_settings import Alike
from collector.topology.names import natural_order


def like_hosts(scene: Scene, alike: Alike = Alike.HOST) -> Ints:
    """By device. The number of its adapters plays no part, so a host that has lost one stays among its like."""
    return remembered(scene, _Likeness).hosts(scene, alike)


def like_adapters(scene: Scene, alike: Alike = Alike.ADAPTER) -> Ints:
    """By port. With `Alike.ROLE`, an adapter that is down is like no other."""
    return remembered(scene, _Likeness).adapters(scene, alike)


def is_spare_function(scene: Scene) -> Bools:
    """By port: a virtual function, which is set for whoever borrows it. In a virtual machine it is the adapter."""
    fabric = scene.fabric
    return fabric.setting_is("virtual_function", "yes") & ~fabric.setting_is("platform", "virtual_machine")


def speed_classes(scene: Scene, rows: Ints) -> Ints:
    return nominal_speeds(np.nan_to_num(scene.last("speed_gbps")[rows])).astype(np.intp)


def adapter_families(scene: Scene, rows: Ints) -> Ints:
    """The model, or where that is not stated, the first number of the firmware, which tells the generation."""
    model, firmware = (scene.fabric.setting_column(name) for name in ("model", "firmware"))
    generation = numbered(text.partition(".")[0] for text in firmware.texts)[firmware.codes[rows]]
    return groups(model.codes[rows], np.where(model.codes[rows] == 0, generation, 0))


class _Likeness:
    def __init__(self, scene: Scene) -> None:
        fabric = scene.fabric
        is_adapter = (fabric.position != NONE) & (fabric.role[fabric.owner] == HOST) & ~is_spare_function(scene)
        self._rows = np.flatnonzero(is_adapter)
        self._in_use = self._rows[scene.last("oper_up")[self._rows] != 0]
        self._hosts: dict[Alike, Ints] = {}
        self._adapters: dict[Alike, Ints] = {}

    def hosts(self, scene: Scene, alike: Alike) -> Ints:
        if (alike := alike & Alike.HOST) not in self._hosts:
            fabric = scene.fabric
            hosts = np.flatnonzero((fabric.role == HOST) & fabric.monitored)
            declarations = (fabric.nodes[index].declaration for index in hosts.tolist())
            traits = [numbered(each and each.fabric for each in declarations)]
            if Alike.PLATFORM in alike:
                traits.append(fabric.setting_column("platform").is_any("virtual_machine")[hosts].astype(np.intp))
            if Alike.ROLE in alike:
                fastest = scene.device_max(self._in_use, speed_classes(scene, self._in_use).astype(float))
                traits += [fastest[hosts].astype(np.intp), fabric.setting_column("gpu_model").codes[hosts]]
            self._hosts[alike] = _spread(groups(*traits), hosts, len(fabric.time))
        return self._hosts[alike]

    def adapters(self, scene: Scene, alike: Alike) -> Ints:
        if (alike := alike & Alike.ADAPTER) not in self._adapters:
            rows = self._in_use if Alike.ROLE in alike else self._rows
            group = self._by_rail(scene, rows, alike) if Alike.RAIL in alike else self._by_traits(scene, rows, alike)
            self._adapters[alike] = _spread(group, rows, len(scene.fabric.owner))
        return self._adapters[alike]

    def _by_traits(self, scene: Scene, rows: Ints, alike: Alike) -> Ints:
        fabric, host = scene.fabric, scene.fabric.owner[rows]
        traits = [self.hosts(scene, alike)[host]]
        if Alike.BOARD in alike:
            traits += [adapter_families(scene, rows), fabric.setting_column("board").codes[rows]]
        if Alike.ROLE in alike:
            traits += [speed_classes(scene, rows), fabric.setting_column("link_layer").codes[rows]]
        group = groups(*traits)
        # A server with a few of these adapters has another job than one with many.
        _, first, set_of, size = np.unique(groups(group, host), True, True, True)
        usual = majority(size, group[first]).usual
        return groups(group, ((size > 2 * usual).astype(np.intp) - (2 * size < usual))[set_of])

    def _by_rail(self, scene: Scene, rows: Ints, alike: Alike) -> Ints:
        group, fabric = self.adapters(scene, alike & ~Alike.RAIL)[rows], scene.fabric
        names = list(map(fabric.port_names.__getitem__, rows.tolist()))
        rank = {name: at for at, name in enumerate(sorted(set(names), key=natural_order))}
        set_of = groups(group, fabric.owner[rows])
        order = np.lexsort((np.fromiter(map(rank.__getitem__, names), np.intp), set_of))
        position = np.empty(len(rows), np.intp)
        position[order] = np.arange(len(rows)) - np.searchsorted(set_of[order], set_of[order])
        return groups(group, position)


def _spread(group: Ints, at: Ints, size: int) -> Ints:
    spread = np.full(size, NONE, np.int32)
    spread[at] = group
    return spread
