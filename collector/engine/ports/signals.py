"""From one layout's matrix to signals that mean the same on every device."""

from functools import reduce

import numpy as np

from collector.engine.ports import fec
from collector.engine.ports.batch import Batch
from collector.engine.ports.counters import Rises
from collector.engine.ports.layout import Layout
from collector.engine.ports.signal_names import RISES
from collector.model.arrays import Bools, Cells, Floats, Ints
from collector.model.catalogue import CATALOGUE, FEC_BINS, LANES, PRIORITIES, Nature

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
    "xmit_wait_ticks": "wait_rate",
}
POST_FEC_ERRORS = ("fec_uncorrectable_codewords", "crc_errors", "symbol_errors", "nvlink_recoveries")
# Outside these, a value is a floor or a placeholder: -40 dBm is "no light", and -1 "no figure".
_MEASURABLE = {"ratio": (0.0, 0.5), "dBm": (-39.9, 30.0), "celsius": (-60.0, 200.0), "microseconds": (1e-3, 1e9)}
_MEASURABLE |= {"Gb/s": (1e-3, 1e5), "flag": (0.0, 1.0), "code": (0.0, 1000.0), "seconds": (0.0, 1e10)}
_LONGEST_PAUSE_BITS = 65_535 * 512


def read_levels(samples: Batch, ports: slice, layout: Layout, values: Cells, present: Bools | None) -> None:
    """States and gauges."""
    reals, levels = values.view(np.float64), {}
    for name, index in layout.others.items():
        low, high = _MEASURABLE[CATALOGUE[name].unit]
        value = reals[:, index]
        usable = (value >= low) & (value <= high)
        if name == "pre_fec_ber":
            usable &= (value == 0) | (value > 1e-30)  # 15E-255 and its kin
        levels[name] = np.where(usable if present is None else usable & present[:, index], value, np.nan)
    for name in ("rx_power_dbm", "tx_power_dbm"):
        if lanes := [levels.pop(f"{name}_lane{lane}") for lane in LANES if f"{name}_lane{lane}" in levels]:
            levels[name] = reduce(np.fmin, lanes, levels.get(name, lanes[0]))
    for name, level in levels.items():
        samples.fill(name, ports, level)


def hold_states(samples: Batch) -> None:
    """A state that was sent once stays true. Speed falls back on the plan, and the FEC code on the speed."""
    for name in _STATES:
        if name in samples or name in samples.state:
            samples[name] = samples.latest(name, samples[name], np.float32)
    samples["trained_gbps"] = samples["speed_gbps"]
    samples["speed_gbps"] = _first_known(samples["speed_gbps"], samples.recall("planned_gbps", np.float32))
    samples["fec"] = _first_known(samples["fec"], fec.implied_code(samples["speed_gbps"]))


_STATES = [name for name, entry in CATALOGUE.items() if entry.nature is Nature.STATE]


