"""Reads a Prometheus once an interval."""

from collector.model.errors import InputError
from collector.model.samples import Report
from collector.sources.prometheus.settings import PrometheusSettings


class PrometheusPoller:
    def __init__(self, settings: PrometheusSettings, source: str) -> None:
        self.interval_s = settings.interval_s

    async def poll(self, now: float) -> list[Report]:
        raise InputError("this source cannot be read yet")
