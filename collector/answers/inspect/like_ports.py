"""A saved reading has no past and no plan, so the like ports in the same input stand in for them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import median, median_high

import numpy as np

from collector.engine.analysis.comparison import FEWEST_ALIKE, majority, numbered
from collector.engine.analysis.fault import Grade, Proof, grouped
from collector.engine.analysis.like_adapters import compare_adapters, nominal_speeds
from collector.engine.limits import ORDINARY_LINK_DOWNS, UNDER_LIKE_PORTS_DB
from collector.model.catalogue import Domain, Role
from collector.model.samples import Endpoint
from collector.sources.common.readings import NO_LIGHT_DBM, PortReading
from collector.topology.roles import role_from_names

_RARE_ONE_IN = 10
_MOST_CABLED_PORTS = 4  # of one adapter; one with more shows a port for each plane, and others that carry nothing
_Ports = dict[int, PortReading]  # by position in the input


def compare_like_ports(readings: Sequence[PortReading]) -> Iterator[Proof]:
    owners = _owners(readings)
    up = {port: each for port, each in enumerate(readings) if each.values.get("oper_up", 1)}
    for alike in grouped(up, lambda port: (owners[port], up[port].module_model, up[port].values.get("speed_gbps"))):
        yield from _dim({port: up[port] for port in alike})
    yield from _slow({port: each for port, each in up.items() if "speed_gbps" in each.values}, owners)


def usual_link_downs(readings: Sequence[PortReading]) -> list[float]:
    """Of the other ports that lead to the same device, which go down with each of its reboots; else of its own."""
    counted = [port for port, each in enumerate(readings) if "link_downs" in each.values]
    by_far_device = grouped(counted, lambda port: far.device if (far := readings[port].neighbor) else port)
    usual: dict[int, float] = {}
    for alike in grouped(counted, _owners(readings).__getitem__) + by_far_device:
        if len(alike) >= FEWEST_ALIKE:
            others = sorted(readings[port].values["link_downs"] for port in alike)[:-1]
            # Where most ports have many, the upper quartile: their switches may have been up for different times.
            middle, upper = median_high(others), others[len(others) * 3 // 4]
            usual |= dict.fromkeys(alike, middle if middle <= ORDINARY_LINK_DOWNS else upper)
    return [usual.get(port, 0) for port in range(len(readings))]


def unused_ports(readings: Sequence[PortReading], places: Sequence[Endpoint]) -> dict[int, str]:
    """The ports that are down wherever their like is, on hosts that have other links; and those words."""
    is_up: dict[Endpoint, bool] = {}
    for reading, place in zip(readings, places, strict=False):
        if "oper_up" in reading.values and reading.domain is not Domain.SCALE_UP and _is_of_an_adapter(place):
            is_up[place] = is_up.get(place, False) or bool(reading.values["oper_up"])
    linked = {place.device for place, up in is_up.items() if up}
    adapters = Counter((device, port.partition("/")[0]) for device, port in is_up)
    planes = [place for place in is_up if adapters[place.device, place.port.partition("/")[0]] > _MOST_CABLED_PORTS]
    why: dict[Endpoint, str] = {}
    for alike in grouped((place for place in is_up if place.device in linked), lambda place: place.port):
        if len(alike) >= FEWEST_ALIKE and not any(map(is_up.__getitem__, alike)):
            why |= dict.fromkeys(alike, "the link is down on every host, so it is not in use, or its switch is down")
    for alike in grouped(
        (place for place in planes if place.device in linked), lambda each: each.port.partition("/")[2]
    ):
        if len(alike) > 1 and not any(map(is_up.__getitem__, alike)):
            why |= dict.fromkeys(alike, "this port is down on every adapter, as those between an adapter's planes are")
    return {port: why[place] for port, place in enumerate(places) if place in why}


def _is_of_an_adapter(place: Endpoint) -> bool:
    return role_from_names("", [place.port]) is Role.HOST


def _owners(readings: Sequence[PortReading]) -> list[str]:
    """A device with few ports is an adapter, and its like are the other adapters."""
    ports = Counter(each.device for each in readings)
    return [each.device if ports[each.device] >= FEWEST_ALIKE else "" for each in readings]


def _dim(alike: _Ports) -> Iterator[Proof]:
    for name, word in (("rx_power_dbm", "receive"), ("tx_power_dbm", "transmit")):
        lit = {port: each.values[name] for port, each in alike.items() if each.values.get(name, -np.inf) > NO_LIGHT_DBM}
        usual = median(sorted(lit.values())[1:] or [-np.inf])
        for port, power in lit.items():
            if (gap := usual - power) >= UNDER_LIKE_PORTS_DB:
                yield Proof(
                    port, Grade.SUSPECT, f"{word} power is {power:g} dBm, {gap:.1f} dB under that of its like ports"
                )


def _slow(links: _Ports, owners: list[str]) -> Iterator[Proof]:
    """The same adapter of other hosts goes first."""
    due, judged, as_built = _compare_across_hosts(links)
    speeds = np.array([each.values["speed_gbps"] for each in links.values()], float)
    kinds = numbered(
        (owners[port], each.values.get("infiniband"), each.domain, each.adapter_model) for port, each in links.items()
    )
    like, fastest = majority(speeds, kinds), np.zeros(len(links))
    np.maximum.at(fastest, kinds, speeds)
    is_rare = like.is_rare(_RARE_ONE_IN)
    for at, (port, reading) in enumerate(links.items()):
        lanes = reading.values.get("lanes")
        # One lane is what is left of a wider link.
        is_one_lane = lanes == 1 and bool(reading.values.get("infiniband")) and port not in as_built
        usual = fastest[kinds[at]] if is_one_lane else like.usual[at]
        runs = f"the link runs at {speeds[at]:g} Gb/s" + (f" ({lanes:g}x)" if lanes else "")
        if port in due:
            yield Proof(port, Grade.SUSPECT, f"{runs}, and the same adapter of other hosts at {due[port]:g} Gb/s")
        elif speeds[at] < usual and (is_one_lane or (like.alike[at] >= FEWEST_ALIKE and port not in judged)):
            compared = f"{runs}, and its like ports at {usual:g} Gb/s"
            if is_one_lane or is_rare[at]:
                yield Proof(port, Grade.SUSPECT, f"{compared}, which is a fault unless it was built so")
            else:
                yield Proof(
                    port, Grade.OK, f"{compared}; {like.sharing[at]} ports do, so they were most likely built so"
                )


def _compare_across_hosts(links: _Ports) -> tuple[dict[int, float], set[int], set[int]]:
    """The speed due to each slow adapter, those that have like adapters, and those that match them."""
    positions, hosts, places = [], [], []
    for port, reading in links.items():
        host, _, adapter = reading.device.partition(" ")  # as a tool's output is named where it covers several hosts
        name = adapter or reading.port
        if role_from_names(host, [name]) is Role.HOST and not name.isdigit():
            positions.append(port)
            hosts.append(host)
            places.append((adapter, reading.port, reading.values.get("infiniband"), reading.adapter_model))
    speed = nominal_speeds(np.array([links[port].values["speed_gbps"] for port in positions], float))
    found, ports = compare_adapters(numbered(hosts), numbered(places), speed), np.array(positions, np.intp)
    is_slow = ~np.isnan(found.expected)
    slow = dict(zip(ports[is_slow].tolist(), found.expected[is_slow].tolist(), strict=True))
    return slow, set(ports[found.is_judged].tolist()), set(ports[found.is_as_built].tolist())
