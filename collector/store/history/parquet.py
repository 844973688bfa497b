"""One Parquet file of a sealed day, in order of device, port and time."""

import os
from bisect import bisect_left
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from collector.model.history import LEVELS, SHARES

VERSION = 1
_VERSION_KEY = b"fabricwatch.history.version"
_ROWS_PER_GROUP = 8192  # the least that a query reads
_NAME = pa.dictionary(pa.int32(), pa.string())
_PLACE_AND_TIME = [("device", _NAME), ("port", _NAME), ("time", pa.float64()), ("until", pa.float64())]
_SCHEMAS = {
    "events": pa.schema([*_PLACE_AND_TIME, ("kind", pa.string()), ("count", pa.float64()), ("detail", pa.string())]),
    "roll_ups": pa.schema([*_PLACE_AND_TIME, *((name, pa.float32()) for name in (*SHARES, *LEVELS))]),
}
UNREADABLE = (OSError, ValueError, KeyError, pa.ArrowException)


def write(path: Path, table: str, frame: pd.DataFrame) -> None:
    frame = frame.assign(device=frame["device"].cat.reorder_categories(sorted(frame["device"].cat.categories)))
    frame = frame.take(np.lexsort((frame["time"], frame["port"].cat.codes, frame["device"].cat.codes)))
    # As plain text, so that each row group's dictionary has only its own names.
    schema = pa.schema([(each.name, pa.string() if each.type == _NAME else each.type) for each in _SCHEMAS[table]])
    columns = [pa.array(frame[each.name], from_pandas=False).cast(each.type) for each in schema]
    texts = [each.name for each in schema if each.type == pa.string()]
    with path.open("wb") as file:
        pq.write_table(
            pa.table(columns, schema.with_metadata({_VERSION_KEY: str(VERSION)})),
            file,
            row_group_size=_ROWS_PER_GROUP,
            compression="zstd",
            compression_level=9,
            use_dictionary=texts,
            use_byte_stream_split=[name for name in schema.names if name not in texts],
            write_statistics=["device"],
            write_page_checksum=True,
        )
        file.flush()
        os.fsync(file.fileno())


def read(path: Path, table: str, devices: list[str] | None, ports: list[str] | None) -> pa.Table:
    """`devices` must be sorted."""
    with pq.ParquetFile(path, read_dictionary=["device", "port"], page_checksum_verification=True) as file:
        metadata = file.metadata
        if (version := int((metadata.metadata or {})[_VERSION_KEY])) > VERSION:
            raise ValueError(f"it has format {version}, from a newer release; this one reads {VERSION}")
        groups = [each for each in range(metadata.num_row_groups) if _may_have(metadata.row_group(each), devices)]
        found = file.read_row_groups(groups, _SCHEMAS[table].names, use_threads=False)
    for column, names in (("device", devices), ("port", ports)):
        if names is not None:
            found = found.filter(pc.is_in(found[column], pa.array(names, pa.string())))
    return found


def _may_have(group: pq.RowGroupMetaData, devices: list[str] | None) -> bool:
    if devices is None or not group.num_rows:
        return bool(group.num_rows)
    bounds = group.column(0).statistics
    at = bisect_left(devices, bounds.min)
    return at < len(devices) and devices[at] <= bounds.max
