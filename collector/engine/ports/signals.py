"""From one layout's matrix to signals that mean the same on every device."""

from functools import reduce

import numpy as np

from collector.engine.ports import fec
from collector.engine.ports.batch import Batch
from collector.engine.ports.counters import Rises
from collector.engine.ports.counts import Counts, first_known, highest, total
from collector.engine.ports.error_ratios import LOSSES, retries_of
from collector.engine.ports.flow_control import read_flow_control
from collector.engine.ports.layout import Layout
from collector.engine.ports.signal_names import RETRANSMISSIONS, RISES
from collector.engine.ports.state import LIVE, PLANNED_GBPS
from collector.model.arrays import Bools, Cells, Floats, Ints
from collector.model.catalogue import CATALOGUE, FEC_BINS, LANES, Fec, Nature

# Counters whose saturation blinds a detector. A port's `saturated` signal has one bit for each.
WATCHED_FOR_SATURATION = (
    "link_downs",
    "symbol_errors",
    "crc_errors",
    "rx_discards",
    "tx_discards",
    "xmit_wait_ticks",
    "rx_bytes",
    "tx_bytes",
    "fec_corrected_bits",
    "fec_corrected_codewords",
    "fec_uncorrectable_codewords",
)
_RATES = {
    "fec_uncorrectable_codewords": "uncorrectable_rate",
    "pfc_watchdog_events": "watchdog_rate",
    "cnp_ignored": "cnp_ignored_rate",
    "nvlink_replays": "replay_rate",
    "ack_timeouts": "timeout_rate",
    "xmit_wait_ticks": "wait_rate",
}
# Outside these, a value is a floor or a placeholder: -40 dBm is "no light", and -1 "no figure".
_MEASURABLE = {"ratio": (0.0, 0.5), "dBm": (-39.9, 30.0), "celsius": (-60.0, 200.0), "microseconds": (1e-3, 1e9)}
_MEASURABLE |= {"Gb/s": (1e-3, 1e5), "flag": (0.0, 1.0), "code": (0.0, 1000.0), "seconds": (0.0, 1e10)}
_NO_ERRORS = 1e-30
HELD_STATES = {name: LIVE.column(name, np.float32) for name, entry in CATALOGUE.items() if entry.nature is Nature.STATE}
_LIGHT_BY_LANE = {name: [f"{name}_lane{lane}" for lane in LANES] for name in ("rx_power_dbm", "tx_power_dbm")}


def read_levels(samples: Batch, ports: slice, layout: Layout, values: Cells, present: Bools | None) -> None:
    """States and gauges."""
    reals, levels = values.view(np.float64), {}
    for name, index in layout.others.items():
        low, high = _MEASURABLE[CATALOGUE[name].unit]
        value = reals[:, index]
        usable = (value >= low) & (value <= high)
        # 15E-255 and its kin mean "no errors". Every live link has raw errors, so there they mean "no signal".
        if name == "pre_fec_ber":
            usable &= (value == 0) | (value > _NO_ERRORS)
        elif name in ("effective_ber", "symbol_ber"):
            value = np.where(value > _NO_ERRORS, value, 0)
        levels[name] = np.where(usable if present is None else usable & present[:, index], value, np.nan)
    for name, of_lanes in _LIGHT_BY_LANE.items():
        if lanes := [levels.pop(lane) for lane in of_lanes if lane in levels]:
            levels[name] = reduce(np.fmin, lanes, levels.get(name, lanes[0]))
    for name, level in levels.items():
        samples.fill(name, ports, level)


def hold_states(samples: Batch) -> None:
    """A state that was sent once stays true. Speed falls back on the plan, and the FEC code on speed and lanes."""
    for name, held in HELD_STATES.items():
        if held in samples.state or name in samples:
            samples[name] = samples.latest(held, samples[name])
    samples["trained_gbps"] = samples["speed_gbps"]
    samples["speed_gbps"] = first_known(samples["speed_gbps"], samples.recall(PLANNED_GBPS))
    samples["fec"] = first_known(samples["fec"], samples.derive(fec.implied_code, "speed_gbps", "lanes"))


