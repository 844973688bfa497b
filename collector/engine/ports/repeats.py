"""An exporter that is read faster than it refreshes gives one reading several times.

Taken at face value, that is no traffic and no errors for a while, and then all of them at once. A repeat is therefore
no reading, and the next rise is spread over the time since the last change. Counters also stand still on an idle or
stalled port, so standing still is a repeat only after brisk movement, and only for about as long as it was before.
"""

import math
from collections import Counter
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from collector.engine.ports.devices import DeviceTable, Reporter
from collector.engine.ports.layout import Layout
from collector.engine.ports.rhythm import Rhythm
from collector.model.arrays import Cells, Floats, Ints
from collector.model.catalogue import CATALOGUE, Nature
from collector.model.samples import MAX_INTERVAL_S, Declaration, Report


class _PollGroup(NamedTuple):
    """Counters that a device polls together."""

    prefixes: tuple[str, ...]
    brisk_per_s: float  # over the whole device; slower counters often stand still by chance


_FAMILIES = (
    _PollGroup(("fec_corrected_", "fec_bin_", "fec_received_"), 10),
    _PollGroup(("rx_bytes", "tx_bytes", "rx_packets", "tx_packets"), 1e5),  # well over what LLDP and routing send
    _PollGroup(("pfc_rx_", "pfc_tx_", "pause_", "xmit_wait_"), 1000),
    _PollGroup(("ecn_",), 1000),
)
_FEC, _TRAFFIC = 0, 1
_STATES, _EVERYTHING = len(_FAMILIES), len(_FAMILIES) + 1
_UNREAD = math.nan


class FreshReport(NamedTuple):
    reporter: Reporter
    report: Report
    # By family, and last for all other counters: the least time that a rise covers, or NaN where it is a repeat.
    spans_s: list[float] | None = None
    stands_for_s: float = 0.0  # how long the values that it repeats still describe the present


