"""CSV and Parquet files, read in batches of raw columns."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from collector.model.arrays import Ints
from collector.model.catalogue import CATALOGUE
from collector.model.errors import InputError
from collector.parsing.formulas import REMOVE_GUARD
from collector.parsing.tables import HEADER_SEARCH_LINES, THOUSANDS_POINT, find_header, is_filler, not_utf8, split_line
from collector.sources.common.cells import runs_to_thousands
from collector.sources.recordings import labels
from collector.sources.recordings.naming import Naming

BATCH_CELLS = 1 << 20
MAX_COLUMNS = 4096
_CSV_BLOCK_BYTES = 1 << 20
_SUFFIXES = (".parquet", ".csv", ".csv.gz")


@dataclass(slots=True)
class RawBatch:
    columns: dict[str, pa.Array]  # by our names
    rows: Ints  # as an editor or spreadsheet numbers them
    done: float  # the share of the file that has been read


class RecordingFile(ABC):
    path: Path
    titles: list[str]
    positions: dict[str, int]

    @abstractmethod
    def batches(self) -> Iterator[RawBatch]: ...


def expand(paths: Sequence[Path]) -> list[Path]:
    """A directory stands for the recordings in it."""
    found = []
    for path in paths:
        inside = [path]
        if path.is_dir():
            inside = sorted(each for each in path.iterdir() if each.name.lower().endswith(_SUFFIXES))
        if not inside:
            raise InputError(f"{path}: holds no {', '.join(_SUFFIXES)} file")
        found += inside
    return list(dict.fromkeys(found))


def open_recording(path: Path, naming: Naming) -> RecordingFile:
    if not path.is_file():
        raise InputError(f"{path}: {'not a regular file; save it to one' if path.exists() else 'no such file'}")
    with path.open("rb") as file:
        magic = file.read(4)
    with _explained(path):
        if magic == b"PAR1":
            return _ParquetFile(path, naming)
        return _CsvFile(path, naming, "gzip" if magic.startswith(b"\x1f\x8b") else None)


class _ParquetFile(RecordingFile):
    def __init__(self, path: Path, naming: Naming) -> None:
        self.path = path
        metadata = pq.read_metadata(path)
        version = (metadata.metadata or {}).get(labels.VERSION_KEY, labels.VERSION)
        if version != labels.VERSION:
            raise InputError(f"{path}: recording format {version[:20].decode()!r} needs a later Fabricwatch")
        self.titles = metadata.schema.to_arrow_schema().names
        self.positions = _positions(naming, self.titles, str(path))

    def batches(self) -> Iterator[RawBatch]:
        titles = {name: self.titles[index] for name, index in self.positions.items()}
        texts = [title for name, title in titles.items() if name != "time" and name not in CATALOGUE]
        options = {"read_dictionary": texts, "buffer_size": 1 << 16, "pre_buffer": False}
        with _explained(self.path), pq.ParquetFile(self.path, **options) as file:
            done, size = 0, BATCH_CELLS // max(len(titles), 16)
            for batch in file.iter_batches(size, columns=list(set(titles.values())), use_threads=False):
                rows = np.arange(done + 1, done + 1 + len(batch))
                done += len(batch)
                columns = {name: batch.column(title) for name, title in titles.items()}
                yield RawBatch(columns, rows, done / max(file.metadata.num_rows, 1))


class _CsvFile(RecordingFile):
    def __init__(self, path: Path, naming: Naming, compression: str | None) -> None:
        self.path = path
        self._compression = compression
        with io.TextIOWrapper(pa.input_stream(str(path), compression=compression), encoding="utf-8-sig") as file:
            lines = list(islice(iter(lambda: file.readline(_CSV_BLOCK_BYTES // 4), ""), HEADER_SEARCH_LINES))
        header = find_header(lines, naming.count_known)
        if header is None:
            raise InputError(f"{path}: empty")
        self._header = header
        self.titles = header.names
        self.positions = _positions(naming, self.titles, f"{path}, row {header.line}")
        # Some programs end either the header or the rows with a separator, but not both.
        body = next((split_line(line, header.separator) for line in lines[header.line :] if not is_filler(line)), [])
        needed = max(index for index, title in enumerate(self.titles) if title or index in self.positions.values()) + 1
        is_padded = needed <= len(body) <= MAX_COLUMNS and not any(body[len(self.titles) :])
        self._width = len(body) if is_padded else len(self.titles)
        self._has_rows = bool(body) or len(lines) == HEADER_SEARCH_LINES

    def batches(self) -> Iterator[RawBatch]:
        if not self._has_rows:
            return
        skipped: list[int] = []
        misfits: list[InputError] = []

        def on_misfit(row: pyarrow.csv.InvalidRow) -> str:
            if is_filler(row.text):
                skipped.append(row.number)
                return "skip"
            cause = f"{row.actual_columns} cells where there should be {row.expected_columns}: {row.text[:60]!r}"
            misfits.append(InputError(f"{self.path}, row {row.number}: {cause}"))
            return "error"

        with _explained(self.path, misfits), pa.OSFile(str(self.path)) as raw:
            size, row = raw.size(), self._header.line + 1
            for batch in self._reader(raw, on_misfit):
                gaps = skipped.copy()
                rows = np.setdiff1d(np.arange(row, row + len(batch) + len(gaps)), gaps, assume_unique=True)
                rows = rows[: len(batch)]
                if len(rows):
                    row = int(rows[-1]) + 1
                    del skipped[: sum(number < row for number in gaps)]
                    yield self._tidied(batch, rows, raw.tell() / size)

    def _reader(self, raw: pa.NativeFile, on_misfit: object) -> pyarrow.csv.CSVStreamingReader:
        wanted = [str(index) for index in sorted({0, *self.positions.values()})]
        return pyarrow.csv.open_csv(
            pa.input_stream(raw, compression=self._compression),
            pyarrow.csv.ReadOptions(
                use_threads=False,  # with threads, a bad row's number is not known
                block_size=_CSV_BLOCK_BYTES,
                skip_rows=self._header.line,
                column_names=[str(index) for index in range(self._width)],
            ),
            pyarrow.csv.ParseOptions(
                delimiter=self._header.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_misfit,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=wanted,
                column_types=dict.fromkeys(wanted, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )

    def _tidied(self, batch: pa.RecordBatch, rows: Ints, done: float) -> RawBatch:
        """Without blank rows, comments, and the headers that joining files with `cat` repeats."""
        first, time, device = (batch.column(str(at)) for at in (0, self.positions["time"], self.positions["device"]))
        is_blank = pc.and_(*(_is(column, "") for column in (time, device)))
        for column in batch.columns if pc.any(is_blank).as_py() else ():
            is_blank = pc.and_(is_blank, _is(column, ""))
        is_comment = pc.fill_null(pc.match_substring_regex(first, "^(#|//|```)( |$)"), False)
        is_header = _is(device, self.titles[self.positions["device"]])
        is_header = pc.and_(is_header, _is(pc.utf8_ltrim(time, "\ufeff"), self.titles[self.positions["time"]]))
        keep = pc.invert(pc.or_(is_blank, pc.or_(is_comment, is_header)))
        if keep.false_count:
            batch, rows = batch.filter(keep), rows[keep.to_numpy(zero_copy_only=False)]
        columns = {name: batch.column(str(index)) for name, index in self.positions.items()}
        for name in filter(runs_to_thousands, self.positions if self._header.decimal_comma else ()):
            columns[name] = pc.replace_substring_regex(columns[name], THOUSANDS_POINT, r"\1\2")
        for name in columns.keys() & {"device", "port", *labels.LABELS}:
            texts = columns[name].dictionary_encode()
            bare = pc.replace_substring_regex(texts.dictionary, r'^ +"(.*)" *$', r"\1")
            bare = pc.replace_substring_regex(bare, *REMOVE_GUARD)
            columns[name] = pa.DictionaryArray.from_arrays(texts.indices, bare)
        return RawBatch(columns, rows, done)


def _is(column: pa.Array, text: str) -> pa.Array:
    return pc.equal(pc.utf8_trim_whitespace(pc.fill_null(column, "")), text)


def _positions(naming: Naming, titles: list[str], where: str) -> dict[str, int]:
    if len(titles) > MAX_COLUMNS:
        raise InputError(f"{where}: past the limit of {MAX_COLUMNS:,} columns")
    try:
        return naming.positions(titles)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


@contextmanager
def _explained(path: Path, misfits: Sequence[InputError] = ()) -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError:
        raise not_utf8(path) from None
    except (pa.ArrowException, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        if "straddl" in cause:
            cause = f"a quote is never closed, or a row is past the limit of {_CSV_BLOCK_BYTES >> 20} MiB"
        raise (misfits[0] if misfits else InputError(f"{path}: cannot be read: {cause!r}")) from None
