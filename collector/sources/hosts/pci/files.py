"""The PCI tree in sysfs, and the errors that AER has counted along an adapter's path."""

import os
import re
from collections import defaultdict
from pathlib import Path

from collector.model.pcie import PcieLink, card_of, pcie_link
from collector.sources.common.host_reading import HostReading
from collector.sources.common.pci_tree import DEEPEST, PciFunction, PciKind, PciTree
from collector.sources.common.readings import PortReading
from collector.sources.hosts.machine import Machine
from collector.sources.hosts.sysfs import Nic, pci_address, read_text
from collector.topology.names import assigned_guid

_ADDRESS = re.compile(r"[0-9a-f]{4,5}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]")
# By the start of the class, the vendor and the start of the device id.
_KINDS = (
    (PciKind.DATA_DIRECT, "0x08", "0x15b3", "0x2100"),
    (PciKind.GPU, "0x03", "0x10de", ""),
    (PciKind.GPU, "0x0380", "0x1002", ""),
    (PciKind.GPU, "0x1200", "0x1002", ""),
    (PciKind.ADAPTER, "0x02", "0x15b3", ""),
)
_VENDORS = {vendor for _, _, vendor, _ in _KINDS}
# What the maker of a root port says of the host: NVIDIA's are Grace's, and QEMU's and VMware's are emulated.
_ROOT_VENDORS = {
    "0x10de": ("architecture", "aarch64"),
    "0x1b36": ("platform", "virtual_machine"),
    "0x15ad": ("platform", "virtual_machine"),
}
_FIRST_EXTENDED, _CONFIG_SIZE, _ACS_ID, _ACS_CONTROL = 0x100, 0x1000, 0x000D, 6
_AER_FILES = {
    "pcie_corrected_errors": ("aer_dev_correctable",),
    "pcie_uncorrected_errors": ("aer_dev_nonfatal", "aer_dev_fatal"),
}
_AER_TOTAL = re.compile(r"TOTAL_ERR_\w+ ([0-9]{1,18})\b")
# Software causes these, by asking for what a device does not have.
_AER_HARMLESS = re.compile(r"(?m)^(?:NonFatalErr|Advisory Non-Fatal|UnsupReq|Unsupported Request) ([0-9]{1,18})\b")


class _Folders:
    def __init__(self, sysfs: Path) -> None:
        self.listed = {path.name: path for path in sorted(sysfs.glob("bus/pci/devices/*")) if _is_function(path)}
        self.is_denied, self.root_vendors = False, set[str]()
        self._read: dict[str, PciFunction] = {}
        # A copy that followed the links has lost the nesting, and only the bridges' bus numbers show it.
        flat = (path for path in self.listed.values() if not path.is_symlink())
        buses = ((path, read_text(path / "secondary_bus_number")) for path in flat)
        self._by_bus = {
            f"{path.name[:-8]}:{int(bus):02x}": path for path, bus in buses if re.fullmatch("[0-9]{1,3}", bus)
        }

    def function(self, folder: Path, address: str, kind: PciKind, depth: int = 0) -> PciFunction:
        if address in self._read:
            return self._read[address]
        function = PciFunction(address, kind)
        if address:
            self._read[address] = function
        folder = Path(os.path.realpath(folder))
        above = folder.parent if _is_function(folder.parent) else self._by_bus.get(address[:-5])
        if above and depth < DEEPEST:
            function.parent = self.function(above, above.name, PciKind.BRIDGE, depth + 1)
        if kind in (PciKind.BRIDGE, PciKind.ADAPTER):  # asking a GPU would wake it
            function.link, function.capability = _link(folder, "current"), _link(folder, "max")
        if kind is PciKind.BRIDGE:
            if not function.parent:
                self.root_vendors.add(read_text(folder / "vendor"))
            function.faces_down = not (function.parent and function.parent.faces_down)
            function.acs = self._acs(folder / "config") if function.faces_down else 0
        else:
            function.is_passed_through = bool(re.search(r"(?m)^DRIVER=\w*vfio", read_text(folder / "uevent")))
        return function

    def _acs(self, config: Path) -> int | None:
        """Each read is a transaction on the bus, so only the capabilities' headers are read."""
        try:
            with config.open("rb", buffering=0) as space:
                at, seen = _FIRST_EXTENDED, set()
                while at >= _FIRST_EXTENDED and at not in seen:
                    seen.add(at)
                    if len(header := os.pread(space.fileno(), _ACS_CONTROL + 2, at)) < _ACS_CONTROL + 2:
                        self.is_denied = True
                        return None
                    if int.from_bytes(header[:2], "little") == _ACS_ID:
                        return int.from_bytes(header[_ACS_CONTROL:], "little")
                    at = int.from_bytes(header[:4], "little") >> 20 & _CONFIG_SIZE - 4
                return 0
        except OSError:
            return None