class _Exporter:
    """How one device's readings are refreshed."""

    def __init__(self, totals: list[int], time: float) -> None:
        self.interval_s = 0.0  # to declare in place of its own; 0 unless it is known to repeat itself
        self.declarations: tuple[Declaration, Declaration] | None = None  # as given, and with that interval
        self.read_at = time  # when the latest new reading was made, as far as can be told
        self._whole = Rhythm(totals[_EVERYTHING], time)
        self._families = [Rhythm(total, time) for total in totals[:_STATES]]
        self._states, self._asked_at = totals[_STATES], time

    def take(self, reporter: Reporter, report: Report, totals: list[int], interval_s: float) -> FreshReport | None:
        """None for a repeat that is left out altogether."""
        whole, time, asked_before = self._whole, report.time, self._asked_at
        self._asked_at, span_s = time, 0.0
        if totals[_EVERYTHING] != whole.total:
            # Totals that stood still from the first reading on may be of any age.
            of_unknown_age = whole.stood and not whole.changes and self._families[_TRAFFIC].total > 0
            was_idle = whole.believed
            passed_repeats = whole.change(totals[_EVERYTHING], time, 0) and not self.interval_s
            span_s = time - self.read_at if passed_repeats else 0.0
            if of_unknown_age:
                span_s = _UNREAD
            elif was_idle and whole.period_s(interval_s):
                span_s = whole.gaps[-1].seconds  # the job that starts now was cached like the trickle before it
            period_s = self._learn(interval_s) if whole.gaps or self.interval_s else None
            # The refresh came between the last two requests, and most likely one period after the one before.
            earliest = asked_before + interval_s / 20
            self.read_at = min(max(self.read_at + period_s, earliest), time) if period_s else time
        else:
            whole.stood = True
            overdue = time - whole.changed_at >= whole.patience_s(self.interval_s or interval_s)
            if overdue and self._is_frozen(report):
                return None
            if not overdue and not whole.believed and self._was_busy():
                # Until its true interval is declared, leaving a repeat out would make the device look silent.
                return None if self.interval_s else FreshReport(reporter, report, [_UNREAD] * (_STATES + 1))
            whole.believe()
            self.interval_s, self.read_at = 0.0, time
        spans_s, stands_for_s = self._take_families(report, totals, self.interval_s or interval_s)
        if span_s:
            spans_s = np.maximum(spans_s or [0.0] * (_STATES + 1), span_s).tolist()
            spans_s[-1] = max(0.0, span_s)  # errors and flaps count, whenever they came
        if self.read_at < time and report.read_times is None:
            report = replace(report, read_times=np.full((len(report.values), 1), self.read_at))
        return FreshReport(reporter, report, spans_s, stands_for_s)

    def _learn(self, interval_s: float) -> float | None:
        period_s = self._whole.period_s(interval_s) if self._was_busy() else None
        if period_s is None:
            self.interval_s = 0.0
        elif not period_s - interval_s / 2 <= self.interval_s < period_s + 1.5 * interval_s:
            self.interval_s = min(math.ceil(period_s / interval_s - 0.25) * interval_s, MAX_INTERVAL_S)
        return period_s

    def _was_busy(self) -> bool:
        return bool(self._families[_FEC].brisk_changes or self._families[_TRAFFIC].brisk_changes)

    def _is_frozen(self, report: Report) -> bool:
        """Noise on the wire does not stop when a job does, so both stopping at once is the exporter's doing."""
        together = min(self._families[_FEC].brisk_changes, self._families[_TRAFFIC].brisk_changes) >= 2
        return together or _has_line_clock(report)

    def _take_families(self, report: Report, totals: list[int], interval_s: float) -> tuple[list[float] | None, float]:
        spans_s, stands_for_s, time = None, 0.0, self.read_at
        for index, rhythm in enumerate(self._families):
            total = totals[index]
            if not total or (rhythm.believed and total == rhythm.total):
                continue
            if total != rhythm.total:
                span_s = rhythm.change(total, time, _FAMILIES[index].brisk_per_s)
                if rhythm.gaps and index != _FEC:
                    span_s = rhythm.gaps[-1].seconds if rhythm.beats(interval_s) else 0.0
            elif self._repeats(index, report, interval_s):
                rhythm.stood, span_s = True, _UNREAD
                stands_for_s = max(stands_for_s, rhythm.patience_s(interval_s) if rhythm.gaps else 0)
            else:
                rhythm.believe()
                continue
            if span_s:
                spans_s = spans_s or [0.0] * (_STATES + 1)
                spans_s[index] = span_s
        if totals[_STATES] != self._states:
            # A link that goes down does stop its traffic and its noise at once.
            self._states, self._families[_FEC].brisk_changes = totals[_STATES], 0
        return spans_s, stands_for_s

    def _repeats(self, index: int, report: Report, interval_s: float) -> bool:
        rhythm = self._families[index]
        in_time = self.read_at - rhythm.changed_at < rhythm.patience_s(interval_s)
        if index != _FEC:
            return in_time and rhythm.beats(interval_s)
        # Zeros at the start would teach the baseline a link far cleaner than it is.
        return (in_time and (rhythm.brisk_changes > 0 or rhythm.changes < 2)) or _has_line_clock(report)


