"""Reads a UFM Telemetry endpoint once an interval."""

from collector.model.errors import InputError
from collector.model.samples import Report
from collector.sources.infiniband.ufm_settings import UfmSettings


class UfmPoller:
    def __init__(self, settings: UfmSettings, source: str) -> None:
        self.interval_s = settings.interval_s

    async def poll(self, now: float) -> list[Report]:
        raise InputError("this source cannot be read yet")
