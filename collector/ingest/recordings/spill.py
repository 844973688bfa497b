"""Rows put in time order in bounded memory: sorted runs in a temporary file, read back a window of time at once."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from collector.model.arrays import Bools, Cells, Floats, Ints

_BLOCK_ROWS = 512  # memory holds one time per block, and nothing else of a run


@dataclass(slots=True)
class Rows:
    times: Floats
    series: Ints
    masks: Cells  # rows x words: a bit for each column that the row reports
    values: Cells  # rows x columns

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, which: slice | Ints) -> "Rows":
        if isinstance(which, slice):
            return Rows(self.times[which], self.series[which], self.masks[which], self.values[which])
        return Rows(*(array.take(which, axis=0) for array in (self.times, self.series, self.masks, self.values)))

    def in_time_order(self) -> "Rows":
        return self if (np.diff(self.times) >= 0).all() else self[np.argsort(self.times, kind="stable")]


def joined(parts: Sequence[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    arrays = zip(*((part.times, part.series, part.masks, part.values) for part in parts), strict=True)
    return Rows(*map(np.concatenate, arrays))


def pack(present: Bools) -> Cells:
    rows, columns = present.shape
    packed = np.zeros((rows, -(-columns // 64) * 8), np.uint8)
    packed[:, : -(-columns // 8)] = np.packbits(present, axis=1, bitorder="little")
    return packed.view(np.uint64)


def unpack(masks: Cells, columns: int) -> Bools:
    return np.unpackbits(masks.view(np.uint8), axis=1, count=columns, bitorder="little").view(bool)


@dataclass(slots=True)
class _Run:
    offset: int
    length: int
    columns: Ints  # those that some row reports; the others are not stored
    first: float
    block_ends: Floats


class Spill:
    def __init__(self, columns: int) -> None:
        self.columns = columns
        self.length = 0
        words = -(-columns // 64)
        self._key = np.dtype([("time", np.float64), ("series", np.int64), ("mask", np.uint64, (words,))])
        self._file = tempfile.TemporaryFile(prefix="fabricwatch-")  # noqa: SIM115 - closed by close()
        self._runs: list[_Run] = []

    def close(self) -> None:
        self._file.close()

    def add(self, rows: Rows) -> None:
        rows = rows.in_time_order()
        keys = np.empty(len(rows), self._key)
        keys["time"], keys["series"], keys["mask"] = rows.times, rows.series, rows.masks
        used = np.flatnonzero(unpack(np.bitwise_or.reduce(rows.masks, axis=0, keepdims=True), self.columns))
        values = rows.values if len(used) == self.columns else rows.values.take(used, axis=1)
        block_ends = np.append(rows.times[_BLOCK_ROWS - 1 : -1 : _BLOCK_ROWS], rows.times[-1])
        self._runs.append(_Run(self._file.tell(), len(rows), used, float(rows.times[0]), block_ends))
        self.length += len(rows)
        try:
            self._file.write(keys.data)
            self._file.write(np.ascontiguousarray(values).ravel().data)
            self._file.flush()
        except OSError as error:
            advice = f"cannot sort rows in {tempfile.gettempdir()}; set TMPDIR to a disk with more room"
            raise OSError(f"{error.strerror}: {advice}") from None

    def windows(self, rows: int, with_values: bool = True) -> Iterator[Rows]:
        """About `rows` rows at once, in time order. Rows of one time are never parted."""
        ends = np.sort(np.concatenate([run.block_ends for run in self._runs]))
        stride = max(rows // _BLOCK_ROWS, 1)
        cursors = [0] * len(self._runs)
        for until in np.unique(np.append(ends[stride - 1 :: stride], ends[-1])):
            parts = []
            for number, run in enumerate(self._runs):
                if run.first <= until and cursors[number] < run.length:
                    parts.append(self._read(run, cursors[number], until, with_values))
                    cursors[number] += len(parts[-1])
            window = joined(parts).in_time_order()
            parts.clear()
            yield window

    def _read(self, run: _Run, start: int, until: float, with_values: bool) -> Rows:
        stop = min((int(np.searchsorted(run.block_ends, until, "right")) + 1) * _BLOCK_ROWS, run.length)
        keys = self._fill(np.empty(stop - start, self._key), run.offset + start * self._key.itemsize)
        keys = keys[: np.searchsorted(keys["time"], until, "right")]
        values = np.empty((len(keys), len(run.columns) if with_values else 0), np.uint64)
        self._fill(values, run.offset + run.length * self._key.itemsize + start * 8 * len(run.columns))
        if with_values and len(run.columns) < self.columns:
            stored, values = values, np.zeros((len(keys), self.columns), np.uint64)
            values[:, run.columns] = stored
        return Rows(keys["time"].copy(), keys["series"].copy(), keys["mask"].copy(), values)

    def _fill(self, array: NDArray[Any], offset: int) -> NDArray[Any]:
        if array.size:
            os.preadv(self._file.fileno(), [array.data], offset)
        return array
