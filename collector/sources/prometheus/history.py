"""A Prometheus's past, as the steps that the engine takes."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from dataclasses import replace

from collector.model.lateness import DEFAULT_SILENCE
from collector.sources.common.http import SourceError
from collector.sources.common.steps import Progress, Step
from collector.sources.prometheus.api import Api, selector
from collector.sources.prometheus.reader import PrometheusReader, Window
from collector.sources.prometheus.settings import PrometheusSettings
from collector.sources.prometheus.survey import MOST_GAPS_LISTED, SiteSurvey, Unread

log = logging.getLogger(__name__)

_TICK_S = 15  # after a longer pause the engine takes it that nobody was listening


class PrometheusPast:
    """Go through it once."""

    def __init__(
        self,
        settings: PrometheusSettings,
        since: float,
        until: float,
        step_s: float = 0,
        progress: Progress = lambda stage, done: None,
    ) -> None:
        self._settings, self._since, self._until, self._progress = settings, since, until, progress
        self._reader, self._unread = PrometheusReader(settings, "prometheus", step_s), list[Unread]()

    def survey(self) -> SiteSurvey:
        """Of the steps so far."""
        return replace(self._reader.survey(), unread=tuple(self._unread))

    def __iter__(self) -> Iterator[Step]:
        reader, since, until = self._reader, self._since, self._until
        with asyncio.Runner() as runner:
            client = reader.api.open()
            gaps = _Gaps(reader.api, self._settings.labels, runner, since, self._note_unread)
            try:
                if lack := runner.run(reader.discover(since, until)):
                    self._note_unread(Unread(since, until, f"some metrics may not have been found ({lack})"))
                windows = reader.read(since, until)
                while window := runner.run(_next(windows)):
                    yield from self._steps(window, gaps)
                if not gaps.interval_s:
                    raise reader.nothing_found(since, until)
                yield from gaps.before(until, 0)
            except SourceError as error:
                raise SourceError(f"{self._settings.url}: {error}") from None
            finally:
                runner.run(client.aclose())

    def _steps(self, window: Window, gaps: "_Gaps") -> Iterator[Step]:
        if window.lack:
            self._note_unread(Unread(window.start, window.end, f"the server lacked some samples ({window.lack})"))
            yield Step([], gaps.now, self._reader.devices)
        for reports, now, _ in window.steps:
            yield from gaps.before(now, max(each.declaration.interval_s for each in reports))
            # A device whose samples the server cannot reach has not fallen silent.
            yield Step(reports, gaps.now, self._reader.devices if window.lack else ())
            self._progress("Analysing", (now - self._since) / (self._until - self._since))
        self._progress("Analysing", (window.end - self._since) / (self._until - self._since))

    def _note_unread(self, unread: Unread) -> None:
        if self._unread and self._unread[-1][1:] == (unread.since, unread.reason):
            self._unread[-1] = self._unread[-1]._replace(until=unread.until)
            return
        self._unread.append(unread)
        if len(self._unread) <= MOST_GAPS_LISTED:
            log.warning("%s%s", unread, " Further gaps are not listed." * (len(self._unread) == MOST_GAPS_LISTED))


class _Gaps:
    """While no device has samples, either the exporters are down or Prometheus is. Only the first is silence."""

    def __init__(
        self, api: Api, labels: Mapping[str, str], runner: asyncio.Runner, now: float, note: Callable[[Unread], None]
    ) -> None:
        self._api, self._runner, self._targets = api, runner, selector(labels, ["up"], {}, {})
        self.now, self.interval_s, self._note = now, 0.0, note

    def before(self, time: float, interval_s: float) -> Iterator[Step]:
        """Steps without reports, for as long as Prometheus went on scraping and it takes to find a device silent."""
        start, self.now = self.now, max(self.now, time)
        last_interval_s, self.interval_s = self.interval_s, interval_s or self.interval_s
        enough_s = DEFAULT_SILENCE.silent_after(last_interval_s or interval_s) + last_interval_s + 4 * _TICK_S
        if time - start <= enough_s:
            return
        self._note(Unread(start, time, "there are no samples, so nothing is known of that time"))
        if last_interval_s:
            scrapes = f"count(count_over_time({self._targets}[{round(max(last_interval_s, _TICK_S))}s]))"
            query, end = f"{scrapes}[{int(enough_s)}s:{_TICK_S}s]", start + enough_s
            ticks = self._runner.run(self._api.matrix(query, round(end * 1000))).matrix.seconds.tolist()
            yield from (Step([], tick) for tick in ticks if start < tick <= end)


async def _next(windows: AsyncIterator[Window]) -> Window | None:
    return await anext(windows, None)
