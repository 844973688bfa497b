"""The daemon's clock: the system's time at the start, and from there on the time that has passed.

Every hold time, window and silence is a difference of two times, so it never steps. It makes up a small gap to the
system's clock by running a little fast or slow. Where a large gap lasts, the daemon starts over with a new clock.
"""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel, FiniteFloat, ValidationError

from collector.model.component_health import ComponentHealth
from collector.parsing.times import duration
from collector.sources.common.boot import boot_id
from collector.sources.common.clock_offset import SLEW, TOLERANCE_S
from collector.store.data_directory import CLOCK
from collector.store.durable import write_whole

log = logging.getLogger(__name__)

FOLLOW_AFTER_S = 60.0
_MOST_SLEWED_S = 240 * SLEW  # what four minutes make up
_SAVE_EVERY_S = 10.0
_MOST_RUNS = 1000


class SystemClocks(NamedTuple):
    clock: Callable[[], float]
    uptime: Callable[[], float]
    boot_id: str  # empty where the system has none


def this_machine() -> SystemClocks:
    def ticks() -> float:
        """Unlike time.monotonic, it counts the time for which the machine was suspended."""
        return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))

    booted_at = 0.0
    with suppress(OSError):  # a process's own clocks can be shifted, as faketime does, and this file cannot
        booted_at = ticks() - float(Path("/proc/uptime").read_text().split()[0])
    return SystemClocks(time.time, lambda: ticks() - booted_at, boot_id())


class DaemonClock:
    """A clock that is taken at its word. Any thread may call it."""

    step_s = 0.0  # how far it was set forward between the last run and this one, as far as that is known

    def __init__(self, read: Callable[[], float]) -> None:
        self._read_time = read

    def __call__(self) -> float:
        return self._read_time()

    def ago(self, seconds: float) -> float:
        """What is dated before this is surely that old, and may be deleted."""
        return self() - seconds

    def unseen_s(self) -> float:
        """Its time, less all that the data directory has been in use. Only downtime and steps change it."""
        return 0.0

    def correction(self, stamp: float) -> float:
        """What to add to a stored time, so that it does not lie in the future."""
        now = self()
        return min(self.step_s, now - stamp) if stamp > now + TOLERANCE_S else 0.0


class _ClockRun(NamedTuple):
    seen_s: FiniteFloat  # in all runs, by the end of this one
    unseen_s: FiniteFloat


class _ClockReading(BaseModel):
    version: Literal[1, 2] = 2
    boot_id: str
    uptime: FiniteFloat
    system: FiniteFloat
    ours: FiniteFloat
    runs: list[_ClockRun] = []  # oldest first; version 1 has none

    def ours_at(self, uptime: float) -> float:
        passed_s = uptime - self.uptime
        return self.ours + passed_s + min(max(self.system - self.ours, -SLEW * passed_s), SLEW * passed_s)


class SteadyClock(DaemonClock):
    """It remembers how long the daemon has run with each setting of the clock, and only that time ages anything."""

    def __init__(self, data_dir: Path, machine: SystemClocks | None = None) -> None:
        self._path, self._machine = data_dir / CLOCK, (machine := machine or this_machine())
        super().__init__(lambda: self._reading.ours_at(machine.uptime()))
        uptime, now, last = machine.uptime(), machine.clock(), self._stored()
        self._reading = _ClockReading(boot_id=machine.boot_id, uptime=uptime, system=now, ours=now)
        self.step_s = _step_between(last, self._reading) if last else 0.0
        self._earlier = _at_most(last.runs if last else [], _MOST_RUNS)
        self._unseen_s = now - (self._earlier[-1].seen_s if self._earlier else 0.0)
        self._agreed_at = uptime
        self._save()

    @property
    def is_left_behind(self) -> bool:
        """The system's clock has been set, either way, too far to catch up with, and has stayed so."""
        return self._reading.uptime - self._agreed_at >= FOLLOW_AFTER_S

    def ago(self, seconds: float) -> float:
        """By the slowest clock of that much running time. After downtime or a wrong clock it is early, never late."""
        if (seen_s := self() - self._unseen_s - seconds) < 0:
            return 0.0
        return seen_s + min([self._unseen_s, *(run.unseen_s for run in self._earlier if run.seen_s >= seen_s)])

    def unseen_s(self) -> float:
        return self._unseen_s

    def adjust(self, health: ComponentHealth) -> None:
        """Call it every second or so, from one thread. It writes a file."""
        before, uptime, system = self._reading, self._machine.uptime(), self._machine.clock()
        self._reading = now = _ClockReading(
            boot_id=before.boot_id, uptime=uptime, system=system, ours=before.ours_at(uptime)
        )
        if min(abs(before.ours - before.system), abs(now.ours - now.system)) <= _MOST_SLEWED_S:
            self._agreed_at = uptime
        if uptime - self._saved_at >= _SAVE_EVERY_S:
            self._save()
        health.report("clock", _problem(now.ours - now.system))

    def _stored(self) -> _ClockReading | None:
        try:
            return _ClockReading.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            return None
        except (OSError, ValidationError):
            log.warning("%s cannot be read, so retention counts from now", self._path)
            return None

    def _save(self) -> None:
        self._saved_at = self._reading.uptime
        runs = [*self._earlier, _ClockRun(self._reading.ours - self._unseen_s, self._unseen_s)]
        with suppress(OSError):  # the store's health tells of a full disk, and an older reading serves nearly as well
            write_whole(self._path, self._reading.model_copy(update={"runs": runs}).model_dump_json())


def _step_between(last: _ClockReading, first: _ClockReading) -> float:
    """Across a reboot, nothing tells a step forward from downtime."""
    step_s = first.ours - last.ours
    if last.boot_id and last.boot_id == first.boot_id and first.uptime >= last.uptime:
        step_s -= first.uptime - last.uptime
    else:
        step_s = min(step_s, 0.0)
    return step_s if abs(step_s) > TOLERANCE_S else 0.0


def _at_most(runs: list[_ClockRun], count: int) -> list[_ClockRun]:
    """The oldest count as one, with the slowest of their clocks."""
    oldest, rest = runs[: -count + 1], runs[-count + 1 :]
    return [_ClockRun(oldest[-1].seen_s, min(run.unseen_s for run in oldest)), *rest] if oldest else rest


def _problem(ahead_s: float) -> str | None:
    if abs(ahead_s) <= TOLERANCE_S:
        return None
    way = "back" if ahead_s > 0 else "forward"
    if abs(ahead_s) <= _MOST_SLEWED_S:
        return f"the system's clock was set {way} by some seconds, which are made up at {60 * SLEW:.0f} s a minute"
    # Not to the second, since each change of the text is logged.
    gap = duration(abs(ahead_s)) if abs(ahead_s) >= 120 else "under 2 min"
    return f"the system's clock was set {way} by {gap}. Alerting goes on, and follows it if it stays so for a minute"
