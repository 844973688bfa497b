"""The roll-up that each port is in the middle of.

One ends on the quarter hour, at a gap, and early when its link changes. So a healthy port costs 96 rows a day, and yet
a fault's onset and its repair stand at their true times, with no reading of the one counted against the other.
"""

import numpy as np

from collector.model.arrays import Bools, Floats, Ints
from collector.model.history import ROLL_UP, ROLL_UP_S, Records, records
from collector.model.slots import grown
from collector.model.updates import SIGNAL, is_watched_for_errors
from collector.store.history.directory import Directory

_BER_CHANGE, _LEAST_BER = 10.0, 1e-10  # under that BER a sample has few errors, and chance decides
_LIGHT_CHANGE_DB = 1.5
_MOST_EARLY_ENDS = 16  # a quarter hour
_LEAST_WEIGHT_S = 2.0**-10  # of a sample that has none before it

# Sums over time, then extremes. Light is negated, so that the worst of each is its highest.
_SECONDS, _WATCHED, _UP, _ERRORS_WATCHED, _LOAD_KNOWN, _LOAD = range(6)
_BER, _EFFECTIVE_BER, _RX_DIMNESS, _TX_DIMNESS, _TEMPERATURE, _PEAK_LOAD = range(6, 12)
_SUMS, _EXTREMES, _FIGURES = slice(0, 6), slice(6, 12), 12


class RollUps:
    def __init__(self, directory: Directory) -> None:
        self._directory = directory
        self._figures = np.zeros((0, _FIGURES), np.float32)
        self._time, self._until = np.zeros(0), np.zeros(0)  # NaN where none is open
        self._early_ends = np.zeros(0, np.uint8)

    def add(self, rows: Ints, start: Floats, end: Floats, summary: Floats, watched: Bools, dropped: Bools) -> Records:
        """One sample of each row. Returns the roll-ups that have ended."""
        self._grow()
        new, old, until = _figures_of(summary, watched, end - start), self._figures[rows].T, self._until[rows]
        new[_BER : _EFFECTIVE_BER + 1, dropped] = np.nan  # such a sample only repeats the BER from before
        is_due = end // ROLL_UP_S != until // ROLL_UP_S
        ends = is_due | (start != until)
        early = ~ends & (dropped | _differs(old, new)) & (self._early_ends[rows] < _MOST_EARLY_ENDS)
        ends |= early
        ended = np.empty(0, ROLL_UP)
        if ends.any():
            ended = self._as_records(rows[ends & ~np.isnan(until)])
            self._early_ends[rows[early]] += 1
            self._early_ends[rows[is_due]] = 0
            self._time[rows[ends]] = start[ends]
            old[_SUMS, ends], old[_EXTREMES, ends] = 0, np.nan
        new[_SUMS] += old[_SUMS]
        np.fmax(new[_EXTREMES], old[_EXTREMES], out=new[_EXTREMES])
        self._figures[rows], self._until[rows] = new.T, end
        return ended

    def end(self, rows: Ints) -> Records:
        self._grow()
        ended = self._as_records(rows[~np.isnan(self._until[rows])])
        self._until[rows] = np.nan
        return ended

    def idle_since(self, time: float) -> Ints:
        return np.flatnonzero(self._until < time)

    def open(self, devices: Ints | None = None) -> Records:
        self._grow()
        found = ~np.isnan(self._until)
        if devices is not None:
            found &= np.isin(self._directory.device, devices)
        return self._as_records(np.flatnonzero(found))

    def _grow(self) -> None:
        size = len(self._directory.device)
        self._figures, self._early_ends = grown(self._figures, size, 0), grown(self._early_ends, size, 0)
        self._time, self._until = grown(self._time, size, np.nan), grown(self._until, size, np.nan)

    def _as_records(self, rows: Ints) -> Records:
        """Noise is what fills a disk, so each level keeps no more digits than its sensor has."""
        figures = self._figures[rows].T
        with np.errstate(invalid="ignore"):
            load = figures[_LOAD] / figures[_LOAD_KNOWN]
        return records(
            ROLL_UP,
            device=self._directory.device[rows],
            port=self._directory.port[rows],
            time=self._time[rows],
            until=self._until[rows],
            watched=figures[_WATCHED] / figures[_SECONDS],
            up=figures[_UP] / figures[_SECONDS],
            errors_watched=figures[_ERRORS_WATCHED] / figures[_SECONDS],
            ber=to_a_percent(figures[_BER]),
            effective_ber=to_a_percent(figures[_EFFECTIVE_BER]),
            rx_power_dbm=_in_steps(-figures[_RX_DIMNESS], 1 / 8),
            tx_power_dbm=_in_steps(-figures[_TX_DIMNESS], 1 / 8),
            module_temp_c=_in_steps(figures[_TEMPERATURE], 1 / 2),
            load=_in_steps(load, 1 / 256),
            peak_load=_in_steps(figures[_PEAK_LOAD], 1 / 128),
        )


def _figures_of(summary: Floats, watched: Bools, seconds: Floats) -> Floats:
    load = np.fmax(summary[SIGNAL["tx_utilization"]], summary[SIGNAL["rx_utilization"]])
    ber, effective_ber = summary[SIGNAL["pre_fec_ber"]], summary[SIGNAL["effective_ber"]]
    figures = np.empty((_FIGURES, len(seconds)), np.float32)
    figures[_SECONDS], figures[_WATCHED], figures[_UP] = 1, watched, summary[SIGNAL["oper_up"]] == 1
    figures[_ERRORS_WATCHED] = is_watched_for_errors(lambda name: summary[SIGNAL[name]])
    figures[_LOAD_KNOWN], figures[_LOAD] = ~np.isnan(load), np.fmax(load, 0)
    figures[_SUMS] *= np.maximum(seconds, _LEAST_WEIGHT_S).astype(np.float32)
    figures[_BER], figures[_EFFECTIVE_BER], figures[_PEAK_LOAD] = ber, effective_ber, load
    figures[_RX_DIMNESS], figures[_TX_DIMNESS] = -summary[SIGNAL["rx_power_dbm"]], -summary[SIGNAL["tx_power_dbm"]]
    figures[_TEMPERATURE] = summary[SIGNAL["module_temp_c"]]
    return figures


def _differs(old: Floats, new: Floats) -> Bools:
    ratio = np.maximum(new[_BER], _LEAST_BER) / np.maximum(old[_BER], _LEAST_BER)
    differs: Bools = (ratio > _BER_CHANGE) | (ratio < 1 / _BER_CHANGE)
    differs |= np.abs(new[_RX_DIMNESS] - old[_RX_DIMNESS]) > _LIGHT_CHANGE_DB
    for share in (_UP, _WATCHED):
        differs |= (new[share] > 0) != (old[share] > 0)
    return differs


def _in_steps(values: Floats, step: float) -> Floats:
    return np.asarray(np.rint(values / step) * step + 0.0)  # adding 0 turns -0 into 0


def to_a_percent(values: Floats) -> Floats:
    mantissa, exponent = np.frexp(values)
    return np.asarray(np.ldexp(_in_steps(mantissa, 1 / 128), exponent))
