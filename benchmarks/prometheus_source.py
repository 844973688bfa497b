"""What reading a real Prometheus costs, the engine included, beside what the server spends on answering.

`history` runs `analyze --prometheus` in a new process, and `live` runs `serve`.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.polled import INTERVAL_S, WARM_UP_INTERVALS, measure_serve
from benchmarks.prometheus_server import Server, serving
from benchmarks.usage import read_usage
from collector.cli.output import print_table

_WEEK_HOURS = 7 * 24
_START = 1_750_000_200
_SET_UP_S = 300  # allowed for writing the samples and for the first poll


class Run(NamedTuple):
    hours: float
    cpu_s: float
    server_cpu_s: float
    seconds: float
    peak_rss_mb: float


def analyze(server: Server, hours: float, step_s: int) -> Run:
    span = ["--since", str(_START), "--until", str(_START + round(3600 * hours))]
    command = [sys.executable, "-m", "collector", "analyze", "--prometheus", server.url, "--json", *span]
    command += ["--step", str(step_s)] if step_s else []
    before = read_usage(server.pid)
    with tempfile.TemporaryFile() as output, subprocess.Popen(command, stdout=output) as process:
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        if status or json.load(output)["alerts"]:
            sys.exit("analyze failed, or found a fault in a healthy fabric")
    after = read_usage(server.pid)
    cpu_s = usage.ru_utime + usage.ru_stime
    return Run(hours, cpu_s, after.cpu_s - before.cpu_s, after.at - before.at, usage.ru_maxrss / 1024)


def history(folder: Path, ports: int, hours: float, steps_s: list[int]) -> dict[str, object]:
    """A third of the range and then all of it. Their difference is what a further hour costs, without the start."""
    rows, figures = [], dict[str, object]()
    with serving(folder, ports, _START, round(3600 * hours)) as server:
        for step_s in steps_s:
            short, long = (analyze(server, each, step_s) for each in (hours / 3, hours))
            rows += [[str(step_s or "none"), *(f"{figure:,.1f}" for figure in run)] for run in (short, long)]
            more = Run(*(whole - part for whole, part in zip(long, short, strict=True)))
            rest_of_week = (_WEEK_HOURS - hours) / more.hours
            # The two take turns, so on idle cores the wait is about the sum of their CPU times.
            week_s = long.cpu_s + long.server_cpu_s + rest_of_week * (more.cpu_s + more.server_cpu_s)
            figures[f"step_{step_s}"] = {
                "ours_over_server": round(long.cpu_s / long.server_cpu_s, 2),
                "ours_over_server_in_further_hours": round(more.cpu_s / more.server_cpu_s, 2),
                "scaled_week_cpu_minutes_of_both": round(week_s / 60, 1),
                "memory_long_over_short": round(long.peak_rss_mb / short.peak_rss_mb, 2),
            }
    print_table(["step, s", "hours", "our CPU s", "server's CPU s", "seconds", "peak RSS, MB"], rows)
    return figures


def live(folder: Path, ports: int, intervals: int) -> dict[str, float]:
    """The server has its samples in advance, so it spends nothing on scraping. A query gives only the past ones."""
    seconds = _SET_UP_S + (WARM_UP_INTERVALS + intervals) * INTERVAL_S
    with serving(folder, ports, int(time.time()) - 2 * INTERVAL_S, 2 * INTERVAL_S + seconds) as server:
        source = {"prometheus": [{"url": server.url, "interval_s": INTERVAL_S}]}
        return measure_serve(folder, source, ports, intervals, lambda: read_usage(server.pid).cpu_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    works = parser.add_subparsers(dest="work", required=True)
    past, present = works.add_parser("history"), works.add_parser("live")
    past.add_argument("--ports", type=int, default=4096)
    past.add_argument("--hours", type=float, default=3)
    past.add_argument("--steps", type=int, nargs="+", default=[0, 300], help="seconds, as for analyze; 0 for none")
    past.add_argument("--data", type=Path, help="a folder in which to keep the server's samples for the next run")
    present.add_argument("--ports", type=int, default=32_768)
    present.add_argument("--intervals", type=int, default=4)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.work == "live":
            print(json.dumps(live(Path(scratch), arguments.ports, arguments.intervals)))
        else:
            folder = arguments.data or Path(scratch)
            print(json.dumps(history(folder, arguments.ports, arguments.hours, arguments.steps)))


if __name__ == "__main__":
    main()
