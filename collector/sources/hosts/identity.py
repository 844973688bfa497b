"""What sysfs says of each adapter: its names, board, firmware and driver, and its MTU."""

import re

from collector.sources.common.host_reading import HostReading
from collector.sources.hosts.machine import Machine
from collector.sources.hosts.sysfs import Nic, pci_address, read_text


def read_adapters(machine: Machine) -> HostReading:
    reading = HostReading()
    for nic in machine.nics:
        reading.same_ports.append((nic.name, nic.netdev.name if nic.netdev else "", pci_address(nic)))
        reading.settings |= {(nic.name, name): text for name, text in _settings(nic).items()}
    return reading


def _settings(nic: Nic) -> dict[str, str]:
    settings, folder = dict[str, str](), nic.netdev
    if nic.netdev:
        settings |= {"netdev": nic.netdev.name, "mtu": read_text(nic.netdev / "mtu")}
    if nic.rdma_port:
        folder = nic.rdma_port.parent.parent
        files = {"board": "board_id", "model": "hca_type", "firmware": "fw_ver"}
        settings |= {name: read_text(folder / file) for name, file in files.items()}
        settings["link_layer"] = read_text(nic.rdma_port / "link_layer").lower()
    if folder and (folder / "device/physfn").exists():
        settings["virtual_function"] = "yes"
    if folder and (module := re.search(r"(?m)^DRIVER=(\w+)", read_text(folder / "device/uevent"))):
        # Only a vendor's own build of a driver has a version.
        settings["driver"] = read_text(folder.parents[2] / "module" / module[1] / "version")
    return settings
