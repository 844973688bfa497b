"""Reads a Prometheus once an interval."""

import asyncio
import logging
import math

from collector.model.samples import Report
from collector.sources.prometheus.reader import Polling, PrometheusReader, Window
from collector.sources.prometheus.settings import PrometheusSettings

log = logging.getLogger(__name__)

_DISCOVER_EVERY_S = 300.0
_CATCH_UP_S = 1800.0  # of a longer outage, the start is not read


class PrometheusPoller:
    def __init__(self, settings: PrometheusSettings, source: str) -> None:
        self.interval_s, self._settings = settings.interval_s, settings
        # Samples come in a bunch at each poll, and a device must not seem late in between.
        self._reader = PrometheusReader(settings, source, heard_every_s=settings.interval_s)
        self.lack = ""
        self._earliest: float | None = None
        self._discovered_at = -math.inf
        self._reports: list[Report] = []  # kept if a poll fails halfway, as the reader gives none twice

    async def poll(self, now: float) -> list[Report]:
        reader, settings = self._reader, self._settings
        if self._earliest is None or not reader.has_ports:
            self._earliest, self._discovered_at = now - settings.look_back_s, -math.inf
        earliest = max(self._earliest, now - max(_CATCH_UP_S, settings.look_back_s))
        had_ports, lack = reader.has_ports, ""
        async with reader.api.open():
            discovers = abs(now - self._discovered_at) >= _DISCOVER_EVERY_S
            if discovers and not (lack := await reader.discover(earliest, now)):
                self._discovered_at = now
            starts = {family: time - settings.late_s for family, time in reader.unsettled_since().items()}
            polling = Polling(starts, earliest, looks_for_targets=discovers and had_ports and not lack)
            async for window in reader.read(max(earliest, min(starts.values(), default=now)), now, polling):
                await asyncio.to_thread(self._collect, window)
                lack = lack or window.lack
        if not reader.has_ports:
            raise reader.nothing_found(earliest, now)
        if not had_ports:
            log.info("%s", " ".join(reader.survey().sentences()))
        self.lack = lack and f"the server's replies lack some samples: {lack}"
        reports, self._reports = self._reports, []
        return reports

    def _collect(self, window: Window) -> None:
        for step in window.steps:
            self._reports += step.reports
