"""Shortest paths through the switches, chosen by ECMP hashing or by spraying."""

from typing import NamedTuple

import numpy as np

from collector.model.arrays import Bools, Floats, Ints
from sim_agents.network import Network

_QUEUE_PAIRS = 4  # NCCL-like libraries spread a large transfer over a few connections, each hashed by itself
_SPRAY_PIECES = 32
_MAX_HOPS = 8


class Routes(NamedTuple):
    """One entry per piece of a flow that has a way through."""

    hops: Ints  # hops x pieces: egress ports from the sender on, padded with the network's size
    share: Floats  # of its flow
    receiver: Ints
    stranded: bool  # some flow has no way through


class Router:
    """The forwarding tables for one set of live links."""

    def __init__(
        self, network: Network, up: Bools, unused: Bools, spray: bool, seed: int, one_connection: bool = False
    ) -> None:
        """`unused` egress ports are up, but the hash never picks them."""
        self._network, self._up, self._spray, self._seed = network, up, spray, seed
        self._pieces = _SPRAY_PIECES if spray else 1 if one_connection else _QUEUE_PAIRS
        trunks = np.flatnonzero(network.trunk & up)
        # The tables have a row and a column for each switch, and one for all hosts, which forward nothing.
        switches = np.unique(network.device[network.on_switch])
        self._slots = count = len(switches) + 1
        self._slot = np.zeros(len(network.devices), int)
        self._slot[switches] = np.arange(1, count)
        here, there = self._slot[network.device[trunks]], self._slot[network.device[network.peer[trunks]]]
        adjacent = np.zeros((count, count), np.float32)
        adjacent[here, there] = 1
        distance = np.where(np.eye(count, dtype=bool), 0, 2 * _MAX_HOPS)
        for hops in range(1, _MAX_HOPS - 1):
            distance = np.where((adjacent @ (distance < hops) > 0) & (distance > hops), hops, distance)
        edges = np.unique(self._slot[network.device[network.cabled & network.on_switch & ~network.trunk]])
        distance = distance[:, edges].astype(np.int8)
        choices, counts = [], np.zeros((count, count), int)
        for switch in range(count):
            own = (here == switch) & ~unused[trunks]
            closer = (distance[there[own]] == distance[switch] - 1).T
            choices.append(trunks[own][np.nonzero(closer)[1]].astype(np.int32))
            counts[switch, edges] = closer.sum(axis=1)
        self._choices, self._count = np.concatenate(choices), counts.ravel()
        self._first = np.cumsum(self._count) - self._count

    def route(self, sources: Ints, targets: Ints) -> Routes:
        """Flows between GPUs. Those inside one host never touch a cable, and are left out."""
        network, size = self._network, self._network.fabric.scale_up_gpus
        local = sources // size == targets // size
        fan_out = max(1, len(sources) // max(1, len(np.unique(sources))))
        pieces = max(1, self._pieces // fan_out)
        senders, receivers = (np.repeat(network.nics[gpus[~local]], pieces) for gpus in (sources, targets))
        share = np.full(len(senders), 1 / pieces)
        if network.nvlinks.size:
            links = network.nvlinks.shape[1]
            stripes = links if fan_out < links else 1
            near, far = np.repeat(sources[local], stripes), np.repeat(targets[local], stripes)
            link = (near + far + np.arange(len(near)) % stripes) % links
            senders = np.concatenate([senders, network.nvlinks[near, link]])
            receivers = np.concatenate([receivers, network.nvlinks[far, link]])
            share = np.concatenate([share, np.full(len(near), 1 / stripes)])
        hops, arrives = self._walk(senders, receivers)
        return Routes(hops[:, arrives], share[arrives], receivers[arrives], not arrives.all())

    def _walk(self, senders: Ints, receivers: Ints) -> tuple[Ints, Bools]:
        network = self._network
        last = network.peer[receivers]
        at, goal = network.device[network.peer[senders]], network.device[last]
        arrives = self._up[senders] & self._up[receivers]
        moving, hops = arrives.copy(), [senders]
        hashes = np.random.default_rng(self._seed)
        while moving.any():
            hop = np.where(moving & (at == goal), last, network.size)
            keys = self._slot[at] * self._slots + self._slot[goal]
            moving &= at != goal
            arrives &= ~moving | (self._count[keys] > 0)
            moving &= arrives
            # Spraying deals a switch's packets out in turn; a hash is as good as random, and the same each time.
            pick = (
                np.argsort(np.argsort(keys, kind="stable")) if self._spray else hashes.integers(1 << 30, size=len(at))
            )
            keys = keys[moving]
            hop[moving] = self._choices[self._first[keys] + pick[moving] % self._count[keys]]
            at[moving] = network.device[network.peer[hop[moving]]]
            hops.append(hop)
        return np.array(hops), arrives
