"""Saved output that names adapters without their ports' state: bare lists, drivers, firmware and link types."""

import re

from collector.sources.common.host_reading import UNNAMED_PORT, HostReading
from collector.sources.common.readings import blocks, labelled
from collector.sources.hosts.system.outputs import of_host
from collector.topology.adapters import adapter_port, is_rdma_name

LISTS_NAMES = r"ibv_devices|ibstat -l|ls(?: -1)? /sys/class/infiniband/?(?![\w/])"
_LISTS_ALL = re.compile(rf"(?:{LISTS_NAMES}|ibstat|ibv_devinfo(?: -v)?|rdma link(?: show)?) *")
_DEVICE_ROW = re.compile(r"(?m)^[ \t]*+([\w.-]{1,64}+)[ \t]++[0-9a-f]{16}[ \t]*+$")
_DRIVERS = ("mlx5_core", "bnxt_en")
_KERNEL_RELEASE = re.compile(r"[2-9]\.[0-9]{1,2}\.[0-9]")
_LINK_TYPE = re.compile(r"LINK_TYPE_P1((?:[ \t]++(?:IB|ETH)\([12]\)){1,3})")
_ASKED = re.compile(r" (?:-d|--dev)[ =]+([\w/.:-]{1,100}+)(?![^\s'\"])")
_OFED = re.compile(r"(?m)^(?:MLNX_OFED_LINUX|OFED-internal)-([0-9][0-9.-]{1,30})")


def read_names(text: str, command: str) -> HostReading | None:
    """Only a command that lists every adapter shows that there is none."""
    is_whole = _LISTS_ALL.fullmatch(command)
    names = _DEVICE_ROW.findall(text) if "node GUID" in text else []
    if is_whole and not names and re.match(LISTS_NAMES, command) and all(map(is_rdma_name, words := text.split())):
        names = words
    if names:
        return HostReading(settings={(adapter_port(name, "1"), "listed"): "yes" for name in names})
    is_empty = not text.strip() or "No IB devices found" in text or text.split()[-1] == "-" * 16
    return of_host({"lists_no_adapter": "yes"}) if is_whole and is_empty else None


def read_drivers(text: str, _command: str) -> list[HostReading]:
    """Of `ethtool -i`. A driver that comes with the kernel gives the kernel's release, which says nothing of it."""
    readings = []
    for fields in map(labelled, blocks(text, "driver: ")):
        if fields.get("driver") in _DRIVERS:
            version, firmware = fields.get("version", ""), fields.get("firmware-version", "")
            board = re.search(r"\((\w{1,40})\)", firmware)
            stated = {
                "driver": "of the kernel" if _KERNEL_RELEASE.match(version) else version,
                "firmware": re.split("[ /]", firmware)[0],
                "board": board[1] if board else "",
            }
            readings.append(HostReading(settings={(UNNAMED_PORT, name): each for name, each in stated.items() if each}))
    return readings


def read_link_types(text: str, command: str) -> HostReading | None:
    """Of a card's first port. With -e, the columns are the default, the current value and that of the next boot."""
    reading, asked = HostReading(), _ASKED.findall(command)
    for block in blocks(text, "Device #"):
        device = labelled(block).get("device") or (asked[0] if len(asked) == 1 else "")
        if device and (found := _LINK_TYPE.search(block)) and " set " not in command:
            current = found[1].split()[:2][-1]
            reading.settings[_port_at(device), "link_layer"] = "infiniband" if current.startswith("IB") else "ethernet"
    return reading if reading.settings else None


def read_firmware(text: str, _command: str) -> HostReading | None:
    """Of `mlxfwmanager`, whose first column is the firmware that runs."""
    reading = HostReading()
    for block in blocks(text, "Device #"):
        fields, firmware = labelled(block), re.search(r"(?m)^[ \t]++FW[ \t]++([0-9][0-9.]{1,20})", block)
        if firmware and (device := fields.get("pci device name")) and (board := fields.get("psid")):
            reading.settings |= {(_port_at(device), "firmware"): firmware[1], (_port_at(device), "board"): board}
    return reading if reading.settings else None


def _port_at(device: str) -> str:
    """NVIDIA's firmware tools take an RDMA name, a PCI address, or a file in /dev/mst."""
    return "0000:" * (device.count(":") == 1) + device.removeprefix("/dev/mst/")


def read_ofed(text: str, _command: str) -> HostReading | None:
    found = _OFED.search(text)
    return of_host({"ofed": found[1]}) if found else None
