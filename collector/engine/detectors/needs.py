"""What a detector must have of a device in order to see a fault there."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import ROLE_CODES
from collector.model import gap_remedies as remedy
from collector.model.arrays import Bools
from collector.model.catalogue import Role
from collector.model.gap_remedies import GapRemedy

ByDevice = Callable[[Scene], Bools]


class Remedies(NamedTuple):
    """A device of unknown role counts as a host."""

    on_hosts: GapRemedy
    on_switches: GapRemedy = remedy.SWITCH_PROFILE


class Need(NamedTuple):
    what: str  # completes "it lacks ..."
    is_met: ByDevice
    remedies: Remedies = Remedies(remedy.HOST_COUNTERS)

    def unless(self, exempt: ByDevice) -> "Need":
        """For the devices that cannot have the fault."""
        return self._replace(is_met=lambda scene: self.is_met(scene) | exempt(scene))


class Gap(NamedTuple):
    """A need that a detector works out for itself."""

    what: str
    devices: Bools  # those that lack it
    remedies: Remedies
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
BER = Need("FEC counters or a BER", _gives("pre_fec_ber"), Remedies(remedy.HOST_BER))
TEMPERATURE = Need("module temperature", _gives("module_temp_c"), Remedies(remedy.HOST_OPTICS))
LOAD = Need("byte counters and link speed", _gives("tx_utilization"))
PAUSES = Need("pause or transmit-wait counters", _gives("paused", "pausing")).unless(is_nvswitch)
QUEUES = Need("ECN, pause or transmit-wait counters", _gives("ecn_share", "paused", "pausing")).unless(is_nvswitch)
MARKS = Need("ECN or CNP counters", _gives("ecn_share", "cnp_ignored_rate")).unless(has_no_pfc)
DISCARDS = Need("discard counters", _gives("discard_rate")).unless(is_nvswitch)
ROUND_TRIP = Need("a round-trip time", _gives("rtt_us"), Remedies(remedy.PROBES)).unless(is_switch)
PROBES = Need("probes", _declares("probes_lost"), Remedies(remedy.PROBES)).unless(is_switch)
RETRANSMITS = Need("retransmission counters", _gives("retransmit_rate")).unless(is_switch)
SOME_SETTINGS = Need("settings", _states_settings, Remedies(remedy.HOST_SETTINGS, remedy.SWITCH_SETTINGS)).unless(
    is_nvswitch
)
KERNEL_LOG = Need("the kernel's log", lambda scene: scene.fabric.reads_log, Remedies(remedy.KERNEL_LOG)).unless(
    is_switch
)
_A_PLAN, _LLDP = Remedies(remedy.PLAN, remedy.PLAN), Remedies(remedy.HOST_NEIGHBORS, remedy.SWITCH_NEIGHBORS)
CABLES = Need("a topology or neighbours", lambda scene: _on_some_port(scene, scene.fabric.peer != NONE), _A_PLAN)
PLAN = Need("a topology", lambda scene: _on_some_port(scene, scene.fabric.planned != NONE), _A_PLAN)
NEIGHBORS = Need("neighbours", lambda scene: _on_some_port(scene, scene.fabric.observed != NONE), _LLDP)
