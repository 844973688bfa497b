"""The host that `inspect` runs on, read once as its agent reads it."""

import time
from pathlib import Path

from collector.model.errors import InputError
from collector.sources.common.boot import boot_id
from collector.sources.common.host_reading import HostReading
from collector.sources.common.readings import PortReading
from collector.sources.hosts.facts import kernel_log_beside, read_subjects
from collector.sources.hosts.sampler import Sampler
from collector.sources.hosts.sources import Host
from collector.sources.hosts.sysfs import adapter_model, pci_address, read_nic
from collector.sources.saved.devices import SavedDevices, SavedFleet
from collector.sources.saved.outputs import SYSFS, ToolOutput
from collector.sources.saved.session import CommandRun

_INTERVAL_S = 10.0  # the sampler waits half of it for a tool
_MOST_LOG_READS = 64  # each takes some megabytes


def read_this_host(host: Host, name: str) -> SavedFleet:
    devices, ports = SavedDevices(), dict[str, PortReading]()
    try:
        sampler = Sampler(host, _INTERVAL_S, warns=False)
        # Of two sources that have a value, the one with the lower rank counts.
        for _, reading in sorted(sampler.sample(time.monotonic()), key=lambda pair: -pair[0]):
            if (known := ports.setdefault(reading.port, reading)) is not reading:
                known.absorb(reading)
                known.neighbor = known.neighbor or reading.neighbor
        machine = host.machine()
        facts = read_subjects(machine)
    finally:
        host.stop()
    for nic in machine.nics:
        if (port := ports.get(nic.name)) is not None:
            whole = read_nic(nic, with_other_errors=True)
            port.other_errors |= whole.other_errors
            port.adapter_model, port.aliases, port.adapter_guid = adapter_model(nic), nic.aliases, nic.guid
    for port in ports.values():
        port.neighbor = port.neighbor if port.neighbor and port.neighbor.device else None
    addresses = {address: nic.name for nic in reversed(machine.nics) if (address := pci_address(nic))}
    facts += [_read_log(machine.sysfs, addresses), HostReading(unread=sampler.problems())]
    if not (ports or any(each.settings or each.events for each in facts)):
        raise InputError("this host has no port in /sys/class/infiniband or /sys/class/net; name saved output to read")
    devices.add(ToolOutput(CommandRun(), SYSFS, list(ports.values()), facts), name)
    return devices.fleet()


def _read_log(sysfs: Path, addresses: dict[str, str]) -> HostReading:
    log = kernel_log_beside(sysfs, boot_id())
    try:
        reads = (log.read(addresses, time.time()) for _ in range(_MOST_LOG_READS))
        events = next((each for each in reads if each is not None), None)
    finally:
        log.close()
    return HostReading(events=None if events is None else list(events))
