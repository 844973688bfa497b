"""Updates in, records out. It does no I/O, and one thread at a time may use it."""

from typing import NamedTuple

import numpy as np

from collector.model.arrays import Floats, Ints
from collector.model.catalogue import Role
from collector.model.facts import DeviceFacts
from collector.model.history import (
    EVENT,
    MODULE,
    NOTE,
    NOWHERE,
    TABLES,
    TRAFFIC,
    WHOLE_DEVICE,
    Kind,
    Position,
    Records,
    joined,
    records,
)
from collector.model.lateness import SilenceLimit
from collector.model.updates import COUNTED, SIGNAL, Tally, Update, is_watched
from collector.store.history.directory import Directory, DirectoryEntry, PortListing
from collector.store.history.overlaps import OVERLAP_S, Overlaps
from collector.store.history.roll_ups import RollUps
from collector.store.history.runs import RUN_S, into_days, into_runs
from collector.store.history.traffic import HostTraffic
from collector.store.history.watching import Steps, Watching

HEAVY_PAUSE = 0.1  # of a sample's time
IDLE_AFTER_S = 2400.0  # longer than the slowest device may stay silent
_COUNTED_KINDS = np.array([Kind[name.upper()] for name in COUNTED])
_PAUSES = {Kind.PAUSED: SIGNAL["paused"], Kind.PAUSING: SIGNAL["pausing"]}
_MAYBE_HOST = (Role.HOST, None)
_TICK_S = 2.0**-10  # finer times would only be noise on the disk
_MOST_AHEAD_S = 2.0  # of a sample that is merely early
_MOST_UNSAVED_BYTES = 64 << 20  # of each table, while the disk takes nothing


class OpenHistory(NamedTuple):
    """What an earlier process left open."""

    listings: list[PortListing]
    events: Records
    roll_ups: Records
    position: Position = NOWHERE
    traffic: Records = np.empty(0, TRAFFIC)


