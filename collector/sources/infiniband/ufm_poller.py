"""Reads a UFM Telemetry endpoint once an interval."""

import asyncio
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import IO

import httpx
import numpy as np

from collector.model.arrays import Floats
from collector.model.errors import InputError
from collector.model.intervals import LiveInterval
from collector.model.lateness import DEFAULT_SILENCE
from collector.model.samples import MAX_INTERVAL_S, Declaration, Report
from collector.sources.common.clock_offset import TOLERANCE_S, ClockOffset
from collector.sources.common.http import SourceError, bounded, exchange, open_client
from collector.sources.infiniband.inventory import SubnetInventory
from collector.sources.infiniband.node_name_map import read_node_name_map
from collector.sources.infiniband.ufm_reader import UfmReader
from collector.sources.infiniband.ufm_settings import UfmSettings, column_rules
from collector.sources.infiniband.ufm_table import UfmFile

MAX_REPLY_BYTES = 2 << 30
_SECONDARY_PERIOD_S = 300.0  # assumed until a second sample shows the endpoint's own


class UfmPoller:
    def __init__(self, settings: UfmSettings, source: str) -> None:
        self.interval_s = settings.interval_s
        self._settings, self._rules = settings, column_rules(settings.columns)
        url = httpx.URL(settings.url)
        self._url = str(url.copy_with(path="/csv/metrics") if url.path == "/" else url)
        template = Declaration("", (), (), max(self.interval_s, _SECONDARY_PERIOD_S), settings.fabric, source=source)
        self._inventory = SubnetInventory(template, read_node_name_map(settings.node_name_map))
        self._reader = UfmReader(self._inventory, settings.power_unit, source)
        # A sample is up to an interval old when it is fetched, which is no sign of a wrong clock.
        self._offset = ClockOffset(self.interval_s + TOLERANCE_S, window_s=3 * MAX_INTERVAL_S)
        self._period = LiveInterval()
        self._renewed_at: float | None = None

    async def poll(self, now: float) -> list[Report]:
        with tempfile.NamedTemporaryFile(prefix="fabricwatch-") as copy:
            await self._fetch(copy)
            return await asyncio.to_thread(self._read, Path(copy.name), now)

    async def _fetch(self, copy: IO[bytes]) -> None:
        last = b""
        async with (
            open_client(self._settings) as client,
            exchange(client, self._settings.timeout_s, "GET", self._url) as reply,
        ):
            if reply.status_code != httpx.codes.OK:
                raise SourceError(f"the endpoint answered with HTTP status {reply.status_code}")
            async for last in bounded(reply.aiter_bytes(), MAX_REPLY_BYTES):
                copy.write(last)
        # Without a stated length, only the end of the last line shows that a reply is whole.
        if not (last.endswith(b"\n") or {"content-length", "transfer-encoding"} & reply.headers.keys()):
            raise SourceError("the reply was cut short")
        copy.flush()

    def _read(self, path: Path, now: float) -> list[Report]:
        reports, file = [], UfmFile(path, self._rules)
        try:
            for sample in self._reader.samples(file):
                new, gaps = self._reader.reports(sample, only_new=True)
                reports += new
                self._follow_period(gaps)
        except InputError as error:
            raise SourceError(f"the reply: {error}" + "; ask for a /csv/ path" * bool(file.missing)) from None
        if not reports:
            waited_s = np.inf if self._renewed_at is None else now - self._renewed_at
            if waited_s > DEFAULT_SILENCE.silent_after(self._inventory.interval_s):
                raise SourceError("the endpoint has no new sample: its collection has stopped")
            return []
        newest = max(report.time for report in reports)
        # An old sample is either a stopped collection or a wrong clock. Only a second one can tell.
        if np.isnan(self._period.seconds) and now - newest > DEFAULT_SILENCE.silent_after(MAX_INTERVAL_S):
            raise SourceError(f"the endpoint's sample is {(now - newest) / 3600:,.1f} h old")
        self._renewed_at, offset = now, self._offset.note(newest, now)
        for report in reports:
            report.clock_offset = offset
            if report.declaration.interval_s != self._inventory.interval_s:
                report.declaration = replace(report.declaration, interval_s=self._inventory.interval_s)
        return reports

    def _follow_period(self, gaps: Floats) -> None:
        """Devices are declared with the period at which they really get new samples, or they would seem late."""
        if len(gaps := gaps[(gaps > 0) & np.isfinite(gaps)]):
            self._period.note([float(np.median(gaps))])
            self._inventory.interval_s = max(self._period.seconds, self.interval_s)
