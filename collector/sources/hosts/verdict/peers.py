"""A port beside its like ports in the same input: what is normal for one module or link shows only there."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from statistics import median

import numpy as np

from collector.engine.analysis.comparison import FEWEST_ALIKE, majority, numbered
from collector.engine.analysis.like_adapters import compare_adapters, nominal_speeds
from collector.engine.limits import UNDER_LIKE_PORTS_DB
from collector.model.catalogue import Role
from collector.sources.common.readings import NO_LIGHT_DBM, PortReading
from collector.sources.hosts.verdict.findings import Findings, Verdict
from collector.topology.roles import role_from_names

_RARE_ONE_IN = 10
_MOST_COMPARED = 256  # a sample of a larger group says as much, and keeps a whole fabric quick


class Peers:
    def __init__(self, readings: Sequence[PortReading]) -> None:
        self._port_counts = Counter(reading.device for reading in readings)
        up = [reading for reading in readings if reading.values.get("oper_up", 1)]
        self._slow = self._compare_rates([each for each in up if "speed_gbps" in each.values])
        self._modules = _grouped(up, self._kind_of_module)
        counted = [reading for reading in readings if "link_downs" in reading.values]
        self._by_far_device = _grouped(counted, lambda each: each.neighbor and each.neighbor.device)
        self._by_owner = _grouped(counted, self._owner)

    def link_downs(self, reading: PortReading) -> list[float]:
        """Of the other ports that lead to the same device, which go down with each of its reboots; else of its own."""
        group = self._by_far_device.get(reading.neighbor.device, []) if reading.neighbor else []
        if len(group) < FEWEST_ALIKE:
            group = self._by_owner.get(self._owner(reading), [])
        return [other.values["link_downs"] for other in group if other is not reading]

    def check(self, reading: PortReading) -> Findings:
        if reading.values.get("oper_up", 1):
            yield from self._light(reading)
        if id(reading) in self._slow:
            yield self._slow[id(reading)]

    def _owner(self, reading: PortReading) -> str:
        """A device with few ports is an adapter, and its like are the other adapters."""
        return reading.device if self._port_counts[reading.device] >= FEWEST_ALIKE else ""

    def _kind_of_link(self, reading: PortReading) -> Hashable:
        return self._owner(reading), reading.values.get("infiniband"), reading.domain, reading.adapter_model

    def _kind_of_module(self, reading: PortReading) -> Hashable:
        return self._owner(reading), reading.module_model, reading.values.get("speed_gbps")

    def _light(self, reading: PortReading) -> Findings:
        group = self._modules[self._kind_of_module(reading)]
        for name, word in (("rx_power_dbm", "receive"), ("tx_power_dbm", "transmit")):
            power = reading.values.get(name, NO_LIGHT_DBM)
            if power <= NO_LIGHT_DBM:
                continue
            levels = (other.values.get(name, NO_LIGHT_DBM) for other in group if other is not reading)
            others = [level for level in levels if level > NO_LIGHT_DBM]
            if others and (gap := median(others) - power) >= UNDER_LIKE_PORTS_DB:
                yield Verdict.SUSPECT, f"{word} power is {power:g} dBm, {gap:.1f} dB under that of its like ports"

    def _compare_rates(self, links: list[PortReading]) -> dict[int, tuple[Verdict, str]]:
        """By the `id` of each link that is slower than its like. The same adapter of other hosts goes first."""
        rates = sorted(set(map(_rate_of, links)))
        rank_of = {rate: rank for rank, rate in enumerate(rates)}
        ranks, kinds = (
            np.array([rank_of[_rate_of(each)] for each in links], np.intp),
            numbered(map(self._kind_of_link, links)),
        )
        like, best = majority(ranks, kinds), np.zeros(len(links), np.intp)
        np.maximum.at(best, kinds, ranks)
        is_rare, (slow_adapters, judged, as_built) = like.is_rare(_RARE_ONE_IN), _compare_across_hosts(links)
        findings = {}
        for at, reading in enumerate(links):
            own = speed, lanes = _rate_of(reading)
            # One lane is what is left of a wider link.
            is_one_lane = lanes == 1 and bool(reading.values.get("infiniband")) and at not in as_built
            usual = rates[best[kinds[at]] if is_one_lane else like.usual[at]]
            runs = f"the link runs at {_in_words(own)}"
            if at in slow_adapters:
                findings[id(reading)] = (
                    Verdict.SUSPECT,
                    f"{runs}, and the same adapter of other hosts at {slow_adapters[at]:g} Gb/s",
                )
            elif speed < usual[0] and (is_one_lane or (like.alike[at] >= FEWEST_ALIKE and at not in judged)):
                compared = f"{runs}, and its like ports at {_in_words(usual)}"
                if (is_one_lane and usual[1] > 1) or is_rare[at]:
                    findings[id(reading)] = Verdict.SUSPECT, f"{compared}, which is a fault unless it was built so"
                else:
                    findings[id(reading)] = (
                        Verdict.OK,
                        f"{compared}; {like.sharing[at]} ports do, which suggests that they were built so",
                    )
        return findings


def _compare_across_hosts(links: list[PortReading]) -> tuple[dict[int, float], set[int], set[int]]:
    """By position: the speed due to each slow adapter, those that have like adapters, and those that match them."""
    positions, hosts, places = [], [], []
    for at, reading in enumerate(links):
        host, _, adapter = reading.device.partition(" ")  # as a tool's output is named where it covers several hosts
        name = adapter or reading.port
        if role_from_names(host, [name]) is Role.HOST and not name.isdigit():
            positions.append(at)
            hosts.append(host)
            places.append((adapter, reading.port, reading.values.get("infiniband"), reading.adapter_model))
    speed = nominal_speeds(np.array([links[at].values["speed_gbps"] for at in positions], float))
    found, ats = compare_adapters(numbered(hosts), numbered(places), speed), np.array(positions, np.intp)
    is_slow = ~np.isnan(found.expected)
    slow = dict(zip(ats[is_slow].tolist(), found.expected[is_slow].tolist(), strict=True))
    return slow, set(ats[found.is_judged].tolist()), set(ats[found.is_as_built].tolist())


def _rate_of(reading: PortReading) -> tuple[float, float]:
    return reading.values["speed_gbps"], reading.values.get("lanes", 0)


def _in_words(rate: tuple[float, float]) -> str:
    speed, lanes = rate
    return f"{speed:g} Gb/s" + (f" ({lanes:g}x)" if lanes else "")


def _grouped(readings: list[PortReading], key: Callable[[PortReading], Hashable]) -> dict[Hashable, list[PortReading]]:
    groups = defaultdict[Hashable, list[PortReading]](list)
    for reading in readings:
        groups[key(reading)].append(reading)
    for name, group in groups.items():
        groups[name] = group[:: -(-len(group) // _MOST_COMPARED)]
    return groups
