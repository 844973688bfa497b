"""Wrong settings on one host, on many, on a switch port, and between hosts and their switch."""

import numpy as np

from collector.model.arrays import Bools, Ints
from collector.model.roce_values import map_text
from sim_agents.conditions import Conditions
from sim_agents.faults.host_base import HostFault, WholeHostFault
from sim_agents.faults.pfc_off import PausesIgnored, PfcOffPort
from sim_agents.hosts.fleet import LINK_LOCAL_GIDS
from sim_agents.network import Network

_MANY_HOSTS, _LARGEST_SHARE = 40, 1 / 6
_THROUGH_THE_CPU = 0.4  # of a port's speed, where traffic to its GPU must go by way of the root complex


class _SettingFault(HostFault):
    kinds = ("misconfigured",)


class _AtEthernetNic(_SettingFault):
    where = "an Ethernet NIC"

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.is_nic & (not network.fabric.infiniband)


class _AtEdgePort(_SettingFault):
    where = "an Ethernet switch port that faces a NIC"

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.faces_nic & (not network.fabric.infiniband)


class SmallMtu(_AtEthernetNic):
    """One NIC has an MTU of 1500. It sends four times as many packets, and loses none."""

    name = "small_mtu"
    cause = "mtu"

    def apply(self, now: Conditions, age_s: float) -> None:
        nics = self.ports()
        now.hosts.set_ports(nics, mtu="1500", active_mtu="1024")
        more = np.round(3 * self.physics.traffic.healthy.sent_gbps[nics] * PfcOffPort.packets(now, 1.0))
        now.events["tx_packets"][nics] += more
        now.events["rx_packets"][self.network.peer[nics]] += more


class SmallMtuOnMany(SmallMtu):
    """Forty hosts, or a sixth of a smaller fleet, get an MTU of 1500 on every NIC."""

    name = "small_mtu_on_many"

    def prepare(self) -> None:
        network, hosts = self.network, self.fleet.hosts
        # Evenly apart, so that they are few among the hosts of every sort.
        count, own = min(_MANY_HOSTS, max(1, int(len(hosts) * _LARGEST_SHARE))), network.device[self.port]
        chosen = np.roll(hosts, -np.searchsorted(hosts, own))[:: len(hosts) // count][:count]
        self._nics = np.flatnonzero(network.is_nic & np.isin(network.device, chosen))

    def ports(self) -> Ints:
        return self._nics

    @property
    def location(self) -> str:
        return f"{self.place.device} and {len(self.devices()) - 1} more hosts"


class LostAddress(_AtEthernetNic):
    """A NIC loses its IP address, and with it the GID that is routed. Its peers retry."""

    name = "lost_address"
    cause = "gid"

    def apply(self, now: Conditions, age_s: float) -> None:
        now.hosts.set_ports(self.port, gids=LINK_LOCAL_GIDS, gid_address="link-local")
        self.strand(now, self.port, age_s)


class WrongDscp(WholeHostFault, _AtEthernetNic):
    """A host's jobs send DSCP 0. Its switches queue that as lossy and drop some, which it sends again."""

    name = "wrong_dscp"
    cause = "traffic_class"
    where = "a host with Ethernet NICs"

    def apply(self, now: Conditions, age_s: float) -> None:
        now.hosts.set_device(self.port, nccl_traffic_class="0" if self.physics.priority else "32")
        self.drop(now, self.network.peer[self.ports()], self.scaled(1e-4, 1e-2))


class NicPfcOff(_AtEdgePort, PausesIgnored):
    """`pauses_ignored`, where the host states that PFC is off."""

    name = "nic_pfc_off"
    cause = "pfc"

    def places(self) -> set[tuple[str, str | None]]:
        return {self.network.ends[self.peer]}

    @property
    def location(self) -> str:
        return str(self.network.ends[self.peer])

    def apply(self, now: Conditions, age_s: float) -> None:
        now.hosts.set_ports(self.peer, pfc="off")
        PausesIgnored.apply(self, now, age_s)


class SwitchPfcOff(_AtEdgePort, PfcOffPort):
    """`pfc_off_port`, where the switch states that PFC is off."""

    name = "switch_pfc_off"
    cause = "pfc"

    def apply(self, now: Conditions, age_s: float) -> None:
        now.hosts.set_ports(self.port, pfc="off")
        PfcOffPort.apply(self, now, age_s)


class SwitchMtu(_AtEdgePort):
    """A switch port has an MTU of 1500, and drops its NIC's larger packets."""

    name = "switch_mtu"
    cause = "mtu"

    def apply(self, now: Conditions, age_s: float) -> None:
        now.hosts.set_ports(self.port, mtu="1500")
        self.drop(now, self.port, 1e-2)  # a sender that gets no answer soon sends little


class LeafDscpMap(_AtEdgePort):
    """A leaf keeps SONiC's own DSCP map. Its ports agree with each other, and queue their hosts' class as lossy."""

    name = "leaf_dscp_map"
    cause = "traffic_class"

    def ports(self) -> Ints:
        return self.network.beside(self.port)

    def places(self) -> set[tuple[str, str | None]]:
        return super().places() | self.devices()

    def apply(self, now: Conditions, age_s: float) -> None:
        classes = dict.fromkeys(range(64), 1) | {3: 3, 4: 4, 5: 2, 8: 0, 46: 5, 48: 6}
        now.hosts.set_ports(self.ports(), dscp_map=map_text(classes), pfc="3,4", ecn_dscps="3,4")
        now.has_pfc[self.ports()] = False
        self.drop(now, self.ports(), self.scaled(1e-4, 1e-2))


class AcsOn(WholeHostFault, _SettingFault):
    """ACS sends a host's GPUDirect traffic through its CPU, so all its NICs pause their switches. Start it at 0."""

    name = "acs_on"
    cause = "acs"
    from_the_start = True

    def apply(self, now: Conditions, age_s: float) -> None:
        bridges = " ".join(self.fleet.bridge(nic) for nic in self.ports())
        now.hosts.set_device(self.port, acs="redirecting", acs_bridges=bridges)
        now.drain[self.ports()] = _THROUGH_THE_CPU


class OldFirmware(WholeHostFault, _SettingFault):
    """The last upgrade left out one host's adapters. Start it at 0."""

    name = "old_firmware"
    cause = "firmware"
    from_the_start = True

    def apply(self, now: Conditions, age_s: float) -> None:
        family = self.fleet.generation(self.port).firmware.partition(".")[0]
        now.hosts.set_ports(self.ports(), firmware=f"{family}.39.1002")


class LimitedPkey(WholeHostFault, _SettingFault):
    """The subnet manager makes a host's ports limited members of the jobs' partition."""

    name = "limited_pkey"
    cause = "pkey"
    where = "an InfiniBand host (infiniband fabrics)"

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.is_nic & network.fabric.infiniband

    def apply(self, now: Conditions, age_s: float) -> None:
        now.hosts.set_ports(self.ports(), pkey_membership="limited")
