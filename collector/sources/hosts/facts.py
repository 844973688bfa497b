"""A host's settings, from sysfs, and the events of its kernel's log."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

from collector.model.errors import InputError
from collector.model.facts import DeviceFacts
from collector.parsing.names import cleaned_label
from collector.sources.common.host_reading import HostReading
from collector.sources.common.port_names import HostPortNames, facts_of
from collector.sources.common.programs import ToolError
from collector.sources.common.warn_once import WarnOnce
from collector.sources.hosts import identity
from collector.sources.hosts.gpu_fabric.live import read_gpu_fabric
from collector.sources.hosts.left_out import read_left_out
from collector.sources.hosts.machine import Machine
from collector.sources.hosts.pci.files import read_pci_tree
from collector.sources.hosts.roce.machine_reader import read_roce
from collector.sources.hosts.subnet.ports import read_subnet
from collector.sources.hosts.subnet.queries import ManagerQueries
from collector.sources.hosts.sysfs import Nic, pci_address
from collector.sources.hosts.system.files import read_system_files
from collector.sources.logs.kmsg import KernelLog

log = logging.getLogger(__name__)

# One reader for each subject. Where two give one setting, the later counts.
SUBJECTS: tuple[Callable[[Machine], HostReading], ...] = (
    # Names, board, firmware, driver and MTU
    identity.read_adapters,
    read_roce,
    read_left_out,
    # PCIe links, ACS and the IOMMU
    read_pci_tree,
    # The platform, the kernel, the GPU driver and locked memory
    read_system_files,
    # The subnet manager and partitions
    read_subnet,
    # NVLinks, registration and the fabric manager
    read_gpu_fabric,
)


def read_subjects(machine: Machine) -> list[HostReading]:
    """One that fails costs only its own settings."""
    readings = []
    for read in SUBJECTS:
        try:
            readings.append(read(machine))
        except (OSError, ToolError, InputError) as error:
            readings.append(HostReading(unread=[str(error)]))
    return readings


def kernel_log_beside(sysfs: Path, boot_id: str) -> KernelLog:
    return KernelLog(sysfs.resolve().parent / "dev/kmsg", boot_id, pci_devices=sysfs / "bus/pci/devices")


class HostFacts:
    def __init__(self, kernel_log: KernelLog) -> None:
        self._kernel_log, self._say_once = kernel_log, WarnOnce(log, "not read: ")
        self._ports: dict[str, str] = {}  # by address; an adapter's last lines may come after it has vanished
        self._settings = self._facts = DeviceFacts()
        self._manager_queries = ManagerQueries()

    def read_settings(self, machine: Machine) -> None:
        """It may run programs, so it is slow."""
        machine = machine._replace(manager_queries=self._manager_queries)
        readings, ports = read_subjects(machine), [cleaned_label(nic.name) for nic in machine.nics]
        for problem in (problem for reading in readings for problem in reading.unread):
            self._say_once(problem)
        self._settings = facts_of(readings, HostPortNames((each for one in readings for each in one.same_ports), ports))

    def read(self, nics: list[Nic]) -> DeviceFacts:
        """The log's events, beside the settings as they were last read."""
        ports = {""}
        for nic in reversed(nics):  # of the ports of one function, the first gets its events
            ports.add(port := cleaned_label(nic.name))
            if address := pci_address(nic):
                self._ports[address] = port
        settings = {key: text for key, text in self._settings.settings.items() if key[0] in ports}
        if (facts := DeviceFacts(settings, self._kernel_log.read(self._ports, time.time()))) != self._facts:
            self._facts = facts
        return self._facts
