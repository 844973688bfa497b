"""What a detector must have of a device in order to see a fault there."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import ROLE_CODES
from collector.model.arrays import Bools
from collector.model.catalogue import Role

ByDevice = Callable[[Scene], Bools]


class Need(NamedTuple):
    what: str  # completes "it lacks ..."
    is_met: ByDevice

    def unless(self, exempt: ByDevice) -> "Need":
        """For the devices that cannot have the fault."""
        return Need(self.what, lambda scene: self.is_met(scene) | exempt(scene))


class Gap(NamedTuple):
    """A need that a detector works out for itself."""

    what: str
    devices: Bools  # those that lack it
    is_partial: bool = True  # the detector still sees other faults there


def _on_some_port(scene: Scene, ports: Bools) -> Bools:
    return scene.device_sum(np.flatnonzero(ports & (scene.fabric.owner != NONE))) > 0


def _gives(*signals: str) -> ByDevice:
    """By values that came, since a wrong profile can declare counters that it never reads."""
    return lambda scene: _on_some_port(scene, np.logical_or.reduce([~np.isnan(scene.last(each)) for each in signals]))


def _declares(*names: str) -> ByDevice:
    def by_device(scene: Scene) -> Bools:
        declares, layouts = np.zeros(len(scene.fabric.time), bool), dict[int, bool]()
        for index, node in scene.fabric.nodes.items():
            columns = node.declaration.columns if node.declaration else ()
            if id(columns) not in layouts:  # a fleet shares a few
                layouts[id(columns)] = any(column.name in names for column in columns)
            declares[index] = layouts[id(columns)]
        return declares

    return by_device


def _states_settings(scene: Scene) -> Bools:
    states = np.zeros(len(scene.fabric.time), bool)
    states[[index for index, facts in scene.fabric.facts.items() if facts.settings]] = True
    return states


def is_host(scene: Scene) -> Bools:
    return np.asarray(scene.fabric.role == HOST)


def is_switch(scene: Scene) -> Bools:
    return np.asarray(scene.fabric.role > HOST)


def is_nvswitch(scene: Scene) -> Bools:
    return np.asarray(scene.fabric.role == ROLE_CODES[Role.NVSWITCH])


def has_no_pfc(scene: Scene) -> Bools:
    return _declares("xmit_wait_ticks")(scene) & ~_gives("pausing")(scene) | is_nvswitch(scene)


LINK_STATE = Need("link state", _gives("oper_up"))
FLAPS = Need("link state or a flap counter", _gives("flap_rate"))
SPEED = Need("link speed", _declares("speed_gbps"))  # as a signal, it falls back on the plan
ERRORS = Need("error or FEC counters", _gives("pre_fec_ber", "error_rate"))
BER = Need("FEC counters or a BER", _gives("pre_fec_ber"))
TEMPERATURE = Need("module temperature", _gives("module_temp_c"))
LOAD = Need("byte counters and link speed", _gives("tx_utilization"))
PAUSES = Need("pause or transmit-wait counters", _gives("paused", "pausing")).unless(is_nvswitch)
QUEUES = Need("ECN, pause or transmit-wait counters", _gives("ecn_share", "paused", "pausing")).unless(is_nvswitch)
MARKS = Need("ECN or CNP counters", _gives("ecn_share", "cnp_ignored_rate")).unless(has_no_pfc)
DISCARDS = Need("discard counters", _gives("discard_rate")).unless(is_nvswitch)
ROUND_TRIP = Need("a round-trip time", _gives("rtt_us")).unless(is_switch)
PROBES = Need("probes, from agent --probe", _declares("probes_lost")).unless(is_switch)
RETRANSMITS = Need("retransmission counters", _gives("retransmit_rate")).unless(is_switch)
SOME_SETTINGS = Need("settings", _states_settings).unless(is_nvswitch)
KERNEL_LOG = Need("the kernel's log, from an agent with CAP_SYSLOG", lambda scene: scene.fabric.reads_log).unless(
    is_switch
)
CABLES = Need("a topology or neighbours", lambda scene: _on_some_port(scene, scene.fabric.peer != NONE))
PLAN = Need("a topology", lambda scene: _on_some_port(scene, scene.fabric.planned != NONE))
NEIGHBORS = Need("neighbours, from LLDP or a sweep", lambda scene: _on_some_port(scene, scene.fabric.observed != NONE))
