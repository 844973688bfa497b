"""A simulated switch's report as gNMI leaves, in the dialect of Cumulus Linux.

Written apart from the collector's profile, so that a mistake in one does not cancel a mistake in the other.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple, TypeAlias

from collector.model.catalogue import CATALOGUE
from collector.model.samples import Port, Report

Element: TypeAlias = tuple[str, tuple[tuple[str, str], ...]]
LeafPath: TypeAlias = tuple[Element, ...]
Value: TypeAlias = int | float | str

_INTERFACE, _QOS, _MODULE, _LLDP = range(4)
_PRIORITY = "switch-priority[priority=#]/state/"
_CHANNEL = "transceiver/physical-channels/channel[index=#]/state/"
_THRESHOLD = "transceiver/thresholds/threshold[severity=WARNING]/state/"
# `#` stands for a priority, a lane or the top of a bin.
_LEAVES = {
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
    "rx_power_dbm": (_MODULE, "transceiver/state/input-power/instant"),
    "tx_power_dbm": (_MODULE, "transceiver/state/output-power/instant"),
    "rx_power_dbm_lane#": (_MODULE, _CHANNEL + "input-power/instant"),
    "tx_power_dbm_lane#": (_MODULE, _CHANNEL + "output-power/instant"),
    "module_temp_c": (_MODULE, "state/temperature/instant"),
    "rx_power_low_dbm": (_MODULE, _THRESHOLD + "input-power-lower"),
    "tx_power_low_dbm": (_MODULE, _THRESHOLD + "output-power-lower"),
    "module_temp_high_c": (_MODULE, _THRESHOLD + "module-temperature-upper"),
}


class Leaf(NamedTuple):
    entry: LeafPath  # the port's or module's entry in one model
    path: LeafPath


def leaves_of(report: Report) -> tuple[list[Leaf], list[Value]]:
    """Values that the dialect has no leaf for, such as watchdog events, are left out."""
    leaves, values = list[Leaf](), list[Value]()
    for row, port in enumerate(report.declaration.ports):
        module = f"transceiver{row + 1}"
        entries: list[LeafPath] = [
            (("interfaces", ()), ("interface", (("name", port.name),))),
            (("qos", ()), ("interfaces", ()), ("interface", (("interface-id", port.name),))),
            (("components", ()), ("component", (("name", module),))),
            (("lldp", ()), ("interfaces", ()), ("interface", (("name", port.name),))),
        ]
        for model, text, words in _texts(port, module):
            leaves.append(Leaf(entries[model], _path(text)))
            values.append(words)
        for name, value in report.port_values(row).items():
            if place := _place(name):
                leaves.append(Leaf(entries[place[0]], place[1]))
                values.append(_spell(name, value))
    return leaves, values


def _texts(port: Port, module: str) -> Iterator[tuple[int, str, str]]:
    yield _INTERFACE, "state/transceiver", module
    if port.description:
        yield _INTERFACE, "state/description", port.description
    if port.module_serial:
        yield _MODULE, "transceiver/state/serial-no", port.module_serial
    if port.neighbor:
        yield _LLDP, "neighbors/neighbor[id=1]/state/system-name", port.neighbor.device
        yield _LLDP, "neighbors/neighbor[id=1]/state/port-id", port.neighbor.port


def _spell(name: str, value: float) -> Value:
    match name:
        case "admin_up" | "oper_up":
            return "UP" if value else "DOWN"
        case "speed_gbps":
            return f"SPEED_{value:g}GB" if value else "SPEED_UNKNOWN"
        case "fec":
            return f"FEC_RS{value:g}" if value else "FEC_DISABLED"
    return value


@cache
def _place(name: str) -> tuple[int, LeafPath] | None:
    number = 0
    if bins := CATALOGUE[name].bins:
        name, number = "fec_bin_#", bins[1]
    elif name[-1].isdigit():
        name, number = name[:-1] + "#", int(name[-1]) + ("_lane" in name)  # channels count from 1
    if name not in _LEAVES:
        return None
    group, text = _LEAVES[name]
    return group, _path(text.replace("#", str(number)))


@cache
def _path(text: str) -> LeafPath:
    return tuple((part.partition("[")[0], tuple(re.findall(r"\[(.+?)=(.+?)\]", part))) for part in text.split("/"))
