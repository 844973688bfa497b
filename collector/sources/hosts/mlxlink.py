"""The output of NVIDIA's `mlxlink` (`mstlink` in mstflint), as text or JSON."""

import re

from collector.model.catalogue import Fec
from collector.parsing.counters import parse_counter
from collector.parsing.infiniband import lane_gbps
from collector.parsing.modules import read_medium
from collector.sources.common.readings import NO_LIGHT_DBM, NUMBER, PortReading, blocks, items, members, real, records
from collector.sources.hosts.modules import is_dark, read_lane_flags

_RX, _TX, _TEMPERATURE = "rx power current [dbm]", "tx power current [dbm]", "temperature [c]"
_BERS = {"raw physical ber": "pre_fec_ber", "effective physical ber": "effective_ber", "symbol ber": "symbol_ber"}
# Labels that no other tool has. ibstat has a state and a physical state too.
_MARKS = {*_BERS, "effective physical errors", _RX, "bin 0", "rx los [per lane]", "tx fault [per lane]"}
_ONCE_A_PORT = {*_MARKS, "state", "speed", "width", "fec", "symbol errors", "link down counter", _TX, _TEMPERATURE}
_SHUT_BY_FIRMWARE = re.compile(r"(?i)temperature shutdown|thermal|power budget|shorted cable|bus stuck")
_CODE = re.compile(r"\(\s*([0-9]{3})\s*,")
_BIN = re.compile(r"\[([0-9]{1,3})(?:[:-]([0-9]{1,3}))?\][\s,]*(.*)")
_RANGE = re.compile(rf"\[({NUMBER})\.\.({NUMBER})\]")


def read_text(text: str) -> list[PortReading]:
    ports = (
        fields for block in blocks(text, "Operational Info") for fields in records(block, _ONCE_A_PORT.__contains__)
    )
    return [reading for fields in ports for reading in _read(fields)]


def read_json(document: object) -> list[PortReading]:
    fields = {}
    for section in members(members(members(document).get("result")).get("output")).values():
        for label, value in members(section).items():
            listed = items(members(value).get("values"))
            fields[label.lower()] = ",".join(map(str, listed)) if listed else str(value)
    return _read(fields)


def _read(fields: dict[str, str]) -> list[PortReading]:
    has_link = "state" in fields and fields.keys() & {"speed", "width"}
    if not has_link and _MARKS.isdisjoint(fields):
        return []
    serial = fields.get("vendor serial number")
    reading = PortReading(module_serial="" if serial == "N/A" else serial)
    reading.module_model = fields.get("vendor part number", "")
    reading.module_vendor = fields.get("vendor name", "")
    reading.module_firmware = fields.get("fw version", "")  # "Firmware Version" is the adapter's
    _read_link(fields, reading)
    _read_code(fields.get("fec", "N/A"), reading)
    _read_counters(fields, reading)
    _read_histogram(fields, reading)
    _read_module(fields, reading)
    advice = fields.get("recommendation", "")
    if _SHUT_BY_FIRMWARE.search(advice) and not reading.values.get("oper_up"):
        reading.values |= {"admin_up": 1, "oper_up": 0}  # its state may read Disable, though nobody shut it
        reading.alarms.append(f"mlxlink says why the link is down: {advice[:200]}")
    elif parse_counter(fields.get("status opcode")) and advice and reading.values.get("admin_up", 1):
        reading.warnings.append(f"mlxlink advises: {advice[:200]}")
    return [reading]


def _read_link(fields: dict[str, str], reading: PortReading) -> None:
    if (state := fields.get("state", "n/a").lower()) != "n/a":
        reading.values["admin_up"] = int(not state.startswith("disable"))
        reading.values["oper_up"] = int(state == "active")
    speed, lanes = fields.get("speed", "").lower(), parse_counter(fields.get("width", "").lower().removesuffix("x"))
    if lanes:
        reading.values["lanes"] = lanes
    if gigabits := real(speed):
        reading.values["speed_gbps"] = gigabits / 1000 if "m" in speed else gigabits
    elif rate := lane_gbps(speed):
        reading.values |= {"speed_gbps": rate * (lanes or 4), "infiniband": 1}


def _read_code(text: str, reading: PortReading) -> None:
    """From such as `Standard RS-FEC - RS(528,514)` and `Ethernet_Consortium_LL_50G_RS_FEC_PLR -(272,257+1)`."""
    if text.upper() in ("N/A", ""):
        return
    length = int(found[1]) if (found := _CODE.search(text)) else None
    if "no fec" in text.lower().replace("-", " "):
        reading.values["fec"] = Fec.NONE.value
    elif length and length in list(Fec):
        reading.values["fec"] = length
    else:
        reading.other_code = text[:60]
    if reading.values.get("infiniband") or "plr" in text.lower():
        reading.values["link_retry"] = int("plr" in text.lower())


