"""The first pass over recordings: every cell is checked and converted."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import pyarrow as pa

from collector.model.arrays import Ints
from collector.model.catalogue import CATALOGUE
from collector.model.errors import InputError
from collector.parsing.names import checked_name
from collector.sources.common.cells import CellError, each_distinct, read_values
from collector.sources.common.warn_once import WarnOnce
from collector.sources.recordings.files import BATCH_CELLS, RawBatch, RecordingFile
from collector.sources.recordings.labels import LABELS, parse_label
from collector.sources.recordings.naming import Naming, describe, matching
from collector.sources.recordings.series import ONLY_PORT, Register
from collector.sources.recordings.spans import FileSpans
from collector.sources.recordings.spill import Rows, joined, mask_words
from collector.sources.recordings.times import read_times

log = logging.getLogger(__name__)


class Converter:
    def __init__(self, files: Sequence[RecordingFile], naming: Naming) -> None:
        self.column_names = [name for name in CATALOGUE if any(name in file.positions for file in files)]
        _warn_of_unused(files, naming)
        if not self.column_names:
            raise InputError(
                f"{files[0].path}: no column is a counter, gauge or state; name one with --map THEIRS=OURS"
            )
        self.register = Register()
        self._naming = naming
        self._warn = WarnOnce(log)

    def runs(self, file: RecordingFile, spans: FileSpans) -> Iterator[tuple[Rows, float]]:
        """Large batches of rows, each with the share of the file that is done. Notes their times in `spans`."""
        self._warn.prefix = f"{file.path}: "
        pending: list[Rows] = []
        for batch in file.batches():
            if len(batch.rows):
                pending.append(self._convert(file, batch))
                spans.add(self.register.devices_of(pending[-1].series), pending[-1].times)
            if sum(map(len, pending)) * max(len(self.column_names), 16) >= BATCH_CELLS // 2:
                yield joined(pending), batch.done
                pending = []
        if pending:
            yield joined(pending), 1.0

    def _convert(self, file: RecordingFile, batch: RawBatch) -> Rows:
        with _located(file, batch, "time"):
            times = read_times(batch.columns["time"], self._warn)
        series = self._series(file, batch)
        values = np.zeros((len(self.column_names), len(times)), np.uint64)
        masks = np.zeros((len(times), mask_words(len(values))), np.uint64)
        in_every_row = np.zeros(masks.shape[1], np.uint64)
        for index, name in enumerate(self.column_names):
            column = batch.columns.get(name)
            if column is not None and column.null_count < len(column):
                with _located(file, batch, name):
                    rules = self._naming.values.get(name, {})
                    values[index], present = read_values(name, column, rules, self._warn)
                word, bit = index // 64, np.uint64(1 << index % 64)
                if present.all():
                    in_every_row[word] |= bit
                else:
                    masks[:, word] |= present * bit
        return Rows(times, series, masks | in_every_row, values.T)

    def _series(self, file: RecordingFile, batch: RawBatch) -> Ints:
        columns = {"port": pa.repeat(ONLY_PORT, len(batch.rows))} | batch.columns
        names = ("device", "port", *(name for name in LABELS if name in columns))
        texts, combined = [], np.zeros(len(batch.rows), np.int64)
        for name in names:
            with _located(file, batch, name):
                parse = partial(parse_label, name) if name in LABELS else partial(checked_name, what="the name")
                parsed, codes = each_distinct(columns[name], parse)
            texts.append((np.array(parsed, object), codes))
            if codes.min() < codes.max():
                combined = pa.array(combined * len(parsed) + codes).dictionary_encode().indices.to_numpy().astype(int)
        examples = np.zeros(combined.max() + 1, np.intp)
        examples[combined] = np.arange(len(combined))
        combinations = list(zip(*(parsed[codes[examples]].tolist() for parsed, codes in texts), strict=True))
        try:
            return np.array(self.register.numbers(names, combinations))[combined]
        except InputError as error:
            raise InputError(f"{file.path}: {error}") from None


@contextmanager
def _located(file: RecordingFile, batch: RawBatch, name: str) -> Iterator[None]:
    try:
        yield
    except CellError as error:
        column = describe(file.positions[name], file.titles)
        raise InputError(f"{file.path}, row {batch.rows[error.index]}, column {column}: {error}") from None


def _warn_of_unused(files: Sequence[RecordingFile], naming: Naming) -> None:
    unknown = {
        describe(index, file.titles): None
        for file in files
        for index, title in enumerate(file.titles)
        if title and index not in file.positions.values()
    }
    if unknown:
        log.warning("ignoring unknown columns: %s", ", ".join(unknown))
    for theirs in dict(naming.maps):
        if not any(matching(theirs, file.titles) for file in files):
            log.warning("--map names %r, which is a column of no file", theirs)
