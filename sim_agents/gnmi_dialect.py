"""A simulated switch's report as gNMI leaves, in the dialects of Cumulus Linux and NVOS.

Written apart from the collector's profile, so that a mistake in one does not cancel a mistake in the other.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, TypeAlias

from collector.model.catalogue import CATALOGUE
from collector.model.samples import Port, Report

Element: TypeAlias = tuple[str, tuple[tuple[str, str], ...]]
LeafPath: TypeAlias = tuple[Element, ...]
Value: TypeAlias = int | float | str

_INTERFACE, _QOS, _MODULE, _LLDP, _PERFORMANCE = range(5)
_PRIORITY = "switch-priority[priority=#]/state/"
_CHANNEL = "transceiver/physical-channels/channel[index=#]/state/"
_THRESHOLD = "transceiver/thresholds/threshold[severity=WARNING]/state/"
# `#` stands for a priority, a lane or the top of a bin.
_CUMULUS = {
    "admin_up": (_INTERFACE, "state/admin-status"),
    "oper_up": (_INTERFACE, "state/oper-status"),
    "speed_gbps": (_INTERFACE, "ethernet/state/port-speed"),
    "fec": (_INTERFACE, "ethernet/state/fec-mode"),
    "rx_bytes": (_INTERFACE, "state/counters/in-octets"),
    "tx_bytes": (_INTERFACE, "state/counters/out-octets"),
    "rx_packets": (_INTERFACE, "state/counters/in-pkts"),
    "tx_packets": (_INTERFACE, "state/counters/out-pkts"),
    "rx_discards": (_INTERFACE, "state/counters/in-discards"),
    "tx_discards": (_INTERFACE, "state/counters/out-discards"),
    "link_downs": (_INTERFACE, "state/counters/carrier-down-transitions"),
    "link_transitions": (_INTERFACE, "state/counters/carrier-transitions"),
    "crc_errors": (_INTERFACE, "ethernet/state/counters/in-fcs-errors"),
    "symbol_errors": (_INTERFACE, "phy/state/symbol-errors"),
    "effective_errors": (_INTERFACE, "phy/state/effective-errors"),
    "fec_received_bits": (_INTERFACE, "phy/state/received-bits"),
    "fec_corrected_bits": (_INTERFACE, "phy/fec/state/corrected-bits"),
    "fec_corrected_bits_lane#": (_INTERFACE, "phy/channels/channel[id=#]/state/raw-errors"),
    "fec_corrected_symbols": (_INTERFACE, "phy/channels/channel[id=1]/fec/state/rs-fec-corrected-symbols"),
    "fec_corrected_codewords": (_INTERFACE, "ethernet/state/counters/fec-corrected-blocks"),
    "fec_uncorrectable_codewords": (_INTERFACE, "phy/fec/state/rs-fec-uncorrectable-blocks"),
    "fec_bin_#": (_INTERFACE, "phy/histograms/state/rs-num-corr-err[upper-boundary=#]/count"),
    "pre_fec_ber": (_INTERFACE, "ethernet/state/pre-fec-ber/instant"),
    "pfc_rx_frames_p#": (_QOS, _PRIORITY + "counters/in-pause-pkts"),
    "pfc_tx_frames_p#": (_QOS, _PRIORITY + "counters/out-pause-pkts"),
    "pfc_rx_pause_us_p#": (_QOS, _PRIORITY + "in-pause-duration"),
    "pfc_tx_pause_us_p#": (_QOS, _PRIORITY + "out-pause-duration"),
    "rx_discards_p#": (_QOS, _PRIORITY + "counters/in-discards"),
    "ecn_marked_packets": (_QOS, "output/queues/queue[name=3]/state/ecn-marked-pkts"),
    "pause_rx_frames": (_INTERFACE, "ethernet/state/counters/in-mac-pause-frames"),
    "pause_tx_frames": (_INTERFACE, "ethernet/state/counters/out-mac-pause-frames"),
    "rtt_us": (_PERFORMANCE, "measurements/measurement[traffic-class=3][protocol=roce]/state/latency/rtt"),
    "rx_power_dbm": (_MODULE, "transceiver/state/input-power/instant"),
    "tx_power_dbm": (_MODULE, "transceiver/state/output-power/instant"),
    "rx_power_dbm_lane#": (_MODULE, _CHANNEL + "input-power/instant"),
    "tx_power_dbm_lane#": (_MODULE, _CHANNEL + "output-power/instant"),
    "module_temp_c": (_MODULE, "state/temperature/instant"),
    "rx_power_low_dbm": (_MODULE, _THRESHOLD + "input-power-lower"),
    "tx_power_low_dbm": (_MODULE, _THRESHOLD + "output-power-lower"),
    "module_temp_high_c": (_MODULE, _THRESHOLD + "module-temperature-upper"),
}
_CUMULUS_5_13 = {
    name: (model, path.replace(_PRIORITY, "state/switch-priority[priority=#]/"))
    for name, (model, path) in _CUMULUS.items()
    if not path.startswith(("phy/", "measurements/")) and "_pause_us_" not in name
} | {
    "symbol_errors": (_INTERFACE, "ethernet/phy/state/symbol-errors"),
    "effective_errors": (_INTERFACE, "ethernet/phy/state/effective-errors"),
    "fec_received_bits": (_INTERFACE, "ethernet/phy/state/received-bits"),
    "fec_corrected_bits": (_INTERFACE, "ethernet/phy/state/corrected-bits"),
    "fec_corrected_bits_lane#": (_INTERFACE, "ethernet/phy/state/lane[lane=#]/raw-errors"),
    "fec_uncorrectable_codewords": (_INTERFACE, "ethernet/phy/state/rs-fec-uncorrectable-blocks"),
}
_NVOS = {name: place for name, place in _CUMULUS.items() if place[1].startswith(("state/", "transceiver/"))} | {
    "oper_up": (_INTERFACE, "infiniband/state/physical-port-state"),
    "subnet_active": (_INTERFACE, "infiniband/state/logical-port-state"),
    "speed_gbps": (_INTERFACE, "infiniband/state/speed"),
    "lanes": (_INTERFACE, "infiniband/state/width"),
    "link_downs": (_INTERFACE, "infiniband/state/counters/port/link-downed"),
    "xmit_wait_ticks": (_INTERFACE, "infiniband/state/counters/port/xmit-wait"),
    "crc_errors": (_INTERFACE, "state/counters/in-errors"),
    "link_retry": (_INTERFACE, "phy-diag/state/plr-rcv-codes"),
    "effective_errors": (_INTERFACE, "phy-diag/state/effective-errors"),
    "symbol_errors": (_INTERFACE, "phy-diag/state/symbol-errors"),
    "fec_received_bits": (_INTERFACE, "phy-diag/state/phy-received-bits"),
    "fec_corrected_bits_lane#": (_INTERFACE, "phy-diag/state/raw-errors-ch-#"),
    "fec_bin_#": (_INTERFACE, "phy-diag/state/rs-num-corr-err-bin#"),
}
_MODULE_NAME = (_INTERFACE, "state/transceiver")
_DESCRIPTION = (_INTERFACE, "state/description")
_SERIAL = (_MODULE, "transceiver/state/serial-no")
_MAKE = tuple(
    (_MODULE, path) for path in ("transceiver/state/vendor", "transceiver/state/vendor-part", "state/firmware-version")
)
_NEIGHBOR = (_LLDP, "neighbors/neighbor[id=1]/state/system-name")
_NEIGHBOR_PORT = (_LLDP, "neighbors/neighbor[id=1]/state/port-id")


class Leaf(NamedTuple):
    entry: LeafPath  # the port's or module's entry in one model
    path: LeafPath


@dataclass(frozen=True, eq=False)
class Dialect:
    places: Mapping[str, tuple[int, str]]
    spell: Callable[[str, float], Value]
    infiniband: bool = False

    def leaves_of(self, report: Report) -> tuple[list[Leaf], list[Value]]:
        """Values that the dialect has no leaf for, such as watchdog events, are left out."""
        leaves, values = list[Leaf](), list[Value]()
        for row, port in enumerate(report.declaration.ports):
            module, readings = f"transceiver{row + 1}", report.port_values(row)
            entries = _entries(port.name, module)
            for (model, text), words in self._texts(port, module, readings):
                leaves.append(Leaf(entries[model], _path(text)))
                values.append(words)
            if report.facts and (mtu := report.facts.settings.get((port.name, "mtu"))):
                leaves.append(Leaf(entries[_INTERFACE], _path("state/mtu")))
                values.append(int(mtu))
            for name, value in readings.items():
                if place := _place(self, name):
                    leaves.append(Leaf(entries[place[0]], place[1]))
                    values.append(self.spell(name, value))
        return leaves, values

    def has(self, path: LeafPath) -> bool:
        """Whether its models hold this path, whatever the keys."""
        places = [*self.places.values(), _MODULE_NAME, _DESCRIPTION, _SERIAL, *_MAKE, _NEIGHBOR, _NEIGHBOR_PORT]
        entries = _entries("", "")
        return any(
            all(
                name.rpartition(":")[2] in ("*", own) or ("#" in own and name.startswith(own.removesuffix("#")))
                for (name, _), (own, _) in zip(path, known, strict=False)
            )
            for known in (entries[model] + _path(text) for model, text in places)
            if len(path) <= len(known)
        )

    def _texts(self, port: Port, module: str, readings: dict[str, float]) -> Iterator[tuple[tuple[int, str], str]]:
        yield _MODULE_NAME, module
        if port.description:
            yield _DESCRIPTION, port.description
        if port.module_serial:
            yield _SERIAL, port.module_serial
        yield from ((place, text) for place, text in zip(_MAKE, port.make, strict=True) if text)
        if self.infiniband:
            is_active = readings.get("oper_up", 1) and readings.get("subnet_active", 1)
            yield _CUMULUS["oper_up"], "UP" if is_active else "DOWN"
        elif port.neighbor:
            yield _NEIGHBOR, port.neighbor.device
            yield _NEIGHBOR_PORT, port.neighbor.port


def _entries(port: str, module: str) -> list[LeafPath]:
    interface: LeafPath = (("interfaces", ()), ("interface", (("name", port),)))
    return [
        interface,
        (("qos", ()), ("interfaces", ()), ("interface", (("interface-id", port),))),
        (("components", ()), ("component", (("name", module),))),
        (("lldp", ()), *interface),
        (("performance", ()), *interface),
    ]


def _spell_ethernet(name: str, value: float) -> Value:
    match name:
        case "admin_up" | "oper_up":
            return "UP" if value else "DOWN"
        case "speed_gbps":
            return f"SPEED_{value:g}GB" if value else "SPEED_UNKNOWN"
        case "fec":
            return f"FEC_RS{value:g}" if value else "FEC_DISABLED"
    return value


def _spell_infiniband(name: str, value: float) -> Value:
    match name:
        case "oper_up":
            return "LINK_UP" if value else "POLLING"
        case "subnet_active":
            return "ACTIVE" if value else "INITIALIZE"
        case "speed_gbps":
            return f"{value:g}G"
        case "lanes":
            return f"{value:g}X"
        case "link_retry":
            return int(value) << 40  # a count of the codewords that came under retry
    return _spell_ethernet(name, value)


CUMULUS = Dialect(_CUMULUS, _spell_ethernet)
CUMULUS_5_13 = Dialect(_CUMULUS_5_13, _spell_ethernet)
NVOS = Dialect(_NVOS, _spell_infiniband, infiniband=True)


@cache
def _place(dialect: Dialect, name: str) -> tuple[int, LeafPath] | None:
    number = 0
    if bins := CATALOGUE[name].bins:
        name, number = "fec_bin_#", bins[1]
    elif name[-1].isdigit():
        name, number = name[:-1] + "#", int(name[-1]) + ("_lane" in name)  # channels count from 1
    if name not in dialect.places:
        return None
    group, text = dialect.places[name]
    return group, _path(text.replace("#", str(number)))


@cache
def _path(text: str) -> LeafPath:
    return tuple((part.partition("[")[0], tuple(re.findall(r"\[(.+?)=(.+?)\]", part))) for part in text.split("/"))
