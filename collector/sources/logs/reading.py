"""A saved kernel log as what it says of its hosts since they last booted."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, dropwhile

from collector.model.log_events import (
    ADAPTER_FAULTS,
    ADAPTER_STARTED,
    BOOTED,
    FAULT_KINDS,
    PCIE_LIMITED,
    LogEvent,
    since_last_boot,
)
from collector.sources.common.host_reading import HostReading
from collector.sources.logs.saved import HostLog, scan_kernel_log

COMMAND = r"dmesg|journalctl"
# In lower case. Each begins with plain text, which keeps the search quick.
MARKS: tuple[str | re.Pattern[str], ...] = (
    *(" kernel: ", " kernel - - - ", '"_transport"', "xid (", "pcie bus error", "linux version ", ",-;"),
    *("iommu: default domain", "nvrm: loading"),
    re.compile(r"\.[0-9]{6}\][ \[]"),
    re.compile(r":[0-9][0-9] 20[0-9][0-9]\] "),
    *(re.compile(rf"{driver}(?:: probe of)? [0-9a-f]{{4,5}}:") for driver in ("mlx5_core", "bnxt_en", "efa")),
)
_STAMPED = re.compile(
    r"(?m)^(?:(?:<\d>|kern *:\w+ *: )?\[(?: *\d+\.\d{6}|\w{3} \w{3} [ \d]\d [\d:]{8} \d{4})\]|\d,\d+,\d+,[-c+][,;]"
    r"|\w{3} [ \d]\d [\d:]{8} kernel: )"
)
_DENIED = ("dmesg: read kernel buffer failed", "not seeing messages from other users", "No journal files were")
_MOST_GONE = 8  # so many addresses fit in a setting
_HEAD = 1 << 14


def read_log(text: str, command: str) -> list[HostReading]:
    return read_long_log([text], command)


def read_long_log(blocks: Iterable[str], command: str = "") -> list[HostReading]:
    first = next(blocks := iter(blocks), "")
    if logs := scan_kernel_log(chain([first], blocks)):
        return [_reading(host, log) for host, log in logs.items()]
    head = first[:_HEAD]
    if any(each in head for each in _DENIED):
        return [HostReading(unread=["the kernel's log, which needs root or CAP_SYSLOG"])]
    # A log that was searched for something else, or is another program's, is no sign that the kernel is content.
    is_whole = _STAMPED.search(head) and "grep" not in command
    return [HostReading(events=[] if is_whole else None)] if is_whole or "dmesg" in command else []


def _reading(host: str, log: HostLog) -> HostReading:
    latest = since_last_boot(log.events)
    earlier = log.events[: len(log.events) - len(latest)]
    booted_at = earlier[-1].time if earlier and earlier[-1].kind == BOOTED else 0
    events = [each._replace(port=each.address) if each.kind in ADAPTER_FAULTS else each for each in latest]
    reading = HostReading(host, events=events)
    for (address, name), (time, value) in log.settings.items():
        if time >= booted_at:
            reading.settings |= {(address, name): value, (address, "pci_address"): address}
            reading.same_ports += [(value, address)] * (name == "netdev")
    if gone := _not_started_again(earlier, latest):
        reading.settings["", "adapters_gone"] = " ".join(gone[:_MOST_GONE])
    if faults := [each for each in earlier if each.kind in FAULT_KINDS - {PCIE_LIMITED}]:
        reading.unread.append(f'faults before the last boot are not judged; the last was "{faults[-1].text}"')
    return reading


def _not_started_again(earlier: Sequence[LogEvent], latest: Sequence[LogEvent]) -> list[str]:
    """The physical functions of the boot before. A boot that has started none may have been cut short."""
    before = since_last_boot(list(dropwhile(lambda each: each.kind == BOOTED, reversed(earlier)))[::-1])
    had, has = ({each.address for each in boot if each.kind == ADAPTER_STARTED} for boot in (before, latest))
    # A guest may get other addresses at each boot.
    return sorted(each for each in had - has if each.endswith((":00.0", ":00.1"))) if has and has < had else []
