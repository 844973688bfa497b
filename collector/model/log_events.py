"""Lines of a device's log that a rule has recognised. The names of their kinds are public."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from collector.model.errors import InputError

MAX_EVENTS = 64  # the latest of a device
MAX_TEXT_LENGTH, _MAX_WORD_LENGTH = 256, 64
_LATEST_TIME = 1e10

BOOTED = "booted"  # only in a saved log, which may span several boots
OUT_OF_MEMORY = "out_of_memory"

ADAPTER_STARTED, PORT_READY = "adapter_started", "port_ready"
FIRMWARE_FATAL, ADAPTER_UNREACHABLE, PROBE_FAILED = "firmware_fatal", "adapter_unreachable", "probe_failed"
ADAPTER_HOT, SLOT_POWER_LOW = "adapter_hot", "slot_power_low"
MODULE_HOT, MODULE_UNPOWERED, MODULE_REFUSED = "module_hot", "module_unpowered", "module_refused"
MODULE_FAULTS = frozenset((MODULE_HOT, MODULE_UNPOWERED, MODULE_REFUSED))  # `port_ready` ends them
# `adapter_started` ends them.
ADAPTER_FAULTS = MODULE_FAULTS | {FIRMWARE_FATAL, ADAPTER_UNREACHABLE, PROBE_FAILED, ADAPTER_HOT}

PCIE_BANDWIDTH, PCIE_LIMITED = "pcie_bandwidth", "pcie_limited"
PCIE_CORRECTED, PCIE_UNCORRECTABLE = "pcie_corrected", "pcie_uncorrectable"
IOMMU_FAULT = "iommu_fault"

XID_NVLINK, XID_NVLINK_NONFATAL = "xid_nvlink", "xid_nvlink_nonfatal"
XID_GPU, XID_APPLICATION, XID_CONSEQUENCE, XID_OTHER = "xid_gpu", "xid_application", "xid_consequence", "xid_other"
GPU_DRIVER_LOADED = "gpu_driver_loaded"
SXID_FATAL, SXID_NONFATAL, SXID_HARMLESS = "sxid_fatal", "sxid_nonfatal", "sxid_harmless"

# Events of other kinds give way to these when there are too many.
FAULT_KINDS = ADAPTER_FAULTS | {PCIE_LIMITED, PCIE_UNCORRECTABLE, XID_NVLINK, XID_NVLINK_NONFATAL, XID_GPU, SXID_FATAL}

_XID_CODE = re.compile(r"Xid \([^)]{1,32}\): ([0-9]{1,6})")


class LogEvent(NamedTuple):
    id: str  # unique on its device, and the same however often the line is read
    time: float
    kind: str
    text: str
    port: str = ""  # empty for the whole device
    address: str = ""  # on the PCI bus, as 0000:4f:00.0


def xid_code(event: LogEvent) -> int | None:
    """Of an Xid or an SXid."""
    found = _XID_CODE.search(event.text)
    return int(found[1]) if found else None


def ends_fault(later: str, fault: str) -> bool:
    """Whether an event of the first kind ends a fault of the second at its address."""
    return fault in (ADAPTER_FAULTS if later == ADAPTER_STARTED else MODULE_FAULTS if later == PORT_READY else ())


def since_last_boot(events: Sequence[LogEvent]) -> Sequence[LogEvent]:
    return events[max((at + 1 for at, each in enumerate(events) if each.kind == BOOTED), default=0) :]


def since_gpu_driver_loaded(events: Sequence[LogEvent]) -> Sequence[LogEvent]:
    """Loading it resets the GPUs, as a boot does."""
    starts = (at + 1 for at, each in enumerate(events) if each.kind in (BOOTED, GPU_DRIVER_LOADED))
    return events[max(starts, default=0) :]


def checked_event(event: LogEvent) -> LogEvent:
    """A kind that this release does not know is kept, for history."""
    words = (event.id, event.kind, event.address)
    if not (event.id and event.kind) or any(len(each) > _MAX_WORD_LENGTH or not each.isprintable() for each in words):
        raise InputError(f"a log event needs an id and a kind, of {_MAX_WORD_LENGTH} printable characters at most")
    if not 0 <= event.time < _LATEST_TIME:
        raise InputError(f"the time of a log event is {event.time}, which is not Unix seconds")
    return event._replace(text=plain_log_text(event.text))


def plain_log_text(text: str) -> str:
    """One short line that cannot steer a terminal."""
    return "".join(char if char.isprintable() else "?" for char in text[:MAX_TEXT_LENGTH])