class Repeats:
    def __init__(self, devices: DeviceTable, tally: Counter[str]) -> None:
        self._devices, self._tally = devices, tally
        self._exporters: dict[str, _Exporter] = {}

    def forget(self, device: str) -> None:
        self._exporters.pop(device, None)

    def paced(self, declaration: Declaration) -> Declaration:
        """With the interval at which the device gives new readings, by which all else then judges it."""
        exporter = self._exporters.get(declaration.device)
        if exporter is None or exporter.interval_s <= declaration.interval_s:
            return declaration
        known = exporter.declarations
        if not (known and known[0] is declaration and known[1].interval_s == exporter.interval_s):
            known = exporter.declarations = declaration, replace(declaration, interval_s=exporter.interval_s)
        return known[1]

    def sift(self, due: list[tuple[Reporter, Report]], layout: Layout) -> list[FreshReport]:
        """The reports, all of one layout, that are worth examining."""
        readings = []
        for (reporter, report), totals in zip(due, _totals([each for _, each in due], layout), strict=True):
            declaration = report.declaration
            if (exporter := self._exporters.get(declaration.device)) is None:
                self._exporters[declaration.device] = _Exporter(totals, report.time)
                readings.append(FreshReport(reporter, report))
                continue
            interval_s = exporter.interval_s
            reading = exporter.take(reporter, report, totals, declaration.interval_s)
            if reading is None:
                self._tally["repeated"] += 1
                continue
            if exporter.interval_s != interval_s:
                reading = reading._replace(reporter=self._devices.declare(self.paced(declaration)))
                reading.reporter.clock_offset = reporter.clock_offset
            readings.append(reading)
        if len(self._exporters) > len(known := self._devices.reporters):
            self._exporters = {name: each for name, each in self._exporters.items() if name in known}
        return readings


def least_spans(readings: list[FreshReport], layout: Layout) -> Floats | None:
    """Ports x counters, as `CounterBank.advance` takes them. None where no reading needs any."""
    if all(reading.spans_s is None for reading in readings):
        return None
    by_device = np.array([reading.spans_s or [0.0] * (_STATES + 1) for reading in readings])
    return np.repeat(by_device[:, _counter_families(layout)], [len(each.report.values) for each in readings], axis=0)


def _totals(reports: list[Report], layout: Layout) -> list[list[int]]:
    """By device, the sum of each family, of the states, and of all but the gauges. A sum changes with any cell."""
    if _has_only_gauges(layout):
        return [[0] * (_EVERYTHING + 1)] * len(reports)
    cells = [each.values if each.present is None else each.values * each.present for each in reports]
    counts = np.array([len(each) for each in cells])
    sums = np.zeros((len(cells), len(layout.counters) + len(layout.others)), np.uint64)
    if counts.any():
        sums[counts > 0] = np.add.reduceat(np.concatenate(cells), (counts.cumsum() - counts)[counts > 0])
    totals: list[list[int]] = (sums @ _membership(layout)).tolist()
    return totals


@lru_cache(maxsize=256)
def _has_only_gauges(layout: Layout) -> bool:
    return not _membership(layout).any()


@lru_cache(maxsize=256)
def _counter_families(layout: Layout) -> Ints:
    def family(name: str) -> int:
        return next((index for index, each in enumerate(_FAMILIES) if name.startswith(each.prefixes)), len(_FAMILIES))

    return np.array([family(name) for name in layout.counters], np.intp)


@lru_cache(maxsize=256)
def _membership(layout: Layout) -> Cells:
    """Columns x the sums that `_totals` makes."""
    member = np.zeros((len(layout.counters) + len(layout.others), _EVERYTHING + 1), np.uint64)
    member[layout.counter_indexes, :_STATES] = _counter_families(layout)[:, None] == np.arange(_STATES)
    member[[index for name, index in layout.others.items() if CATALOGUE[name].nature is Nature.STATE], _STATES] = 1
    member[:, _EVERYTHING] = member[:, _STATES]
    member[layout.counter_indexes, _EVERYTHING] = 1
    return member


def _has_line_clock(report: Report) -> bool:
    """Some link is up and counts its clean codewords, which an idle link carries too."""
    names = [column.name for column in report.declaration.columns]
    if "fec_bin_0" not in names or "oper_up" not in names:
        return False
    cells = report.values if report.present is None else report.values * report.present
    up = cells[:, names.index("oper_up")].view(np.float64) == 1
    return bool(cells[up, names.index("fec_bin_0")].any())
