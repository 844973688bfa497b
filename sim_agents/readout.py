"""What the devices report of what happened, with the flaws of real counters."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from collector.model.arrays import Bools, Cells, Floats
from collector.model.catalogue import CATALOGUE, FEC_BINS, is_counter
from collector.model.samples import Column, Declaration, Make, Port, Report
from sim_agents.clocks import Clocks
from sim_agents.conditions import LANES, Conditions
from sim_agents.exporters import AVERAGED, Averages, Cache
from sim_agents.network import Network
from sim_agents.optics import RS272
from sim_agents.physics import Interval
from sim_agents.quirks import Quirks

_LANES = [f"fec_corrected_bits_lane{lane}" for lane in range(LANES)]
_OPTICS = [
    "rx_power_dbm",
    "tx_power_dbm",
    "module_temp_c",
    "rx_power_low_dbm",
    "tx_power_low_dbm",
    "module_temp_high_c",
]
_GAPS = ["out_of_sequence", "packet_seq_errors"]
_TRANSPORT = ["cnp_sent", "cnp_handled", "cnp_ignored", *_GAPS]
_LINK_RETRY = ["infiniband", "link_retry", "subnet_active", "lanes", "medium", "effective_errors"]
_NVLINK = ["nvlink_replays", "nvlink_recoveries"]
_LOST_OR_REPEATED = 0.003  # of the reports, each
_CLEAR_EVERY_S = _ZERO_READ_EVERY_S = 8 * 3600.0  # per device


_MAKES = (Make("SIMULATED", "SIM-DR4", "1.0"), Make("SIMULATED", "SIM-DR4", "1.1"), Make("SIMULATED", "SIM-FR4", "2.0"))


class Readout:
    def __init__(
        self,
        network: Network,
        rng: np.random.Generator,
        interval_s: float,
        priority: int,
        without: Collection[str],
        nuisances: bool,
        quirks: Quirks,
        quirk_rng: np.random.Generator,
    ) -> None:
        self._network, self._rng, self._interval_s, self._nuisances = network, rng, interval_s, nuisances
        self._states_adapters = quirks.states_settings
        self._knows_its_place = quirks.topology != "none"
        self.reporting = network.on_devices(quirks.reporting)
        readable = _readable(network, priority, without, quirks)
        self.column_names = sorted(readable, key=lambda name: not is_counter(name))
        self._counters = [name for name in self.column_names if is_counter(name)]
        self._readable = np.array([readable[name] for name in self.column_names]).T
        columns = [_column(name, network.fabric.infiniband) for name in self.column_names]
        self._tops = np.array([2**column.width - 1 for column in columns[: len(self._counters)]], np.uint64)
        self._kept = [np.flatnonzero(self._readable[rows].any(axis=0)) for rows in network.rows]
        self._neighbors: dict[int, int] = {}
        self._powered_off: set[int] = set()
        self._declarations = [
            Declaration(
                device.name,
                self._ports(index),
                tuple(columns[kept] for kept in self._kept[index]),
                interval_s,
                network.fabric.name,
                self._boot_id(),
                device.role if self._knows_its_place else None,
                device.rack or "" if self._knows_its_place else "",
            )
            for index, device in enumerate(network.devices)
        ]
        count = len(network.devices)
        self._totals: Cells = np.zeros((network.size, len(self._counters)), np.uint64)
        self._read_at = np.ones(count)  # how far into an interval each device samples
        skew_s = np.zeros(count)
        self._just_lost = np.zeros(count, bool)
        if nuisances:
            self._age()
            self._read_at = rng.uniform(0.05, 1, count)
            skew_s = rng.normal(0, 0.05, count)
            skew_s[rng.choice(count, 2, replace=False)] = 3600, -47
        self.clocks = Clocks(skew_s, quirks.clocks, quirk_rng)
        self._averages = Averages(network, interval_s, quirk_rng) if quirks.ber_since_clear else None
        self._cache = Cache(network, quirks.refresh_s, interval_s, quirk_rng) if quirks.refresh_s else None
        if self._cache:
            self._read_at[:] = 1  # a report then bears the time of the scrape, whenever it was read

    def read(self, interval: Interval, now: Conditions, end: float) -> list[Report]:
        network = self._network
        self._follow_changes(now)
        read_at = (self._cache.next_reading() if self._cache else self._read_at)[network.device]
        gauges = interval.levels | (self._averages.read(interval, read_at) if self._averages else {})
        gauges |= _adapter_states(interval, now) if self._states_adapters else {}
        values = np.empty(self._readable.shape, np.uint64)
        counters, levels = values[:, : len(self._counters)], values.view(np.float64)[:, len(self._counters) :]
        levels[:] = np.array([gauges[name] for name in self.column_names[len(self._counters) :]]).T
        present = self._readable.copy()
        present[:, len(self._counters) :] &= ~np.isnan(levels)
        levels[np.isnan(levels)] = 0
        if now.hosts.vanished:
            present[list(now.hosts.vanished)] &= np.isin(self.column_names, ("oper_up", "adapter_missing"))
        nothing = np.zeros(network.size)
        rises = np.array([interval.rises.get(name, nothing) for name in self._counters]).T
        counters[:] = self._totals + np.ceil(rises * read_at[:, None]).astype(np.uint64)
        self._totals += rises.astype(np.uint64)
        if network.fabric.infiniband:
            np.minimum(counters, self._tops, out=counters)
            np.minimum(self._totals, self._tops, out=self._totals)
        copies = self._mishaps(counters)
        if self._cache:
            values, present = self._cache.serve(values, present, now.powered_off)
        reports = []
        for device, rows in enumerate(network.rows):
            if device in now.silent or device in now.powered_off or not self.reporting[rows.start]:
                continue
            kept = self._kept[device]
            read = present[rows].take(kept, axis=1)
            time = end - (1 - float(self._read_at[device])) * self._interval_s
            offset = self.clocks.offset(device, time)
            time += float(self.clocks.skew_s[device])
            matrix = values[rows].take(kept, axis=1)
            report = Report(self._declarations[device], time, matrix, None if read.all() else read, clock_offset=offset)
            reports += [report] * copies[device]
        return reports

    def _age(self) -> None:
        """Counters have been running since long before anybody watched, through errors that are long over."""
        for index, name in enumerate(self._counters):
            top = int(self._tops[index])
            busy = name.endswith(("bytes", "packets", "bits", "bin_0", "bin_1")) or "pfc" in name or "lane" in name
            most = 2**63 + 2**60 if name.endswith("bytes") else 10**11 if busy else min(200, top // 8)
            totals = self._rng.integers(most, size=self._network.size, dtype=np.uint64)
            self._totals[:, index] = totals * (self._network.cabled & (busy | (self._rng.random(len(totals)) < 0.1)))

    def _mishaps(self, counters: Cells) -> list[int]:
        """Clear or misread a few counters. Returns how often each device's report arrives."""
        network = self._network
        if not self._nuisances:
            return [1] * len(network.devices)
        clear, misread, lose, repeat = self._rng.random((4, len(network.devices)))
        for device in np.flatnonzero(clear < self._interval_s / _CLEAR_EVERY_S):
            rows = network.rows[device]
            self._clear_averages(rows)
            self._totals[rows] -= counters[rows]
            counters[rows] = 0
        for device in np.flatnonzero(misread < self._interval_s / _ZERO_READ_EVERY_S):
            counters[self._rng.integers(network.rows[device].start, network.rows[device].stop)] = 0
        # Several in a row would be an outage, which is a fault.
        self._just_lost = (lose < _LOST_OR_REPEATED) & ~self._just_lost
        return list(np.where(self._just_lost, 0, 1 + (repeat < _LOST_OR_REPEATED)).tolist())

    def _follow_changes(self, now: Conditions) -> None:
        network = self._network
        self._totals[now.cleared] = 0
        self._clear_averages(now.cleared)
        if now.stuck_at_top.any():
            column = self._counters.index("symbol_errors")
            self._totals[now.stuck_at_top, column] = self._tops[column]
        for device in self._powered_off - now.powered_off:
            self._totals[network.rows[device]] = 0
            self._clear_averages(network.rows[device])
            self._declarations[device] = replace(self._declarations[device], boot_id=self._boot_id())
        moved = {port for port, _ in self._neighbors.items() ^ now.neighbors.items()}
        self._powered_off, self._neighbors = now.powered_off, now.neighbors
        for device in {int(network.device[port]) for port in moved}:
            self._declarations[device] = replace(self._declarations[device], ports=self._ports(device))

    def _clear_averages(self, ports: "Bools | slice") -> None:
        if self._averages:
            self._averages.clear(ports)

    def _ports(self, device: int) -> tuple[Port, ...]:
        network, rows = self._network, self._network.rows[device]
        sees_neighbor = network.cabled & self._knows_its_place
        return tuple(
            Port(
                network.ends[port].port,
                network.ends[self._neighbors.get(port, network.peer[port])] if sees_neighbor[port] else None,
                f"SIM{network.module[port]:07}" if network.optical[port] else "",
                domain=network.domains[port],
            ).with_make(_MAKES[network.module[port] % len(_MAKES)] if network.optical[port] else Make())
            for port in range(rows.start, rows.stop)
        )

    def _boot_id(self) -> str:
        return self._rng.bytes(8).hex()


