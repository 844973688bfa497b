"""UFM Telemetry's texts to values, a whole column at a time. Only a cell that is oddly spelled is read by itself."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from collector.model.arrays import Bools, Cells, Floats
from collector.model.catalogue import BERS, CATALOGUE, LANES, Nature, bin_name
from collector.model.errors import InputError
from collector.model.samples import Column
from collector.parsing import infiniband
from collector.parsing.modules import read_medium
from collector.parsing.tables import NOT_REPORTED
from collector.sources.common.cells import Warn, each_distinct, parse_value
from collector.sources.common.readings import NO_ERRORS_BER, NO_LIGHT_DBM
from collector.sources.infiniband.ufm_settings import PowerUnit
from collector.sources.infiniband.ufm_table import Field

_BLANKS = pa.array([*NOT_REPORTED, "-1"])
_WHOLE, _REAL = r"^(\d{1,19}|0x[0-9a-f]{1,16})$", r"^-?\d{1,20}(\.\d{1,30})?(e[-+]?\d{1,3})?$"
_POWERS = [f"{way}_power_dbm{lane}" for way in ("rx", "tx") for lane in ("", *(f"_lane{lane}" for lane in LANES))]
# A bare 2 is left out: it means four lanes in PortInfo and two in the PHY's registers.
_LANES_BY_NUMBER = {"1": 1, "4": 4, "16": 2}


def _width(text: str) -> infiniband.Values:
    found = re.fullmatch(r"(?:ib_)?(\d{1,2})x", text)
    lanes = int(found[1]) if found else _LANES_BY_NUMBER.get(text)
    return {"lanes": lanes} if lanes else {}


def _lane_speed(text: str) -> infiniband.Values:
    gbps = infiniband.lane_gbps(_named(infiniband.PHY_SPEEDS, text))
    return {"lane_gbps": gbps} if gbps else {}


def _named(names: dict[int, str], text: str) -> str:
    return names.get(int(text), "") if re.fullmatch(r"[0-9]{1,9}", text) else text


_DECODERS: dict[str, Callable[[str], infiniband.Values]] = {
    "physical_state": infiniband.physical_state,
    "port_state": infiniband.port_state,
    "width": _width,
    "lane_speed": _lane_speed,
    "fec_mode": lambda text: infiniband.fec_mode(_named(infiniband.PHY_FEC, text)),
    "cable_type": read_medium,
}


class ValueReader:
    def __init__(self, power_unit: PowerUnit | None, warn: Warn) -> None:
        self._power_unit, self._warn = power_unit, warn
        self._counted_from: dict[str, Field] = {}  # two columns for one counter have different totals

    def read(self, table: pa.Table, fields: Sequence[Field]) -> tuple[tuple[Column, ...], Cells, Bools]:
        counters: dict[str, tuple[Cells, Bools]] = {}
        levels: dict[str, Floats] = {}
        self._counted_from = {name: field for name, field in self._counted_from.items() if field in fields}
        for field in fields:
            name, texts = field.rule.name, table[str(field.position)].combine_chunks()
            if field.rule.nature is Nature.COUNTER:
                if field.rule.sum and name in counters and self._counted_from[name].rule.sum:
                    (counts, is_read), (total, is_whole) = self._counts(field, texts), counters[name]
                    counters[name] = total + counts, is_whole & is_read
                elif self._counted_from.get(name, field) == field:
                    counts, is_read = self._counts(field, texts)
                    if is_read.any() or name in self._counted_from:
                        counters[name], self._counted_from[name] = (counts, is_read), field
                continue
            if field.rule.nature:
                found = {name: self._numbers(field, texts, pa.float64()).to_numpy(zero_copy_only=False)}
                found[name] = found[name] * (1 if field.rule.values else field.rule.scale)
            else:
                found = self._decoded(field, texts) if name in _DECODERS else {}
            for each, reals in found.items():
                levels[each] = np.where(np.isnan(levels[each]), reals, levels[each]) if each in levels else reals
        if bin_name(15, 15) not in counters:  # of fewer bins, each spans counts that the reply does not give
            counters = {name: counts for name, counts in counters.items() if not CATALOGUE[name].bins}
        self._tidy(levels)
        if not (counters or levels):
            raise InputError("no column holds a known counter or state")
        return self._matrices(counters, levels, len(table))

    def _matrices(
        self, counters: dict[str, tuple[Cells, Bools]], levels: dict[str, Floats], height: int
    ) -> tuple[tuple[Column, ...], Cells, Bools]:
        parts = counters | {name: (reals.view(np.uint64), np.isfinite(reals)) for name, reals in levels.items()}
        has_values = np.logical_or.reduce([is_read for _, is_read in parts.values()])
        parts["infiniband"] = np.ones(height).view(np.uint64), has_values
        names = [name for name in CATALOGUE if name in parts]
        columns = (self._counted_from[name].rule.column() if name in counters else Column(name) for name in names)
        present = np.column_stack([parts[name][1] for name in names])
        return tuple(columns), np.column_stack([parts[name][0] for name in names]) * present, present

    def _tidy(self, levels: dict[str, Floats]) -> None:
        """Placeholders become NaN, and units ours."""
        if "lane_gbps" in levels:
            levels["speed_gbps"] = levels.pop("lane_gbps") * levels.get("lanes", np.nan)
        for name in levels.keys() & set(BERS):
            floor = np.nan if name == "pre_fec_ber" else 0.0
            ratios = np.where((levels[name] >= 0) & (levels[name] <= 1), levels[name], np.nan)
            levels[name] = np.where(ratios < NO_ERRORS_BER, floor, ratios)
        powers = [name for name in _POWERS if name in levels]
        for name in levels.keys() & {*powers, "module_temp_c", "ber_window_s"}:
            levels[name] = np.where(levels[name] == 0, np.nan, levels[name])
        for name in levels.keys() & {*powers, "module_temp_c"}:
            levels[name] = np.where(abs(levels[name]) < 200, levels[name], np.nan)
        if not self._power_unit and any((levels[name] < 0).any() for name in powers):
            self._power_unit = "dbm"
        for name in powers:
            if self._power_unit == "mw":
                levels[name] = 10 * np.log10(np.where(levels[name] > 0, levels[name], np.nan))
            levels[name] = np.where(levels[name] > NO_LIGHT_DBM, levels[name], np.nan)
            if not self._power_unit and np.isfinite(levels.pop(name)).any():
                self._warn("optical power is left out, as it could be in mW or in dBm; set ufm[].power_unit")

    def _decoded(self, field: Field, texts: pa.Array) -> dict[str, Floats]:
        def decode(text: str) -> infiniband.Values:
            values = _DECODERS[field.rule.name](text.strip().lower())
            if not (values or _is_blank(text) or text.strip() == "0" or field.rule.name == "cable_type"):
                self._warn(f"{field.title} has codes that are not known; they are left out")
            return values

        parsed, codes = each_distinct(texts, decode)
        meanings = [each or {} for each in parsed]
        names = set[str]().union(*meanings)
        return {name: np.array([each.get(name, np.nan) for each in meanings], float)[codes] for name in names}

    def _counts(self, field: Field, texts: pa.Array) -> tuple[Cells, Bools]:
        numbers = self._numbers(field, texts, pa.uint64())
        counts = pc.fill_null(numbers, pa.scalar(0, pa.uint64())).to_numpy()
        is_read = numbers.is_valid().to_numpy(zero_copy_only=False) & (counts < 2**63)
        if (scale := field.rule.scale) != 1 and not field.rule.values:
            counts = counts * np.uint64(scale) if scale == int(scale) else np.rint(counts * is_read * scale)
        return counts.astype(np.uint64, copy=False), is_read

    def _numbers(self, field: Field, texts: pa.Array, kind: pa.DataType) -> pa.Array:
        if field.rule.values:
            parsed, codes = each_distinct(texts, lambda text: None if _is_blank(text) else field.rule.read(text))
            return pa.array(parsed, kind).take(codes)
        with suppress(pa.ArrowInvalid):
            return texts.cast(kind)
        texts = pc.ascii_lower(pc.utf8_trim_whitespace(texts))
        if CATALOGUE[field.rule.name].unit == "celsius":
            texts = pc.utf8_rtrim(texts, " c")
        is_blank = pc.is_in(texts, _BLANKS if kind == pa.uint64() else _BLANKS[:-1])
        texts = pc.if_else(is_blank, None, texts)
        with suppress(pa.ArrowInvalid):
            return texts.cast(kind)
        is_plain = pc.match_substring_regex(texts, _WHOLE if kind == pa.uint64() else _REAL)
        is_odd = pc.invert(pc.fill_null(is_plain, True))
        parsed, codes = each_distinct(texts.filter(is_odd), lambda text: self._odd_number(field, text))
        numbers = pc.if_else(is_odd, None, texts).cast(kind)
        return pc.replace_with_mask(numbers, is_odd, pa.array(parsed, kind).take(codes))

    def _odd_number(self, field: Field, text: str) -> float | None:
        try:
            return parse_value(field.rule.name, text, self._warn)
        except InputError:
            self._warn(f"{field.title} has cells that are no values of {field.rule.name}; they are left out")
            return None


def _is_blank(text: str) -> bool:
    return text.strip().lower() in NOT_REPORTED
