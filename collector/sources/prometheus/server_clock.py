"""Polls a Prometheus by its own clock. By ours, a query could be for a time that has no samples yet, or old ones."""

import time
from contextlib import suppress

from collector.model.samples import Report
from collector.parsing.http_dates import dated
from collector.sources.common.clock_offset import ClockOffset
from collector.sources.common.http import SourceError, exchange, open_client
from collector.sources.common.polling import MayLack, Poller
from collector.sources.prometheus.settings import PrometheusSettings


class OnServerClock:
    def __init__(self, poller: Poller, settings: PrometheusSettings) -> None:
        self.interval_s, self._poller, self._settings = poller.interval_s, poller, settings
        self._offset = ClockOffset(window_s=1.5 * poller.interval_s)

    @property
    def lack(self) -> str:
        return self._poller.lack if isinstance(self._poller, MayLack) else ""

    async def poll(self, now: float) -> list[Report]:
        await self._compare_clocks(now)
        offset = self._offset.seconds
        reports = await self._poller.poll(now - offset)
        for report in reports:
            report.clock_offset = offset
        return reports

    async def _compare_clocks(self, now: float) -> None:
        """Any reply has a date, whatever its status."""
        settings, began = self._settings, time.monotonic()
        with suppress(SourceError):  # the poll says why
            async with (
                open_client(settings) as client,
                exchange(client, settings.timeout_s, "HEAD", settings.url) as reply,
            ):
                if sent_at := dated(reply.headers):
                    self._offset.note(sent_at, now + time.monotonic() - began)
