"""The output of `ethtool -m`, for SFP (SFF-8472), QSFP (SFF-8636) and CMIS modules."""

import math
import re

from collector.sources.hosts.reading import NO_LIGHT_DBM, NUMBER, Reading, blocks, labelled, real

_RX = ("receiver signal", "rcvr signal")
_TX = ("transmit avg optical power", "laser output power")
_LIMITS = {
    "rx_power_low_dbm": "laser rx power low",
    "tx_power_low_dbm": "laser output power low",
    "module_temp_high_c": "module temperature high",
}
_CHANNEL = re.compile(r"\(chan(?:nel)? ?([0-9]{1,2})\)")
_FLAG = re.compile(r"(?:laser|module) .* (alarm|warning) ?(?:\(chan.*\))?")


def read_modules(text: str) -> list[Reading]:
    readings = []
    for fields in map(labelled, blocks(text, r"Identifier[ \t]*:")):
        reading = Reading(module_serial=fields.get("vendor sn", ""))
        _read_levels(fields, reading)
        _read_flags(fields, reading)
        if reading.values or fields.get("identifier", "").startswith("0x"):
            readings.append(reading)
    return readings


def _read_levels(fields: dict[str, str], reading: Reading) -> None:
    rx, tx = _lanes(fields, _RX), _lanes(fields, _TX)
    temperature = real(fields.get("module temperature", ""))
    # Copper QSFP cables answer with zeros where an optic has its monitors.
    is_copper = "copper" in fields.get("transmitter technology", "").lower()
    if not is_copper and (temperature or any(power > NO_LIGHT_DBM for power in rx + tx) or temperature is None):
        reading.set_power(rx, tx)
    if temperature:
        reading.values["module_temp_c"] = temperature
    for name, label in _LIMITS.items() if reading.values else ():
        for level in ("alarm", "warning"):  # the warning comes first as a module fails, so it counts if it is set
            given = fields.get(f"{label} {level} threshold", "")
            limit = _dbm(given) if name.endswith("dbm") else real(given) or None
            if limit is not None and limit > NO_LIGHT_DBM:
                reading.values[name] = limit


def _read_flags(fields: dict[str, str], reading: Reading) -> None:
    lit = {name[-1] for name in reading.values if "_lane" in name}
    for label, value in fields.items():
        if value.lower() != "on" or len(label) > 80 or not (flag := _FLAG.fullmatch(label)):
            continue
        channel = _CHANNEL.search(label)
        if not (channel and lit and str(int(channel[1]) - 1) not in lit):  # unused lanes are always in alarm
            (reading.alarms if flag[1] == "alarm" else reading.warnings).append(f"the module raises its {label}")


def _lanes(fields: dict[str, str], starts: tuple[str, ...]) -> list[float]:
    found = {}
    for label, value in fields.items():
        is_level = label.startswith(starts) and "alarm" not in label and "warning" not in label
        if is_level and (power := _dbm(value)) is not None:
            found[int(channel[1]) if (channel := _CHANNEL.search(label)) else 0] = power
    return [found[channel] for channel in sorted(found)]


def _dbm(text: str) -> float | None:
    """From `0.8183 mW / -0.87 dBm`, or either half. No light reads `-inf dBm`."""
    if found := re.search(rf"(?i)({NUMBER}) ?dBm", text[:80]):
        return real(found[1])
    milliwatts = real(text) if "mw" in text.lower() else None
    if milliwatts is None:
        return None
    return round(10 * math.log10(milliwatts), 2) if milliwatts > 0 else NO_LIGHT_DBM
