"""What the telemetry of a field trial shows of a fault, and so what may fairly be asked of an alert.

Nothing here looks for faults. It is told where one is, and asks only whether the reports there bear a mark of it.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from collector.model.arrays import Ints
from collector.model.catalogue import is_counter
from collector.model.samples import Report
from sim_agents.faults import Fault, Truth
from sim_agents.scenario import Scenario
from sim_agents.simulation import Simulation

_BIT_ERRORS = ("link_degrading", "bad_link")
_PAUSE_FRAMES_PER_PAUSED_S = 40_000
_TOLD_APART_BY_THE_FAR_END = {"dirty_connector", "damaged_fiber", "failing_transmitter"}


class _Change(NamedTuple):
    """Two readings of one port in a row, and the last from before the fault."""

    healthy: dict[str, float]
    before: dict[str, float]
    after: dict[str, float]
    seconds: float
    planned_gbps: float

    def level(self, name: str) -> float:
        return self.after.get(name, np.nan)

    def rise(self, *prefixes: str) -> float:
        """The greatest among the counters whose names start so."""
        names = [name for name in self.after if name.startswith(prefixes) and name in self.before]
        return max((self.after[name] - self.before[name] for name in names), default=0)

    def per_bit(self, *prefixes: str) -> float:
        return self.rise(*prefixes) / (self.planned_gbps * 1e9 * self.seconds)

    def grown(self, name: str) -> bool:
        return self.level(name) > 1.5 * self.healthy.get(name, np.inf)


def _bit_errors(change: _Change) -> bool:
    return (
        change.per_bit("fec_corrected") > 1e-6
        or change.rise("fec_uncorrectable", "crc_errors", "symbol_errors") >= 3
        or change.per_bit("effective_errors") > 1e-11
        or change.level("pre_fec_ber") > 3e-6
        or change.grown("pre_fec_ber")
        or (change.level("oper_up") == 1 and change.level("rx_power_dbm") < change.level("rx_power_low_dbm"))
    )


def _pauses(change: _Change, share: float = 0.15) -> bool:
    paused_s = max(change.rise("pfc_rx_pause_us", "pfc_tx_pause_us") / 1e6, change.rise("xmit_wait") * 4e-9)
    frames = change.rise("pfc_rx_frames", "pfc_tx_frames")
    return max(paused_s, frames / _PAUSE_FRAMES_PER_PAUSED_S) > share * change.seconds


def _is_down(change: _Change) -> bool:
    return change.level("oper_up") == 0


_MARKS: dict[str, Callable[[_Change], bool]] = {
    "bad_link": _bit_errors,
    "link_degrading": _bit_errors,
    "link_down": _is_down,
    "device_down": _is_down,
    "link_flapping": lambda change: change.rise("link_downs") > 0,
    "speed_mismatch": lambda change: change.level("speed_gbps") < change.planned_gbps,
    "pause_storm": _pauses,
    "pfc_deadlock": _pauses,
    "congestion": lambda change: 8 * change.per_bit("tx_bytes") > 0.85,
    "uplink_imbalance": lambda change: 8 * change.per_bit("tx_bytes") > 0.5,
    "ecn_ineffective": lambda change: change.rise("cnp_ignored") > 0 or _pauses(change, share=0.03),
    "lossless_drops": lambda change: change.rise("rx_discards") > change.seconds,
    "retransmissions": lambda change: change.rise("packet_seq_errors") > change.seconds,
    "overheating": lambda change: change.level("module_temp_c") >= change.level("module_temp_high_c"),
    "latency": lambda change: change.level("rtt_us") > change.healthy.get("rtt_us", np.inf) + 10,
    "counter_saturated": lambda change: change.level("symbol_errors") == 2**16 - 1,
}
# Their mark is not in the values: it is a device's silence, or the neighbour that it declares.
_SHOWN_BY_A_REPORTING_DEVICE = {"device_silent", "device_down", "miswired"}


class Trace:
    def __init__(self, fault: Fault, simulation: Simulation, scenario: Scenario) -> None:
        self._fault, self._simulation, self._scenario = fault, simulation, scenario
        self._witnesses = _witnesses(fault, simulation)
        self._healthy: dict[int, dict[str, float]] = {}
        self._last: dict[int, tuple[float, dict[str, float]]] = {}
        self.found = fault.kinds[0] in _SHOWN_BY_A_REPORTING_DEVICE and bool(simulation.reporting[fault.port])

    def watch(self, reports: Iterable[Report]) -> None:
        if self.found:
            return
        fault, network = self._fault, self._simulation.network
        latest = {report.declaration.device: report for report in reports}
        for port in self._witnesses.tolist():
            if (report := latest.get(network.ends[port].device)) is None:
                continue
            values = report.port_values(port - network.rows[network.device[port]].start)
            if values["oper_up"] and not any(value for name, value in values.items() if is_counter(name)):
                continue  # a stray read of zeros
            if self._simulation.now <= fault.onset:
                self._healthy[port] = values
            elif port in self._last:
                read_at, before = self._last[port]
                seconds = max(report.time - read_at, self._scenario.refresh_s or self._scenario.interval_s)
                change = _Change(self._healthy.get(port, {}), before, values, seconds, network.speed_gbps[port])
                self.found |= bool(_MARKS[fault.kinds[0]](change))
            self._last[port] = report.time, values

    def fair_truth(self) -> Truth:
        """The fault's truth, widened to all that a perfect reader of these reports might answer."""
        fault, scenario = self._fault, self._scenario
        network, reporting, truth = fault.network, self._simulation.reporting, fault.truth
        kinds, places, cause = truth.kinds, set(truth.places), truth.cause
        if kinds[0] in _BIT_ERRORS:
            if scenario.link_retry:
                kinds += _BIT_ERRORS  # retries save the frames, and the vendor's limits are not Ethernet's
            far_end_is_known = reporting[fault.peer] and scenario.topology != "none"
            if "optics" in scenario.without or (cause in _TOLD_APART_BY_THE_FAR_END and not far_end_is_known):
                cause = None
        if not reporting[fault.port]:
            places |= {network.ends[port] for port in self._witnesses}
            if kinds[0] == "device_down":
                kinds += ("link_down",)
            if not reporting[network.both_ends(fault.ports())].any():
                leaf = network.beside(fault.peer)
                places |= {network.ends[port] for port in leaf} | {(network.ends[fault.peer].device, None)}
                cause = None
        elif (
            kinds[0] == "device_down" and not reporting[np.setdiff1d(network.peer[fault.ports()], fault.ports())].any()
        ):
            kinds += ("device_silent",)  # nobody sees its links go down
        return replace(
            truth,
            kinds=tuple(dict.fromkeys(kinds)),
            places=frozenset(places),
            cause=cause,
            borderline=truth.borderline or not self.found,
        )


def _witnesses(fault: Fault, simulation: Simulation) -> Ints:
    """The ports that report, on the fault's cables or else one switch further on."""
    network = simulation.network
    ports = network.both_ends(fault.ports())
    if not simulation.reporting[ports].any():
        ports = network.peer[network.beside(fault.peer)]
    return ports[simulation.reporting[ports]]
