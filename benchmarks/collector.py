"""The collector against its peers on the same ports, one after the other. Prints tables, then one line of JSON."""

import argparse
import json
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.daemon_load import measure_daemon
from benchmarks.fleet import Load
from benchmarks.history import measure_history, print_history
from benchmarks.peers import measure_prometheus, measure_victoria_metrics
from benchmarks.synthetic import INTERVAL_S, LEVELS, PORTS_PER_UNIT, RATES
from collector.cli.output import print_table


def _ports(text: str) -> int:
    if int(text) % PORTS_PER_UNIT or int(text) < 8 * PORTS_PER_UNIT:
        raise argparse.ArgumentTypeError("must be a multiple of 1024, from 8192")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.collector", description=__doc__)
    add = parser.add_argument
    add("--ports", type=_ports, nargs="+", default=[32_768], help="one run each; the peers run at the first size")
    add("--seconds", type=float, nargs="+", default=[120], help="of steady load, per size; the last is repeated")
    add("--warm-up", type=float, default=70, help="seconds before that")
    add("--tls", action="store_true")
    add("--backlog", type=float, default=0, metavar="S", help="agents start with this many seconds to resend")
    add("--unaligned", action="store_true", help="agents sample at any moment, not on half seconds")
    add("--no-settings", action="store_true", help="hosts state no settings")
    add("--no-prometheus", action="store_true")
    add("--no-victoria", action="store_true", help="leave out VictoriaMetrics, and our run beside it")
    add("--no-probe", action="store_true", help="leave out the latency and storm phases")
    add("--no-history", action="store_true", help="leave out the cost of history, and the speed of its queries")
    arguments = parser.parse_args()
    for program, flag in (("prometheus", "prometheus"), ("victoria-metrics", "victoria")):
        if not (getattr(arguments, f"no_{flag}") or shutil.which(program)):
            sys.exit(f"{program} is not installed: apt-get install {program}, or pass --no-{flag}")

    runs, ratios = {}, {}
    for index, ports in enumerate(arguments.ports):
        print(f"Fabricwatch at {ports:,} ports", file=sys.stderr)
        seconds = arguments.seconds[min(index, len(arguments.seconds) - 1)]
        load = Load(ports, arguments.tls, arguments.backlog, arguments.unaligned, not arguments.no_settings)
        with tempfile.TemporaryDirectory() as folder:
            run = measure_daemon(Path(folder), load, arguments.warm_up, seconds, not arguments.no_probe)
        runs[f"fabricwatch {ports}"] = run
    if not arguments.no_prometheus:
        ports, ours = arguments.ports[0], list(runs.values())
        print(f"Prometheus at {ports:,} ports", file=sys.stderr)
        with tempfile.TemporaryDirectory() as folder:
            peer = measure_prometheus(Path(folder), ports, arguments.warm_up, arguments.seconds[0])
        for run in ours:
            run["cpu_ratio"] = run["port_samples_per_cpu_s"] / peer["port_samples_per_cpu_s"]
            run["rss_ratio"] = peer["rss_kb_per_port"] / run["rss_kb_per_port"]
        runs[f"prometheus {ports}"] = peer
        ratios = {name: round(ours[0][name], 2) for name in ("cpu_ratio", "rss_ratio")}
    if not arguments.no_victoria:
        runs |= (pair := _beside_victoria_metrics(arguments))
        ours, peer = pair.values()
        ratios["victoria_cpu_ratio"] = round(ours["port_samples_per_cpu_s"] / peer["port_samples_per_cpu_s"], 2)
        ratios["victoria_rss_ratio"] = round(peer["rss_mb"] / ours["rss_mb"], 2)
    history = (
        {} if arguments.no_history else measure_history(arguments.ports[0], arguments.warm_up, arguments.seconds[0])
    )

    print(
        f"{len(RATES)} counters and {len(LEVELS)} levels a port every {INTERVAL_S:g} s. The peers also store them all."
    )
    names = dict.fromkeys(name for run in runs.values() for name in run)
    print_table(["", *runs], [[name, *(_cell(run.get(name)) for run in runs.values())] for name in names])
    if history:
        print_history(history)
    print(json.dumps(ratios | {"runs": runs, "history": history}))


def _beside_victoria_metrics(arguments: argparse.Namespace) -> dict[str, dict[str, float]]:
    """The harder peer meets our harder case: agents that sample at any moment."""
    ports, times = arguments.ports[0], (arguments.warm_up, arguments.seconds[0])
    load = Load(ports, arguments.tls, 0, True, not arguments.no_settings)
    print(f"Fabricwatch with unaligned agents, then VictoriaMetrics, at {ports:,} ports", file=sys.stderr)
    with tempfile.TemporaryDirectory() as ours, tempfile.TemporaryDirectory() as theirs:
        return {
            f"unaligned {ports}": measure_daemon(Path(ours), load, *times, False),
            f"victoria-metrics {ports}": measure_victoria_metrics(Path(theirs), ports, *times),
        }


def _cell(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


if __name__ == "__main__":
    main()
