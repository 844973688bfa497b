"""NVLink: live through NVML, or saved from `nvidia-smi nvlink`."""

import re
from typing import Any

from collector.model.catalogue import FEC_BINS, Domain
from collector.parsing.counters import parse_counter
from collector.sources.common.readings import PortReading, real, unpacked_ber

# NVML's field, without NVML_FI_DEV_NVLINK_, and nvidia-smi's label; then our name and the unit in bytes.
# NVLink 4 and older have the first group, NVLink 5 the second. Where both answer, the later counts.
_COUNTERS = (
    ("ERROR_DL_REPLAY", "replay errors", "nvlink_replays", 1),
    ("ERROR_DL_RECOVERY", "recovery errors", "nvlink_recoveries", 1),
    ("ERROR_DL_CRC", "crc errors", "crc_errors", 1),
    ("THROUGHPUT_DATA_TX", "data tx", "tx_bytes", 1024),
    ("THROUGHPUT_DATA_RX", "data rx", "rx_bytes", 1024),
    ("COUNT_XMIT_PACKETS", "tx packets", "tx_packets", 1),
    ("COUNT_XMIT_BYTES", "tx bytes", "tx_bytes", 1),
    ("COUNT_RCV_PACKETS", "rx packets", "rx_packets", 1),
    ("COUNT_RCV_BYTES", "rx bytes", "rx_bytes", 1),
    ("COUNT_RCV_ERRORS", "rx errors", "crc_errors", 1),
    ("COUNT_XMIT_DISCARDS", "tx discards", "tx_discards", 1),
    ("COUNT_LINK_RECOVERY_EVENTS", "total link recovery events", "nvlink_recoveries", 1),
    ("COUNT_SYMBOL_ERRORS", "symbol errors", "symbol_errors", 1),
    ("COUNT_EFFECTIVE_ERRORS", "effective errors", "effective_errors", 1),
    ("COUNT_RAW_ERRORS_LANE0", "raw errors lane 0", "fec_corrected_bits_lane0", 1),
    ("COUNT_RAW_ERRORS_LANE1", "raw errors lane 1", "fec_corrected_bits_lane1", 1),
    ("PLR_XMIT_BLOCKS", "plr xmit blocks", "link_retry", 1),
    *((f"COUNT_FEC_HISTORY_{size}", f"fec errors - {size}", f"fec_bin_{size}", 1) for size in FEC_BINS),
)
_BY_LABEL = {label: (name, unit) for _, label, name, unit in _COUNTERS} | {"crc flit errors": ("crc_errors", 1)}
_OTHER_ERRORS = (
    "crc data errors",
    "link recovery failed events",
    "local link integrity errors",
    "malformed packet errors",
    "buffer overrun errors",
)
_BERS = {"raw ber total": "pre_fec_ber", "effective ber": "effective_ber", "symbol ber": "symbol_ber"}
_OF_ANOTHER_LINK = "rx remote errors"
_GPU = re.compile(r"gpu ([0-9]{1,3}(?=:)|[0-9a-f:.]{7,16})")
_LINK = re.compile(r"link ([0-9]{1,3})[:,] *(.*)")
# The member of a field's value union, by nvmlValueType_t. A double is no counter.
_MEMBERS = {1: "uiVal", 2: "ulVal", 3: "ullVal", 4: "sllVal", 5: "siVal", 6: "usVal"}
_ACTIVE_OR_ASLEEP = (1, 2, 3)


def read_smi(text: str) -> list[PortReading]:
    """A label that comes again for a link starts a later reading of it."""
    readings: list[PortReading] = []
    latest: dict[tuple[str, str], tuple[PortReading, set[str]]] = {}
    gpu = ""
    for line in (" ".join(line.split()) for line in text.lower().splitlines()):
        if found := _GPU.match(line):
            gpu = f"gpu{found[1]}"
        elif found := _LINK.match(line):
            port = f"nvlink{found[1]}"
            label, _, value = (part.strip() for part in found[2].partition(":"))
            if (gpu, port) not in latest or label in latest[gpu, port][1]:
                readings.append(PortReading(port, gpu, domain=Domain.SCALE_UP))
                latest[gpu, port] = readings[-1], set()
            reading, labels = latest[gpu, port]
            labels.add(label)
            _read_line(label, value, reading)
        elif gpu and "all links are inactive" in line:
            readings.append(PortReading("nvlink", gpu, {"oper_up": 0}, domain=Domain.SCALE_UP))
    return [reading for reading in readings if reading.values or reading.other_errors or reading.unread]


