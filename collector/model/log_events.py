"""Lines of a device's log that a rule has recognised. The names of their kinds are public."""

from typing import NamedTuple

from collector.model.errors import InputError

MAX_EVENTS = 64  # the latest of a device
MAX_TEXT_LENGTH, _MAX_WORD_LENGTH = 256, 64
_LATEST_TIME = 1e10
ADAPTER_STARTED = "adapter_started"  # it ends the adapter's faults


class AdapterFaultKind(NamedTuple):
    cause: str  # of the `adapter_fault` alert
    meaning: str  # follows the adapter's name
    action: str


ADAPTER_FAULTS = {
    "firmware_fatal": AdapterFaultKind(
        "firmware",
        "has a firmware fault",
        "Save the kernel log for the vendor, then reset the adapter or reboot the host."
        " If it returns, update the firmware, and then replace the adapter.",
    ),
}


class LogEvent(NamedTuple):
    id: str  # unique on its device, and the same however often the line is read
    time: float
    kind: str
    text: str
    port: str = ""  # empty for the whole device
    address: str = ""  # on the PCI bus, as 0000:4f:00.0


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
