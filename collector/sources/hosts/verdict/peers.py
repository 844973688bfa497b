"""A port beside its like ports in the same input: what is normal for one module or link shows only there."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from statistics import median

from collector.sources.hosts.reading import NO_LIGHT_DBM, Reading
from collector.sources.hosts.verdict.findings import Findings, Verdict

# Fibre lengths and far transmitters make healthy ports differ by a few dB.
_DIM_DB = 4.0
_FEWEST_ALIKE = 3
_MOST_COMPARED = 256  # a sample of a larger group says as much, and keeps a whole fabric quick


class Peers:
    def __init__(self, readings: Sequence[Reading]) -> None:
        self._port_counts = Counter(reading.device for reading in readings)
        up = [reading for reading in readings if reading.values.get("oper_up", 1)]
        self._links = _grouped([each for each in up if "speed_gbps" in each.values], self._kind_of_link)
        self._modules = _grouped(up, self._kind_of_module)
        counted = [reading for reading in readings if "link_downs" in reading.values]
        self._by_far_device = _grouped(counted, lambda each: each.neighbor and each.neighbor.device)
        self._by_owner = _grouped(counted, self._owner)

    def link_downs(self, reading: Reading) -> list[float]:
        """Of the other ports that lead to the same device, which go down with each of its reboots; else of its own."""
        group = self._by_far_device.get(reading.neighbor.device, []) if reading.neighbor else []
        if len(group) < _FEWEST_ALIKE:
            group = self._by_owner.get(self._owner(reading), [])
        return [other.values["link_downs"] for other in group if other is not reading]

    def check(self, reading: Reading) -> Findings:
        if reading.values.get("oper_up", 1):
            yield from self._light(reading)
            yield from self._rate(reading)

    def _owner(self, reading: Reading) -> str:
        """A device with few ports is an adapter, and its like are the other adapters."""
        return reading.device if self._port_counts[reading.device] >= _FEWEST_ALIKE else ""

    def _kind_of_link(self, reading: Reading) -> Hashable:
        return self._owner(reading), reading.values.get("infiniband"), reading.domain, reading.adapter_model

    def _kind_of_module(self, reading: Reading) -> Hashable:
        return self._owner(reading), reading.module_model, reading.values.get("speed_gbps")

    def _light(self, reading: Reading) -> Findings:
        group = self._modules[self._kind_of_module(reading)]
        for name, word in (("rx_power_dbm", "receive"), ("tx_power_dbm", "transmit")):
            power = reading.values.get(name, NO_LIGHT_DBM)
            if power <= NO_LIGHT_DBM:
                continue
            levels = (other.values.get(name, NO_LIGHT_DBM) for other in group if other is not reading)
            others = [level for level in levels if level > NO_LIGHT_DBM]
            if others and (gap := median(others) - power) >= _DIM_DB:
                yield Verdict.SUSPECT, f"{word} power is {power:g} dBm, {gap:.1f} dB under that of its like ports"

    def _rate(self, reading: Reading) -> Findings:
        if "speed_gbps" not in reading.values:
            return
        own = speed, lanes = _rate_of(reading)
        rates = Counter(map(_rate_of, self._links[self._kind_of_link(reading)]))
        usual = max(rates, key=lambda rate: (rates[rate], rate))
        is_one_lane = lanes == 1 and bool(reading.values.get("infiniband"))  # what is left of a wider link
        if is_one_lane:
            usual = max(rates)
        if speed >= usual[0] or not (is_one_lane or rates.total() >= _FEWEST_ALIKE):
            return
        compared = f"the link runs at {_in_words(own)}, and its like ports at {_in_words(usual)}"
        if (is_one_lane and usual[1] > 1) or rates[own] <= max(1, rates.total() / 10):
            yield Verdict.SUSPECT, f"{compared}, which is a fault unless it was built so"
        else:
            yield Verdict.OK, f"{compared}; {rates[own]} ports do, which suggests that they were built so"


def _rate_of(reading: Reading) -> tuple[float, float]:
    return reading.values["speed_gbps"], reading.values.get("lanes", 0)


def _in_words(rate: tuple[float, float]) -> str:
    speed, lanes = rate
    return f"{speed:g} Gb/s" + (f" ({lanes:g}x)" if lanes else "")


def _grouped(readings: list[Reading], key: Callable[[Reading], Hashable]) -> dict[Hashable, list[Reading]]:
    groups = defaultdict[Hashable, list[Reading]](list)
    for reading in readings:
        groups[key(reading)].append(reading)
    for name, group in groups.items():
        groups[name] = group[:: -(-len(group) // _MOST_COMPARED)]
    return groups
