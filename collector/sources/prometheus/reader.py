"""From a range of time in a Prometheus to reports. History and live polling both read through this."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from collector.model.alert import rfc3339
from collector.model.arrays import Floats, Ints
from collector.model.catalogue import Role
from collector.model.samples import MAX_INTERVAL_S, Declaration, Report
from collector.model.slots import grown
from collector.sources.common.assembler import Assembler
from collector.sources.common.http import SourceError
from collector.sources.common.steps import Step
from collector.sources.prometheus.api import Api, QueryAnswer
from collector.sources.prometheus.cells import LatestValues
from collector.sources.prometheus.device_names import DeviceNames
from collector.sources.prometheus.exporters import MetricFamily, load_families
from collector.sources.prometheus.intervals import Intervals
from collector.sources.prometheus.listings import Listings
from collector.sources.prometheus.places import SeriesPlaces
from collector.sources.prometheus.queries import FamilyQueries
from collector.sources.prometheus.replies import Matrix
from collector.sources.prometheus.series import SeriesTable
from collector.sources.prometheus.settings import PrometheusSettings
from collector.sources.prometheus.stated import StatedSettings
from collector.sources.prometheus.survey import SiteSurvey, best_flag, found_exporters

# A window of time is read whole before it is cut into steps. These bound the memory that it takes.
WINDOW_SAMPLES = 1_000_000
_SHORTEST_WINDOW_MS, _FIRST_WINDOW_MS, _LONGEST_WINDOW_MS = 60_000, 600_000, 3_600_000
_STEPS_PER_WINDOW = 120  # at most, where the server thins
_SCRAPES_TO_THIN = 5  # in a step; one missed scrape then puts a rate out by a fifth at most
_LATEST_NEW_TARGET_MS = 600_000
_NAMES_FROM_MS = 600_000  # before a window, as their exporter has its own times
_DUE_SHARE = 0.75  # of its interval; a device's other exporters wait for that, so that one report has them all


class Window(NamedTuple):
    end: float
    steps: Iterator[Step]  # must be used up before the next window is asked for
    start: float
    lack: str  # why some of its samples may be missing


class Polling(NamedTuple):
    """What a poll reads of the time before its own."""

    starts: Mapping[int, float]  # by family
    earliest: float  # for a target whose samples are late
    looks_for_targets: bool  # one that has been late from its first sample on is in no poll's own time


class PrometheusReader:
    def __init__(self, settings: PrometheusSettings, source: str, step_s: float = 0, heard_every_s: float = 0) -> None:
        """With `step_s`, a device reports only that often. None declares an interval under `heard_every_s`."""
        self.api = Api(settings, is_polled=heard_every_s > 0)
        self._labels, self._step_s, self._heard_every_s = settings.labels, step_s, heard_every_s
        queries = [FamilyQueries(self.api, each, settings.labels) for each in load_families(settings.mappings)]
        self._queries = [each for each in queries if not each.family.group.gives_names]
        self._name_queries = [each for each in queries if each.family.group.gives_names]
        self._assembler = Assembler(Declaration("", (), (), fabric=settings.fabric, source=source))
        self._stated, self._intervals = StatedSettings(self._assembler), Intervals()
        self._cells = LatestValues(self._assembler, self._stated)
        self._listings = Listings(self._assembler, self._cells, self._stated)
        self._names, self._lacks_names = DeviceNames(settings), False
        places = SeriesPlaces(self._assembler, settings, self._names, self._stated)
        self._series = SeriesTable(places, self._cells, self._listings)
        self._interval, self._reported_at = np.zeros(0), np.zeros(0)  # by device
        self._window_ms, self._most_series = _FIRST_WINDOW_MS, 0
        self._read_until, self._lack = -math.inf, ""  # of the latest window

    @property
    def has_ports(self) -> bool:
        return self._cells.has_numbers

    async def discover(self, since: float, until: float) -> str:
        """Returns why some metrics may not have been found."""
        names, lack = await self.api.metric_names(round(since * 1000), round(until * 1000))
        for queries in (*self._queries, *self._name_queries):
            await asyncio.to_thread(queries.family.recognise, names)
        return lack

    @property
    def devices(self) -> list[str]:
        return self._cells.devices

    def survey(self) -> SiteSurvey:
        """Of all that has been read."""
        families, places = [each.family for each in self._queries], self._series.places
        declared = [each for each in self._assembler.declarations() if each.ports]
        on_hosts = {
            place.device
            for name in {each.exporter for each in families if each.group.on_host}
            for place in places.get(name, ())
        }
        hosts = sum(each.role is Role.HOST or each.device in on_hosts for each in declared)
        found = found_exporters(places)
        flag = best_flag(families, found, self._series.metrics, self._listings.fastest_netdev_gbps)
        return SiteSurvey(found, hosts, len(declared) - hosts, sum(len(each.ports) for each in declared), flag)

    def nothing_found(self, since: float, until: float) -> SourceError:
        families = [each.family for each in self._queries if each.family.group.port or each.family.group.node]
        when = f"from {rfc3339(since)} to {rfc3339(until)}"
        if found := sorted({family.exporter for family in families if family.meanings}):
            chosen = "".join(f" with {name}={value!r}" for name, value in self._labels.items())
            return SourceError(f"there are metrics of {', '.join(found)}, but none of a physical port{chosen} {when}")
        examples: dict[str, list[str]] = {}
        for family in families:
            examples.setdefault(family.exporter, []).append(family.example)
        listed = ", ".join(f"{exporter} ({', '.join(names)})" for exporter, names in sorted(examples.items()))
        return SourceError(f"no known exporter has samples {when}. Looked for {listed}. A mapping file can add another")

    def unsettled_since(self) -> dict[int, float]:
        """By family, where to read again so that no sample that was still on its way is missed."""
        families = (each.family for each in self._queries if each.family.meanings and each.family.group.is_sampled)
        return {family.number: self._intervals.unsettled_since(family.number, self._read_until) for family in families}

    async def read(self, since: float, until: float, polling: Polling | None = None) -> AsyncIterator[Window]:
        """A sample that was read before is left out."""
        start, last = round(since * 1000), round(until * 1000)
        starts = {
            family: round(max(time, since) * 1000) for family, time in (polling.starts if polling else {}).items()
        }
        while start < last:
            end = min(start + self._window_ms, last)
            if (matrices := await self._fetch(start, end, starts, polling)) is not None:
                yield Window(end / 1000, self._steps(matrices, end / 1000), start / 1000, self._lack)
                start, self._read_until = end, end / 1000
                self._let_the_server_thin()

    def _let_the_server_thin(self) -> None:
        """Samples then have their step's time, so rates stay right only if a step is a whole number of scrapes."""
        for queries in self._queries if self._step_s else ():
            scrapes = [self._step_s / each for each in self._intervals.of_family(queries.family.number)]
            if scrapes and all(each >= _SCRAPES_TO_THIN and abs(each - round(each)) < 0.01 for each in scrapes):
                queries.thin_to_ms = round(self._step_s * 1000)

    async def _fetch(
        self, start: int, end: int, starts: Mapping[int, int], polling: Polling | None
    ) -> list[tuple[MetricFamily, Matrix]] | None:
        """None if the window has proved too long."""
        self._series.forget_churn(self._most_series)
        matrices, samples, series, self._lack = [], 0, 0, ""
        for queries in self._queries:
            family = queries.family
            if not family.meanings or (own_start := max(start, starts.get(family.number, start))) >= end:
                continue
            if (every_s := family.group.every_s) and self._read_until >= end // 1000 // every_s * every_s:
                continue
            is_first = own_start == starts.get(family.number)
            async for matrix, lack in self._answers(queries, own_start, end, polling if is_first else None):
                matrices.append((family, matrix))
                self._lack = self._lack or lack
                samples, series = samples + len(matrix.values), series + len(matrix.keys)
                # Each window repeats every series' labels, so a large fabric needs some samples of each in it.
                if samples > 4 * max(WINDOW_SAMPLES, 4 * series) and end - start > _SHORTEST_WINDOW_MS:
                    self._window_ms = max((end - start) // 4, _SHORTEST_WINDOW_MS)
                    return None
        self._most_series = max(self._most_series, series)
        if sum(self._names.has_new_targets(each.group, matrix.labels.values()) for each, matrix in matrices):
            self._lacks_names = True
        if self._lacks_names:
            await self._look_up_names(start, end)
        if end - start == self._window_ms:
            growth = min(max(WINDOW_SAMPLES, 8 * series) / max(samples, 1), 2)
            longest = max(
                _LONGEST_WINDOW_MS,
                *(_STEPS_PER_WINDOW * each.thin_to_ms for each in self._queries if not each.family.group.every_s),
            )
            self._window_ms = min(max(int(self._window_ms * growth), _SHORTEST_WINDOW_MS), longest)
        return matrices

    async def _answers(
        self, queries: FamilyQueries, start: int, end: int, polling: Polling | None
    ) -> AsyncIterator[QueryAnswer]:
        known, reads = self._series.known, []
        if polling:
            behind = self._series.targets.behind(queries.family.number, polling.earliest, start / 1000)
            reads.append(queries.read_targets(behind, start, known))
            if polling.looks_for_targets:
                reads.append(queries.read(start - _LATEST_NEW_TARGET_MS, start, known, most_names=1))
        for read in (*reads, queries.read(start, end, known)):
            async for answer in read:
                yield answer

    async def _look_up_names(self, start: int, end: int) -> None:
        """After the series that need them, so that no host is found before its name."""
        for queries in self._name_queries:
            if queries.family.meanings:
                async for matrix, lack in queries.read(start - _NAMES_FROM_MS, end, ()):
                    self._names.learn_addresses(queries.family, matrix)
                    self._lack = self._lack or lack
        self._lacks_names = False

    def _steps(self, matrices: list[tuple[MetricFamily, Matrix]], end: float) -> Iterator[Step]:
        self._series.learn(matrices)
        cells, values, times, devices = self._news(matrices, end)
        if not len(cells):
            return
        self._declare_intervals(devices)
        self._listings.note_intervals(lambda *pair: max(self._intervals.at(*pair), self._step_s))
        steps = self._step_numbers(cells, times, float(self._interval[devices].min(initial=MAX_INTERVAL_S)))
        order = np.argsort(steps, kind="stable")
        for step in np.split(order, np.flatnonzero(np.diff(steps[order])) + 1):
            if reports := self._take(cells[step], values[step], times[step]):
                yield Step(reports, float(times[step].max(where=~self._cells.is_setting[cells[step]], initial=0)))
        self._cells.forget_peers(end)

    def _news(self, matrices: list[tuple[MetricFamily, Matrix]], end: float) -> tuple[Ints, Floats, Floats, list[int]]:
        parts: list[tuple[Ints, Floats, Floats]] = [(np.zeros(0, np.int32), np.zeros(0), np.zeros(0))]
        devices = set[int]()
        while matrices:
            family, matrix = matrices.pop(0)
            samples = self._series.samples(matrix)
            if not ((samples.times >= 0) & (samples.times <= end + 1)).all():
                raise SourceError("the reply has samples from outside the time that was asked for")
            if not family.group.every_s:
                devices.update(self._intervals.note(family.number, samples, self._cells.device))
            news = self._cells.is_news(samples.cells, samples.values, samples.times)
            parts.append((samples.cells[news], samples.values[news], samples.times[news]))
        cells, values, times = (np.concatenate(each) for each in zip(*parts, strict=True))
        return cells, values, times, sorted(devices)

    def _declare_intervals(self, devices: list[int]) -> None:
        count = len(self._cells.devices)
        self._interval = grown(self._interval, count, MAX_INTERVAL_S)
        self._reported_at = grown(self._reported_at, count, -np.inf)
        for device in devices:
            interval_s = max(self._intervals.of_device(device), self._step_s)
            if interval_s > self._interval[device]:
                self._reported_at[device] = -np.inf  # it must say so before its old interval has run out
            self._interval[device] = interval_s
            declared = max(interval_s, self._heard_every_s)
            self._assembler.describe_device(self._cells.devices[device], interval_s=declared)

    def _step_numbers(self, cells: Ints, times: Floats, length_s: float) -> Ints:
        """Each sample's step. They lie on a fixed grid, so that scrapes that share a step once always do."""
        steps: Ints = 2 * np.floor(times / length_s).astype(np.int64)
        if not self._step_s:
            # Jitter can put two scrapes in one step. The second gets half a step of its own.
            steps[1:] += (cells[1:] == cells[:-1]) & (steps[1:] == steps[:-1]) & (times[1:] > times[:-1])
        return steps

    def _take(self, cells: Ints, values: Floats, times: Floats) -> list[Report]:
        self._cells.hold(cells, values, times)
        newest = np.full(len(self._interval), -np.inf)
        np.maximum.at(newest, self._cells.device[cells], np.where(self._cells.is_setting[cells], -np.inf, times))
        is_due = newest > self._reported_at + _DUE_SHARE * self._interval
        self._reported_at[is_due] = newest[is_due]
        if not is_due.any():
            return []
        self._cells.release(is_due)
        self._listings.judge(is_due, newest, is_whole=not self._lack)
        self._stated.settle()
        reports = self._assembler.reports()
        for report in reports:
            report.facts = self._stated.facts(report.declaration.device)
        return reports