def _adapter_states(interval: Interval, now: Conditions) -> dict[str, Floats]:
    """A link that waits for a subnet manager is up, though it carries nothing."""
    up, missing = interval.levels["oper_up"].copy(), np.full(len(now.up), np.nan)
    up[list(now.hosts.awaiting_manager)] = missing[list(now.hosts.vanished)] = 1
    active = np.where(up, now.up, np.nan)
    return {"oper_up": up, "subnet_active": active, "infiniband": np.ones(len(up)), "adapter_missing": missing}


def _column(name: str, infiniband: bool) -> Column:
    # InfiniBand's extended counters have 64 bits for waiting; 32 would fill in seconds of a stall.
    bits = CATALOGUE[name].infiniband_bits if infiniband and name != "xmit_wait_ticks" else 0
    return Column(name, bits or 64 * is_counter(name), saturates=bits > 0)


def _readable(network: Network, priority: int, without: Collection[str], quirks: Quirks) -> dict[str, Bools]:
    """The ports that report each name."""
    everywhere, scale_out = np.ones(network.size, bool), ~network.nvlink
    switches = network.on_switch & scale_out
    pause_time = [f"pfc_{way}_pause_us_p{priority}" for way in ("rx", "tx")]
    histogram = [f"fec_bin_{bad}" for bad in FEC_BINS]
    state = ["admin_up", "oper_up", "speed_gbps", "fec", "link_downs"]
    traffic = ["rx_bytes", "tx_bytes", "rx_packets", "tx_packets"]
    errors = ["crc_errors", "fec_corrected_bits", "fec_corrected_codewords", "fec_uncorrectable_codewords"]
    groups = [
        ([*state, *traffic, *errors, *histogram], everywhere),
        (["rx_discards", "tx_discards", "rtt_us", *_OPTICS], scale_out),
        (_LANES, scale_out & (network.speed_gbps == 400)),
        (_NVLINK, network.nvlink),
    ]
    if network.fabric.infiniband:
        groups.append((["symbol_errors", "xmit_wait_ticks"], everywhere))
    else:
        groups += [
            ([f"pfc_rx_frames_p{priority}", f"pfc_tx_frames_p{priority}", *pause_time], scale_out),
            (["ecn_marked_packets", "pfc_watchdog_events", f"rx_discards_p{priority}"], switches),
            (_TRANSPORT, network.is_nic),
        ]
    if quirks.retransmissions:
        groups.append(([*_GAPS, "ack_timeouts", "retransmissions"], network.is_nic))
    if quirks.states_settings:
        groups.append((["pcie_corrected_errors", "pcie_uncorrected_errors", "adapter_missing"], network.is_nic))
        groups.append((["infiniband", "subnet_active"], everywhere & network.fabric.infiniband))
    if quirks.link_retry:
        groups.append((_LINK_RETRY, everywhere))
    if quirks.ber_since_clear:
        groups.append(([*(AVERAGED if quirks.link_retry else ["pre_fec_ber"]), "ber_window_s"], everywhere))
    optional = {
        "pause_time": pause_time,
        "histogram": histogram,
        "corrected_bits": ["fec_corrected_bits", *_LANES],
        "optics": _OPTICS,
        "priority_discards": [f"rx_discards_p{priority}"],
    }
    left_out = {name for group in without for name in optional[group]}
    if quirks.link_retry:
        left_out |= {"fec_uncorrectable_codewords", *histogram[RS272.correctable + 1 :]}
    if quirks.ber_since_clear:
        left_out |= {"effective_errors", *(name for names, _ in groups for name in names if name.startswith("fec_"))}
    return {name: ports for names, ports in groups for name in names if ports.any() and name not in left_out}
