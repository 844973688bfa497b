"""The steps of the port stage, in order."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, ClassVar, Protocol

import numpy as np

from collector.engine.ports.absence import follow_absence
from collector.engine.ports.baselines import learn_baselines, take_up_past
from collector.engine.ports.batch import NAMED, Batch, Suspects
from collector.engine.ports.counters import CounterBank
from collector.engine.ports.devices import DeviceTable, Reporter
from collector.engine.ports.kept import already_counted
from collector.engine.ports.link_state import FLAPS_COUNTED_AT, follow_link_state
from collector.engine.ports.margin import judge_margin
from collector.engine.ports.pause import estimate_pauses
from collector.engine.ports.repeats import FreshReport, Repeats, least_spans
from collector.engine.ports.signals import RiseReader, hold_states, read_levels
from collector.engine.ports.state import LIVE, PortState
from collector.engine.ports.summary import READ_AT, summarize, tally_rises
from collector.engine.selectors import Ignored
from collector.model.arrays import Bools, Floats
from collector.model.baselines import PortPast
from collector.model.figures import rounded
from collector.model.samples import DEFAULT_INTERVAL_S, Report
from collector.model.updates import Finding, Update

log = logging.getLogger(__name__)

# Past this, a batch's temporary arrays no longer fit the processor's cache.
_PORTS_PER_BATCH = 8192
# 1 where a port has a finding, 2 where one is critical, -1 where it is ignored.
SUSPICION = LIVE.column("suspicion", np.float32)
_Due = list[tuple[Reporter, Report]]


class Watcher(Protocol):
    name: ClassVar[str]

    def watch(self, samples: Batch) -> Suspects | None: ...


class PortStage:
    def __init__(self, watchers: Sequence[Watcher], source: str = "") -> None:
        self.state = PortState()
        self.tally: Counter[str] = Counter()
        self.failures: Counter[str] = Counter()
        self.failed_at: dict[str, float] = {}
        self.devices = DeviceTable(self.state, self.tally)
        self._repeats = Repeats(self.devices, self.tally)
        self.listening_since = -math.inf
        self._watchers, self._source = watchers, source
        self._ignore: Sequence[Ignored] = ()
        self._now = -math.inf

    def retune(self, watchers: Sequence[Watcher], ignore: Sequence[Ignored]) -> None:
        """Watchers keep their state in the ports' columns, so new ones carry on where the old ones were."""
        self._watchers, self._ignore = watchers, ignore

    def recall(self, pasts: Iterable[PortPast]) -> None:
        for past in pasts:
            if reporter := self.devices.find(past.device):
                take_up_past(self.state, reporter, past)

    def step(self, reports: Iterable[Report], now: float, for_history: bool = True) -> Iterator[Update]:
        """Examine the reports in batches that hold a device once, so a backlog is seen sample by sample.

        Only history reads an update's tally, so there is none unless it is `for_history`.
        """
        waves: list[list[Report]] = []
        turns: dict[str, int] = {}
        for report in self.devices.merger.merge(self.devices.under_one_name(reports)):
            turn = turns.get(report.declaration.device, 0)
            turns[report.declaration.device] = turn + 1
            if turn == len(waves):
                waves.append([])
            waves[turn].append(report)
        interval = min(each.declaration.interval_s for each in waves[0]) if waves else DEFAULT_INTERVAL_S
        if now - self._now > max(2 * interval, 20):
            self.listening_since = now  # we were not looking, so nobody was silent
        self._now = now
        for members in waves:
            due: _Due = []
            ports = 0
            for report in members:
                if reporter := self._admit(report):
                    due.append((reporter, report))
                    ports += len(reporter.rows)
                if ports >= _PORTS_PER_BATCH:
                    yield self._examine(due, for_history)
                    due, ports = [], 0
            if due:
                yield self._examine(due, for_history)
        if not waves:
            yield Update(self._source, now, self.listening_since)

    def _admit(self, report: Report) -> Reporter | None:
        known = self.devices.reporters.get(report.declaration.device)
        if known and report.time <= known.device_time:
            if report.time + report.clock_offset <= known.time + 1 or report.clock_offset <= known.clock_offset + 1:
                self.tally["repeated" if report.time == known.device_time else "out_of_order"] += 1
                return None
            known.bank.forget(known.slots)  # the device's clock was set back
            self._repeats.forget(report.declaration.device)
        reporter = self.devices.declare(self._repeats.paced(report.declaration))
        if known and reporter is not known:  # its full name or its fabric may have changed
            self.state.clear(reporter.rows, NAMED)
        reporter.device_time, reporter.clock_offset, reporter.heard_at = report.time, report.clock_offset, self._now
        return reporter

    def _examine(self, due: _Due, for_history: bool) -> Update:
        by_bank = self._new_readings(due)
        if not by_bank:
            return Update(self._source, self._now, self.listening_since)
        readings = [reading for members in by_bank.values() for reading in members]
        reporters = [reading.reporter for reading in readings]
        counts = np.array([len(reporter.rows) for reporter in reporters])
        before = np.array([reporter.time for reporter in reporters])
        intervals = np.array([reporter.declaration.interval_s for reporter in reporters])
        times = np.array([each.report.time + each.report.clock_offset for each in readings])
        is_resumed = np.array([reporter.has_saved_counters for reporter in reporters])
        is_new = _are_new(reporters, times - before, intervals)
        elapsed = np.where(np.isfinite(before) & is_new, times - before, intervals)
        has_booted = np.array([reporter.restarted for reporter in reporters])
        for at in is_resumed.nonzero()[0].tolist():
            self._resume(readings[at], float(times[at]))
        for reporter, time in zip(reporters, times.tolist(), strict=True):
            reporter.is_replaying &= time < reporter.time
            reporter.time, reporter.restarted = max(time, reporter.time), False
        rows = np.concatenate([reporter.rows for reporter in reporters])
        samples = Batch(self.state, rows, times.repeat(counts), elapsed.repeat(counts), intervals.repeat(counts))
        samples.declarations = declarations = [reporter.declaration for reporter in reporters]
        if any(stands_for_s := [reading.stands_for_s for reading in readings]):
            samples.stands_for_s = np.maximum(samples.stands_for_s, np.repeat(stands_for_s, counts))
        self.tally["port_samples"] += len(rows)

        # What a checkpoint already covers is sent again after a crash, and must not count twice.
        is_counted = ~is_new.repeat(counts)
        with np.errstate(all="ignore"), already_counted(self.state, rows[is_counted]):
            self._read(samples, by_bank)
            follow_link_state(samples, has_booted.repeat(counts), self.listening_since)
            if np.count_nonzero(is_counted):
                samples["flaps"] = np.where(is_counted, 0, samples["flaps"])
            learn_baselines(samples)
            judge_margin(samples)
            estimate_pauses(samples)
            summary = summarize(samples)
            tally = tally_rises(samples, counts.tolist(), is_new, is_resumed) if for_history else None
            findings = self._watch(samples, reporters, counts.cumsum() - counts)
        update = Update(self._source, self._now, self.listening_since, declarations, times, summary, findings, tally)
        if any(facts := [reading.report.facts for reading in readings]):
            update.facts = facts
        return update

    def _resume(self, reading: FreshReport, time: float) -> None:
        """A device's first report after a restart. Unless it resends what we missed, its counters must tell."""
        reporter, away_s = reading.reporter, time - reading.reporter.time
        reporter.has_saved_counters = False
        self.state.column(FLAPS_COUNTED_AT)[reporter.rows] = reporter.time
        if away_s > 0:
            reporter.bank.resume(reporter.slots, reading.report.time, away_s)
            self.state.column(READ_AT)[reporter.rows] = reporter.time

    def _new_readings(self, due: _Due) -> dict[CounterBank, list[FreshReport]]:
        by_bank: dict[CounterBank, _Due] = {}
        for pair in due:
            by_bank.setdefault(pair[0].bank, []).append(pair)
        sifted = {bank: self._repeats.sift(members, bank.layout) for bank, members in by_bank.items()}
        return {bank: readings for bank, readings in sifted.items() if readings}

    def _read(self, samples: Batch, by_bank: dict[CounterBank, list[FreshReport]]) -> None:
        blocks, start, absent = [], 0, np.zeros(len(samples.rows), bool)
        for bank, members in by_bank.items():
            values = np.concatenate([each.report.values for each in members])
            present, ports = _present([each.report for each in members]), slice(start, start + len(values))
            read_levels(samples, ports, bank.layout, values, present)
            if present is not None:
                absent[ports] = ~present.any(axis=1)
            blocks.append((bank, members, values, present, ports))
            start = ports.stop
        hold_states(samples)
        follow_absence(samples, absent)
        for bank, members, values, present, ports in blocks:
            if len(indexes := bank.layout.counter_indexes):
                times = _read_times([each.report for each in members])
                rises = bank.advance(
                    np.concatenate([each.reporter.slots for each in members]),
                    values.take(indexes, axis=1),
                    None if present is None else present.take(indexes, axis=1),
                    times if times.shape[1] == 1 else times.take(indexes, axis=1),
                    samples["speed_gbps"][ports],
                    least_spans(members, bank.layout),
                )
                RiseReader(samples, ports, bank.layout, rises).read()

    def _watch(self, samples: Batch, reporters: list[Reporter], starts: np.ndarray) -> list[Finding]:
        findings, suspicion = [], np.zeros(len(samples.rows))
        for watcher in self._watchers:
            try:
                if (suspects := watcher.watch(samples)) is None:
                    continue
                for port in suspects.ports.nonzero()[0].tolist():
                    owner = int(starts.searchsorted(port, "right")) - 1
                    critical = suspects.critical if isinstance(suspects.critical, bool) else suspects.critical[port]
                    suspicion[port] = max(suspicion[port], 1 + critical)
                    findings.append(
                        Finding(
                            watcher.name,
                            reporters[owner].declaration.device,
                            port - int(starts[owner]),
                            float(suspects.since[port]),
                            float(suspects.seen_at[port]),
                            bool(critical),
                            plain_evidence(suspects.evidence(port)),
                        )
                    )
            except Exception:
                if not self.failures[watcher.name]:
                    log.exception("detector %s failed; the others carry on", watcher.name)
                self.failures[watcher.name] += 1
                self.failed_at[watcher.name] = self._now
        for names in filter(None, (entry.names for entry in self._ignore)):
            suspicion[samples.named(names)] = -1
        samples.remember(SUSPICION, suspicion)
        return findings


