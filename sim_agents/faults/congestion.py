"""Faults of flow control, queues and routing."""

import numpy as np

from collector.model.arrays import Bools, Ints
from sim_agents.conditions import Conditions, ExtraFlows
from sim_agents.faults.base import CableFault, Fault
from sim_agents.network import Network
from sim_agents.physics import PACKET_BYTES


class _NicFault(Fault):
    where = "a NIC"

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.is_nic


class _EthernetNicFault(Fault):
    where = "an Ethernet NIC"

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.is_nic & (not network.fabric.infiniband)


class StuckNic(_NicFault):
    """A NIC stops taking packets, and pauses its switch without end."""

    name = "stuck_nic"
    kinds = ("pause_storm",)
    cause = "stuck_receiver"

    def apply(self, now: Conditions, age_s: float) -> None:
        now.jammed[self.port] = self.scaled(0.99, 1.0)


class StuckSwitchPort(StuckNic):
    """A port between two switches stops taking packets."""

    name = "stuck_switch_port"
    where = "a port between two switches"

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.trunk


class WatchdogStorm(_EthernetNicFault):
    """A stuck NIC, whose switch's watchdog breaks the storm by dropping its queue. The storm keeps returning."""

    name = "watchdog_storm"
    kinds = ("pause_storm",)
    cause = "stuck_receiver"
    _STORM_S = 60.0

    def apply(self, now: Conditions, age_s: float) -> None:
        period_s = self._STORM_S + self.scaled(90, 30)
        phase_s = age_s % period_s
        if now.interval_s > self._STORM_S:  # a sample holds whole rounds, so it shows their average
            now.jammed[self.port] = self._STORM_S / period_s
            self._break(now, (age_s + now.interval_s) // period_s - age_s // period_s)
        elif phase_s < self._STORM_S:
            now.jammed[self.port] = 1.0
        elif phase_s < self._STORM_S + now.interval_s:
            self._break(now, 1)

    def _break(self, now: Conditions, times: float) -> None:
        held_back = self.physics.traffic.healthy.sent_gbps[self.peer] * 1e9 / 8 / PACKET_BYTES
        now.events["pfc_watchdog_events"][self.peer] += times
        now.events["tx_discards"][self.peer] += times * round(0.2 * held_back)  # for the 200 ms until it restores


class SlowNic(_NicFault):
    """A NIC takes packets more slowly than they come, as behind a degraded PCIe link."""

    name = "slow_nic"
    kinds = ("pause_storm",)
    cause = "slow_receiver"

    def apply(self, now: Conditions, age_s: float) -> None:
        needed = self.physics.traffic.healthy.sent_gbps[self.peer] / self.network.speed_gbps[self.port]
        now.drain[self.port] = np.clip(needed * self.scaled(1.2, 0.6), 0.2, 0.6)


class _LeafFault(Fault):
    where = "a leaf"

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.leaf_uplink

    def ports(self) -> Ints:
        return self.network.beside(self.port, self.network.leaf_uplink)

    def places(self) -> set[tuple[str, str | None]]:
        return super().places() | self.devices()

    def outbound(self, total_gbps: float) -> ExtraFlows:
        """Many flows from this leaf's GPUs to those of other leaves."""
        network, size = self.network, self.network.fabric.scale_up_gpus
        here = network.device[network.peer[network.nics]] == network.device[self.port]
        sources = np.repeat(np.flatnonzero(here), 48)
        targets = self.rng.choice(np.flatnonzero(~here), len(sources))
        apart = sources // size != targets // size
        return ExtraFlows(tuple(sources[apart].tolist()), tuple(targets[apart].tolist()), total_gbps / apart.sum())


class Deadlock(Fault):
    """Two leaves and two spines pause each other in a ring."""

    name = "deadlock"
    kinds = ("pfc_deadlock",)
    where = "an uplink of an Ethernet leaf"

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.leaf_uplink & (not network.fabric.infiniband)

    def prepare(self) -> None:
        network = self.network
        far = network.device[network.peer]

        def onward(arrival: int, wanted: Bools) -> int:
            return int(self.rng.choice(network.beside(int(network.peer[arrival]), network.trunk & wanted)))

        leaf = network.device[self.port]
        down = onward(self.port, (network.tier[network.peer] == 1) & (far != leaf))
        up = onward(down, far != far[self.port])
        self.cycle = np.array([self.port, down, up, onward(up, far == leaf)])

    def ports(self) -> Ints:
        return self.network.both_ends(self.cycle)

    def apply(self, now: Conditions, age_s: float) -> None:
        now.jammed[self.network.peer[self.cycle]] = 1.0


class Incast(Fault):
    """Many senders write to one healthy NIC, and saturate the switch port in front of it."""

    name = "incast"
    kinds = ("congestion",)
    cause = "incast"
    where = "a switch port that faces a NIC"

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.faces_nic

    def prepare(self) -> None:
        domains = np.arange(len(self.network.nics)) // self.network.fabric.scale_up_gpus
        target = int(np.flatnonzero(self.network.nics == self.peer)[0])
        count = round(self.scaled(8, 24))
        senders = self.rng.choice(np.flatnonzero(domains != domains[target]), count, replace=False)
        total_gbps = self.scaled(1.0, 1.6) * self.network.speed_gbps[self.port]
        self.flows = ExtraFlows(tuple(senders.tolist()), (target,) * count, total_gbps / count)

    def apply(self, now: Conditions, age_s: float) -> None:
        now.flows.append(self.flows)


class MildIncast(Incast):
    """A few steady senders fill the port in front of a NIC. DCQCN copes with few marks, but the whole job slows."""

    name = "mild_incast"
    where = "an Ethernet switch port that faces a NIC"

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.faces_nic & (not network.fabric.infiniband)

    def prepare(self) -> None:
        super().prepare()
        self.pace, senders = 1 - self.scaled(0.2, 0.4), self.flows.sources[:8]
        job_gbps = self.pace * self.physics.traffic.healthy.sent_gbps[self.port]
        total_gbps = self.scaled(1.2, 1.35) * self.network.speed_gbps[self.port] - job_gbps
        self.flows = ExtraFlows(senders, self.flows.targets[:8], total_gbps / 8, paced=True)

    def apply(self, now: Conditions, age_s: float) -> None:
        super().apply(now, age_s)
        now.pace *= self.pace


class Oversubscription(_LeafFault):
    """A leaf's hosts send more across the spine than its uplinks carry. Uplinks beyond 4:1 are shut first."""

    name = "oversubscription"
    kinds = ("congestion",)
    cause = "oversubscription"

    def prepare(self) -> None:
        network, uplinks = self.network, self.ports()
        spines = len(np.unique(network.device[network.peer[uplinks]]))
        kept = min(len(uplinks), max(spines, len(network.beside(self.port, network.faces_nic)) // 4))
        self.shut = np.setdiff1d(uplinks, uplinks[np.arange(kept) * len(uplinks) // kept])
        self.flows = self.outbound(self.scaled(1.2, 1.8) * kept * network.speed_gbps[self.port])

    def places(self) -> set[tuple[str, str | None]]:
        # The same thin links can fill in the other direction too.
        return super().places() | {self.network.ends[port] for port in self.network.peer[self.ports()]}

    def apply(self, now: Conditions, age_s: float) -> None:
        now.shut(self.shut)
        now.flows.append(self.flows)


class PolarizedHash(_LeafFault):
    """A leaf hashes all its traffic onto a few uplinks, and leaves the others idle."""

    name = "polarized_hash"
    kinds = ("uplink_imbalance",)

    def prepare(self) -> None:
        uplinks, speed = self.ports(), self.network.speed_gbps[self.port]
        carried = self.physics.traffic.healthy.sent_gbps[uplinks].sum() / speed
        used = int(np.clip(np.ceil(carried / 0.8), max(1, len(uplinks) // 4), max(1, len(uplinks) // 2)))
        self.idle = self.rng.permutation(uplinks)[used:]
        self.flows = self.outbound(max(0.01, self.scaled(0.7, 0.9) * used - carried) * speed)

    def apply(self, now: Conditions, age_s: float) -> None:
        now.unhashed[self.idle] = True
        now.flows.append(self.flows)


class EcnOff(_LeafFault):
    """A leaf stops marking packets, so its queues grow until they pause."""

    name = "ecn_off"
    kinds = ("ecn_ineffective",)
    where = "an Ethernet leaf"
    sites = staticmethod(Deadlock.sites)

    def ports(self) -> Ints:
        return self.network.beside(self.port)

    def apply(self, now: Conditions, age_s: float) -> None:
        now.marks_ecn[self.ports()] = False


class CnpIgnored(_EthernetNicFault):
    """A NIC ignores congestion notices, so only pauses slow it."""

    name = "cnp_ignored"
    kinds = ("ecn_ineffective",)

    def places(self) -> set[tuple[str, str | None]]:
        return super().places() | self.devices()

    def apply(self, now: Conditions, age_s: float) -> None:
        now.obeys_cnp[self.port] = False


class LosslessDrops(Fault):
    """A switch port has too little headroom, and drops packets of the lossless priority."""

    name = "lossless_drops"
    kinds = ("lossless_drops",)
    where = "an Ethernet switch port that faces a NIC"

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.faces_nic & (not network.fabric.infiniband)

    def apply(self, now: Conditions, age_s: float) -> None:
        now.drop_ratio[self.port] = self.scaled(1e-6, 1e-4)


class Latency(CableFault):
    """Probes across a link take longer, and vary more, than its length explains."""

    name = "latency"
    kinds = ("latency",)

    def apply(self, now: Conditions, age_s: float) -> None:
        now.delay_us[self.port] += self.scaled(1, 8) * (40 + 0.005 * self.network.length_m[self.port])
