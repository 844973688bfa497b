"""Addresses, routes, source rules and ARP settings, as `ip` and `sysctl` print them."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from collector.model.roce_values import LINK_LOCAL, OFF
from collector.parsing.json_output import json_documents
from collector.sources.common.host_reading import HostReading
from collector.sources.common.readings import items, members

ARP_SETTINGS = ("arp_ignore", "arp_filter", "rp_filter")
# Interfaces that are no Ethernet port. IP over InfiniBand has an MTU and addresses that RDMA does not use.
_NO_PORT = re.compile(
    r"(?:lo|default)$|ib[0-9psoP]|br[0-9_-]|docker|veth|virbr|vnet|cali|cni|cilium|lxc|flannel|kube|nodelocal|ovs|tap"
    r"|tun|wg[0-9]|tailscale|vxlan|genev|dummy|ifb|vlan|vrf|usb|idrac|.*[./]"
)
_NAME = r"[A-Za-z][\w.-]{0,14}"
_IPV4 = r"[0-9]{1,3}(?:\.[0-9]{1,3}){3}"
_FLAGS = r"<[A-Z_,0-9-]{0,200}>"
_LONG_HEADING = re.compile(rf"(?m)^[ \t]*+[0-9]{{1,7}}: ({_NAME})(?:@([\w.-]{{1,15}}))?(?:: ({_FLAGS})|(?= +inet6? ))")
_IFCONFIG_HEADING = re.compile(rf"(?m)^({_NAME}): flags=[0-9]{{1,6}}({_FLAGS}) +mtu ([0-9]{{1,6}})")
_BRIEF = re.compile(rf"(?m)^[ \t]*+({_NAME})(?:@([\w.-]{{1,15}}))?[ \t]++(UP|DOWN|UNKNOWN|LOWERLAYERDOWN)\b(.*)")
_BRIEF_REST = re.compile(
    rf"(?:\s++(?:[0-9a-f:.]++/[0-9]++|metric [0-9]++|peer))*+\s*+|\s++[0-9a-f:]*+\s*+({_FLAGS})\s*+"
)
_RULE = re.compile(r"(?m)^[ \t]*+[0-9]{1,10}:[ \t]++from (\S+)(.*)")
_ROUTE = re.compile(rf"(?m)^[ \t]*+(default|nexthop|{_IPV4}(?:/[0-9]{{1,2}})?) ((?:via|dev|nhid) .*)")
_SYSCTL = re.compile(
    rf"(?m)^[ \t]*+net[./]ipv4[./]conf[./]([\w/-]{{1,15}})[./]({'|'.join(ARP_SETTINGS)}) *+= *+([0-9])\b"
)
_MOST_ADDRESSES = 6


@dataclass(slots=True)
class _Interface:
    name: str
    parent: str = ""
    master: str = ""  # its bond, bridge or VRF
    mtu: str = ""
    is_down: bool = False
    is_ethernet: bool = True
    addresses: list[str] = field(default_factory=list)


def read_interfaces(text: str, command: str) -> HostReading | None:
    """`ip addr` and `ip link`: long, on one line, brief or as JSON. And `ifconfig`."""
    found = [*_in_long_form(text), *_in_brief_form(text), *_in_json(text), *_in_ifconfig(text)]
    if not found:
        return None
    interfaces: dict[str, _Interface] = {}
    for each in found:
        if (first := interfaces.setdefault(each.name, each)) is not each:
            first.addresses += each.addresses
            first.mtu, first.master = first.mtu or each.mtu, first.master or each.master
    # Only a listing of IPv4 addresses shows that a port has none.
    lists_ipv4 = any("." in address for each in found for address in each.addresses) and "|" not in command
    parents, reading = {each.parent for each in found}, HostReading()
    for each in interfaces.values():
        if not each.is_ethernet or _NO_PORT.match(each.name) or (each.parent and not each.parent.startswith("if")):
            continue
        ipv4 = list(dict.fromkeys(address for address in each.addresses if "." in address))
        settings = {"mtu": each.mtu, "netdev_master": each.master}
        if not each.is_down:
            settings["addresses"] = " ".join(ipv4[:_MOST_ADDRESSES])
            if lists_ipv4 and not each.master and each.name not in parents:
                is_routed = any(not address.startswith("fe80") for address in each.addresses)
                settings["gid_address"] = "ipv4" if ipv4 else "ipv6" if is_routed else LINK_LOCAL
        reading.settings |= {(each.name, name): value for name, value in settings.items() if value}
    return reading


def read_rules(text: str, command: str) -> HostReading | None:
    """`source_rules` lists the addresses and interfaces that have a routing table of their own."""
    rules = [(source, _words(rest), "l3mdev" in rest) for source, rest in _RULE.findall(text)]
    for rule in _json_entries(text, "priority", "src"):
        source = f"{rule['src']}/{rule['srclen']}" if "srclen" in rule else str(rule["src"])
        rules.append((source, {"oif": str(rule.get("oif", "")), "lookup": str(rule.get("table"))}, "l3mdev" in rule))
    if not rules:
        return None
    # Without the kernel's own last rules the listing was cut or filtered. IPv6 has no table named default.
    if not any(words.get("lookup") in ("default", "253") for _, words, _ in rules) or "|" in command:
        return HostReading()
    own = [rule for rule in rules if rule[1].get("lookup") not in ("local", "main", "default", "253", "254", "255")]
    selected = ("vrf" if is_vrf else words.get("oif") if source == "all" else source for source, words, is_vrf in own)
    return HostReading(settings={("", "source_rules"): " ".join(sorted(set(filter(None, selected)))) or OFF})


def read_routes(text: str, command: str) -> HostReading | None:
    routes = [{"dst": target, **_words(rest)} for target, rest in _ROUTE.findall(text)]
    for route in _json_entries(text, "dst", "flags"):
        for hop in map(members, items(route.get("nexthops")) or [route]):
            known = {"via": hop.get("gateway") or hop.get("via"), "dev": hop.get("dev"), "src": route.get("prefsrc")}
            known |= {"dst": route["dst"], "proto": route.get("protocol"), "table": route.get("table")}
            known["linkdown"] = "linkdown" in items(hop.get("flags"))
            routes.append({key: str(value) for key, value in known.items() if value})
    if not routes:
        return None
    is_main_table = not re.search(r"\||\b(?:get|vrf|table (?!main|all))", command)
    routes = [each for each in routes if each.get("table", "main") == "main" and ":" not in each["dst"]]
    with_gateway = {each.get("dev") for each in routes if "via" in each}
    addresses: dict[str, list[str]] = {}
    for each in routes if is_main_table else ():
        is_own_subnet = each.get("proto") == "kernel" and "src" in each and "/" in each["dst"]
        if is_own_subnet and "linkdown" not in each and not _NO_PORT.match(each.get("dev", "lo")):
            addresses.setdefault(each["dev"], []).append(f"{each['src']}/{each['dst'].partition('/')[2]}")
    reading = HostReading()
    for netdev, own in addresses.items():
        reading.settings[netdev, "addresses"] = " ".join(own[:_MOST_ADDRESSES])
        reading.settings[netdev, "gateway_route"] = "present" if netdev in with_gateway else OFF
    return reading


def read_sysctl(text: str, _command: str = "") -> HostReading | None:
    return arp_reading(found) if (found := _SYSCTL.findall(text)) else None


def arp_reading(values: Iterable[tuple[str, str, str]]) -> HostReading:
    """From triples of an interface or `all`, a setting and its value."""
    return HostReading(
        settings={
            ("", f"all_{name}") if netdev == "all" else (netdev, name): value
            for netdev, name, value in values
            if not _NO_PORT.match(netdev)
        }
    )


def _words(text: str) -> dict[str, str]:
    """Each word with the one after it."""
    words = text.split()[:64]
    return dict(zip(words, [*words[1:], ""], strict=False))


def _json_entries(text: str, *keys: str) -> Iterator[Mapping[str, object]]:
    for document in json_documents(text) if all(f'"{key}"' in text for key in keys) else ():
        yield from (entry for entry in map(members, items(document)) if entry.keys() >= set(keys))


def _in_long_form(text: str) -> Iterator[_Interface]:
    _, *parts = _LONG_HEADING.split(text)
    for name, parent, flags, rest in zip(*(parts[at::4] for at in range(4)), strict=True):
        words = _words(rest.partition("\n")[0])
        yield _Interface(
            name,
            parent or "",
            words.get("master", ""),
            words.get("mtu", ""),
            bool(flags) and "LOWER_UP" not in flags,
            not re.search(r"\blink/(?!ether)", rest),
            re.findall(r"\binet6? ([0-9a-f:.]{2,45}/[0-9]{1,3})", rest),
        )


def _in_ifconfig(text: str) -> Iterator[_Interface]:
    _, *parts = _IFCONFIG_HEADING.split(text)
    for name, flags, mtu, rest in zip(*(parts[at::4] for at in range(4)), strict=True):
        yield _Interface(name, mtu=mtu, is_down="RUNNING" not in flags, is_ethernet="(InfiniBand)" not in rest)


def _in_brief_form(text: str) -> Iterator[_Interface]:
    for name, parent, state, rest in _BRIEF.findall(text):
        if _BRIEF_REST.fullmatch(rest):
            addresses = [word for word in rest.split() if "/" in word]
            yield _Interface(name, parent, is_down="DOWN" in state, addresses=addresses)


def _in_json(text: str) -> Iterator[_Interface]:
    for entry in _json_entries(text, "ifname", "operstate"):
        infos = [each for each in map(members, items(entry.get("addr_info"))) if each.keys() >= {"local", "prefixlen"}]
        name, parent, master, mtu = (str(entry.get(key) or "") for key in ("ifname", "link", "master", "mtu"))
        yield _Interface(
            name,
            parent,
            master,
            mtu,
            is_down="DOWN" in str(entry["operstate"]),
            is_ethernet=entry.get("link_type", "ether") == "ether",
            addresses=[f"{each['local']}/{each['prefixlen']}" for each in infos],
        )
