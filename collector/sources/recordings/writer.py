"""Reports, written as the rows of a recording."""

from collections.abc import Container, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from collector.model.arrays import Bools, Cells, Floats, Ints
from collector.model.catalogue import is_counter
from collector.model.errors import InputError
from collector.model.facts import DeviceFacts
from collector.model.samples import Column, Declaration, Report
from collector.parsing.formulas import ADD_GUARD
from collector.sources.common.cells import WORDED
from collector.sources.recordings import labels
from collector.sources.recordings.facts import FACT_LABELS, fact_labels

BUFFERED_CELLS = 1 << 20
_CELLS_PER_EVENT = 32
_TEXT_COLUMNS = ("device", "port", *labels.LABELS)


def recording_schema(column_names: Iterable[str], facts: Container[str] = FACT_LABELS) -> pa.Schema:
    values = [
        (name, pa.string() if name in WORDED else pa.uint64() if is_counter(name) else pa.float64())
        for name in dict.fromkeys(column_names)
    ]
    device, port, *texts = ((name, pa.string()) for name in _TEXT_COLUMNS if name in facts or name not in FACT_LABELS)
    return pa.schema([("time", pa.float64()), device, port, *values, *texts], {labels.VERSION_KEY: labels.VERSION})


def open_parquet(sink: pa.NativeFile, schema: pa.Schema) -> pq.ParquetWriter:
    texts = [field.name for field in schema if field.type == pa.string()]
    return pq.ParquetWriter(sink, schema, compression="zstd", use_dictionary=texts, write_statistics=["time"])


@dataclass(slots=True)
class _ReportRows:
    """The rows of one report."""

    first_text: int
    ports: Ints
    times: Floats
    values: Cells
    present: Bools


class RowBuffer:
    """Gathers reports, and gives them up as one table."""

    def __init__(self) -> None:
        self.cells = 0
        self._declared: dict[tuple[str, str], tuple[Declaration, DeviceFacts | None, list[tuple[str, ...]]]] = {}
        self._active: set[tuple[str, str]] = set()
        self._texts: list[tuple[str, ...]] = []
        self._first_text: dict[tuple[str, str], int] = {}
        self._rows: dict[tuple[Column, ...], list[_ReportRows]] = {}

    def column_names(self) -> set[str]:
        """The values, and the facts that some port states. Even an empty column takes room in a file."""
        texts = zip(_TEXT_COLUMNS, zip(*self._texts, strict=True), strict=False)
        stated = {name for name, column in texts if name in FACT_LABELS and any(column)}
        return stated | {column.name for columns in self._rows for column in columns}

    def add(self, report: Report) -> None:
        rows = _rows_of(report, self._place_texts(report.declaration, report.facts))
        if len(rows.ports):
            self._rows.setdefault(report.declaration.columns, []).append(rows)
            self.cells += rows.values.size + len(rows.ports) * (len(_TEXT_COLUMNS) - len(FACT_LABELS))
            if report.facts:  # a line of a log is as large as many numbers
                self.cells += len(rows.ports) * len(FACT_LABELS) + _CELLS_PER_EVENT * len(report.facts.events or ())

    def take(self, schema: pa.Schema) -> pa.Table:
        """Values that `schema` has no column for are left out."""
        rows, texts = self._rows, self._texts
        self.cells, self._rows, self._texts, self._first_text = 0, {}, [], {}
        if not rows:
            return schema.empty_table()
        columns = {
            name: pa.array([text or None for text in column], pa.string())
            for name, column in zip(_TEXT_COLUMNS, zip(*texts, strict=True), strict=True)
            if name in schema.names
        }
        tables = [_table(layout, parts, columns, schema) for layout, parts in rows.items()]
        return pa.concat_tables(tables).sort_by("time")

    def forget_idle_devices(self) -> None:
        """Drop what is remembered of the devices that have not reported since the last call."""
        self._declared = {device: self._declared[device] for device in self._active}
        self._active = set(self._first_text)

    def _place_texts(self, declaration: Declaration, facts: DeviceFacts | None) -> int:
        device = declaration.device, declaration.source
        known, known_facts, texts = self._declared.get(device, (None, None, []))
        if has_changed := known is not declaration or known_facts is not facts:
            texts = _texts_of(declaration, facts, {text[1]: text for text in texts})
            self._declared[device] = declaration, facts, texts
        if has_changed or device not in self._first_text:
            self._first_text[device] = len(self._texts)
            self._texts += texts
            self._active.add(device)
        return self._first_text[device]


