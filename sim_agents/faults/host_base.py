"""What the faults of settings, adapters and managers share."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from collector.model.arrays import Bools, Ints
from sim_agents.conditions import Conditions
from sim_agents.faults.base import Fault, Truth
from sim_agents.faults.pfc_off import PfcOffPort
from sim_agents.hosts.fleet import Fleet
from sim_agents.network import Network

REBOOT_S = 240.0
_RETRYING_S, _TIMEOUTS_PER_S = 30.0, 2.0  # of a NIC whose peer has gone, until its connections give up


class HostFault(Fault):
    where = "a NIC"
    needs_settings = True
    from_the_start: ClassVar[bool] = False  # it is typically there before anybody looks

    @staticmethod
    def sites(network: Network) -> Bools:
        return network.is_nic

    @cached_property
    def fleet(self) -> Fleet:
        return Fleet(self.network, self.physics.priority, self.physics.quirks)

    def reboots(self) -> list[Truth]:
        """A host that reboots is down for a while, and it is fair to say so."""
        return []

    def reboot_of(self, port: int, at_s: float) -> Truth:
        places = frozenset({(self.network.ends[port].device, None)})
        return Truth(("device_down", "device_silent"), places, None, self.onset + at_s, borderline=True)

    def strand(self, now: Conditions, nics: "int | Ints", age_s: float) -> None:
        """Those who were sending to these NICs get no answer, and try again."""
        flow = self.physics.traffic.healthy
        if age_s < _RETRYING_S and not now.idle:
            senders = np.unique(flow.hops[0][np.isin(flow.receiver, nics)])
            for counter in ("ack_timeouts", "retransmissions"):
                now.events[counter][senders] += round(_TIMEOUTS_PER_S * min(now.interval_s, _RETRYING_S - age_s))

    def drop(self, now: Conditions, ports: "int | Ints", share: float) -> None:
        """These ports discard of what they receive, outside the lossless priority. The senders repeat it."""
        now.uncounted_loss[ports] = share
        received_gbps = self.physics.traffic.healthy.sent_gbps[self.network.peer[ports]]
        now.events["rx_discards"][ports] += np.round(share * received_gbps * PfcOffPort.packets(now, 1.0))


class WholeHostFault(HostFault):
    where = "a host"

    def ports(self) -> Ints:
        return self.fleet.nics(self.port)

    def places(self) -> set[tuple[str, str | None]]:
        return super().places() | self.devices()

    @property
    def location(self) -> str:
        return self.place.device
