"""What sysfs says of each InfiniBand port's manager and partitions, and what that manager answers."""

from pathlib import Path

from collector.model.device_settings.subnet import FULL_MEMBER, membership
from collector.sources.common.host_reading import HostReading
from collector.sources.common.readings import PortReading
from collector.sources.hosts.machine import Machine
from collector.sources.hosts.rdma_state import manager_lid, set_state
from collector.sources.hosts.subnet.queries import ManagerQueries
from collector.sources.hosts.sysfs import Nic, read_text

_MOST_PKEYS = 128


def read_subnet(machine: Machine) -> HostReading:
    reading, managed = HostReading(), dict[Nic, str]()
    for nic in machine.nics:
        if not (port := nic.rdma_port) or read_text(port / "link_layer").lower() == "ethernet":
            continue
        set_state(state := PortReading(), read_text(port / "state"), read_text(port / "phys_state"), "", "infiniband")
        lid = reading.settings[nic.name, "sm_lid"] = manager_lid(state, read_text(port / "sm_lid"))
        if lid not in ("", "0"):
            managed[nic] = lid
        # Until a manager has set a port up, its table is the factory's.
        if state.values.get("oper_up") != 0 and state.values.get("subnet_active") != 0:
            reading.settings[nic.name, "pkey_membership"] = _membership(port / "pkeys")
    if machine.tools and managed:
        queries = machine.manager_queries or ManagerQueries(is_paced=False)
        for nic, answer in queries.answers(machine.tools, managed).items():
            reading.settings |= {(nic.name, "sm_state"): answer.state, (nic.name, "sm_guid"): answer.guid}
        reading.unread += [queries.problem] * bool(queries.problem)
    return reading


def _membership(table: Path) -> str:
    first = membership([read_text(table / "0")])
    return (
        first if first in ("", FULL_MEMBER) else membership([read_text(table / str(at)) for at in range(_MOST_PKEYS)])
    )
