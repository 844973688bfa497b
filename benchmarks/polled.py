"""What a polled source costs with the engine behind it, and how long it keeps the event loop from other work."""

import asyncio
import os
import time
from typing import NamedTuple

from benchmarks.usage import read_usage
from collector.cli.output import print_table
from collector.engine import Engine
from collector.service.worker import ROUND_S
from collector.sources.polling import Poller

_TICK_S = 0.01


class Poll(NamedTuple):
    port_samples: int  # that the engine judged
    reading_cpu_s: float
    engine_cpu_s: float
    baseline_cpu_s: float
    longest_stall_s: float

    @property
    def cpu_s(self) -> float:
        return self.reading_cpu_s + self.engine_cpu_s


async def measure_poll(poller: Poller, engine: Engine, now: float) -> Poll:
    """The engine runs all its rounds of one interval. A stall is in CPU time, so a busy machine does not add to it."""
    began, longest_s, judged = time.process_time(), 0.0, engine.ports.tally["port_samples"]
    task = asyncio.create_task(poller.poll(now))
    while not task.done():
        before = time.process_time()
        await asyncio.sleep(_TICK_S)
        longest_s = max(longest_s, time.process_time() - before - _TICK_S)
    read_at = time.process_time()
    engine.step(task.result(), now)
    for number in range(1, round(poller.interval_s / ROUND_S)):
        engine.step([], now + number * ROUND_S)
    judged = engine.ports.tally["port_samples"] - judged
    return Poll(int(judged), read_at - began, time.process_time() - read_at, 0.0, longest_s)


def summarize(polls: list[Poll], interval_s: float, baseline: str) -> dict[str, float]:
    """Prints a table. The first poll names every port, so only the others count towards the share of a core."""
    titles = ["poll", "port samples", "reading, CPU s", "engine, CPU s", f"{baseline}, CPU s", "longest stall, s"]
    rows = [
        [str(number), f"{poll.port_samples:,}", *(f"{seconds:.2f}" for seconds in poll[1:])]
        for number, poll in enumerate(polls, 1)
    ]
    print_table(titles, rows)
    later = polls[1:]
    cpu_s = sum(poll.cpu_s for poll in later)
    return {
        "cores": round(cpu_s / (len(later) * interval_s), 3),
        "ours_over_baseline": round(cpu_s / sum(poll.baseline_cpu_s for poll in later), 2),
        "first_poll_cpu_s": round(polls[0].cpu_s, 1),
        "longest_stall_s": round(max(poll.longest_stall_s for poll in polls), 2),
        "peak_rss_mb": round(read_usage(os.getpid()).peak_rss_mb),
    }