class RiseReader:
    """Fills in the signals that come from counters."""

    def __init__(self, samples: Batch, ports: slice, layout: Layout, rises: Rises) -> None:
        self._samples, self._ports, self._layout, self._rises = samples, ports, layout, rises
        if rises.rebased.any():
            # After a clear, the small FEC counts may not have fallen, and alone they would pass for a very clean link.
            cleared = np.flatnonzero(rises.rebased[:, layout.fec_indexes].any(axis=1))
            rises.amount[np.ix_(cleared, layout.fec_indexes)] = np.nan
        self._amounts = np.ascontiguousarray(rises.amount.T)
        self._rates = self._amounts / rises.seconds.T
        self._speed, self._code = samples["speed_gbps"][ports], samples["fec"][ports]
        self._pfc_priorities: list[int] = []

    def read(self) -> None:
        for name in RISES:
            self._put(name, self._amount(name))
        for name, signal in _RATES.items():
            self._put(signal, self._rate(name))
        self._put("error_rate", self._highest(*map(self._rate, POST_FEC_ERRORS)))
        self._read_fec()
        self._read_traffic()
        self._read_pauses()
        self._read_discards()
        self._read_saturation()

    def _amount(self, name: str) -> Floats | None:
        index = self._layout.counters.get(name)
        return None if index is None else self._amounts[index]

    def _rate(self, name: str) -> Floats | None:
        index = self._layout.counters.get(name)
        return None if index is None else self._rates[index]

    def _put(self, name: str, values: Floats | None) -> None:
        if values is not None:
            self._samples.fill(name, self._ports, values)

    @staticmethod
    def _highest(*signals: Floats | None) -> Floats | None:
        known = [signal for signal in signals if signal is not None]
        return reduce(np.fmax, known) if known else None

    @staticmethod
    def _total(*signals: Floats | None) -> Floats | None:
        known = [signal for signal in signals if signal is not None]
        return reduce(lambda one, other: _first_known(one + other, np.fmax(one, other)), known) if known else None

    def _read_fec(self) -> None:
        bit_rate = fec.line_rate(self._speed, self._code)
        if (received := self._rate("fec_received_bits")) is not None:
            # Some drivers count only the bits of frames under this name, and an idle link would then look noisy.
            bit_rate = np.where((received > bit_rate / 2) | (np.isnan(bit_rate) & (received > 0)), received, bit_rate)
        lanes = [self._rate(f"fec_corrected_bits_lane{lane}") for lane in LANES]
        by_lane, by_bin = self._total(*lanes), None
        if by_lane is not None:
            self._put("lane_errors", np.stack([by_lane * np.nan if lane is None else lane for lane in lanes], axis=1))
        if len(indexes := self._layout.bin_indexes):
            by_bin, counted = self._read_histogram(indexes)
            bit_rate = _first_known(bit_rate, counted)
        errors = [self._rate("fec_corrected_bits"), by_lane, self._rate("fec_corrected_symbols"), by_bin]
        estimates: list[Floats] = [rate / bit_rate for rate in errors if rate is not None]
        if (codewords := self._rate("fec_corrected_codewords")) is not None:
            estimates.append(fec.ber_from_codewords(codewords, bit_rate, self._code))
        if estimates:
            # Best first. A platform that lacks a counter may report it as 0, so a zero yields to the next one.
            best = reduce(lambda better, worse: np.where(better > 0, better, np.fmax(better, worse)), estimates)
            self._put("counted_ber", best)
        self._put("bit_rate", bit_rate)

    def _read_histogram(self, indexes: Ints) -> tuple[Floats, Floats]:
        """Returns the bad symbols and the bits that it shows, per second."""
        rates, seconds = self._rates[indexes], np.broadcast_to(self._rises.seconds, self._rises.amount.shape).T
        if (unknown := np.isnan(rates)).any():
            rates = np.where(unknown & ~unknown.all(axis=0), 0, rates)
            window_s = np.where(unknown, 0, seconds[indexes]).max(axis=0)
        else:
            window_s = seconds[indexes[0]]
        binned = self._layout.bin_map.T @ rates
        self._put("histogram", (binned * window_s).T)
        self._put("histogram_s", window_s)
        bits = np.where(binned[0] > 0, binned.sum(axis=0) * fec.codeword_bits(self._code), np.nan)
        return np.arange(len(FEC_BINS), dtype=np.float64) @ binned, bits

    def _read_traffic(self) -> None:
        for way in ("rx", "tx"):
            if (rate := self._rate(f"{way}_bytes")) is not None:
                self._put(f"{way}_utilization", np.minimum(rate * 8e-9 / self._speed, 1))
        if (marks := self._rate("ecn_marked_packets")) is not None:
            packets, octets = self._rate("tx_packets"), self._rate("tx_bytes")
            if packets is None and octets is not None:
                packets = octets / 4096  # RoCE's largest payload
            if packets is not None:
                self._put("ecn_share", np.minimum(marks / np.maximum(packets, 1), 1))

    def _read_pauses(self) -> None:
        longest_s = _LONGEST_PAUSE_BITS / (self._speed * 1e9)
        worst, priority = np.zeros(len(self._speed)), np.full(len(self._speed), np.nan)
        for way, signal in (("rx", "paused"), ("tx", "pausing")):
            timed: list[Floats] = []
            framed: list[Floats] = []
            for each in PRIORITIES:
                time, frames = self._rate(f"pfc_{way}_pause_us_p{each}"), self._rate(f"pfc_{way}_frames_p{each}")
                if time is None and frames is None:
                    continue
                time = worst * np.nan if time is None else time * 1e-6
                frames = worst * np.nan if frames is None else frames * longest_s
                timed.append(time)
                framed.append(np.where(np.isnan(time), frames, np.nan))
                share = _first_known(time, frames)
                priority, worst = np.where(share > worst, each, priority), np.fmax(worst, share)
                if each not in self._pfc_priorities:
                    self._pfc_priorities.append(each)
            if timed:
                self._put(f"{signal}_timed", np.minimum(reduce(np.fmax, timed), 1))
                self._put(f"{signal}_framed", np.minimum(reduce(np.fmax, framed), 1))
        if self._pfc_priorities:
            self._put("pause_priority", priority)

    def _read_discards(self) -> None:
        """Discards on lossless priorities; all of them where the device does not count by priority."""
        for reader, signal in ((self._amount, "discards"), (self._rate, "discard_rate")):
            totals = []
            for way in ("rx", "tx"):
                total = reader(f"{way}_discards")
                by_priority = {each: reader(f"{way}_discards_p{each}") for each in PRIORITIES}
                lossless = self._total(*(by_priority.pop(each) for each in self._pfc_priorities))
                if total is not None and (lossy := self._total(*by_priority.values())) is not None:
                    total = np.maximum(total - np.nan_to_num(lossy), 0)
                totals.append(
                    total if lossless is None else lossless if total is None else _first_known(lossless, total)
                )
            self._put(signal, self._total(*totals))

    def _read_saturation(self) -> None:
        watched = {bit: self._layout.counters.get(name) for bit, name in enumerate(WATCHED_FOR_SATURATION)}
        if indexes := {bit: index for bit, index in watched.items() if index is not None}:
            columns = list(indexes.values())
            bits = np.where(np.isnan(self._amounts[columns]).all(axis=0), np.nan, 0)
            if self._rises.saturated.any():
                stuck = self._rises.saturated[:, columns] @ (2.0 ** np.array(list(indexes)))
                bits = np.where(stuck > 0, stuck, bits)
            self._put("saturated", bits)


def _first_known(preferred: Floats, fallback: Floats) -> Floats:
    return np.where(np.isnan(preferred), fallback, preferred)
