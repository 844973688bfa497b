"""The output of `ethtool -m`, for SFP (SFF-8472), QSFP (SFF-8636) and CMIS modules."""

import math
import re

from collector.parsing.modules import read_medium
from collector.sources.common.readings import NO_LIGHT_DBM, NUMBER, PortReading, blocks, real, records

_RX = ("receiver signal", "rcvr signal")
_TX = ("transmit avg optical power", "laser output power")
_LIMITS = {
    "rx_power_low_dbm": "laser rx power low",
    "tx_power_low_dbm": "laser output power low",
    "module_temp_high_c": "module temperature high",
}
_CHANNEL = re.compile(r"\(chan(?:nel)? ?([0-9]{1,2})\)")
_FLAG = re.compile(r"(?:laser|module) .* (alarm|warning) ?(?:\(chan.*\))?")
_BIAS = re.compile(r"laser (?:tx )?bias current ?(?:\(chan.*\))?")
_TX_LOW_FLAG = re.compile(r"laser (?:tx|output) power low (?:alarm|warning) ?(?:\(chan.*\))?")
# A module's flags by lane, under ethtool's label and mlxlink's; and whether the lane is dead, or only troubled.
_LANE_FLAGS = (
    ("tx fault", "tx fault [per lane]", True),
    ("rx loss of signal", "rx los [per lane]", True),
    ("tx loss of signal", "tx los [per lane]", False),
    ("rx loss of lock", "rx cdr lol [per lane]", False),
    ("tx loss of lock", "tx cdr lol [per lane]", False),
    ("tx adaptive eq fault", "tx adaptive eq fault [per lane]", False),
)


def read_modules(text: str) -> list[PortReading]:
    readings = []
    for fields in (each for block in blocks(text, r"Identifier[ \t]*:") for each in records(block, _is_level)):
        reading = PortReading(module_serial=fields.get("vendor sn", ""), module_model=fields.get("vendor pn", ""))
        reading.module_vendor = fields.get("vendor name", "")
        reading.module_firmware = fields.get("active firmware version", "")  # only CMIS modules have one
        _read_levels(fields, reading)
        _read_flags(fields, reading)
        if reading.values or reading.alarms or reading.warnings or fields.get("identifier", "").startswith("0x"):
            read_lane_flags(fields, reading)
            technology = fields.get("transmitter technology") or fields.get("laser wavelength", "")
            reading.values |= read_medium(technology)
            readings.append(reading)
    return readings


def read_lane_flags(fields: dict[str, str], reading: PortReading) -> None:
    """Lanes that the link does not use are always in alarm, so call this once their light is known."""
    lit = {int(name[-1]) for name in reading.values if "_power_dbm_lane" in name}
    for name, other_label, is_dead in _LANE_FLAGS:
        flags = (fields.get(name) or fields.get(other_label, "")).lower().strip("[] ").split(",")
        raised = [lane for lane, flag in enumerate(flags) if flag.strip() in ("1", "yes") and (lane in lit or not lit)]
        if raised:
            listed = ", ".join(map(str, raised))
            (reading.alarms if is_dead else reading.warnings).append(f"the module reports {name} on lane {listed}")
    if "fault" in fields.get("module state", "").lower():
        reading.alarms.append("the module is in its fault state")
    for label in ("module fw fault", "datapath fw fault"):
        if fields.get(label) == "1":
            reading.warnings.append(f"the module raises its {label}")


def is_dark(powers: list[float]) -> bool:
    return bool(powers) and max(powers) <= NO_LIGHT_DBM


def _is_level(label: str) -> bool:
    is_power = label.startswith(_RX + _TX) and "alarm" not in label and "warning" not in label
    return is_power or label == "module temperature"


def _has_no_limit(fields: dict[str, str], name: str) -> bool:
    """A module sets the limits of a monitor that it lacks to zero."""
    limits = [_dbm(fields.get(f"{_LIMITS[name]} {level} threshold", "")) for level in ("alarm", "warning")]
    return is_dark([limit for limit in limits if limit is not None])


def _lacks_tx_monitor(fields: dict[str, str]) -> bool:
    """Of a module whose transmit power reads zero. Many active optical cables do not measure it."""
    flags = [value.lower() for label, value in fields.items() if _TX_LOW_FLAG.fullmatch(label)]
    has_bias = any(real(value) for label, value in fields.items() if _BIAS.fullmatch(label))
    has_limits = any(label.startswith(_LIMITS["tx_power_low_dbm"]) and "threshold" in label for label in fields)
    if "on" in flags:
        return False
    return _has_no_limit(fields, "tx_power_low_dbm") or (has_bias and (bool(flags) or not has_limits))


def _read_levels(fields: dict[str, str], reading: PortReading) -> None:
    rx, tx = _lanes(fields, _RX, reading), _lanes(fields, _TX, reading)
    temperature = real(fields.get("module temperature", ""))
    # Copper QSFP cables answer with zeros where an optic has its monitors.
    is_copper = "copper" in fields.get("transmitter technology", "").lower()
    if not is_copper and (temperature or not is_dark(rx + tx) or temperature is None):
        if is_dark(tx) and _lacks_tx_monitor(fields):
            tx = []
        if is_dark(rx) and not tx and _has_no_limit(fields, "rx_power_low_dbm"):
            rx = []
            reading.unread.append("receive power reads zero and has no limit: it is dark, or it is not measured")
        reading.set_power(rx, tx)
    if temperature:
        reading.values["module_temp_c"] = temperature
    for name, label in _LIMITS.items() if reading.values else ():
        for level in ("alarm", "warning"):  # the warning comes first as a module fails, so it counts if it is set
            given = fields.get(f"{label} {level} threshold", "")
            limit = _dbm(given) if name.endswith("dbm") else real(given) or None
            if limit is not None and limit > NO_LIGHT_DBM:
                reading.values[name] = limit


def _read_flags(fields: dict[str, str], reading: PortReading) -> None:
    lit = {name[-1] for name in reading.values if "_lane" in name}
    for label, value in fields.items():
        if value.lower() != "on" or len(label) > 80 or not (flag := _FLAG.fullmatch(label)):
            continue
        channel = _CHANNEL.search(label)
        if not (channel and lit and str(int(channel[1]) - 1) not in lit):  # unused lanes are always in alarm
            (reading.alarms if flag[1] == "alarm" else reading.warnings).append(f"the module raises its {label}")


def _lanes(fields: dict[str, str], starts: tuple[str, ...], reading: PortReading) -> list[float]:
    found = {}
    for label, value in fields.items():
        if not (label.startswith(starts) and _is_level(label)):
            continue
        if (power := _dbm(value)) is None:
            reading.unread.append(f"{label[:60]} is {value[:40]!r}, which is not a power")
        else:
            found[int(channel[1]) if (channel := _CHANNEL.search(label)) else 0] = power
    return [found[channel] for channel in sorted(found)]


def _dbm(text: str) -> float | None:
    """From `0.8183 mW / -0.87 dBm`, or either half. No light reads `-inf dBm`."""
    text = text.replace(",", ".")
    if found := re.search(rf"(?i)({NUMBER}) ?dBm", text[:80]):
        return real(found[1])
    milliwatts = real(text) if "mw" in text.lower() else None
    if milliwatts is None:
        return None
    return round(10 * math.log10(milliwatts), 2) if milliwatts > 0 else NO_LIGHT_DBM
