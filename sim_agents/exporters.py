"""What some exporters do to a reading before anybody scrapes it."""

import numpy as np

from collector.model.arrays import Bools, Cells, Floats
from sim_agents.network import Network
from sim_agents.optics import LINE_BITS_PER_GBPS
from sim_agents.physics import Interval

# Each average, and the count of bad bits behind it.
AVERAGED = {"pre_fec_ber": "raw_errors", "effective_ber": "effective_errors", "symbol_ber": "symbol_errors"}
_SHORTEST_WINDOW_S, _LONGEST_WINDOW_S = 3600.0, 3 * 86400.0


class Cache:
    """Each device is read once every `refresh_s`. A scrape between two readings gets the older one as new."""

    def __init__(self, network: Network, refresh_s: float, interval_s: float, rng: np.random.Generator) -> None:
        self._network, self._refresh_s, self._interval_s = network, refresh_s, interval_s
        self._due_in_s = rng.uniform(0, refresh_s, len(network.devices))
        self._empty = np.ones(len(network.devices), bool)
        self._kept: tuple[Cells, Bools] | None = None

    def next_reading(self) -> Floats:
        """How far into the coming interval each device is read, if it is."""
        return np.minimum(1, self._due_in_s / self._interval_s)

    def serve(self, values: Cells, present: Bools, powered_off: set[int]) -> tuple[Cells, Bools]:
        due = self._due_in_s <= self._interval_s
        self._due_in_s += due * self._refresh_s - self._interval_s
        if self._kept:
            old = ~(due | self._empty)[self._network.device]
            values[old], present[old] = self._kept[0][old], self._kept[1][old]
        self._kept = values, present
        self._empty[:] = False
        self._empty[list(powered_off)] = True
        return values, present


class Averages:
    """BERs over the time since a port's counters were cleared, to two digits."""

    def __init__(self, network: Network, interval_s: float, rng: np.random.Generator) -> None:
        self._interval_s = interval_s
        spans = rng.uniform(np.log(_SHORTEST_WINDOW_S), np.log(_LONGEST_WINDOW_S), len(network.devices))
        self._window_s = np.exp(spans)[network.device].round()
        self._bits = self._window_s * network.speed_gbps * LINE_BITS_PER_GBPS
        self._errors = {name: np.zeros(network.size) for name in AVERAGED}
        self._first = True

    def clear(self, ports: "Bools | slice") -> None:
        for totals in (self._window_s, self._bits, *self._errors.values()):
            totals[ports] = 0

    def read(self, interval: Interval, read_at: Floats) -> dict[str, Floats]:
        """`read_at` is how far into the interval each port is read."""
        line_bits = interval.rises["line_bits"]
        if self._first:
            # Since its last clear a link has been as it is at the start, be that healthy or not.
            self._errors["pre_fec_ber"] = self._bits * interval.rises["raw_errors"] / np.maximum(line_bits, 1)
            self._first = False
        bits = np.maximum(1, self._bits + line_bits * read_at)
        levels = {"ber_window_s": self._window_s + self._interval_s * read_at}
        for name, counter in AVERAGED.items():
            rise = interval.rises.get(counter, 0.0)
            average = _two_digits((self._errors[name] + rise * read_at) / bits)
            levels[name] = np.where(line_bits > 0, average, np.nan)
            self._errors[name] += rise
        self._bits += line_bits
        self._window_s += self._interval_s
        return levels


def _two_digits(ratio: Floats) -> Floats:
    unit = 10 ** (np.floor(np.log10(np.maximum(ratio, 1e-30))) - 1)
    return np.asarray(np.rint(ratio / unit) * unit)
