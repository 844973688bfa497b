"""What one source knows of one port, and the small parsing that the readers share."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from collector.model.catalogue import CATALOGUE, LANES, Domain, bin_name
from collector.model.samples import Column, Endpoint, Make
from collector.parsing.counters import COUNTER_TOP, parse_counter
from collector.parsing.modules import read_make

NO_LIGHT_DBM = -40.0  # the least that a module can express: 0.1 microwatt
NO_ERRORS_BER = 1e-200  # NVIDIA's tools print 15E-255
_IN_THOUSANDS = re.compile(r"[0-9]{1,3}(?:,[0-9]{3}){1,6}")
_NOT_REPORTED = ("n/a", "na", "not supported", "unsupported")


@dataclass(slots=True)
class PortReading:
    port: str = ""
    device: str = ""
    values: dict[str, float] = field(default_factory=dict)  # by catalogue name; counters are exact integers
    columns: dict[str, Column] = field(default_factory=dict)  # for the counters whose width is known
    saturated: set[str] = field(default_factory=set)
    module_serial: str | None = None  # None: this source does not say
    module_vendor: str = ""
    module_model: str = ""  # the part number
    module_firmware: str = ""
    neighbor: Endpoint | None = None
    domain: Domain | None = None
    aliases: tuple[str, ...] = ()  # the port's other names
    adapter_guid: str = ""
    # The rest serves only a verdict.
    other_errors: dict[str, int] = field(default_factory=dict)  # error counters that the catalogue lacks
    alarms: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors_unreadable: bool = False
    rises: dict[str, int] = field(default_factory=dict)  # of each counter that was read twice; 0 if it stood still
    seconds_between: float | None = None  # the two readings
    old_totals: set[str] = field(default_factory=set)  # stood still for long enough to be of the past
    unread: list[str] = field(default_factory=list)  # what the input says of the port, and was not understood
    other_code: str = ""  # an FEC code that the catalogue lacks
    form: str = ""  # where one tool has several sets of counters under the same names
    adapter_model: str = ""

    @property
    def module_make(self) -> Make:
        return read_make(self.module_vendor, self.module_model, self.module_firmware)

    def parsed(self, label: str, text: str | None) -> int | None:
        """A counter as a tool prints it. One that is there but makes no sense must not pass for a clean one."""
        if text is None or (text := text.strip()).lower().startswith(_NOT_REPORTED):
            return None
        count = parse_counter(text.replace(",", "") if _IN_THOUSANDS.fullmatch(text) else text)
        if count is None:
            self.unread.append(f"{label} is {text[:40]!r}, which is not a count")
        return count

    def set_ber(self, name: str, text: str | None) -> None:
        """A link that is down has no BER, whatever its port says."""
        if text is None or text.strip().lower().startswith(_NOT_REPORTED) or not self.values.get("oper_up", 1):
            return
        ber = real(text) if re.fullmatch(NUMBER, text.strip()) else None
        if ber is None or not 0 <= ber <= 1:
            self.unread.append(f"{name} is {text[:40]!r}, which is not a ratio")
        else:
            self.values[name] = ber if ber > NO_ERRORS_BER else 0.0

    def count(self, name: str, value: int | None, width: int = 0, saturates: bool = False) -> None:
        """Record a counter, unless it was unreadable or the catalogue lacks it, as it does bin 16."""
        if value is None or name not in CATALOGUE:
            return
        self.values[name] = value % COUNTER_TOP
        self.saturated.discard(name)
        if width:
            self.columns[name] = Column(name, width, saturates)
        if saturates and value == 2**width - 1:
            self.saturated.add(name)

    def count_words(self, name: str, words: int | None, scale: int) -> None:
        """InfiniBand's traffic counters, which stick at 32 bits on ports without extended counters."""
        if words is not None:
            self.count(name, words * scale)
            if words == 2**32 - 1:
                self.saturated.add(name)

    def count_bin(self, low: int, high: int, codewords: int | None) -> None:
        self.count(bin_name(low, high), codewords, 64)

    def set_power(self, rx_dbm: Sequence[float], tx_dbm: Sequence[float]) -> None:
        """A lane that is dark both ways, beside lit ones, is one that the link does not use."""
        dark = [max(pair) <= NO_LIGHT_DBM for pair in zip(rx_dbm, tx_dbm, strict=False)]
        unused = set() if all(dark) else {lane for lane, is_dark in enumerate(dark) if is_dark}
        for name, powers in (("rx_power_dbm", rx_dbm), ("tx_power_dbm", tx_dbm)):
            used = {lane: max(power, NO_LIGHT_DBM) for lane, power in enumerate(powers) if lane not in unused}
            if used:
                self.values[name] = min(used.values())
            if len(powers) > 1:
                self.values |= {f"{name}_lane{lane}": power for lane, power in used.items() if lane in LANES}

    def absorb(self, other: "PortReading") -> None:
        """Where both have a value, that of `other` stays."""
        self.saturated = (self.saturated - other.values.keys()) | other.saturated
        self.columns = {name: column for name, column in self.columns.items() if name not in other.values}
        self.columns |= other.columns
        self.values |= other.values
        self.other_errors |= other.other_errors
        self.alarms += other.alarms
        self.warnings += other.warnings
        self.unread += other.unread
        self.other_code = other.other_code or self.other_code
        self.adapter_model = other.adapter_model or self.adapter_model
        self.module_model = other.module_model or self.module_model
        self.module_vendor = other.module_vendor or self.module_vendor
        self.module_firmware = other.module_firmware or self.module_firmware
        self.rises |= other.rises
        self.old_totals |= other.old_totals
        self.seconds_between = other.seconds_between or self.seconds_between
        self.module_serial = other.module_serial or self.module_serial


NUMBER = r"[-+]?[0-9]{1,20}(?:\.[0-9]{1,20})?(?:[eE][-+]?[0-9]{1,3})?"


def real(text: str) -> float | None:
    """The number that `text` starts with."""
    found = re.match(NUMBER, text.strip())
    return float(found[0]) if found and abs(float(found[0])) < 1e30 else None


def labelled(text: str) -> dict[str, str]:
    """Lines of the form `label : value`. Labels are in lower case, with single spaces."""
    pairs = (line.partition(":") for line in text.splitlines())
    return {" ".join(label.lower().split()): value.strip() for label, colon, value in pairs if colon}


def records(text: str, is_single: Callable[[str], bool]) -> list[dict[str, str]]:
    """As `labelled`, where grep may have cut the headings: a label that a port has only once starts the next port."""
    found: list[dict[str, str]] = [{}]
    for line in text.splitlines():
        label, colon, value = line.partition(":")
        if colon:
            if (label := " ".join(label.lower().split())) in found[-1] and is_single(label):
                found.append({})
            found[-1][label] = value.strip()
    return found


def blocks(text: str, first_line: str) -> list[str]:
    """Cut the outputs of several runs apart. What precedes the first `first_line` is a block too."""
    return re.split(rf"(?im)^(?=[ \t]{{0,32}}{first_line})", text)


def members(document: object) -> Mapping[str, object]:
    return document if isinstance(document, dict) else {}


def items(document: object) -> Sequence[object]:
    return document if isinstance(document, list) else ()


def unpacked_ber(packed: Any) -> Any:
    """Of a number or an array. NVML keeps a mantissa in bits 8 to 11, and under them a negated exponent."""
    return packed // 256 % 16 * 10.0 ** -(packed % 256)
