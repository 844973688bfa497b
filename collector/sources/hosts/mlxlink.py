"""The output of NVIDIA's `mlxlink` (`mstlink` in mstflint), as text or JSON."""

import re

from collector.model.catalogue import Fec
from collector.parsing.counters import parse_counter
from collector.sources.hosts.reading import NUMBER, Reading, blocks, items, labelled, members, real

# Gb/s a lane, as InfiniBand names its rates. FDR10 before FDR, since the first match counts.
_LANE_RATES = {"sdr": 2.5, "ddr": 5, "qdr": 10, "fdr10": 10, "fdr": 14, "edr": 25, "hdr": 50, "ndr": 100, "xdr": 200}
_NO_ERRORS = 1e-200  # mlxlink prints 15E-255
_MARKS = ("physical state", "raw physical ber", "effective physical errors", "rx power current [dbm]", "bin 0")
_BIN = re.compile(r"\[([0-9]{1,3})(?:[:-]([0-9]{1,3}))?\][\s,]*([0-9]+)")
_RANGE = re.compile(rf"\[({NUMBER})\.\.({NUMBER})\]")


def read_text(text: str) -> list[Reading]:
    return [reading for block in blocks(text, "Operational Info") for reading in _read(labelled(block))]


def read_json(document: object) -> list[Reading]:
    fields = {}
    for section in members(members(members(document).get("result")).get("output")).values():
        for label, value in members(section).items():
            listed = items(members(value).get("values"))
            fields[label.lower()] = ",".join(map(str, listed)) if listed else str(value)
    return _read(fields)


def _read(fields: dict[str, str]) -> list[Reading]:
    if not any(mark in fields for mark in _MARKS):
        return []
    serial = fields.get("vendor serial number")
    reading = Reading(module_serial="" if serial == "N/A" else serial)
    _read_link(fields, reading)
    _read_counters(fields, reading)
    _read_module(fields, reading)
    advice = fields.get("recommendation", "")
    if parse_counter(fields.get("status opcode")) and advice and reading.values.get("admin_up", 1):
        reading.warnings.append(f"mlxlink advises: {advice[:200]}")
    return [reading]


def _read_link(fields: dict[str, str], reading: Reading) -> None:
    if (state := fields.get("state", "n/a").lower()) != "n/a":
        reading.values["admin_up"] = int(not state.startswith("disable"))
        reading.values["oper_up"] = int(state == "active")
    speed, lanes = fields.get("speed", "").lower(), real(fields.get("width", "")) or 4
    if gigabits := real(speed):
        reading.values["speed_gbps"] = gigabits / 1000 if "m" in speed else gigabits
    elif rate := next((rate for name, rate in _LANE_RATES.items() if name in speed), None):
        reading.values["speed_gbps"] = rate * lanes
    code = fields.get("fec", "").lower()
    for word, known in (("544", Fec.RS544), ("528", Fec.RS528), ("no fec", Fec.NONE)):
        if word in code:
            reading.values["fec"] = known.value


def _read_counters(fields: dict[str, str], reading: Reading) -> None:
    reading.count("link_downs", parse_counter(fields.get("link down counter")))
    # InfiniBand retransmits what FEC cannot mend; where it does, symbol errors are those that remain.
    effective, symbols = (
        parse_counter(fields.get("effective physical errors")),
        parse_counter(fields.get("symbol errors")),
    )
    reading.count("symbol_errors", effective if symbols is None else symbols, 64)
    others = {"Link Error Recovery Counter": parse_counter(fields.get("link error recovery counter"))}
    others["Effective Physical Errors"] = None if symbols is None else effective
    reading.other_errors = {label: count for label, count in others.items() if count is not None}
    lanes = [parse_counter(count) for count in fields.get("raw physical errors per lane", "").split(",")]
    for lane, count in enumerate(lanes):
        reading.count(f"fec_corrected_bits_lane{lane}", count, 64)
    if None not in lanes:
        reading.count("fec_corrected_bits", sum(filter(None, lanes)), 64)
    ber = real(fields.get("raw physical ber", ""))
    if ber is not None and 0 <= ber <= 1 and reading.values.get("oper_up", 1):
        reading.values["pre_fec_ber"] = ber if ber > _NO_ERRORS else 0.0
    if minutes := real(fields.get("time since last clear [min]", "")):
        reading.seconds_since_clear = 60 * minutes
    for label, value in fields.items():
        if label.startswith("bin ") and (found := _BIN.match(value)):
            reading.count_bin(int(found[1]), int(found[2] or found[1]), parse_counter(found[3]))


def _read_module(fields: dict[str, str], reading: Reading) -> None:
    rx, tx, temperature = (
        fields.get(label, "") for label in ("rx power current [dbm]", "tx power current [dbm]", "temperature [c]")
    )
    reading.set_power(_levels(rx), _levels(tx))
    if celsius := real(temperature):
        reading.values["module_temp_c"] = celsius
    for name, text, end in (
        ("rx_power_low_dbm", rx, 1),
        ("tx_power_low_dbm", tx, 1),
        ("module_temp_high_c", temperature, 2),
    ):
        limits = _RANGE.search(text[:200])
        if limits and limits[1] != limits[2] and (limit := real(limits[end])) is not None:
            reading.values[name] = limit


def _levels(text: str) -> list[float]:
    """From `3.6,3.2 [-9.9..7.0]`."""
    levels = [real(level) for level in text.partition("[")[0].split(",")]
    return [] if None in levels else [level for level in levels if level is not None]
