"""One Parquet file of a sealed day, in order of device, port and time."""

import zlib
from bisect import bisect_left
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from collector.model.history import BY_MINUTE, LEVELS, SHARES
from collector.store.database import refuse_newer
from collector.store.durable import sync

VERSION = 1
_VERSION_KEY = b"fabricwatch.history.version"
# Parquet's own checksums leave out the footer and the pages' headers. This one is of every other byte of the file.
_CHECKSUM_KEY, _BLANK_CHECKSUM = b"fabricwatch.history.crc32", b"<crc32> "
_ROWS_PER_GROUP = 8192  # the least that a query reads
_NAME = pa.dictionary(pa.int32(), pa.string())
_PLACE_AND_TIME = [("device", _NAME), ("port", _NAME), ("time", pa.float64()), ("until", pa.float64())]
_SCHEMAS = {
    "events": pa.schema([*_PLACE_AND_TIME, ("kind", pa.string()), ("count", pa.float64()), ("detail", pa.string())]),
    "roll_ups": pa.schema([*_PLACE_AND_TIME, *((name, pa.float32()) for name in (*SHARES, *LEVELS))]),
    "traffic": pa.schema([*_PLACE_AND_TIME, *((name, pa.list_(pa.float32())) for name in BY_MINUTE)]),
}
UNREADABLE = (OSError, ValueError, LookupError, TypeError, pa.ArrowException)


def write(path: Path, table: str, frame: pd.DataFrame) -> None:
    frame = frame.assign(device=frame["device"].cat.reorder_categories(sorted(frame["device"].cat.categories)))
    frame = frame.take(np.lexsort((frame["time"], frame["port"].cat.codes, frame["device"].cat.codes)))
    # As plain text, so that each row group's dictionary has only its own names.
    schema = pa.schema([(each.name, pa.string() if each.type == _NAME else each.type) for each in _SCHEMAS[table]])
    columns = [pa.array(frame[each.name], from_pandas=False).cast(each.type) for each in schema]
    texts = [each.name for each in schema if each.type == pa.string()]
    series = [f"{name}.list.element" for name in BY_MINUTE if name in schema.names]  # each has few distinct values
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        schema.with_metadata({_VERSION_KEY: str(VERSION)}),
        compression="zstd",
        compression_level=9,
        use_dictionary=texts + series,
        use_byte_stream_split=[name for name in schema.names if name not in (*texts, *BY_MINUTE)],
        write_statistics=["device"],
        write_page_checksum=True,
    ) as writer:
        writer.write_table(pa.table(columns, schema), _ROWS_PER_GROUP)
        writer.add_key_value_metadata({_CHECKSUM_KEY: _BLANK_CHECKSUM})
    content = bytearray(sink.getvalue())
    place, checksum = _checksum(content)
    content[place] = checksum
    path.write_bytes(content)
    sync(path)


def read(path: Path, table: str, devices: list[str] | None, ports: list[str] | None) -> pa.Table:
    """`devices` must be sorted. It raises one of UNREADABLE rather than give anything but what was written."""
    content = path.read_bytes()
    has_checksum = _CHECKSUM_KEY in content[-_footer_size(content) :]
    if has_checksum and content[(found := _checksum(content))[0]] != found[1]:
        raise ValueError("its checksum is wrong")
    with pq.ParquetFile(
        pa.BufferReader(content), read_dictionary=["device", "port"], page_checksum_verification=True
    ) as file:
        metadata = file.metadata
        refuse_newer("it", int((metadata.metadata or {})[_VERSION_KEY]), VERSION)
        groups = [each for each in range(metadata.num_row_groups) if metadata.row_group(each).num_rows]
        if has_checksum:
            groups = [each for each in groups if devices is None or _may_have(metadata.row_group(each), devices)]
            rows = file.read_row_groups(groups, _SCHEMAS[table].names, use_threads=False)
        else:
            rows = _read_with_an_unchecked_footer(file, table, groups, devices)
    for column, names in (("device", devices), ("port", ports)):
        if names is not None:
            rows = rows.filter(pc.is_in(rows[column], pa.array(names, pa.string())))
    return rows


def _read_with_an_unchecked_footer(
    file: pq.ParquetFile, table: str, groups: list[int], devices: list[str] | None
) -> pa.Table:
    """The first release wrote only the pages' checksums, so the footer must agree with the pages."""
    sizes = {each: file.metadata.row_group(each).num_rows for each in groups}
    if sum(sizes.values()) != file.metadata.num_rows or not file.schema_arrow.equals(_SCHEMAS[table]):
        raise ValueError("its footer is damaged")

    def whole(wanted: list[int], columns: list[str]) -> pa.Table:
        rows = file.read_row_groups(wanted, columns, use_threads=False)
        rows.validate(full=True)
        if len(rows) != sum(sizes[each] for each in wanted) or any(each.null_count for each in rows.columns):
            raise ValueError("its footer does not fit its pages")
        return rows

    if devices is not None:
        names = pa.array(devices, pa.string())
        groups = [each for each in groups if devices and pc.any(pc.is_in(whole([each], ["device"])[0], names)).as_py()]
    return whole(groups, _SCHEMAS[table].names)


def _footer_size(content: bytes) -> int:
    return int.from_bytes(content[-8:-4], "little") + 8


def _checksum(content: bytes | bytearray) -> tuple[slice, bytes]:
    """Where the file has it, and what it should be."""
    start = content.rindex(_CHECKSUM_KEY) + len(_CHECKSUM_KEY) + 2  # past the type and length of the key's value
    end, view = start + len(_BLANK_CHECKSUM), memoryview(content)
    return slice(start, end), b"%08x" % zlib.crc32(view[end:], zlib.crc32(view[:start]))


def _may_have(group: pq.RowGroupMetaData, devices: list[str]) -> bool:
    bounds = group.column(0).statistics
    at = bisect_left(devices, bounds.min)
    return at < len(devices) and devices[at] <= bounds.max