class Recorder:
    def __init__(self, stored: OpenHistory, now: float) -> None:
        self.directory = Directory(stored.listings)
        is_watching = stored.events["kind"] == Kind.WATCHED
        self.watching = Watching(stored.events[is_watching], self.directory.size, now)
        self._overlaps, self._started_at = Overlaps(self.watching.until), now
        self.roll_ups, self.traffic = RollUps(self.directory), HostTraffic()
        self.ended: dict[str, list[Records]] = {table: [] for table in TABLES}
        self.ended |= {"roll_ups": [stored.roll_ups], "traffic": [stored.traffic]}
        # Watching goes on from the present, but it may be this clock that is wrong, so what lies beyond is kept.
        beyond = stored.events[is_watching & (stored.events["until"] > now + _MOST_AHEAD_S)]
        beyond["time"] = np.maximum(beyond["time"], now)
        self._end("events", beyond)
        self.has_news = False  # a drop or a new module, which should not wait to be saved
        self._events: list[Records] = [stored.events[~is_watching]]  # runs that may go on, then newer events

    def record(self, update: Update, silence: SilenceLimit) -> None:
        assert update.tally
        known, add = self.directory.entries, self.directory.add
        entries = [known.get(each.device) or add(each.device) for each in update.declarations]
        self.watching.grow(self.directory.size)
        devices = np.array([entry.listing.number for entry in entries])
        intervals = np.array([each.interval_s for each in update.declarations])
        times = np.floor(update.times / _TICK_S) * _TICK_S
        steps = self.watching.steps(devices, times, update.tally, intervals, silence)
        for at, (entry, declaration) in enumerate(zip(entries, update.declarations, strict=True)):
            if entry.declaration is not declaration and steps.is_new[at]:
                steps.is_new[at] = self._declare(entry, update, at, times[at])
        if not steps.is_new.all():
            if steps.is_new.any():
                self.record(update.only(steps.is_new), silence)
            return
        for at, facts in enumerate(update.facts):
            if facts and facts is not entries[at].notes.facts:
                self._note_facts(entries[at], facts, float(times[at]))
        rows = np.concatenate([entry.declared_rows for entry in entries], dtype=np.intp)
        owner = np.repeat(np.arange(len(entries)), [len(entry.declared_rows) for entry in entries])
        self._record_ports(rows, owner, times, steps, update.summary, update.tally)
        is_host = np.array([each.role in _MAYBE_HOST for each in update.declarations])
        ports, since = self.directory.port[rows], steps.watched_since
        self._end("traffic", self.traffic.add(devices, since, times, is_host, owner, ports, update.summary))
        # Last, so that a sample which fails to be recorded is not watched.
        self._end("events", self.watching.advance(devices, steps.watched_since, times, silence.silent_after(intervals)))

    def open_events(self) -> Records:
        return joined(EVENT, [self._runs(), self.watching.open()])

    def settle(self, now: float) -> None:
        """End whatever no later sample will add to."""
        runs = self._runs()
        heard_at = self.watching.until[runs["device"]]
        is_idle = np.maximum(heard_at, self._started_at) < now - IDLE_AFTER_S
        is_over = (runs["until"] // RUN_S < (now - 60) // RUN_S) & (is_idle | (runs["until"] < heard_at - OVERLAP_S))
        self._overlaps.note_ended(runs[is_over])
        self._events = [runs[~is_over]]
        self._end("events", runs[is_over])
        self._end("events", self.watching.end(np.flatnonzero(self.watching.until < now - IDLE_AFTER_S)))
        self._end("roll_ups", self.roll_ups.end(self.roll_ups.idle_since(now - IDLE_AFTER_S)))
        self._end("traffic", self.traffic.end_idle(now - IDLE_AFTER_S))

    def shed(self) -> None:
        """Bound what waits for a disk that takes nothing. Levels go; events lose their times, but no count."""
        for table, parts in self.ended.items():
            if sum(part.nbytes for part in parts) > _MOST_UNSAVED_BYTES:
                waiting = joined(TABLES[table], parts)
                parts[:] = [into_days(waiting) if table == "events" else waiting[len(waiting) // 2 :].copy()]

    def forget_idle(self, since: float, in_journal: set[int]) -> None:
        """A device keeps its number while any record that is not sealed has it."""
        still_open = self.open_events()
        unsaved = [still_open[still_open["until"] > still_open["time"]], self.roll_ups.open(), self.traffic.open()]
        unsaved += [part for parts in self.ended.values() for part in parts]
        needed = in_journal.union(*(np.unique(part["device"]).tolist() for part in unsaved))
        for entry in list(self.directory.entries.values()):
            if entry.listing.number not in needed and self.watching.until[entry.listing.number] < since:
                self.watching.forget(entry.listing.number)
                self.directory.forget(entry)

    def _runs(self) -> Records:
        if len(self._events) > 1:
            self._events = [into_runs(joined(EVENT, self._events))]
        return self._events[0]

    def _declare(self, entry: DirectoryEntry, update: Update, at: int, time: float) -> bool:
        swaps = self.directory.declare(entry, update.declarations[at])
        if swaps:
            device = entry.listing.number
            before = self.watching.until[device]
            since = before if np.isfinite(before) else time
            self._end("modules", np.array([(device, port, since, time, *serials) for port, *serials in swaps], MODULE))
            self._end("roll_ups", self.roll_ups.end(entry.rows[[swap.port for swap in swaps]]))
            self.has_news = True
        return swaps is not None

    def _note_facts(self, entry: DirectoryEntry, facts: DeviceFacts, time: float) -> None:
        listing, before = entry.listing, self.watching.until[entry.listing.number]
        noted, notes = entry.notes.take(listing.noted, facts, before if np.isfinite(before) else time, time)
        if noted != listing.noted:
            entry.listing = self.directory.unsaved[listing.number] = listing._replace(noted=noted)
        if notes:
            positions = {name: position for position, name in enumerate(listing.ports)}
            rows = [(listing.number, positions.get(port, WHOLE_DEVICE), *rest) for port, *rest in notes]
            self._end("notes", np.array(rows, NOTE))
            self.has_news = True

    def _record_ports(
        self, rows: Ints, owner: Ints, times: Floats, steps: Steps, summary: Floats, tally: Tally
    ) -> None:
        start, end = steps.watched_since[owner], times[owner]
        watched = is_watched(lambda name: summary[SIGNAL[name]])
        dropped = np.zeros(len(rows), bool)
        if len(tally.ports):
            since, counts = steps.rose_since[owner[tally.ports]], tally.counts
            if np.count_nonzero(~np.isnan(overlaps_from := steps.overlaps_from[owner[tally.ports]])):
                rises = self._as_events(_COUNTED_KINDS[tally.kinds], rows[tally.ports], since, since, counts)
                news = self._overlaps.news_in(rises, overlaps_from, self._runs())
                counts = np.where(np.isnan(overlaps_from), counts, news)
            kept = ~np.isnan(since) & (counts > 0)
            ports, kinds = tally.ports[kept], _COUNTED_KINDS[tally.kinds[kept]]
            self._events.append(self._as_events(kinds, rows[ports], since[kept], end[ports], counts[kept]))
            dropped[ports[kinds == Kind.FLAP]] = True
            self.has_news |= bool(dropped.any())
        shares = {kind: summary[signal] for kind, signal in _PAUSES.items()} | {Kind.ABSENT: ~watched}
        for kind, share in shares.items():
            if len(ports := np.flatnonzero((share >= HEAVY_PAUSE) & (end > start))):
                seconds = share[ports] * (end[ports] - start[ports])
                self._events.append(self._as_events(kind, rows[ports], start[ports], end[ports], seconds))
        self._end("roll_ups", self.roll_ups.add(rows, start, end, summary, watched, dropped))

    def _as_events(self, kind: Kind | Ints, rows: Ints, since: Floats, until: Floats, count: Floats) -> Records:
        device, port = self.directory.device[rows], self.directory.port[rows]
        return records(EVENT, device=device, port=port, time=since, until=until, kind=kind, count=count)

    def _end(self, table: str, ended: Records) -> None:
        if len(ended):
            self.ended[table].append(ended)
