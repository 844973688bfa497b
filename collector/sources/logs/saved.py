"""Saved kernel logs of any length, read in bounded memory: dmesg, /dev/kmsg, journalctl and syslog."""

import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from collector.model.errors import InputError
from collector.model.log_events import BOOTED, LogEvent, plain_log_text
from collector.parsing.terminal import without_escapes
from collector.sources.logs.keeping import EventKeeper
from collector.sources.logs.rules import LONGEST_LINE, Recognised, marked_lines, recognise
from collector.sources.logs.stamps import StampedLine, split_stamp

MOST_EVENTS, MOST_HOSTS, MOST_SETTINGS = 256, 20_000, 1024  # the first and the last are for each host
_BOOT_LINES = ("-- Boot ", "-- Reboot --")
_HOST = re.compile(r" ([\w.-]{1,253}) kernel: |\"_HOSTNAME\" ?: ?\"([\w.-]{1,253})\"")
_SHELL_HOST = re.compile(r"^([\w.-]{1,253}): [\[<]", re.MULTILINE)


@dataclass(slots=True)
class HostLog:
    """What one host's lines say."""

    keeper: EventKeeper = field(default_factory=lambda: EventKeeper(MOST_EVENTS))
    # By PCI address ("" for the host) and name: when it was stated, and the value.
    settings: dict[tuple[str, str], tuple[float, str]] = field(default_factory=dict)
    _time: float = 0.0
    _earlier_boots_s: float = 0.0
    _boot: str = ""
    _count: int = 0

    @property
    def events(self) -> tuple[LogEvent, ...]:
        """Oldest first, of every boot. A time below 1e9 counts from the first boot, and is no date."""
        return self.keeper.events()

    def take(self, line: StampedLine, found: Recognised | None, follows_boot: bool) -> None:
        follows_boot |= bool(self._boot and line.boot != self._boot)
        self._boot, before = line.boot, self._time
        is_boot = follows_boot or bool(found and found.kind == BOOTED)
        if line.time is None:
            self._time += 1e-3
        elif line.is_dated:
            self._time = line.time
        else:
            if is_boot and line.time + self._earlier_boots_s < before:
                self._earlier_boots_s = before + 1
            self._time = line.time + self._earlier_boots_s
        if is_boot:
            # Of a log that has its newest lines first, the boot comes after its own lines.
            self._add(Recognised(BOOTED, "", "", {}), max(before, self._time) - 1e-4, "The host booted.")
        if found and found.kind not in ("", BOOTED):
            self._add(found, self._time, line.message)
        for name, value in found.settings.items() if found else ():
            key = (found.address if found else "", name)
            known = self.settings.get(key)
            if known[0] <= self._time if known else len(self.settings) < MOST_SETTINGS:
                self.settings[key] = (self._time, value)

    def _add(self, found: Recognised, at: float, text: str) -> None:
        if self.keeper.is_news(found, at):
            self._count += 1
            event = LogEvent(f"line-{self._count}", max(at, 0), found.kind, plain_log_text(text), "", found.address)
            self.keeper.add(event)


def scan_kernel_log(blocks: Iterable[str], now: float | None = None) -> dict[str, HostLog]:
    """By host, which is "" for lines that name none. Each block is whole lines. Other programs' lines are skipped."""
    logs, now = dict[str, HostLog](), time.time() if now is None else now
    follows_boot = False

    def log_of(host: str) -> HostLog:
        if host not in logs:
            if len(logs) >= MOST_HOSTS:
                raise InputError(f"a kernel log may name {MOST_HOSTS:,} hosts at most")
            logs[host] = HostLog()
        return logs[host]

    for raw in blocks:
        block = without_escapes(raw) if "\x1b" in raw else raw
        for host in _hosts(block):
            log_of(host)
        for text in marked_lines(block, _BOOT_LINES, with_first=follows_boot):
            if text.startswith(_BOOT_LINES):
                follows_boot = True
                continue
            line = split_stamp(text, now)
            if (found := recognise(line.message)) or (follows_boot and line.time is not None):
                log_of(line.host or _only_host(logs, line)).take(line, found, follows_boot)
                follows_boot = False
    return logs


def _only_host(logs: dict[str, HostLog], line: StampedLine) -> str:
    """A dated line without a host, among those of one host, is another program's or has been cut."""
    return next(iter(logs)) if len(logs) == 1 and line.is_dated else ""


def _hosts(block: str) -> Iterable[str]:
    """Also those whose lines say nothing: a quiet log is evidence too."""
    if _SHELL_HOST.search(block, 0, LONGEST_LINE):
        return dict.fromkeys(_SHELL_HOST.findall(block))
    if " kernel: " not in block and "_HOSTNAME" not in block:
        return ()
    first = _HOST.search(block)
    if first and first[1] and block.count(first[0]) == block.count(" kernel: "):
        return [first[1]]
    return dict.fromkeys(plain or quoted for plain, quoted in _HOST.findall(block))
