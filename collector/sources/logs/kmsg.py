"""Follows /dev/kmsg, or a file in its format, in bounded time and memory.

It reads from the start of the boot, so an agent that restarts states the same events again, under the same ids.
"""

import logging
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from collector.model.log_events import ADAPTER_FAULTS, BOOTED, MAX_EVENTS, PROBE_FAILED, LogEvent, plain_log_text
from collector.sources.logs.keeping import EventKeeper
from collector.sources.logs.rules import Recognised, recognise

log = logging.getLogger(__name__)

_READ_BYTES = 8192  # the longest record; the kernel refuses a smaller buffer
_MOST_READS = 20_000  # in one call; the rest waits for the next
_MOST_BYTES = 4 << 20
# Priorities over 7 are those of programs, which may write any text there.
_RECORD = re.compile(rb"[0-7],([0-9]{1,20}),([0-9]{1,18}),[^;]*;(.*)")


def _booted_at() -> float:
    return time.time() - time.monotonic()


class KernelLog:
    def __init__(
        self, path: Path, boot_id: str, booted_at: Callable[[], float] = _booted_at, pci_devices: Path | None = None
    ) -> None:
        self._path, self._boot, self._booted_at = path, boot_id[:8], booted_at
        self._pci_devices = pci_devices
        self._without_port: set[str] = set()  # the ids of the events that have been stated at a bare address
        self._descriptor: int | None = None
        self._unfinished, self._has_warned = b"", False
        self._keeper = EventKeeper(MAX_EVENTS)
        self._drained_at: float | None = None

    def read(self, ports: Mapping[str, str], now: float) -> tuple[LogEvent, ...] | None:
        """The latest events. `ports` names the adapters, by address. None if the log cannot be read."""
        booted_at, earliest = self._booted_at(), self._drained_at
        try:
            for line in self._lines(now):
                record = _RECORD.match(line)
                found = record and recognise(text := record[3].decode(errors="replace"))
                if not (record and found) or found.kind in ("", BOOTED):
                    continue
                seconds = int(record[2]) / 1e6
                if self._keeper.is_news(found, seconds) and not self._repeats_its_card(found, ports):
                    # The log's clock drifts from ours, but a new line was written since the last look.
                    at = min(max(booted_at + seconds, earliest or booted_at), now)
                    identity, port = f"{self._boot}-{int(record[1])}", ports.get(found.address, "")
                    self._keeper.add(LogEvent(identity, at, found.kind, plain_log_text(text), port, found.address))
        except OSError as error:
            if not self._has_warned:
                self._has_warned = True
                why = "; it needs CAP_SYSLOG and access to the device" * isinstance(error, PermissionError)
                log.warning("%s: %s%s: faults of adapters and GPUs go unseen", self._path, error.strerror, why)
            return None
        # Part of the way through the boot's past, a fault may only seem to be the last word.
        return None if self._drained_at is None else self._placed(ports)

    def _placed(self, ports: Mapping[str, str]) -> tuple[LogEvent, ...]:
        """A failed adapter with no port goes by its address. One that works, and is not reported, was left out."""
        events = []
        for event in self._keeper.events():
            if event.port or event.kind not in ADAPTER_FAULTS:
                events.append(event)
            elif event.address in ports and event.id not in self._without_port:
                events.append(event._replace(port=ports[event.address]))
            elif event.id in self._without_port or not self._has(event.address, "infiniband", "net"):
                events.append(event._replace(port=event.address))
        self._without_port = {each.id for each in events if each.port == each.address}
        return tuple(events)

    def _repeats_its_card(self, found: Recognised, ports: Mapping[str, str]) -> bool:
        """A card's other functions repeat its faults, but each physical one is probed by itself."""
        if found.address in ports or found.kind not in ADAPTER_FAULTS:
            return False
        has_port = any(address[:-1] == found.address[:-1] for address in ports)
        return self._has(found.address, "physfn") or (has_port and found.kind != PROBE_FAILED)

    def _has(self, address: str, *entries: str) -> bool:
        return bool(self._pci_devices and any((self._pci_devices / address / each).exists() for each in entries))

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _lines(self, now: float) -> Iterator[bytes]:
        if self._descriptor is None:
            self._descriptor = os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)
        left = _MOST_BYTES
        for _ in range(_MOST_READS):
            try:
                data = os.read(self._descriptor, _READ_BYTES)
            except BlockingIOError:
                data = b""
            except BrokenPipeError:  # records were overwritten before we came to them; the next read goes on
                continue
            if not data:
                self._drained_at = now
                return
            *lines, rest = (self._unfinished + data).split(b"\n")
            self._unfinished = rest[:_READ_BYTES]
            yield from lines
            if (left := left - len(data)) <= 0:
                return
