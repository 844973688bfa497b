"""Recordings, as the steps that the engine takes."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from collector.model.arrays import Floats
from collector.model.errors import InputError
from collector.model.samples import MIN_INTERVAL_S
from collector.model.wording import some_of
from collector.sources.common.cells import parse_value
from collector.sources.common.steps import Progress, Step
from collector.sources.recordings.assembly import StepAssembler
from collector.sources.recordings.conversion import Converter
from collector.sources.recordings.files import RecordingFile
from collector.sources.recordings.naming import Naming
from collector.sources.recordings.slicing import slices
from collector.sources.recordings.spans import FileSpans, RecordedSpans, clock_offsets
from collector.sources.recordings.spill import Spill
from collector.sources.recordings.survey import survey

log = logging.getLogger(__name__)

WINDOW_CELLS = 1 << 19
# A little under the interval, so that devices that sample together stay in one step despite jitter.
_STEP_SHARE = 0.9
_Item = TypeVar("_Item")
_SPREADSHEET_DAYS = (30_000, 70_000)  # 1982 to 2091


def read_recordings(files: list[RecordingFile], naming: Naming, progress: Progress) -> Iterator[Step]:
    """Every file is checked in full before the first step."""
    with ExitStack() as cleanup:
        converter = Converter(files, naming)
        spill, register = cleanup.enter_context(closing(Spill(len(converter.column_names)))), converter.register
        spans = _convert_all(files, converter, spill, progress)
        if not spans:
            return
        port_of_series, device_of_port = np.array(register.port_of_series), np.array(register.device_of_port)
        window = max(WINDOW_CELLS // max(spill.columns, 16), len(device_of_port))
        found = survey(spill.windows(window, with_values=False), port_of_series, device_of_port, spill.columns)
        names = [device.name for device in register.devices]
        offsets = clock_offsets(spans, found.intervals)
        if offsets.any():
            _warn_of_clocks(names, offsets)
            spill, unshifted = cleanup.enter_context(closing(Spill(spill.columns))), spill
            for rows in unshifted.windows(window):
                spill.add(replace(rows, times=rows.times + offsets[register.devices_of(rows.series)]))
            unshifted.close()
        assembler = StepAssembler(register, converter.column_names, found, offsets)
        recorded = RecordedSpans(spans, offsets, found.intervals)
        step_s, done = _STEP_SHARE * max(float(found.intervals.min()), MIN_INTERVAL_S), 0
        device_of_series = device_of_port[port_of_series]
        for rows in slices(_ahead(spill.windows(window)), port_of_series, step_s):
            unrecorded = recorded.unrecorded_before(rows.times, device_of_series[rows.series])
            yield Step(assembler.reports(rows), float(rows.times[-1]), [names[device] for device in unrecorded])
            done += len(rows)
            progress("Analysing", done / spill.length)


def _convert_all(files: list[RecordingFile], converter: Converter, spill: Spill, progress: Progress) -> list[FileSpans]:
    sizes = [file.path.stat().st_size for file in files]
    total, before, spans = sum(sizes), 0, []
    for file, size in zip(files, sizes, strict=True):
        span = FileSpans()
        for rows, done in _ahead(converter.runs(file, span)):
            spill.add(rows)
            progress("Reading", (before + done * size) / total)
        before += size
        if len(span.devices):
            _refuse_spreadsheet_days(span, file.path)
            spans.append(span)
        else:
            log.warning("%s: has no rows", file.path)
    progress("Reading", 1.0)
    return spans


def _ahead(items: Iterator[_Item]) -> Iterator[_Item]:
    """Make the next item on another core while this one is used. Arrow and NumPy release the interpreter lock."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _refuse_spreadsheet_days(span: FileSpans, path: Path) -> None:
    first, last = span.first.min(), span.last.max()
    if _SPREADSHEET_DAYS[0] < first < _SPREADSHEET_DAYS[1] and (first % 1 or last % 1) and last - first < 30:
        raise InputError(
            f"{path}: times such as {first} look like a spreadsheet's day numbers; write RFC 3339 or Unix seconds"
        )


def check_values(naming: Naming) -> None:
    for name, rules in naming.values.items():
        for text, number in rules.items():
            try:
                parse_value(name, number, log.warning)
            except InputError:
                raise InputError(f"--value {name}:{text}={number}: {number!r} is not a value of {name}") from None


def _warn_of_clocks(names: list[str], offsets: Floats) -> None:
    shifted = np.flatnonzero(offsets)
    clocks = [f"{names[at]} is {abs(offsets[at]):.0f} s {'behind' if offsets[at] > 0 else 'ahead'}" for at in shifted]
    log.warning("clock skew: %s; alert times follow the other devices' clock", some_of(clocks, 10))