class RecordingWriter(AbstractContextManager["RecordingWriter"]):
    """One file: `.parquet`, `.csv` or `.csv.gz`."""

    def __init__(self, path: Path | str, column_names: Sequence[str]) -> None:
        name = Path(path).name.lower()
        if not name.endswith((".parquet", ".csv", ".csv.gz")):
            raise InputError(f"{path}: a recording's name must end in .parquet, .csv or .csv.gz")
        self._schema = recording_schema(column_names)
        self._buffer = RowBuffer()
        self._sink = pa.output_stream(str(path), compression="gzip" if name.endswith(".gz") else None)
        self._is_csv = not name.endswith(".parquet")
        if self._is_csv:
            self._sink.write(",".join(self._schema.names).encode() + b"\n")
            options = pyarrow.csv.WriteOptions(include_header=False)
            self._writer = pyarrow.csv.CSVWriter(self._sink, self._schema, write_options=options)
        else:
            self._writer = open_parquet(self._sink, self._schema)

    def __exit__(self, *_: object) -> None:
        self.close()

    def write(self, reports: Iterable[Report]) -> None:
        for report in reports:
            self._buffer.add(report)
            if self._buffer.cells >= BUFFERED_CELLS:
                self._flush()

    def close(self) -> None:
        with self._sink, self._writer:
            if self._buffer.cells:
                self._flush()

    def _flush(self) -> None:
        table = self._buffer.take(self._schema)
        if self._is_csv:
            for name in _TEXT_COLUMNS:
                guarded = pc.replace_substring_regex(table[name], *ADD_GUARD)
                table = table.set_column(table.schema.get_field_index(name), name, guarded)
        self._writer.write_table(table)


def _texts_of(
    declaration: Declaration, facts: DeviceFacts | None, before: dict[str, tuple[str, ...]]
) -> list[tuple[str, ...]]:
    shared, texts = labels.device_labels(declaration), []
    for port in declaration.ports:
        now = (
            declaration.device,
            port.name,
            *labels.port_labels(port),
            *shared,
            declaration.source,
            *fact_labels(facts, port.name),
        )
        pairs = zip(now, before.get(port.name, now), strict=True)
        texts.append(tuple(text or (labels.CLEARED if was else "") for text, was in pairs))
    return texts


def _rows_of(report: Report, first_text: int) -> _ReportRows:
    present = np.ones(report.values.shape, bool) if report.present is None else report.present
    read_times = report.read_times
    if read_times is None or read_times.shape[1] == 1:
        ports = np.flatnonzero(present.any(axis=1))
        times = np.full(len(ports), report.time, float) if read_times is None else read_times[ports, 0]
        present = present[ports]
    else:
        # A row has one time, so cells that were read apart take a row each.
        pairs = np.unique(np.column_stack([np.nonzero(present)[0], read_times[present]]), axis=0)
        ports, times = pairs[:, 0].astype(np.intp), pairs[:, 1]
        present = present[ports] & (read_times[ports] == times[:, None])
    return _ReportRows(first_text, ports, times + report.clock_offset, report.values[ports], present)


def _table(
    layout: tuple[Column, ...], parts: list[_ReportRows], texts: dict[str, pa.Array], schema: pa.Schema
) -> pa.Table:
    positions = np.concatenate([part.ports + part.first_text for part in parts])
    values = np.concatenate([part.values for part in parts]).T.copy()
    absent = ~np.concatenate([part.present for part in parts]).T.copy()
    arrays = {name: column.take(positions) for name, column in texts.items()}
    arrays["time"] = pa.array(np.concatenate([part.times for part in parts]))
    for column, cells, mask in zip(layout, values, absent, strict=True):
        arrays[column.name] = pa.array(cells if is_counter(column.name) else cells.view(np.float64), mask=mask)
    for name in WORDED.keys() & arrays.keys():
        codes = pc.index_in(arrays[name], pa.array([float(code) for code in WORDED[name]]))
        arrays[name] = pa.array([code.name.lower() for code in WORDED[name]]).take(codes)
    return pa.table([arrays.get(field.name) or pa.nulls(len(positions), field.type) for field in schema], schema=schema)
