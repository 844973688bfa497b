"""Raw columns to numbers. Whole columns are cast at once; only oddly spelled cells are read one by one."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from enum import IntEnum
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from collector.model.arrays import Bools, Cells, Ints
from collector.model.catalogue import BERS, CATALOGUE, Fec, Medium, is_counter
from collector.model.errors import InputError
from collector.parsing.counters import checked_counter
from collector.parsing.tables import NOT_REPORTED, column_key, parse_number

Warn: TypeAlias = Callable[[str], None]
_Parsed = TypeVar("_Parsed")
_FLAG_WORDS = {"true": 1, "false": 0, "up": 1, "down": 0, "yes": 1, "no": 0}
# The columns that a recording spells in words.
WORDED: dict[str, type[IntEnum]] = {"fec": Fec, "medium": Medium}
_WORDS = {name: {column_key(code.name): code for code in codes} for name, codes in WORDED.items()}
_WORDS["fec"] |= {"off": Fec.NONE}
_WORDS["medium"] |= {"dac": Medium.COPPER, "acc": Medium.ACTIVE_COPPER, "aec": Medium.ACTIVE_COPPER}
_WORDS["medium"] |= dict.fromkeys(("aoc", "fiber", "fibre"), Medium.OPTICAL)
_RANGES = {
    **dict.fromkeys(BERS, (0, 1.0)),
    **dict.fromkeys(("rtt_us", "ber_window_s"), (0, np.inf)),
    "speed_gbps": (0, 100_000),
    "lanes": (0, 64),
}
_ROUNDED = "counters were saved as floating-point numbers and have lost digits, so their rates may be off"


class CellError(InputError):
    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


def each_distinct(column: pa.Array, parse: Callable[[str], _Parsed]) -> tuple[list[_Parsed | None], Ints]:
    """`parse` of each distinct text, with null as "", and each cell's index into those."""
    if not (pa.types.is_dictionary(column.type) and pa.types.is_string(column.type.value_type)):
        column = as_text(column).dictionary_encode()
    texts = [*column.dictionary.to_pylist(), ""]
    codes = pc.fill_null(column.indices.cast(pa.int64()), len(texts) - 1).to_numpy()
    parsed: list[_Parsed | None] = [None] * len(texts)
    for code in np.flatnonzero(np.bincount(codes)).tolist():
        try:
            parsed[code] = parse(texts[code] or "")
        except InputError as error:
            raise CellError(int(np.argmax(codes == code)), str(error)) from None
    return parsed, codes


def as_text(column: pa.Array) -> pa.Array:
    try:
        return column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        raise CellError(0, f"holds {column.type}, which is neither text nor a number") from None


def refuse_where(wrong: Bools, explain: Callable[[int], str]) -> None:
    if wrong.any():
        index = int(wrong.argmax())
        raise CellError(index, explain(index))


def read_values(name: str, column: pa.Array, rules: Mapping[str, str], warn: Warn) -> tuple[Cells, Bools]:
    """A column's cells as a Report holds them, and which of them were reported."""
    kind = pa.uint64() if is_counter(name) else pa.float64()
    numbers = None if rules else _cast(column, kind, warn)
    if numbers is None:
        parsed, codes = each_distinct(column, lambda text: parse_value(name, _translated(text, rules), warn))
        numbers = pa.array(parsed, kind).take(codes)
    present = numbers.is_valid().to_numpy(zero_copy_only=False) if numbers.null_count else np.ones(len(numbers), bool)
    values = (pc.fill_null(numbers, pa.scalar(0, kind)) if numbers.null_count else numbers).to_numpy()
    if not is_counter(name):
        # No light at all is minus infinity in dBm: a placeholder, not a reading.
        blank = np.isnan(values) | (np.isneginf(values) & (CATALOGUE[name].unit == "dBm"))
        present, values = present & ~blank, np.where(blank, 0.0, values)
        _check_range(name, values, present)
    return values.view(np.uint64), present


def runs_to_thousands(name: str) -> bool:
    return name in ("speed_gbps", "rtt_us", "ber_window_s") or (name in CATALOGUE and is_counter(name))


def parse_value(name: str, text: str, warn: Warn) -> int | float | None:
    entry, word = CATALOGUE[name], text.strip().lower()
    if entry.unit == "flag" and word in _FLAG_WORDS:
        return _FLAG_WORDS[word]
    if name in _WORDS and column_key(word) in _WORDS[name]:
        return _WORDS[name][column_key(word)].value
    if word == "-inf" and entry.unit == "dBm":
        return None
    try:
        number = parse_number(text, "" if is_counter(name) else None if runs_to_thousands(name) else ".")
    except InputError as error:
        if name in WORDED:
            raise InputError(f"{text[:40]!r} is not {_choices(name)}") from None
        is_word = word[:1].isalpha() and entry.unit == "flag"
        raise InputError(f"{error}{f'; give its meaning with --value {name}:TEXT=NUMBER' * is_word}") from None
    if number is None or not is_counter(name):
        return None if number is None else float(number)
    count = checked_counter(number, text)
    if count and int(number.as_tuple().exponent) > 0:
        warn(_ROUNDED)
    return count


def _translated(text: str, rules: Mapping[str, str]) -> str:
    word = text.strip().lower()
    if word in rules or "*" not in rules or word in NOT_REPORTED:
        return rules.get(word, text)
    # A file that has our numbers already may be read beside one that has words, unless the rules are about numbers.
    return text if _is_number(word) and not any(map(_is_number, rules)) else rules["*"]


def _is_number(text: str) -> bool:
    with suppress(InputError):
        return parse_number(text, ".") is not None
    return False


def _cast(column: pa.Array, kind: pa.DataType, warn: Warn) -> pa.Array | None:
    """None where some cell needs a closer look."""
    if pa.types.is_floating(column.type) and kind == pa.uint64():
        column = pc.if_else(pc.is_nan(column), None, column)
        if (pc.max(column).as_py() or 0) > 2 ** (53 if column.type == pa.float64() else 24):
            warn(_ROUNDED)
    if pa.types.is_temporal(column.type):
        return None
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return column.cast(kind)
    texts = pc.utf8_trim_whitespace(as_text(column))
    # `none` is left to the closer look, since it is a kind of FEC.
    texts = pc.if_else(pc.is_in(pc.utf8_lower(texts), pa.array(NOT_REPORTED - {"none"})), None, texts)
    with suppress(pa.ArrowInvalid):
        return pc.replace_substring_regex(texts, r"^(\d+)\.0$", r"\1").cast(kind)
    return None


def _choices(name: str) -> str:
    *others, last = (code.name.lower() for code in sorted(WORDED[name], reverse=True))
    return f"{', '.join(others)} or {last}"


def _check_range(name: str, values: Any, present: Bools) -> None:
    if CATALOGUE[name].unit == "flag":
        hint = f"; give its meaning with --value {name}:TEXT=NUMBER"
        refuse_where((values != 0) & (values != 1), lambda index: f"{values[index]:g} is neither 1 nor 0{hint}")
    elif name in WORDED:
        wrong = present & ~np.isin(values, list(WORDED[name]))
        refuse_where(wrong, lambda index: f"{values[index]:g} is not {_choices(name)}")
    else:
        low, high = _RANGES.get(name, (-np.inf, np.inf))
        wrong = np.isinf(values) | (values < low) | (values > high)
        refuse_where(wrong, lambda index: f"{values[index]:g} is out of range for {name}; check its unit")
