"""One report from several sources of one device, such as its agent, a sweep and the site's Prometheus.

Each value of each port comes from the best-ranked source that has ever given it and still reports. The source with the
shortest interval sets the pace, and the others' latest readings go along with its next report.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from zlib import crc32

import numpy as np

from collector.model.arrays import Bools, Ints
from collector.model.facts import DeviceFacts
from collector.model.lateness import DEFAULT_SILENCE, FORGET_PORT_AFTER_S
from collector.model.modules import is_serial
from collector.model.samples import (
    MAX_DEVICE_ALIASES,
    MAX_PORT_ALIASES,
    MAX_PORTS_PER_DEVICE,
    Declaration,
    Port,
    Report,
    merged_columns,
)
from collector.topology.names import port_aliases, port_key

MERGED = "merged"
# By the first word of a declaration's `source`, best first: the nearer to the hardware, the fresher and more exact.
_RANKS = {"": 0, "ufm": 1, "sweep": 2, "prometheus": 3, MERGED: 5}
_UNRANKED, _NOBODY = 4, -1


@dataclass(slots=True, eq=False)
class _SourceFeed:
    declaration: Declaration
    heard_at: float  # its latest sample, on the collector's clock
    waiting: Report | None = None
    given: Bools | None = None  # the cells that it has ever given; None before its first merge
    rows: Ints | None = None  # of the merged matrix
    columns: Ints | None = None
    facts: DeviceFacts | None = None

    def is_live(self, now: float) -> bool:
        return bool(now - self.heard_at <= DEFAULT_SILENCE.silent_after(self.declaration.interval_s))


class Merger:
    def __init__(self) -> None:
        self._only: dict[str, _SourceFeed] = {}  # devices with one source, which is nearly all
        self._merges: dict[str, _Merge] = {}

    def expect(self, declaration: Declaration, time: float) -> None:
        """After a restart, the ports of a source that has yet to return must keep their baselines."""
        if declaration.source == MERGED:
            self._only[declaration.device] = _SourceFeed(replace(declaration, columns=(), boot_id=""), time)

    def drop(self, declaration: Declaration, is_gone: Callable[[str], bool]) -> bool:
        """Wait no more for the sources that are gone. Returns whether that leaves the device with none."""
        merge = self._merges.get(declaration.device)
        return merge.drop(is_gone) if merge else is_gone(declaration.source)

    def forget(self, device: str) -> None:
        self._only.pop(device, None)
        self._merges.pop(device, None)

    def merge(self, reports: Iterable[Report]) -> Iterator[Report]:
        for report in reports:
            declaration, time = report.declaration, report.time + report.clock_offset
            if (merge := self._merges.get(declaration.device)) is None:
                if (feed := self._only.get(declaration.device)) is None:
                    feed = self._only[declaration.device] = _SourceFeed(declaration, time)
                if feed.declaration.source == declaration.source:
                    feed.declaration, feed.heard_at = declaration, time
                    yield report
                    continue
                merge = self._merges[declaration.device] = _Merge(self._only.pop(declaration.device))
            if merged := merge.take(report, time):
                yield merged


class _Merge:
    def __init__(self, first: _SourceFeed) -> None:
        self._feeds = {first.declaration.source: first}
        self._declaration: Declaration | None = None
        self._givers: Ints = np.zeros((0, 0), np.int16)
        self._laid_out = replace(first.declaration, ports=(), columns=())  # as `_givers` is
        self._numbers: dict[str, int] = {}  # by source, as `_givers` names them
        self._handovers = 0
        self._facts: tuple[list[DeviceFacts], DeviceFacts | None] = [], None  # as stated, and joined

    def drop(self, is_gone: Callable[[str], bool]) -> bool:
        if not (gone := list(filter(is_gone, self._feeds))):
            return False
        newest, self._declaration = max(feed.heard_at for feed in self._feeds.values()), None
        for source in gone:
            del self._feeds[source]
        return not any(source != MERGED and feed.is_live(newest) for source, feed in self._feeds.items())

    def take(self, report: Report, time: float) -> Report | None:
        declaration = report.declaration
        feed = self._feeds.get(declaration.source)
        if feed is None or not (feed.declaration is declaration or feed.declaration == declaration):
            # A new neighbour or serial leaves the matrix as it was.
            given = feed.given if feed and _has_same_cells(feed.declaration, declaration) else None
            feed = self._feeds[declaration.source] = _SourceFeed(declaration, time, given=given)
            self._declaration = None
        feed.heard_at, feed.waiting, feed.facts = time, report, report.facts
        present = np.ones(report.values.shape, bool) if report.present is None else report.present
        feed.given = present if feed.given is None else feed.given | present
        for source in [name for name, each in self._feeds.items() if time - each.heard_at > FORGET_PORT_AFTER_S]:
            del self._feeds[source]
            self._declaration = None
        feeds = sorted(self._feeds.values(), key=_rank)
        live = [each for each in feeds if each.is_live(time) and each.declaration.source != MERGED]
        if min(live, key=lambda each: each.declaration.interval_s) is not feed:
            return None
        return self._combine(feeds, live, report)

    def _combine(self, feeds: list[_SourceFeed], live: list[_SourceFeed], pacing: Report) -> Report:
        declaration = self._declaration or _lay_out(feeds)
        shape = (len(declaration.ports), len(declaration.columns))
        values, present = np.zeros(shape, np.uint64), np.zeros(shape, bool)
        times, givers = np.full(shape, pacing.time), np.full(shape, _NOBODY, np.int16)
        for feed in reversed(live):  # the best comes last, and overwrites
            if feed.given is None or feed.rows is None or feed.columns is None:
                continue
            rows, columns = np.nonzero(feed.given & (feed.rows >= 0)[:, None])
            cells = feed.rows[rows], feed.columns[columns]
            givers[cells], present[cells] = self._numbers.setdefault(feed.declaration.source, len(self._numbers)), False
            if report := feed.waiting:
                read_at = report.time if report.read_times is None else report.read_times
                read_at = read_at + report.clock_offset - pacing.clock_offset
                values[cells] = report.values[rows, columns]
                present[cells] = True if report.present is None else report.present[rows, columns]
                times[cells] = np.broadcast_to(read_at, report.values.shape)[rows, columns]
                feed.waiting = None
        # Two sources' totals differ, so a counter that changes hands needs a new base, as after a reboot.
        before = self._givers if self._declaration else self._givers_in(declaration)
        self._handovers += bool(((before != givers) & (before != _NOBODY) & (givers != _NOBODY)).any())
        self._givers, self._laid_out = np.where(givers == _NOBODY, before, givers), declaration
        boots = "".join(feed.declaration.boot_id for feed in feeds)
        boot_id, interval_s = f"{crc32(boots.encode()):x} {self._handovers}", pacing.declaration.interval_s
        if (declaration.boot_id, declaration.interval_s) != (boot_id, interval_s):
            declaration = replace(declaration, boot_id=boot_id, interval_s=interval_s)
        self._declaration = declaration
        facts = self._joined_facts([feed.facts for feed in live if feed.facts])
        return Report(declaration, pacing.time, values, present, times, pacing.clock_offset, facts)

    def _joined_facts(self, stated: list[DeviceFacts]) -> DeviceFacts | None:
        """The best source comes first. The engine knows unchanged facts by their identity, so the last are kept."""
        if len(stated) < 2:
            return stated[0] if stated else None
        if stated != self._facts[0]:
            settings = {key: text for each in reversed(stated) for key, text in each.settings.items()}
            events = next((each.events for each in stated if each.events is not None), None)
            self._facts = stated, replace(stated[0], settings=settings, events=events)
        return self._facts[1]

    def _givers_in(self, declaration: Declaration) -> Ints:
        """Who gave each cell so far, in a new layout."""
        rows = {port.name: row for row, port in enumerate(self._laid_out.ports)}
        columns = {column.name: index for index, column in enumerate(self._laid_out.columns)}
        old_rows = np.array([rows.get(port.name, -1) for port in declaration.ports], np.intp)
        old_columns = np.array([columns.get(column.name, -1) for column in declaration.columns], np.intp)
        return np.pad(self._givers, (0, 1), constant_values=_NOBODY)[np.ix_(old_rows, old_columns)]


def _rank(feed: _SourceFeed) -> tuple[int, str]:
    source = feed.declaration.source
    return _RANKS.get(source.partition("_")[0], _UNRANKED), source


def _has_same_cells(one: Declaration, other: Declaration) -> bool:
    return one.columns == other.columns and [port.name for port in one.ports] == [port.name for port in other.ports]


def _lay_out(feeds: list[_SourceFeed]) -> Declaration:
    """Every port and column of any source, described by the best that knows. Tells each feed where its cells go."""
    declarations = [feed.declaration for feed in feeds]
    columns = merged_columns({column for each in declarations for column in each.columns})
    positions = {column.name: position for position, column in enumerate(columns)}
    ports: list[Port] = []
    for feed in feeds:
        feed.rows = _join_ports(ports, feed.declaration.ports)
        feed.columns = np.array([positions[column.name] for column in feed.declaration.columns], np.intp)
    return Declaration(
        device=declarations[0].device,
        ports=tuple(ports),
        columns=columns,
        fabric=next((each.fabric for each in declarations if each.fabric), ""),
        role=next((each.role for each in declarations if each.role), None),
        rack=next((each.rack for each in declarations if each.rack), ""),
        aliases=tuple(dict.fromkeys(name for each in declarations for name in each.aliases))[:MAX_DEVICE_ALIASES],
        source=MERGED,
    )


def _join_ports(ports: list[Port], more: tuple[Port, ...]) -> Ints:
    """Add to `ports`, and return the row of each of `more`. Two are one port if they share a name or an alias."""
    known = port_aliases(ports) | {port_key(port.name): row for row, port in enumerate(ports)}
    rows, taken = [], set[int]()
    for port in more:
        matches = (known.get(port_key(name)) for name in (port.name, *port.aliases))
        row = next((each for each in matches if each is not None and each not in taken), None)
        if row is not None:
            ports[row] = _joined(ports[row], port)
        elif len(ports) < MAX_PORTS_PER_DEVICE:
            row = len(ports)
            ports.append(port)
        rows.append(_NOBODY if row is None else row)
        taken.add(rows[-1])
    return np.array(rows, np.intp)


def _joined(better: Port, other: Port) -> Port:
    names = (name for name in (*better.aliases, other.name, *other.aliases) if name != better.name)
    serial = next(filter(is_serial, (better.module_serial, other.module_serial)), better.module_serial)
    make = better.make.filled_from(other.make) if other.module_serial == serial else better.make
    return Port(
        better.name,
        better.neighbor or other.neighbor,
        serial,
        better.description or other.description,
        better.domain or other.domain,
        tuple(dict.fromkeys(names))[:MAX_PORT_ALIASES],
        *make,
    )
