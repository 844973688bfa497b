"""The daemon's flight recorder: the latest samples, as Parquet segments under a size cap."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from collector.model.catalogue import CATALOGUE
from collector.model.samples import Report
from collector.sources.recordings.writer import BUFFERED_CELLS, RowBuffer, open_parquet, recording_schema
from collector.store.durable import put_in_place

# Only a finished segment can be read, so this is also the most that a crash loses.
SEGMENT_SECONDS = 300
_SEGMENTS = 8
_MAX_SEGMENT_BYTES = 256 << 20
_NAME = re.compile(r"segment-([0-9]+)\.(parquet|partial)")


class _Segment:
    def __init__(self, path: Path, column_names: set[str]) -> None:
        self.path = path
        self.column_names = column_names
        self.schema = recording_schema((name for name in CATALOGUE if name in column_names), facts=column_names)
        self.sink = pa.OSFile(str(path), "wb")
        self.writer = open_parquet(self.sink, self.schema)

    def finish(self) -> None:
        with self.sink:
            self.writer.close()
        put_in_place(self.path, self.path.with_suffix(".parquet"))

    def abandon(self) -> None:
        with suppress(OSError, pa.ArrowException), self.sink:
            self.writer.close()


class RollingRecorder:
    """For one thread. On an OSError the open segment is lost, and the next write starts another."""

    def __init__(self, directory: Path | str, max_bytes: int) -> None:
        self._directory = Path(directory)
        self._directory.mkdir(parents=True, exist_ok=True)
        self._max_bytes = max_bytes
        self._segment_bytes = min(max_bytes // _SEGMENTS, _MAX_SEGMENT_BYTES)
        self._buffered_cells = min(BUFFERED_CELLS, self._segment_bytes // 8)
        self._buffer = RowBuffer()
        self._segment: _Segment | None = None
        self._column_names: set[str] = set()
        self._started: float | None = None
        self._number = max((number for number, _ in self._files()), default=0)
        self._prune(reserve=0)

    def write(self, reports: Iterable[Report]) -> None:
        for report in reports:
            time = report.time + report.clock_offset
            if self._started is not None and time - self._started >= SEGMENT_SECONDS:
                self._flush(finish=True)
            if self._started is None:
                self._started = time
            self._buffer.add(report)
            if self._buffer.cells >= self._buffered_cells:
                self._flush(finish=False)

    def close(self) -> None:
        self._flush(finish=True)

    def _flush(self, finish: bool) -> None:
        try:
            if self._buffer.cells:
                self._append()
            if finish or (self._segment and self._segment.sink.tell() >= self._segment_bytes):
                self._finish()
        except OSError:
            if self._segment:
                self._segment.abandon()
            self._segment, self._started, self._buffer = None, None, RowBuffer()
            self._prune(reserve=0)
            raise

    def _append(self) -> None:
        self._column_names = self._column_names | self._buffer.column_names()
        if self._segment and self._segment.column_names != self._column_names:
            self._finish()
        if self._segment is None:
            # A segment may pass its size by one buffer.
            self._prune(reserve=2 * self._segment_bytes)
            self._number += 1
            self._segment = _Segment(self._directory / f"segment-{self._number:010}.partial", self._column_names)
        self._segment.writer.write_table(self._buffer.take(self._segment.schema))

    def _finish(self) -> None:
        if self._segment:
            self._segment.finish()
        self._segment, self._started = None, None
        self._buffer.forget_idle_devices()
        self._prune(reserve=0)

    def _prune(self, reserve: int) -> None:
        """Only while no segment is open: a partial file is then one that a crash or an error left."""
        total = reserve
        for _, path in sorted(self._files(), reverse=True):
            with suppress(FileNotFoundError):
                total += path.stat().st_size if path.suffix == ".parquet" else 0
                if path.suffix == ".partial" or total > self._max_bytes:
                    path.unlink()

    def _files(self) -> list[tuple[int, Path]]:
        return [(int(name[1]), path) for path in self._directory.iterdir() if (name := _NAME.fullmatch(path.name))]
