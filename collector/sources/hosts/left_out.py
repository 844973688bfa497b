"""Which ports the agent is told to leave out, so that they are not taken for missing."""

from collector.sources.common.host_reading import HostReading
from collector.sources.hosts.machine import Machine
from collector.sources.hosts.sysfs import find_nics


def read_left_out(machine: Machine) -> HostReading:
    reported = {nic.name for nic in machine.nics}
    names = [nic.name for nic in find_nics(machine.sysfs) if nic.name not in reported]
    return HostReading(settings={("", "ports_left_out"): " ".join(names)})
