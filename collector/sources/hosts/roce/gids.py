"""GID tables, as `show_gids`, `ibv_devinfo -v` and sysfs give them."""

import os
import re
import socket
from dataclasses import dataclass, field
from pathlib import Path

from collector.model.roce_values import ADDRESS_KINDS, EMPTY_SLOT, LINK_LOCAL, GidTable
from collector.sources.common.host_reading import HostReading
from collector.sources.hosts.sysfs import read_text
from collector.topology.adapters import adapter_port

_GID = r"[0-9a-fA-F]{0,4}:[0-9a-fA-F:.]{1,44}"
_ROW = re.compile(
    rf"(?m)^[ \t]*+([A-Za-z][\w.-]{{0,63}})[ \t]++([0-9]{{1,3}})[ \t]++([0-9]{{1,4}})[ \t]++({_GID})[ \t]++"
    r"(?:[0-9.]{7,15}[ \t]++)?[vV]([12])\b[ \t]*+([\w.-]{0,64})"
)
_DEVINFO = re.compile(
    r"(?m)^[ \t]*+(?:hca_id:[ \t]*+(\S+)|port:[ \t]*+([0-9]{1,3})"
    rf"|GID\[ *+([0-9]{{1,4}})\]:[ \t]*+({_GID}), *RoCE v([12]))"
)
_FILTER = re.compile(r"\| *(?:e?grep|head|tail|awk|sed)\b")
_IPV4_PREFIX, _LINK_LOCAL_PREFIX = bytes(10) + b"\xff\xff", b"\xfe\x80"


@dataclass(slots=True)
class _GidSlots:
    """Of one port, by index."""

    kinds: dict[int, str] = field(default_factory=dict)
    netdevs: dict[int, str] = field(default_factory=dict)

    def settings(self, is_whole: bool) -> dict[str, str]:
        """InfiniBand's GIDs pass for link-local ones of RoCE v1, and are no matter of settings."""
        if set(self.kinds.values()) - {EMPTY_SLOT} == {f"{LINK_LOCAL}/v1"}:
            return {}
        # A container's addresses come and go with its job, so they say nothing of the host.
        own = (self.netdevs.get(0, ""), "vlan")
        of_host = [at for at in self.kinds if not self.netdevs.get(at) or self.netdevs[at].startswith(own)]
        best = _best([self.kinds[at] for at in of_host])
        is_known = best == _best(list(self.kinds.values())) and (is_whole or best == ADDRESS_KINDS[-1])
        return {"gids": GidTable(self.kinds, is_whole).text, "gid_address": best if is_known else ""}


def read_show_gids(text: str, command: str) -> HostReading | None:
    ports: dict[str, _GidSlots] = {}
    for adapter, number, index, gid, version, netdev in _ROW.findall(text):
        slots = ports.get(port := adapter_port(adapter, number)) or ports.setdefault(port, _GidSlots())
        slots.kinds[int(index)], slots.netdevs[int(index)] = _kind(gid, version), netdev
    if not ports:
        return None
    # Whole output ends with a count. Without it, a last port that has no address yet may have been cut.
    last = ports[next(reversed(ports))]
    is_cut = "n_gids_found" not in text and _best(list(last.kinds.values())) == LINK_LOCAL
    reading = _reading_of(ports, command, is_cut)
    # The first is the port's own, and later ones may be of its VLANs.
    reading.same_ports = [(port, slots.netdevs.get(0, "")) for port, slots in ports.items()]
    return reading


def read_devinfo(text: str, command: str) -> HostReading | None:
    ports: dict[str, _GidSlots] = {}
    adapter, number = "", "1"
    for own_adapter, own_number, index, gid, version in _DEVINFO.findall(text):
        adapter, number = own_adapter or adapter, own_number or ("1" if own_adapter else number)
        if adapter and index:
            ports.setdefault(adapter_port(adapter, number), _GidSlots()).kinds[int(index)] = _kind(gid, version)
    return _reading_of(ports, command) if ports else None


def read_port_folder(port: Path) -> dict[str, str]:
    """An empty slot reads as zeros."""
    try:
        names = os.listdir(folder := f"{port}/gids")  # noqa: PTH208  a table has up to 1,024, and paths are dear
    except OSError:
        return {}
    gids = {int(name): read_text(f"{folder}/{name}") for name in names if name.isdecimal()}
    slots, is_whole = _GidSlots(), gids.keys() >= {0, 1}
    for index, gid in gids.items():
        if not gid.strip("0:"):
            slots.kinds[index] = EMPTY_SLOT
        elif version := re.search("v([12])", read_text(f"{port}/gid_attrs/types/{index}")):
            slots.kinds[index] = _kind(gid, version[1])
            slots.netdevs[index] = read_text(f"{port}/gid_attrs/ndevs/{index}")
        else:
            is_whole = False
    return slots.settings(is_whole)


def _reading_of(ports: dict[str, _GidSlots], command: str, ends_early: bool = False) -> HostReading:
    reading, last = HostReading(), next(reversed(ports))
    for port, slots in ports.items():
        # Each address has its v2 entry after its v1 entry, so output that ends between them was cut.
        is_cut = port == last and (ends_early or slots.kinds[max(slots.kinds)].endswith("v1"))
        settings = slots.settings(not (is_cut or _FILTER.search(command)))
        reading.settings |= {(port, name): text for name, text in settings.items()}
    return reading


def _best(kinds: list[str]) -> str:
    return next((each for each in reversed(ADDRESS_KINDS) if any(kind.startswith(each) for kind in kinds)), "")


def _kind(gid: str, version: str) -> str:
    try:
        address = socket.inet_pton(socket.AF_INET6, gid)
    except (OSError, ValueError):
        return f"damaged/v{version}"
    if address.removeprefix(_LINK_LOCAL_PREFIX).strip(b"\0") == b"":
        return EMPTY_SLOT
    if address.startswith(_IPV4_PREFIX):
        return f"ipv4/v{version}"
    return f"{LINK_LOCAL if address.startswith(_LINK_LOCAL_PREFIX) else 'ipv6'}/v{version}"
