"""The time column, as Unix seconds. What could be read two ways is refused."""

import re
import warnings
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from collector.model.arrays import Floats
from collector.model.errors import InputError
from collector.parsing.tables import parse_number
from collector.sources.common.cells import Warn, as_text, each_distinct, refuse_where

_ADVICE = "write times as RFC 3339 (2026-03-01T12:00:00Z) or Unix seconds"
_NO_ZONE = "times have no zone, and are taken as UTC"
_LATEST = 10**11  # the year 5138; as milliseconds it is 1973
_UNITS = ((10**17, "nanoseconds"), (10**14, "microseconds"), (_LATEST, "milliseconds"))
_DAY_AND_MONTH = re.compile(r"(?<!\d)(\d\d?)[/-](\d\d?)[/-]\d{4}")
_DOTTED_DAY = re.compile(r"(?<![\d.:])\d\d?\.\d\d?\.\d{4}")
# Date parsers take `UTC+2` in the POSIX sense, two hours west.
_NAMED_OFFSET = re.compile(r"(UTC|GMT)(?=[+-])", re.IGNORECASE)


def read_times(column: pa.Array, warn: Warn) -> Floats:
    seconds = _cast(column, warn)
    if seconds is None:
        parsed, codes = each_distinct(column, lambda text: _parse(text.strip(' "'), warn))
        seconds = pa.array(parsed, pa.float64()).take(codes)
    times: Floats = seconds.to_numpy(zero_copy_only=False)
    refuse_where(~((times >= 0) & (times < _LATEST)), lambda index: _explain(times[index]))
    return times


def _cast(column: pa.Array, warn: Warn) -> pa.Array | None:
    if pa.types.is_integer(column.type) or pa.types.is_float64(column.type):
        return column.cast(pa.float64(), safe=False)
    if not pa.types.is_timestamp(column.type):
        column = pc.utf8_trim_whitespace(as_text(column))
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.float64())
        if not pc.all(pc.match_substring(column, ":")).as_py():
            return None
        for kind in (pa.timestamp("ns", "UTC"), pa.timestamp("ns")):
            with suppress(pa.ArrowInvalid):
                column = column.cast(kind)
                break
        else:
            return None
    if column.type.tz is None:
        warn(_NO_ZONE)
    microseconds = column.cast(pa.timestamp("us", column.type.tz), safe=False).cast(pa.int64())
    return pc.divide(microseconds.cast(pa.float64(), safe=False), 1e6)


def _parse(text: str, warn: Warn) -> float | None:
    import pandas as pd

    with suppress(InputError):
        number = parse_number(text)
        return None if number is None else float(number)
    if len(text) > 64 or not (re.search(r"\d{4}", text) and re.search(r"\d:\d\d|\dT\d{6}", text)):
        raise InputError(f"{text[:40]!r} is not a date with a four-digit year and a time of day; {_ADVICE}")
    day_first = bool(_DOTTED_DAY.search(text))
    if date := _DAY_AND_MONTH.search(text):
        one, other = int(date[1]), int(date[2])
        if one != other and max(one, other) <= 12:
            raise InputError(f"{text!r} is ambiguous, since the day or the month may come first; {_ADVICE}")
        day_first = one > 12
    try:
        with warnings.catch_warnings(action="error", category=FutureWarning):  # pandas 2 drops an unknown zone
            stamp = pd.to_datetime(_NAMED_OFFSET.sub("", text), dayfirst=day_first, format="mixed")
        seconds = stamp.timestamp()
    except (ValueError, OverflowError, FutureWarning):
        raise InputError(f"{text!r} is not a valid time, or its zone is not a number; {_ADVICE}") from None
    if stamp.tzinfo is None:
        warn(_NO_ZONE)
    return seconds


def _explain(time: float) -> str:
    if np.isnan(time):
        return "is empty, but every row needs a time"
    unit = next((unit for floor, unit in _UNITS if floor <= time < np.inf), None)
    return f"{time:.0f} {f'looks like Unix {unit}' if unit else 'is out of range'}; {_ADVICE}"
