"""Follows /dev/kmsg, or a file in its format, in bounded time and memory.

It reads from the start of the boot, so an agent that restarts states the same events again, under the same ids.
"""

import logging
import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from itertools import chain
from pathlib import Path

from collector.model.log_events import ADAPTER_FAULTS, BOOTED, MAX_EVENTS, PROBE_FAILED, LogEvent, plain_log_text
from collector.sources.common.warn_once import WarnOnce
from collector.sources.logs.keeping import EventKeeper
from collector.sources.logs.rules import Recognised, marked_lines, recognise

log = logging.getLogger(__name__)

_READ_BYTES = 8192  # the longest record; the kernel refuses a smaller buffer
_BLOCK_BYTES = 1 << 16
_MOST_BLOCKS = 512  # in one call, which is 10 s of 10,000 lines a second; the rest waits for the next
# Priorities over 7 are those of programs, which may write any text there.
_RECORD = re.compile(r"[0-7],([0-9]{1,20}),([0-9]{1,18}),[^;]*;(.*)")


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
        self._unfinished, self._say_once = b"", WarnOnce(log, f"{path}: ")
        self._keeper = EventKeeper(MAX_EVENTS)
        self._drained_at: float | None = None

    def read(self, ports: Mapping[str, str], now: float) -> tuple[LogEvent, ...] | None:
        """The latest events. `ports` names the adapters, by address. None if the log cannot be read."""
        booted_at, earliest = self._booted_at(), self._drained_at
        try:
            for line in chain.from_iterable(map(marked_lines, self._blocks(now))):
                record = _RECORD.match(line)
                found = record and recognise(text := record[3])
                if not (record and found) or found.kind in ("", BOOTED):
                    continue
                seconds = int(record[2]) / 1e6
                if self._keeper.is_news(found, seconds) and not self._repeats_its_card(found, ports):
                    # The log's clock drifts from ours, but a new line was written since the last look.
                    at = min(max(booted_at + seconds, earliest or booted_at), now)
                    identity, port = f"{self._boot}-{int(record[1])}", ports.get(found.address, "")
                    self._keeper.add(LogEvent(identity, at, found.kind, plain_log_text(text), port, found.address))
        except OSError as error:
            why = "; it needs CAP_SYSLOG and access to the device" * isinstance(error, PermissionError)
            self._say_once(f"{error.strerror}{why}: faults of adapters and GPUs go unseen")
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

    def _blocks(self, now: float) -> Iterator[str]:
        """Whole lines, many at a time, since searching them together costs far less."""
        if self._descriptor is None:
            self._descriptor = os.open(self._path, os.O_RDONLY | os.O_NONBLOCK)
        for _ in range(_MOST_BLOCKS):
            data, is_all = self._read_block(self._descriptor)
            lines, _newline, rest = (self._unfinished + data).rpartition(b"\n")
            self._unfinished = rest[:_READ_BYTES]
            yield lines.decode(errors="replace")
            if is_all:
                self._drained_at = now
                return

    def _read_block(self, descriptor: int) -> tuple[bytes, bool]:
        """And whether the log has no more. The device gives one record for each read."""
        pieces, size = list[bytes](), 0
        while size < _BLOCK_BYTES:
            try:
                data = os.read(descriptor, _READ_BYTES)
            except BlockingIOError:
                data = b""
            except BrokenPipeError:  # the next read goes on
                self._say_once("the kernel overwrote lines before they were read, so a fault may go unseen")
                size += _READ_BYTES
                continue
            if not data:
                break
            pieces.append(data)
            size += len(data)
        return b"".join(pieces), size < _BLOCK_BYTES
