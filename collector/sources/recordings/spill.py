"""Rows put in time order in bounded memory: sorted runs in a temporary file, read back a window of time at once."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from collector.model.arrays import Bools, Cells, Floats, Ints

_MOST_WIDENING = 8
_BLOCK_ROWS = 512  # memory holds a time and an offset per block, and nothing else of a run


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
        masks, values = self.masks.take(which, axis=0), self.values.take(which, axis=0)
        return Rows(self.times[which], self.series[which], masks, values)

    def in_time_order(self) -> "Rows":
        return self if (np.diff(self.times) >= 0).all() else self[np.argsort(self.times, kind="stable")]


def joined(parts: Sequence[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    arrays = zip(*((part.times, part.series, part.masks, part.values) for part in parts), strict=True)
    return Rows(*map(np.concatenate, arrays))


def mask_words(columns: int) -> int:
    return -(-columns // 64)


def unpack(masks: Cells, columns: int) -> Bools:
    octets = masks.astype("<u8", copy=False).view(np.uint8)
    return np.unpackbits(octets, axis=1, count=columns, bitorder="little").view(bool)


@dataclass(slots=True)
class _SortedRun:
    """Keys for all rows, then their values in blocks that are compressed one by one."""

    offset: int
    length: int
    first: float
    block_ends: Floats  # the last time in each block
    block_offsets: Ints  # one more than there are blocks
    first_row: Cells
    varying: Ints  # the columns that the blocks hold; in the others, every row is like the first


class Spill:
    def __init__(self, columns: int) -> None:
        self.columns = columns
        self.length = 0
        self._key = np.dtype([("time", np.float64), ("series", np.int64), ("mask", np.uint64, (mask_words(columns),))])
        self._codec = pa.Codec("lz4_raw")
        self._file = tempfile.TemporaryFile(prefix="fabricwatch-")  # noqa: SIM115 - closed by close()
        self._runs: list[_SortedRun] = []

    def close(self) -> None:
        with suppress(OSError):  # what a full disk left unwritten is of no use
            self._file.close()

    def add(self, rows: Rows) -> None:
        order = np.argsort(rows.times, kind="stable")
        keys = np.empty(len(rows), self._key)
        keys["time"], keys["series"], keys["mask"] = rows.times[order], rows.series[order], rows.masks[order]
        offset, blocks = self._file.tell(), np.split(order, range(_BLOCK_ROWS, len(rows), _BLOCK_ROWS))
        first_row = rows.values[0].copy()
        varying = np.flatnonzero((rows.values != first_row).any(axis=0))
        columns = rows.values.T[varying]
        try:
            sizes = [self._file.write(keys.data)]
            # Column by column: many seldom change, and such runs compress several times faster.
            sizes += [self._file.write(self._codec.compress(columns.take(at, axis=1))) for at in blocks]
            self._file.flush()
        except OSError as error:
            advice = f"cannot sort rows in {tempfile.gettempdir()}; set TMPDIR to a disk with more room"
            raise OSError(f"{error.strerror}: {advice}") from None
        block_ends = rows.times[[block[-1] for block in blocks]]
        first, block_offsets = float(keys["time"][0]), offset + np.cumsum(sizes)
        self._runs.append(_SortedRun(offset, len(rows), first, block_ends, block_offsets, first_row, varying))
        self.length += len(rows)

    def windows(self, rows: int, with_values: bool = True) -> Iterator[Rows]:
        """About `rows` rows at once, in time order. Rows of one time are never parted."""
        ends = np.sort(np.concatenate([run.block_ends for run in self._runs]))
        # A window reads from every run that overlaps it, so a shuffled file needs wider ones to read in bulk.
        firsts, lasts = np.sort([[run.first, run.block_ends[-1]] for run in self._runs], axis=0).T
        overlapping = int((np.arange(1, len(firsts) + 1) - np.searchsorted(lasts, firsts)).max())
        stride = max(rows // _BLOCK_ROWS, 1)
        stride = min(max(stride, overlapping // 2), _MOST_WIDENING * stride)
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

    def _read(self, run: _SortedRun, start: int, until: float, with_values: bool) -> Rows:
        stop = min((int(np.searchsorted(run.block_ends, until, "right")) + 1) * _BLOCK_ROWS, run.length)
        size = self._key.itemsize
        keys = np.frombuffer(os.pread(self._file.fileno(), (stop - start) * size, run.offset + start * size), self._key)
        keys = keys[: np.searchsorted(keys["time"], until, "right")]
        values = np.empty((len(keys), self.columns if with_values else 0), np.uint64)
        done = 0
        while with_values and done < len(keys):
            block, skipped = divmod(start + done, _BLOCK_ROWS)
            part = self._block(run, block)[skipped : skipped + len(keys) - done]
            values[done : done + len(part)] = part
            done += len(part)
        return Rows(keys["time"].copy(), keys["series"].copy(), keys["mask"].copy(), values)

    def _block(self, run: _SortedRun, block: int) -> Cells:
        start, stop = run.block_offsets[block : block + 2].tolist()
        rows = min(_BLOCK_ROWS, run.length - block * _BLOCK_ROWS)
        plain = self._codec.decompress(os.pread(self._file.fileno(), stop - start, start), rows * len(run.varying) * 8)
        columns = run.first_row[:, None].repeat(rows, axis=1)
        columns[run.varying] = np.frombuffer(plain, np.uint64).reshape(len(run.varying), rows)
        return columns.T
