"""From a range of time in a Prometheus to reports. History and live polling both read through this."""

import asyncio
import math
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from collector.model.alert import rfc3339
from collector.model.arrays import Floats, Ints
from collector.model.samples import MAX_INTERVAL_S, Declaration, Report
from collector.model.slots import grown
from collector.sources.common.assembler import Assembler
from collector.sources.common.http import SourceError
from collector.sources.common.steps import Step
from collector.sources.prometheus.api import Api
from collector.sources.prometheus.cells import LatestValues
from collector.sources.prometheus.exporters import MetricFamily, load_families
from collector.sources.prometheus.intervals import Intervals
from collector.sources.prometheus.listings import Listings
from collector.sources.prometheus.places import SeriesPlaces
from collector.sources.prometheus.queries import FamilyQueries
from collector.sources.prometheus.replies import Matrix
from collector.sources.prometheus.series import SeriesTable
from collector.sources.prometheus.settings import PrometheusSettings
from collector.sources.prometheus.stated import StatedSettings

# A window of time is read whole before it is cut into steps. These bound the memory that it takes.
WINDOW_SAMPLES = 1_000_000
_SHORTEST_WINDOW_MS, _FIRST_WINDOW_MS, _LONGEST_WINDOW_MS = 60_000, 600_000, 3_600_000
_STEPS_PER_WINDOW = 120  # at most, where the server thins
_SCRAPES_TO_THIN = 5  # in a step; one missed scrape then puts a rate out by a fifth at most
_DUE_SHARE = 0.75  # of its interval; a device's other exporters wait for that, so that one report has them all


class Window(NamedTuple):
    end: float
    steps: Iterator[Step]  # must be used up before the next window is asked for


class PrometheusReader:
    def __init__(self, settings: PrometheusSettings, source: str, step_s: float = 0, heard_every_s: float = 0) -> None:
        """With `step_s`, a device reports only that often. None declares an interval under `heard_every_s`."""
        self.api = Api(settings)
        self._labels, self._step_s, self._heard_every_s = settings.labels, step_s, heard_every_s
        self._queries = [FamilyQueries(self.api, each, settings.labels) for each in load_families(settings.mappings)]
        self._assembler = Assembler(Declaration("", (), (), fabric=settings.fabric, source=source))
        self._stated, self._intervals = StatedSettings(self._assembler), Intervals()
        self._cells = LatestValues(self._assembler, self._stated)
        self._listings = Listings(self._assembler, self._cells, self._stated)
        self._series = SeriesTable(SeriesPlaces(self._assembler, settings), self._cells, self._listings)
        self._interval, self._reported_at = np.zeros(0), np.zeros(0)  # by device
        self._window_ms, self._most_series = _FIRST_WINDOW_MS, 0
        self._read_until = -math.inf

    @property
    def has_ports(self) -> bool:
        return self._cells.has_numbers

    async def discover(self, since: float, until: float) -> None:
        names = await self.api.metric_names(round(since * 1000), round(until * 1000))
        for queries in self._queries:
            await asyncio.to_thread(queries.family.recognise, names)

    def nothing_found(self, since: float, until: float) -> SourceError:
        families = [queries.family for queries in self._queries]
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
        families = (each.family for each in self._queries if each.family.meanings and not each.family.group.every_s)
        return {family.number: self._intervals.unsettled_since(family.number, self._read_until) for family in families}

    async def read(
        self, since: float, until: float, by_family: Mapping[int, float] | None = None
    ) -> AsyncIterator[Window]:
        """A sample that was read before is left out. `by_family` can give a family a later start."""
        start, last = round(since * 1000), round(until * 1000)
        starts = {family: round(max(time, since) * 1000) for family, time in (by_family or {}).items()}
        while start < last:
            end = min(start + self._window_ms, last)
            if (matrices := await self._fetch(start, end, starts)) is not None:
                yield Window(end / 1000, self._steps(matrices, end / 1000))
                start, self._read_until = end, end / 1000
                self._let_the_server_thin()

    def _let_the_server_thin(self) -> None:
        """Samples then have their step's time, so rates stay right only if a step is a whole number of scrapes."""
        for queries in self._queries if self._step_s else ():
            scrapes = [self._step_s / each for each in self._intervals.of_family(queries.family.number)]
            if scrapes and all(each >= _SCRAPES_TO_THIN and abs(each - round(each)) < 0.01 for each in scrapes):
                queries.thin_to_ms = round(self._step_s * 1000)

    async def _fetch(self, start: int, end: int, starts: Mapping[int, int]) -> list[tuple[MetricFamily, Matrix]] | None:
        """None if the window has proved too long."""
        self._series.forget_churn(self._most_series)
        matrices, samples, series = [], 0, 0
        for queries in self._queries:
            family = queries.family
            if not family.meanings or (own_start := max(start, starts.get(family.number, start))) >= end:
                continue
            if (every_s := family.group.every_s) and self._read_until >= end // 1000 // every_s * every_s:
                continue
            async for matrix in queries.read(own_start, end, self._series.known):
                matrices.append((family, matrix))
                samples, series = samples + len(matrix.values), series + len(matrix.keys)
                # Each window repeats every series' labels, so a large fabric needs some samples of each in it.
                if samples > 4 * max(WINDOW_SAMPLES, 4 * series) and end - start > _SHORTEST_WINDOW_MS:
                    self._window_ms = max((end - start) // 4, _SHORTEST_WINDOW_MS)
                    return None
        self._most_series = max(self._most_series, series)
        if end - start == self._window_ms:
            growth = min(max(WINDOW_SAMPLES, 8 * series) / max(samples, 1), 2)
            longest = max(
                _LONGEST_WINDOW_MS,
                *(_STEPS_PER_WINDOW * each.thin_to_ms for each in self._queries if not each.family.group.every_s),
            )
            self._window_ms = min(max(int(self._window_ms * growth), _SHORTEST_WINDOW_MS), longest)
        return matrices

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
        self._listings.judge(is_due, newest)
        self._stated.settle()
        reports = self._assembler.reports()
        for report in reports:
            report.facts = self._stated.facts(report.declaration.device)
        return reports
