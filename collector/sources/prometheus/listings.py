"""What it means when a host's series end.

Exporters list what sysfs has. So an adapter that leaves a list which goes on has vanished, and a list that ends while
the host's other series go on has failed. A netdev that leaves may only have moved into a container.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from collector.model.arrays import Bools, Floats
from collector.model.samples import MAX_INTERVAL_S, Column, Endpoint
from collector.model.slots import grown
from collector.sources.common.assembler import Assembler
from collector.sources.prometheus.cells import LatestValues
from collector.sources.prometheus.exporters import MetricFamily
from collector.sources.prometheus.roce_links import RocePortState, admin_states
from collector.sources.prometheus.stated import StatedSettings

_MISSED = 1.5  # intervals. One scrape is too few, since remote write delivers a scrape's series apart.
_MISSING = Column("adapter_missing")


@dataclass(slots=True)
class _Listing:
    """The ports that one family gives for one host."""

    number: int
    family: MetricFamily
    device: str
    states: dict[str, int] = field(default_factory=dict)  # by port, the cell of its `oper_up`


class Listings:
    def __init__(self, assembler: Assembler, cells: LatestValues, stated: StatedSettings) -> None:
        self._assembler, self._cells, self._stated = assembler, cells, stated
        self._listings: list[_Listing] = []
        self._of_device: dict[str, list[_Listing]] = {}
        self._signs: dict[tuple[str, str], int] = {}  # by device and exporter, the cell that says it can list adapters
        self._most, self._has_failed = np.zeros(0, np.intp), np.zeros(0, bool)  # by listing; its most ports at once
        self._admin_cells: dict[tuple[int, Endpoint], int] = {}  # by family and port
        self._netdev_speeds: set[int] = set()  # cells
        # By the cell of a state: when it fell, infinity while it is up, and NaN if it never was.
        self._down_since = np.zeros(0)
        self._is_laid_out = False

    @property
    def fastest_netdev_gbps(self) -> float:
        return float(np.fmax.reduce(self._cells.values(np.fromiter(self._netdev_speeds, np.intp)), initial=0))

    def add_cell(self, family: MetricFamily, place: Endpoint, name: str, cell: int) -> None:
        if name == "oper_up":
            self._add_port(family, place, cell)
        elif name == "admin_up":
            self._admin_cells[family.number, place] = cell
        elif name == "speed_gbps" and family.group.lists == "netdevs":
            self._netdev_speeds.add(cell)

    def _add_port(self, family: MetricFamily, place: Endpoint, cell: int) -> None:
        own = self._of_device.setdefault(place.device, [])
        if not (listing := next((each for each in own if each.family is family), None)):
            own.append(listing := _Listing(len(self._listings), family, place.device))
            own.sort(key=lambda each: each.family.number)
            self._listings.append(listing)
        listing.states.setdefault(place.port, cell)
        is_adapter = any(place.port in each.states for each in own if each.family.group.lists == "adapters")
        self._stated.state(place, "netdev_only", "" if is_adapter else "yes")
        self._is_laid_out = False

    def add_sign(self, family: MetricFamily, device: str, cell: int) -> None:
        self._signs[device, family.exporter], self._is_laid_out = cell, False

    def note_intervals(self, interval_of: Callable[[int, int], float]) -> None:
        """`interval_of` takes the numbers of a device and a family. Call it before `judge`, after any `add`."""
        if not self._is_laid_out:
            self._lay_out()
        pairs = zip(self._device.tolist(), self._listings, strict=True)
        self._interval = np.array([interval_of(at, each.family.number) or MAX_INTERVAL_S for at, each in pairs])

    def judge(self, is_due: Bools, now: Floats, is_whole: bool) -> None:
        """Put what absence says, for the devices that are about to report. Both arrays are by device.

        Where the server's replies are not whole, no adapter is taken to be missing.
        """
        if not self._listings:
            return
        times, margin = self._cells.time[self._cell], _MISSED * self._interval
        newest = np.maximum.reduceat(times, self._starts)
        was_read = newest > -np.inf
        at_once = np.add.reduceat(times == newest[self._listing], self._starts, dtype=np.intp)
        self._most = np.maximum(self._most, at_once * was_read)
        newest = np.maximum(newest, np.where(self._sign >= 0, self._cells.time[self._sign], -np.inf))
        is_gone = (times > -np.inf) & (times < (newest - margin)[self._listing])
        counts = np.add.reduceat((times > -np.inf) & ~is_gone, self._starts, dtype=np.intp)
        has_ended = was_read & (newest < now[self._device] - margin)
        if not is_whole:
            has_ended |= np.logical_or.reduceat(is_gone, self._starts)
        # Of several exporters that list a host's adapters, the best gives their states.
        is_judged = is_due[self._device] & self._is_best
        for number in np.flatnonzero(is_judged & (has_ended != self._has_failed)).tolist():
            self._set_failed(self._listings[number], bool(has_ended[number]))
        for entry in np.flatnonzero(is_gone & (is_judged & ~has_ended)[self._listing]).tolist():
            place, number = self._places[entry], self._listing[entry]
            if counts[number] >= self._most[number]:  # it was only renamed
                self._stated.leave_out(place)
            elif not self._stated.is_left_out(place):
                time = float(now[self._device[number]])
                self._assembler.put_one(self._assembler.series(*place, _MISSING), 1, time)
                self._cells.put_instead(int(self._cell[entry]), 0, time)
        is_up, since = self._cells.values(self._cell) == 1, self._down_since[self._cell]
        since = self._down_since[self._cell] = np.where(is_up, np.inf, np.where(since == np.inf, times, since))
        has_fallen = np.logical_or.reduceat(np.isfinite(since) & ~is_gone, self._starts)
        for number in np.flatnonzero(is_judged & has_fallen & ~has_ended).tolist():
            self._put_admin_states(self._listings[number], float(newest[number]), float(margin[number]))

    def _put_admin_states(self, listing: _Listing, now: float, margin_s: float) -> None:
        def state(cell: int) -> RocePortState:
            since = float(self._down_since[cell])
            return RocePortState(since if np.isfinite(since) else None, bool(self._cells.time[cell] < now - margin_s))

        own = self._of_device[listing.device]
        netdevs = {
            port: state(cell)
            for each in own
            if each.family.group.lists == "netdevs"
            for port, cell in each.states.items()
        }
        adapters = {port: state(cell) for port, cell in listing.states.items() if port not in netdevs}
        layers = {port: self._stated.text(Endpoint(listing.device, port), "link_layer") for port in adapters}
        untied = {port: each for port, each in netdevs.items() if port not in listing.states}
        for port, admin_up in admin_states(adapters, untied, layers, margin_s):
            if (cell := self._admin_cells.get((listing.family.number, Endpoint(listing.device, port)))) is not None:
                self._cells.put_instead(cell, admin_up, now)

    def _set_failed(self, listing: _Listing, has_failed: bool) -> None:
        self._has_failed[listing.number] = has_failed
        self._stated.state(Endpoint(listing.device, ""), "failed_reader", listing.family.exporter * has_failed)

    def _lay_out(self) -> None:
        """An entry is one port of one listing."""
        listings, self._is_laid_out = self._listings, True
        self._places = [Endpoint(each.device, port) for each in listings for port in each.states]
        self._cell = np.array([cell for each in listings for cell in each.states.values()], np.intp)
        self._down_since = grown(self._down_since, len(self._cells.time), np.nan)
        sizes = np.array([len(each.states) for each in listings], np.intp)
        self._listing, self._starts = np.repeat(np.arange(len(listings)), sizes), sizes.cumsum() - sizes
        self._device = self._cells.device[self._cell[self._starts]]
        self._sign = np.array([self._sign_of(each) for each in listings], np.intp)
        self._is_best = np.array([each is self._best_adapters(each.device) for each in listings], bool)
        self._most, self._has_failed = grown(self._most, len(sizes), 0), grown(self._has_failed, len(sizes), False)

    def _sign_of(self, listing: _Listing) -> int:
        is_of_adapters = listing.family.group.lists == "adapters"
        return self._signs.get((listing.device, listing.family.exporter), -1) if is_of_adapters else -1

    def _best_adapters(self, device: str) -> _Listing | None:
        return next((each for each in self._of_device[device] if each.family.group.lists == "adapters"), None)
