"""What reading a real Prometheus costs, the engine included, beside what the server spends on answering.

`history` runs `analyze --prometheus` in a new process, and `live` polls as `serve` does.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.polled import measure_poll, summarize
from benchmarks.prometheus_server import INTERVAL_S, START, Server, serving
from benchmarks.usage import read_usage
from collector.cli.output import print_table
from collector.engine import Engine
from collector.sources.prometheus.poller import PrometheusPoller
from collector.sources.prometheus.settings import PrometheusSettings

_WEEK_HOURS = 7 * 24
_LOOK_BACK_S = 600


class Run(NamedTuple):
    hours: float
    cpu_s: float
    server_cpu_s: float
    seconds: float
    peak_rss_mb: float


def analyze(server: Server, hours: float, step_s: int) -> Run:
    span = ["--since", str(START), "--until", str(START + round(3600 * hours))]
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
    with serving(folder, ports, round(3600 * hours)) as server:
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


def live(folder: Path, ports: int, later_polls: int) -> dict[str, float]:
    with serving(folder, ports, _LOOK_BACK_S + later_polls * INTERVAL_S) as server:
        settings = PrometheusSettings(url=server.url, interval_s=INTERVAL_S, look_back_s=_LOOK_BACK_S)
        poller, engine, polls = PrometheusPoller(settings, "prometheus_1"), Engine(), []
        for number in range(1 + later_polls):
            before = read_usage(server.pid)
            poll = asyncio.run(measure_poll(poller, engine, START + _LOOK_BACK_S + number * INTERVAL_S))
            polls.append(poll._replace(baseline_cpu_s=read_usage(server.pid).cpu_s - before.cpu_s))
    return summarize(polls, INTERVAL_S, "server")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder in which to keep the server's samples for the next run")
    works = parser.add_subparsers(dest="work", required=True)
    past, present = works.add_parser("history"), works.add_parser("live")
    past.add_argument("--ports", type=int, default=4096)
    past.add_argument("--hours", type=float, default=3)
    past.add_argument("--steps", type=int, nargs="+", default=[0, 300], help="seconds, as for analyze; 0 for none")
    present.add_argument("--ports", type=int, default=32_768)
    present.add_argument("--polls", type=int, default=4, help="after the first")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.data or Path(scratch)
        if arguments.work == "live":
            print(json.dumps(live(folder, arguments.ports, arguments.polls)))
        else:
            print(json.dumps(history(folder, arguments.ports, arguments.hours, arguments.steps)))


if __name__ == "__main__":
    main()
