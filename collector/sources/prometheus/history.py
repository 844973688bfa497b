"""A Prometheus's past, as the steps that the engine takes."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator, Mapping

from collector.model.alert import rfc3339
from collector.model.lateness import DEFAULT_SILENCE
from collector.sources.common.http import SourceError
from collector.sources.common.steps import Progress, Step
from collector.sources.prometheus.api import Api, selector
from collector.sources.prometheus.reader import PrometheusReader, Window
from collector.sources.prometheus.settings import PrometheusSettings

log = logging.getLogger(__name__)

_TICK_S = 15  # after a longer pause the engine takes it that nobody was listening
_MOST_WARNINGS = 10


def read_history(
    settings: PrometheusSettings,
    since: float,
    until: float,
    step_s: float = 0,
    progress: Progress = lambda stage, done: None,
) -> Iterator[Step]:
    reader = PrometheusReader(settings, "prometheus", step_s)
    with asyncio.Runner() as runner:
        client = reader.api.open()
        gaps = _Gaps(reader.api, settings.labels, runner, since)
        try:
            runner.run(reader.discover(since, until))
            windows = reader.read(since, until)
            while window := runner.run(_next(windows)):
                for reports, now, _ in window.steps:
                    yield from gaps.before(now, max(each.declaration.interval_s for each in reports))
                    yield Step(reports, gaps.now)
                    progress("Analysing", (now - since) / (until - since))
                progress("Analysing", (window.end - since) / (until - since))
            if not gaps.interval_s:
                raise reader.nothing_found(since, until)
            yield from gaps.before(until, 0)
        except SourceError as error:
            raise SourceError(f"{settings.url}: {error}") from None
        finally:
            runner.run(client.aclose())


class _Gaps:
    """While no device has samples, either the exporters are down or Prometheus is. Only the first is silence."""

    def __init__(self, api: Api, labels: Mapping[str, str], runner: asyncio.Runner, now: float) -> None:
        self._api, self._runner, self._targets = api, runner, selector(labels, ["up"], {}, {})
        self.now, self.interval_s, self._count = now, 0.0, 0

    def before(self, time: float, interval_s: float) -> Iterator[Step]:
        """Steps without reports, for as long as Prometheus went on scraping and it takes to find a device silent."""
        start, self.now = self.now, max(self.now, time)
        last_interval_s, self.interval_s = self.interval_s, interval_s or self.interval_s
        enough_s = DEFAULT_SILENCE.silent_after(last_interval_s or interval_s) + last_interval_s + 4 * _TICK_S
        if time - start <= enough_s:
            return
        self._count += 1
        if self._count <= _MOST_WARNINGS:
            more = "; further gaps are not listed" * (self._count == _MOST_WARNINGS)
            log.warning(
                "no samples from %s to %s, so nothing is known of that time%s", rfc3339(start), rfc3339(time), more
            )
        if last_interval_s:
            scrapes = f"count(count_over_time({self._targets}[{round(max(last_interval_s, _TICK_S))}s]))"
            query, end = f"{scrapes}[{int(enough_s)}s:{_TICK_S}s]", start + enough_s
            ticks = self._runner.run(self._api.matrix(query, round(end * 1000))).seconds.tolist()
            yield from (Step([], tick) for tick in ticks if start < tick <= end)


async def _next(windows: AsyncIterator[Window]) -> Window | None:
    return await anext(windows, None)