def read_pci_tree(machine: Machine) -> HostReading:
    folders, tree = _Folders(machine.sysfs), PciTree()
    for nic in machine.nics:
        if folder := _device_folder(nic):
            tree.adapters.append((nic.name, folders.function(folder, pci_address(nic), PciKind.ADAPTER)))
    for address, folder in folders.listed.items():
        kind = _kind(folder)
        if kind in (PciKind.GPU, PciKind.DATA_DIRECT):
            (tree.gpus if kind is PciKind.GPU else tree.dma_functions).append(folders.function(folder, address, kind))
        elif not machine.nics and (
            kind or ((folder / "current_link_width").exists() and not (folder / "class").exists())
        ):
            tree.adapters.append((address, folders.function(folder, address, PciKind.ADAPTER)))
    reading = tree.describe()
    for name, text in filter(None, map(_ROOT_VENDORS.get, sorted(folders.root_vendors))):
        reading.settings["", name] = text
    if machine.tools and folders.listed and not tree.gpus:
        reading.settings["", "has_gpu"] = "no"
    if tree.gpus and folders.is_denied and ("", "acs") not in reading.settings:
        reading.unread.append("the ACS of PCI bridges, which needs CAP_SYS_ADMIN")
    if mode := _iommu_mode(machine):
        reading.settings["", "iommu"] = mode
    return _with_second_slots(reading, machine.nics)


def read_aer(nic: Nic) -> PortReading:
    """The sum over the adapter and its bridges, since either end of a link may be the one that counts."""
    reading, folder = PortReading(nic.name), _device_folder(nic)
    path = [Path(os.path.realpath(folder))] if folder else []
    while path and _is_function(path[-1].parent):
        path.append(path[-1].parent)
    for name, files in _AER_FILES.items():
        texts = [read_text(f"{each}/{file}") for each in path for file in files]
        totals = [(int(total[1]), text) for text in texts if (total := _AER_TOTAL.search(text))]
        if totals:
            counts = (max(0, total - sum(map(int, _AER_HARMLESS.findall(text)))) for total, text in totals)
            reading.count(name, sum(counts), 64)
    return reading


def _is_function(folder: Path) -> bool:
    return bool(_ADDRESS.fullmatch(folder.name))


def _device_folder(nic: Nic) -> Path | None:
    owner = nic.rdma_port.parent.parent if nic.rdma_port else nic.netdev
    return owner / "device" if owner and (owner / "device").is_dir() else None


def _link(folder: Path, which: str) -> PcieLink | None:
    return pcie_link(f"{read_text(f'{folder}/{which}_link_speed')} x{read_text(f'{folder}/{which}_link_width')}")


def _kind(folder: Path) -> PciKind | None:
    if (vendor := read_text(f"{folder}/vendor")) not in _VENDORS or (folder / "physfn").exists():
        return None
    own = read_text(folder / "class"), vendor, read_text(folder / "device")
    return next((kind for kind, *starts in _KINDS if all(map(str.startswith, own, starts))), None)


def _iommu_mode(machine: Machine) -> str:
    """Of the RDMA adapters. A saved tree may merely lack their groups, so there the whole folder must be empty."""
    folders = [folder for nic in machine.nics if nic.rdma_port and (folder := _device_folder(nic))]
    groups = machine.sysfs / "kernel/iommu_groups"
    types = {read_text(folder / "iommu_group/type") for folder in folders} - {""}
    if not (types or machine.tools):  # where they are mixed, nothing says which are the adapters'
        types = {read_text(file) for file in groups.glob("*/type")}
        types = types if "identity" not in types or len(types) == 1 else set()
    if any(each.startswith("DMA") for each in types):
        return "translated"
    if "identity" in types:
        return "passthrough"
    return "off" if groups.is_dir() and not any(groups.iterdir()) else ""


def _with_second_slots(reading: HostReading, nics: list[Nic]) -> HostReading:
    """A Socket Direct adapter sits in two slots, and shows as two cards with one system image."""
    by_image: dict[str, list[Nic]] = defaultdict(list)
    for nic in nics:
        if nic.rdma_port and (image := assigned_guid(read_text(nic.rdma_port.parent.parent / "sys_image_guid"))):
            by_image[image].append(nic)
    for same in by_image.values():
        if len(same) > 1 and len({card_of(pci_address(nic)) for nic in same}) == 2:
            reading.settings |= {(nic.name, "pcie_slots"): "2" for nic in same}
    return reading
