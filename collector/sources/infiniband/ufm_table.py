"""UFM Telemetry's CSV, as a table of the texts in the columns that have a rule."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from collector.model.errors import InputError
from collector.parsing.saved_text import is_gzipped
from collector.parsing.tables import HEADER_SEARCH_LINES, Header, column_key, find_header, is_filler, split_line
from collector.sources.infiniband.ufm_settings import UfmRule

MAX_ROWS = 2_000_000
KEYS = ("timestamp", "node_guid", "port_number")
_ENCODING = "latin-1"
_BLOCK_BYTES = 1 << 20
_BYTE_ORDER_MARK = "\ufeff".encode().decode(_ENCODING)


@dataclass(frozen=True, slots=True)
class Field:
    title: str
    position: int
    rule: UfmRule


class UfmFile:
    def __init__(self, path: Path, rules: Sequence[tuple[str, UfmRule]]) -> None:
        self.path = path
        self.overlong_rows = 0
        self._compression = "gzip" if is_gzipped(path) else None
        with io.TextIOWrapper(pa.input_stream(str(path), compression=self._compression), _ENCODING) as file:
            lines = list(islice(iter(lambda: file.readline(_BLOCK_BYTES // 4), ""), HEADER_SEARCH_LINES))
        lines = [line.removeprefix(_BYTE_ORDER_MARK) for line in lines]
        known = {column_key(title) for title, rule in rules if rule.name in KEYS}
        header = find_header(lines, lambda titles: len(known.intersection(map(column_key, titles))))
        self._header = header or Header([], ",", 0)
        self.titles = self._header.names
        positions: dict[str, list[int]] = {}
        for position, title in enumerate(self.titles):
            positions.setdefault(column_key(title), []).append(position)
        self.fields = [
            Field(self.titles[position], position, rule)
            for title, rule in rules
            for position in positions.get(column_key(title), ())
        ]
        self.missing = [key for key in KEYS if not any(field.rule.name == key for field in self.fields)]
        rows = (split_line(line, self._header.separator) for line in lines[self._header.line :] if not is_filler(line))
        self.first_row = next(rows, [])

    def read(self) -> pa.Table:
        """Its columns are named by their positions. An InputError from here does not name the file."""
        if self.missing:
            raise InputError(f"not UFM Telemetry's CSV: it has no column for {' or '.join(self.missing)}")
        if not self.first_row:
            raise InputError("has no rows")
        batches, count = [], 0
        for batch in self._batches():
            batches.append(batch)
            if (count := count + len(batch)) > MAX_ROWS:
                raise InputError(f"past the limit of {MAX_ROWS:,} rows")
        if not count:
            raise InputError("has no whole row")
        return self._without_fillers(pa.Table.from_batches(batches))

    def _batches(self) -> Iterator[pa.RecordBatch]:
        short_rows: list[int] = []

        def on_misfit(row: pyarrow.csv.InvalidRow) -> str:
            if is_filler(row.text):
                return "skip"
            if row.actual_columns < row.expected_columns:
                short_rows.append(row.number)
                return "error"
            self.overlong_rows += 1  # UFM does not quote a comma in a description
            return "skip"

        # Either the header or the rows may end with a separator.
        needed = max(position for position, title in enumerate(self.titles) if title) + 1
        is_padded = needed <= len(self.first_row) and not any(self.first_row[needed:])
        names = [str(position) for position in range(len(self.first_row if is_padded else self.titles))]
        wanted = list({str(field.position): None for field in self.fields})
        try:
            yield from pyarrow.csv.open_csv(
                pa.input_stream(str(self.path), compression=self._compression),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=_BLOCK_BYTES,
                    skip_rows=self._header.line,
                    column_names=names,
                    encoding=_ENCODING,
                ),
                pyarrow.csv.ParseOptions(delimiter=self._header.separator, invalid_row_handler=on_misfit),
                pyarrow.csv.ConvertOptions(include_columns=wanted, column_types=dict.fromkeys(wanted, pa.string())),
            )
        except (pa.ArrowException, OSError) as error:
            if short_rows:
                raise InputError(f"row {short_rows[0]} is cut short") from None
            raise InputError(f"cannot be read: {str(error)[:120]!r}") from None

    def _without_fillers(self, table: pa.Table) -> pa.Table:
        """Blank rows go, and so do the headers of copies that were appended to one file."""
        key = next(field for field in self.fields if field.rule.name == "port_number")
        cells = pc.utf8_trim_whitespace(table[str(key.position)])
        for header in table.filter(pc.equal(cells, key.title)).to_pylist():
            if not all(header[str(field.position)].strip().endswith(field.title) for field in self.fields):
                raise InputError("its columns change part of the way through; keep each copy in a file of its own")
        is_filler_row = pc.is_in(cells, pa.array(["", key.title]))
        return table.filter(pc.invert(is_filler_row)) if pc.any(is_filler_row).as_py() else table
