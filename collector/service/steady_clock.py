"""The daemon's clock: Unix time that never steps.

Every hold time, window and silence is a difference of two times. So a step of the system's clock is not followed at
once: this clock runs a little fast or slow until the two agree again.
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
from collector.sources.boot import boot_id
from collector.sources.clock_offset import SLEW, TOLERANCE_S
from collector.wire.client import BACKLOG_S

log = logging.getLogger(__name__)

_SAVE_EVERY_S = 10.0


def _uptime() -> float:
    """Unlike time.monotonic, it counts the time for which the machine was suspended."""
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Machine(NamedTuple):
    clock: Callable[[], float]
    uptime: Callable[[], float]
    boot_id: str  # empty where the system has none


def this_machine() -> Machine:
    return Machine(time.time, _uptime, boot_id())


class _Reading(BaseModel):
    version: Literal[1] = 1
    boot_id: str
    uptime: FiniteFloat
    system: FiniteFloat
    ours: FiniteFloat

    def ours_at(self, uptime: float) -> float:
        passed_s = uptime - self.uptime
        return self.ours + passed_s + min(max(self.system - self.ours, -SLEW * passed_s), SLEW * passed_s)


class SteadyClock:
    """Any thread may call it. It carries on from the time that the data directory last saw."""

    def __init__(self, data_dir: Path, machine: Machine | None = None) -> None:
        self._path, self._machine = data_dir / "clock.json", machine or this_machine()
        self._reading = self._read(self._carried_on)
        self._save()

    def __call__(self) -> float:
        return self._reading.ours_at(self._machine.uptime())

    def tend(self, health: ComponentHealth) -> None:
        """Call it every second or so, from one thread. It writes a file."""
        self._reading = reading = self._read(self._reading.ours_at)
        if reading.uptime - self._saved_at >= _SAVE_EVERY_S:
            self._save()
        health.report("clock", _problem(reading.ours - reading.system))

    def _read(self, ours_at: Callable[[float], float]) -> _Reading:
        machine = self._machine
        uptime, system = machine.uptime(), machine.clock()
        return _Reading(boot_id=machine.boot_id, uptime=uptime, system=system, ours=ours_at(uptime))

    def _carried_on(self, uptime: float) -> float:
        system = self._machine.clock()
        try:
            last = _Reading.model_validate_json(self._path.read_bytes())
        except FileNotFoundError:
            return system
        except (OSError, ValidationError):
            log.warning("%s cannot be read, so the system's clock is taken as it is", self._path)
            return system
        if last.boot_id and last.boot_id == self._machine.boot_id and uptime >= last.uptime:
            return _caught_up(last.ours_at(uptime), system)
        if system >= last.system - TOLERANCE_S:
            return _caught_up(last.ours_at(last.uptime + system - last.system), system)
        # Nothing tells how long we were away. The agents' backlogs must come after all that has been diagnosed.
        return last.ours + _SAVE_EVERY_S + BACKLOG_S

    def _save(self) -> None:
        self._saved_at, draft = self._reading.uptime, self._path.with_suffix(".new")
        with suppress(OSError):  # the store's health tells of a full disk, and an older reading serves nearly as well
            draft.write_text(self._reading.model_dump_json())
            draft.replace(self._path)


def _caught_up(ours: float, system: float) -> float:
    """A shorter jump could not be told from a step of the agents' clocks, and would put a gap in their backlogs."""
    return system if system - ours > BACKLOG_S else ours


def _problem(ahead_s: float) -> str | None:
    if abs(ahead_s) <= TOLERANCE_S:
        return None
    # Not to the second, since each change of the text is logged.
    gap = duration(abs(ahead_s)) if abs(ahead_s) >= 120 else "under 2 min"
    way, side = ("back", "ahead of") if ahead_s > 0 else ("forward", "behind")
    return (
        f"the system's clock was set {way}. Alerting goes on, but the times of alerts and silences are {gap} {side} it."
        f" The gap closes by {60 * SLEW:.0f} s a minute"
        + (", or at once with a restart" if -ahead_s > BACKLOG_S else "")
    )
