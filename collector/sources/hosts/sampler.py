"""Reads all sources at once, and waits for none of them past a deadline.

Each read has a thread of its own, since a read of sysfs or NVML can hang in the driver and cannot be cancelled.
A source that hangs is not started again until it returns.
"""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from functools import partial
from typing import Any

from collector.model.facts import DeviceFacts
from collector.sources.common.readings import PortReading
from collector.sources.hosts.facts import HostFacts
from collector.sources.hosts.sources import SLOW_PERIOD_S, Host, HostSource

log = logging.getLogger(__name__)

# A source that never worked is tried less and less often: many ports have no FEC and no module.
_FAILURES_BEFORE_PAUSE = 3
_SETTINGS, _FACTS = "settings", "the kernel's log"
_SAMPLES_A_READING_OF_SETTINGS = 6


@dataclass(slots=True)
class _SourceState:
    running: Future[Any] | None = None
    started: float = float("-inf")
    failures: int = 0
    has_worked: bool = False
    problem: str = ""


class Sampler:
    def __init__(self, host: Host, interval_s: float, host_facts: HostFacts | None = None, warns: bool = True) -> None:
        self._host, self._interval_s, self._host_facts = host, interval_s, host_facts
        self.facts: DeviceFacts | None = None  # of the last sample
        self._warns = warns
        self._patience_s = min(interval_s / 2, 5.0)
        self._jobs: dict[str, _SourceState] = {}
        self._found: dict[str, list[HostSource]] = {}

    def sample(self, now: float) -> list[tuple[int, PortReading]]:
        """The readings with their sources' ranks. `now` is on any steady clock."""
        finders = {"sysfs": self._host.nic_sources, "NVML": self._host.gpu_sources}
        self._found |= self._run({name: (find, SLOW_PERIOD_S) for name, find in finders.items()}, now, share=0.5)
        sources = {source.name: source for found in self._found.values() for source in found}
        reads: dict[str, tuple[Callable[[], Any], float]] = {
            name: (each.read, each.period_s) for name, each in sources.items()
        }
        if self._host_facts:
            period_s = min(_SAMPLES_A_READING_OF_SETTINGS * self._interval_s, SLOW_PERIOD_S)
            self._run({_SETTINGS: (partial(self._host_facts.read_settings, self._host.machine()), period_s)}, now)
            reads[_FACTS] = partial(self._host_facts.read, self._host.known_nics()), 0.0
        self._jobs = {name: job for name, job in self._jobs.items() if name in reads or name in (*finders, _SETTINGS)}
        results = self._run(reads, now)
        self.facts = results.pop(_FACTS, None)
        return [(sources[name].rank, reading) for name, readings in results.items() for reading in readings]

    def problems(self) -> list[str]:
        """Of the sources whose last read failed."""
        return [f"{name}: {job.problem}" for name, job in self._jobs.items() if job.problem]

    def _run(self, reads: dict[str, tuple[Callable[[], Any], float]], now: float, share: float = 1) -> dict[str, Any]:
        awaited = []
        for name, (read, period_s) in reads.items():
            job = self._jobs.setdefault(name, _SourceState())
            if job.running and job.running.done() and not period_s:
                job.running = None  # it missed its sample, and its counters would be given the wrong time
            if job.running is None and now - job.started >= self._pause_s(job, period_s):
                # A slow source is waited for only once, so that the first report has serials and neighbours.
                is_awaited = not period_s or job.started == float("-inf")
                job.running, job.started = _in_thread(read), now
                awaited += [job.running] * is_awaited
        wait(awaited, share * self._patience_s)
        results = {name: self._collect(name, now, period_s) for name, (_, period_s) in reads.items()}
        return {name: result for name, result in results.items() if result is not None}

    def _pause_s(self, job: _SourceState, period_s: float) -> float:
        if not job.has_worked and job.failures >= _FAILURES_BEFORE_PAUSE:
            period_s = min(job.failures, 10) * SLOW_PERIOD_S
        return period_s - self._interval_s / 2

    def _collect(self, name: str, now: float, period_s: float) -> Any:
        job = self._jobs[name]
        if job.running is None:
            return None
        if not job.running.done():
            if now - job.started >= period_s:
                self._note(name, job, "no answer in time")
            return None
        finished, job.running = job.running, None
        if error := finished.exception():
            job.failures += 1
            self._note(name, job, str(error) or type(error).__name__)
            return None
        if not period_s and job.started != now:
            return None
        job.failures, job.has_worked, job.problem = 0, True, ""
        return finished.result()

    def _note(self, name: str, job: _SourceState, problem: str) -> None:
        if self._warns and problem != job.problem:
            log.warning("%s: %r; its values are left out", name, problem)
        job.problem = problem


def _in_thread(read: Callable[[], Any]) -> Future[Any]:
    """A daemon thread: an executor would wait for a hung read when the agent exits."""
    future = Future[Any]()

    def work() -> None:
        try:
            future.set_result(read())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future