def _read_counters(fields: dict[str, str], reading: PortReading) -> None:
    def count(label: str) -> int | None:
        return reading.parsed(label, fields.get(label))

    reading.count("link_downs", count("link down counter"))
    effective, symbols = count("effective physical errors"), count("symbol errors")
    reading.count("effective_errors", effective, 64)
    # Only a link that sends a codeword again loses less than FEC fails to mend.
    reading.count(
        "symbol_errors", effective if symbols is None and not reading.values.get("link_retry") else symbols, 64
    )
    if (recoveries := count("link error recovery counter")) is not None:
        reading.other_errors["Link Error Recovery Counter"] = recoveries
    by_lane = fields.get("raw physical errors per lane", "N/A").split(",")
    lanes = [reading.parsed("a lane's raw physical errors", errors) for errors in by_lane]
    for lane, errors in enumerate(lanes):
        reading.count(f"fec_corrected_bits_lane{lane}", errors, 64)
    if None not in lanes and reading.values.get("fec") != Fec.NONE:  # without FEC, raw errors are not corrected
        reading.count("fec_corrected_bits", sum(filter(None, lanes)), 64)
    for label, name in _BERS.items():
        reading.set_ber(name, fields.get(label))
    minutes = real(fields.get("time since last clear [min]", ""))
    if minutes and minutes > 0:
        reading.values["ber_window_s"] = round(60 * minutes, 1)


def _read_histogram(fields: dict[str, str], reading: PortReading) -> None:
    for label, value in fields.items():
        if not re.fullmatch("bin [0-9]+", label):
            continue
        if found := _BIN.match(value):
            reading.count_bin(int(found[1]), int(found[2] or found[1]), reading.parsed(label, found[3]))
        else:
            reading.unread.append(f"{label[:20]} is {value[:40]!r}, which is not a range and a count")


def _read_module(fields: dict[str, str], reading: PortReading) -> None:
    reading.values |= read_medium(fields.get("cable technology", ""))
    kind = fields.get("cable type", "").lower()
    if kind.startswith(("passive copper", "optical")):
        reading.values |= read_medium(kind)
    rx, tx = _levels(fields, _RX, reading), _levels(fields, _TX, reading)
    # A link cannot be up in the dark, so such a module does not measure its light.
    is_up = reading.values.get("oper_up")
    reading.set_power([] if is_up and is_dark(rx) else rx, [] if is_up and is_dark(tx) else tx)
    if celsius := real(fields.get(_TEMPERATURE, "")):
        reading.values["module_temp_c"] = celsius
    for name, label, end in (
        ("rx_power_low_dbm", _RX, 0),
        ("tx_power_low_dbm", _TX, 0),
        ("module_temp_high_c", _TEMPERATURE, 1),
    ):
        if limits := _limits(fields, label):
            reading.values[name] = limits[end]
    read_lane_flags(fields, reading)
    _check_other_limits(fields, reading)


def _check_other_limits(fields: dict[str, str], reading: PortReading) -> None:
    """Those that the catalogue has no name for. A level of zero is a lane without use, or no measurement."""
    for label in (_RX, _TX, "voltage [mv]", "bias current [ma]"):
        if not (limits := _limits(fields, label)):
            continue
        low, high = limits
        for level in filter(None, _levels(fields, label, reading)):
            if level > high or (level < low and label not in (_RX, _TX)):
                reading.alarms.append(f"{label} is {level:g}, outside the module's own limits of {low:g} to {high:g}")


def _limits(fields: dict[str, str], label: str) -> tuple[float, float] | None:
    """From `3.6,3.2 [-9.9..7.0]`."""
    found = _RANGE.search(fields.get(label, "")[:200])
    low, high = (real(found[1]), real(found[2])) if found else (None, None)
    return (low, high) if low is not None and high is not None and low < high else None


def _levels(fields: dict[str, str], label: str, reading: PortReading) -> list[float]:
    text = fields.get(label, "N/A").partition("[")[0].strip()
    levels = [NO_LIGHT_DBM if level.strip() == "-inf" else real(level) for level in text.split(",")]
    if None in levels and "n/a" not in text.lower():
        reading.unread.append(f"{label} is {text[:40]!r}, which is not a level for each lane")
    return [] if None in levels else [level for level in levels if level is not None]
