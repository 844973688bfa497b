"""GID tables, as `show_gids`, `ibv_devinfo -v` and sysfs give them."""

import re
from ipaddress import IPv6Address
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


def read_show_gids(text: str, command: str) -> HostReading | None:
    tables: dict[str, dict[int, str]] = {}
    netdevs: dict[str, str] = {}
    for adapter, number, index, gid, version, netdev in _ROW.findall(text):
        port = adapter_port(adapter, number)
        tables.setdefault(port, {})[int(index)] = _kind(gid, version)
        # The first is the port's own, and later ones may be of its VLANs.
        netdevs.setdefault(port, netdev if index == "0" else "")
    if not tables:
        return None
    reading = _reading_of(tables, command)
    reading.same_ports = [(port, netdevs[port]) for port in tables]
    return reading


def read_devinfo(text: str, command: str) -> HostReading | None:
    tables: dict[str, dict[int, str]] = {}
    adapter, number = "", "1"
    for own_adapter, own_number, index, gid, version in _DEVINFO.findall(text):
        adapter, number = own_adapter or adapter, own_number or ("1" if own_adapter else number)
        if adapter and index:
            tables.setdefault(adapter_port(adapter, number), {})[int(index)] = _kind(gid, version)
    return _reading_of(tables, command) if tables else None


def read_port_folder(port: Path) -> dict[str, str]:
    """An empty slot reads as zeros."""
    slots = {int(file.name): read_text(file) for file in port.glob("gids/*") if file.name.isdecimal()}
    kinds, is_whole = {}, slots.keys() >= {0, 1}
    for index, gid in slots.items():
        if not gid.strip("0:"):
            kinds[index] = EMPTY_SLOT
        elif version := re.search("v([12])", read_text(f"{port}/gid_attrs/types/{index}")):
            kinds[index] = _kind(gid, version[1])
        else:
            is_whole = False
    return _settings(GidTable(kinds, is_whole))


def _reading_of(tables: dict[str, dict[int, str]], command: str) -> HostReading:
    reading, last = HostReading(), next(reversed(tables))
    for port, kinds in tables.items():
        # Each address has its v2 entry after its v1 entry, so output that ends between them was cut.
        is_cut = port == last and kinds[max(kinds)].endswith("v1")
        table = GidTable(kinds, not (is_cut or _FILTER.search(command)))
        reading.settings |= {(port, name): text for name, text in _settings(table).items()}
    return reading


def _settings(table: GidTable) -> dict[str, str]:
    """InfiniBand's GIDs pass for link-local ones of RoCE v1, and are no matter of settings."""
    if set(table.kinds.values()) - {EMPTY_SLOT} == {f"{LINK_LOCAL}/v1"}:
        return {}
    addresses = {kind.partition("/")[0] for kind in table.kinds.values()}
    best = next((kind for kind in reversed(ADDRESS_KINDS) if kind in addresses), "")
    return {"gids": table.text, "gid_address": best if table.is_whole or best == ADDRESS_KINDS[-1] else ""}


def _kind(gid: str, version: str) -> str:
    try:
        address = IPv6Address(gid)
    except ValueError:
        return f"damaged/v{version}"
    if not int(address) & (2**64 - 1) and (address.is_unspecified or address.is_link_local):
        return EMPTY_SLOT
    return f"{'ipv4' if address.ipv4_mapped else LINK_LOCAL if address.is_link_local else 'ipv6'}/v{version}"