def _are_new(reporters: list[Reporter], later_s: Floats, intervals: Floats) -> Bools:
    """A sample that comes again has moved a little, as its clock's offset has been estimated anew."""
    is_new = later_s > 0
    for at in (later_s < intervals / 2).nonzero()[0].tolist():
        is_new[at] &= not reporters[at].is_replaying
        reporters[at].is_replaying = bool(later_s[at] < -intervals[at] / 2)
    return is_new


def plain_evidence(evidence: dict[str, Any]) -> dict[str, Any]:
    """Ready for JSON: numbers to four digits, and what is not known left out."""
    plain = {}
    for name, value in evidence.items():
        if isinstance(value, float | np.floating):
            value = rounded(float(value), 4)
        if value is not None:
            plain[name] = value.item() if isinstance(value, np.generic) else value
    return plain


def _present(reports: list[Report]) -> Bools | None:
    if all(report.present is None for report in reports):
        return None
    return np.concatenate(
        [np.ones(each.values.shape, bool) if each.present is None else each.present for each in reports]
    )


def _read_times(reports: list[Report]) -> Floats:
    if all(report.read_times is None for report in reports):
        return np.repeat([report.time for report in reports], [len(report.values) for report in reports])[:, None]
    width = max(1 if report.read_times is None else report.read_times.shape[1] for report in reports)
    times = np.empty((sum(len(report.values) for report in reports), width))
    start = 0
    for report in reports:
        times[start : (start := start + len(report.values))] = (
            report.time if report.read_times is None else report.read_times
        )
    return times