class RiseReader(Counts):
    """Fills in the signals that come from counters."""

    def __init__(self, samples: Batch, ports: slice, layout: Layout, rises: Rises) -> None:
        if rises.rebased.any():
            # After a clear, the small FEC counts may not have fallen, and alone they would pass for a very clean link.
            cleared = np.flatnonzero(rises.rebased[:, layout.fec_indexes].any(axis=1))
            rises.amount[np.ix_(cleared, layout.fec_indexes)] = np.nan
        super().__init__(samples, ports, layout, rises)
        self._code = samples["fec"][ports]

    def read(self) -> None:
        for name in RISES:
            self.put(name, self.amount(name))
        for name, signal in _RATES.items():
            self.put(signal, self.rate(name))
        self._read_losses()
        # One lost packet shows in several of these, so they are not added up.
        self.put("retransmit_rate", highest(*map(self.rate, RETRANSMISSIONS)))
        self._read_fec()
        self._read_traffic()
        read_flow_control(self)
        self._read_saturation()

    def _read_losses(self) -> None:
        rates = {name: self.rate(name) for name in LOSSES}
        if (codewords := rates["fec_uncorrectable_codewords"]) is not None:
            # A link that retries sends such a codeword again, and loses nothing by it.
            rates["fec_uncorrectable_codewords"] = np.where(retries_of(self.samples)[self.ports], np.nan, codewords)
        rate = highest(*rates.values())
        if rate is not None and self.rises.saturated.any():
            # The counter that is stuck is the one that saw the errors, so the calm of the others shows nothing.
            columns = [self.layout.counters[name] for name in LOSSES if name in self.layout.counters]
            rate = np.where(self.rises.saturated[:, columns].any(axis=1) & (rate == 0), np.nan, rate)
        self.put("error_rate", rate)

    def _read_fec(self) -> None:
        bit_rate = fec.line_rate(self.speed, self._code)
        if (received := self.rate("fec_received_bits")) is not None:
            # Some drivers count only the bits of frames under this name, and an idle link would then look noisy.
            bit_rate = np.where((received > bit_rate / 2) | (np.isnan(bit_rate) & (received > 0)), received, bit_rate)
        lanes = [self.rate(f"fec_corrected_bits_lane{lane}") for lane in LANES]
        by_lane, by_bin = total(*lanes), None
        if by_lane is not None:
            self.put("lane_errors", np.stack([by_lane * np.nan if lane is None else lane for lane in lanes], axis=1))
        if len(indexes := self.layout.bin_indexes):
            by_bin, counted = self._read_histogram(indexes)
            bit_rate = first_known(bit_rate, counted)
        errors = [self.rate("fec_corrected_bits"), by_lane, self.rate("fec_corrected_symbols"), by_bin]
        estimates: list[Floats] = [rate / bit_rate for rate in errors if rate is not None]
        if (codewords := self.rate("fec_corrected_codewords")) is not None:
            estimates.append(fec.ber_from_codewords(codewords, bit_rate, self._code))
        if np.count_nonzero(self._code == Fec.NONE):
            # The counts by lane are left out: they are of raw errors, which a link without FEC has too.
            self.put("correction_rate", highest(codewords, *(rate for rate in errors if rate is not by_lane)))
        if estimates:
            # Best first. A platform that lacks a counter may report it as 0, so a zero yields to the next one.
            best = reduce(lambda better, worse: np.where(better > 0, better, np.fmax(better, worse)), estimates)
            self.put("counted_ber", best)
        if (effective := self.rate("effective_errors")) is not None:
            self.put("counted_effective_ber", effective / bit_rate)
        self.put("bit_rate", bit_rate)

    def _read_histogram(self, indexes: Ints) -> tuple[Floats, Floats]:
        """Returns the bad symbols and the bits that it shows, per second."""
        rates, seconds = self.rates[indexes], np.broadcast_to(self.rises.seconds, self.rises.amount.shape).T
        if (unknown := np.isnan(rates)).any():
            rates = np.where(unknown & ~unknown.all(axis=0), 0, rates)
            window_s = np.where(unknown, 0, seconds[indexes]).max(axis=0)
        else:
            window_s = seconds[indexes[0]]
        binned = self.layout.bin_map.T @ rates
        self.put("histogram", (binned * window_s).T)
        self.put("histogram_s", window_s)
        bits = np.where(binned[0] > 0, binned.sum(axis=0) * fec.codeword_bits(self._code), np.nan)
        return np.arange(len(FEC_BINS), dtype=np.float64) @ binned, bits

    def _read_traffic(self) -> None:
        for way in ("rx", "tx"):
            if (rate := self.rate(f"{way}_bytes")) is not None:
                self.put(f"{way}_utilization", np.minimum(rate * 8e-9 / self.speed, 1))
        if (marks := self.rate("ecn_marked_packets")) is not None:
            packets, octets = self.rate("tx_packets"), self.rate("tx_bytes")
            if packets is None and octets is not None:
                packets = octets / 4096  # RoCE's largest payload
            if packets is not None:
                self.put("ecn_share", np.minimum(marks / np.maximum(packets, 1), 1))

    def _read_saturation(self) -> None:
        watched = {bit: self.layout.counters.get(name) for bit, name in enumerate(WATCHED_FOR_SATURATION)}
        if indexes := {bit: index for bit, index in watched.items() if index is not None}:
            columns = list(indexes.values())
            bits = np.where(np.isnan(self.amounts[columns]).all(axis=0), np.nan, 0)
            if self.rises.saturated.any():
                stuck = self.rises.saturated[:, columns] @ (2.0 ** np.array(list(indexes)))
                bits = np.where(stuck > 0, stuck, bits)
            self.put("saturated", bits)
