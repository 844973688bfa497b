"""The physical state of a fabric during one interval. It starts healthy, and each active fault changes it."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from collector.model.arrays import Floats, Ints
from sim_agents.hosts.state import HostState
from sim_agents.network import Network

LANES = 4


class ExtraFlows(NamedTuple):
    """Traffic beside the workload, between GPUs."""

    sources: tuple[int, ...]
    targets: tuple[int, ...]
    gbps: float  # of each flow
    paced: bool = False  # DCQCN has settled them at that rate, so they do not come in bursts


class Conditions:
    """Arrays are indexed by port. What concerns reception belongs to the receiving end."""

    def __init__(self, network: Network, interval_s: float) -> None:
        size = network.size
        self._network = network
        self.interval_s = interval_s
        self.up = network.cabled.copy()
        self.enabled = np.ones(size, bool)
        self.speed_gbps = network.speed_gbps.copy()
        self.lanes = np.full(size, LANES)
        self.flaps = np.zeros(size)  # over before the interval ends

        self.laser_loss_db = np.zeros(size)
        self.path_loss_db = np.zeros(size)
        self.spare_db = np.zeros(size)  # how much less light than usual the receiver needs
        self.lane_noise = np.zeros((LANES, size))
        self.burst_growth = np.zeros(size)  # the chance that a burst takes one more symbol
        self.lost_codewords = np.zeros(size)  # in a burst too long for the link to send them again
        self.heat_c = np.zeros(size)
        self.forwards_bad_frames = np.zeros(size, bool)

        self.drain = np.ones(size)  # the share of line rate at which the port can pass on what it receives
        self.jammed = np.zeros(size)  # the share of time that it pauses its peer, whatever the traffic
        self.has_pfc = np.ones(size, bool)
        self.pauses_in_vain = np.zeros(size)  # the share of time that it pauses a peer that has no PFC
        self.marks_ecn = np.ones(size, bool)
        self.obeys_cnp = np.ones(size, bool)
        self.unhashed = np.zeros(size, bool)
        self.drop_ratio = np.zeros(size)
        self.uncounted_loss = np.zeros(size)  # the share of received packets that vanish
        self.delay_us = np.zeros(size)
        self.flows: list[ExtraFlows] = []
        self.pace = 1.0  # of the job, against a healthy fabric
        self.idle = False

        self.events: dict[str, Floats] = defaultdict(lambda: np.zeros(size))  # added to the counter of that name
        self.cleared = np.zeros(size, bool)
        self.stuck_at_top = np.zeros(size, bool)
        self.silent: set[int] = set()  # devices
        self.powered_off: set[int] = set()
        self.neighbors: dict[int, int] = {}  # where a port sees another peer than the planned one
        self.hosts = HostState(network)

    def cut(self, ports: "int | Ints") -> None:
        self.up[self._network.both_ends(ports)] = False

    def flap(self, ports: "int | Ints", times: int = 1) -> None:
        self.flaps[self._network.both_ends(ports)] += times

    def shut(self, ports: "int | Ints") -> None:
        self.enabled[ports] = False
        self.cut(ports)

    def power_off(self, ports: Ints) -> None:
        self.cut(ports)
        self.powered_off.update(self._network.device[ports].tolist())