def _read_line(label: str, value: str, reading: PortReading) -> None:
    number = value.removesuffix(" kib")
    if "inactive" in label:
        reading.values["oper_up"] = 0
    elif label.endswith("gb/s") and (gigabytes := real(label)):
        reading.values |= {"oper_up": 1, "speed_gbps": round(8 * gigabytes, 1)}
    elif label in _BERS:
        reading.set_ber(_BERS[label], _unpacked(value))
    elif label in _BY_LABEL:
        name, unit = _BY_LABEL[label]
        if (count := reading.parsed(label, number)) is not None:
            _record(reading, name, count * unit)
    elif label in _OTHER_ERRORS:
        if (count := reading.parsed(label, number)) is not None:
            reading.other_errors[label] = count
    elif re.search("error|fail", label) and label != _OF_ANOTHER_LINK and (count := reading.parsed(label[:60], number)):
        reading.unread.append(f"errors of an unknown kind: {label[:60]} {count:,}")


def _unpacked(ber: str) -> str:
    """NVLink 5 may print a BER as NVML holds it."""
    packed = int(ber) if re.fullmatch("[0-9]{3,4}", ber) else 0
    return f"{unpacked_ber(packed):g}" if 256 < packed < 4096 else ber


def _record(reading: PortReading, name: str, count: int) -> None:
    if name == "link_retry":  # a link that has sent blocks with PLR uses it
        reading.values[name] = int(count > 0)
    else:
        reading.count(name, count)


class Nvml:
    """`library` is the module pynvml."""

    def __init__(self, library: Any) -> None:
        self.library = library
        self._started = False
        # Older releases lack the newer fields.
        fields = (
            (getattr(library, f"NVML_FI_DEV_NVLINK_{field}", None), name, unit) for field, _, name, unit in _COUNTERS
        )
        self._fields = [(field, name, unit) for field, name, unit in fields if field is not None]
        self._answered: dict[tuple[int, int], list[tuple[int, str, int]]] = {}

    def gpus(self) -> range:
        if not self._started:
            self.library.nvmlInit()
            self._started = True
        return range(self.library.nvmlDeviceGetCount())

    def read(self, gpu: int) -> list[PortReading]:
        handle, readings = self.library.nvmlDeviceGetHandleByIndex(gpu), []
        for link, is_up in self.link_states(handle).items():
            reading = PortReading(f"gpu{gpu}/nvlink{link}", values={"oper_up": int(is_up)}, domain=Domain.SCALE_UP)
            if is_up:
                self._read_counters(handle, gpu, link, reading)
            readings.append(reading)
        return readings

    def link_states(self, handle: object) -> dict[int, bool]:
        """Whether each link that the GPU has is up."""
        library, states = self.library, {}
        for link in range(library.NVML_NVLINK_MAX_LINKS):
            try:
                states[link] = library.nvmlDeviceGetNvLinkState(handle, link) in _ACTIVE_OR_ASLEEP
            except library.NVMLError as error:
                if error.value not in (library.NVML_ERROR_NOT_SUPPORTED, library.NVML_ERROR_INVALID_ARGUMENT):
                    raise
        return states

    def _read_counters(self, handle: object, gpu: int, link: int, reading: PortReading) -> None:
        """Each field is a call into the driver, so those that a link does not support are asked for only once."""
        library = self.library
        fields = self._answered.get((gpu, link), self._fields)
        asked = [library.NVML_FI_DEV_NVLINK_GET_SPEED, *(field for field, _, _ in fields)]
        try:
            speed, *answers = library.nvmlDeviceGetFieldValues(handle, [(field, link) for field in asked])
        except library.NVMLError:
            return
        if megabytes := _number(speed):
            reading.values["speed_gbps"] = round(megabytes * 8 / 1000, 1)
        pairs = list(zip(fields, answers, strict=True))
        for (_, name, unit), answer in pairs:
            if (count := _number(answer)) is not None:
                _record(reading, name, count * unit)
        unsupported = library.NVML_ERROR_NOT_SUPPORTED
        self._answered[gpu, link] = [field for field, answer in pairs if answer.nvmlReturn != unsupported]


def _number(answer: Any) -> int | None:
    if answer.nvmlReturn or answer.valueType not in _MEMBERS:
        return None
    return parse_counter(getattr(answer.value, _MEMBERS[answer.valueType]))
