"""What `serve` costs with one polled source and nothing else: the engine, the store and history are included."""

import json
import re
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import httpx

from benchmarks.usage import free_port, read_usage, started
from collector.cli.output import print_table

INTERVAL_S = 30
WARM_UP_INTERVALS = 2  # the first poll names every port, and the engine's first rates come with the second
_PROBE_S, _READY_WITHIN_S = 0.2, 300


def measure_serve(
    folder: Path, source: Mapping[str, object], ports: int, intervals: int, baseline_cpu_s: Callable[[], float]
) -> dict[str, float]:
    """`source` is its part of the config. `baseline_cpu_s` is a running total, read before and after."""
    http, config, log = f"127.0.0.1:{free_port()}", folder / "config.yaml", folder / "collector.log"
    listeners = {"grpc": {"listen": f"127.0.0.1:{free_port()}"}, "http": {"listen": http}}
    config.write_text(json.dumps({**listeners, "data_dir": str(folder / "data"), **source}))
    with (
        started([sys.executable, "-m", "collector", "serve", "--config", str(config)], log) as process,
        httpx.Client(base_url=f"http://{http}", timeout=120, trust_env=False) as client,
    ):
        first_wait_s = _await_first_poll(client, log)
        _slowest_reply_s(client, (WARM_UP_INTERVALS - 0.5) * INTERVAL_S)
        judged_before = _port_samples(client)
        before, baseline_before = read_usage(process.pid), baseline_cpu_s()
        later_wait_s = _slowest_reply_s(client, intervals * INTERVAL_S)
        after, baseline_s = read_usage(process.pid), baseline_cpu_s() - baseline_before
        judged = _port_samples(client) - judged_before
        alerts = client.get("/api/v1/alerts").json()["alerts"]
    cpu_s = after.cpu_s - before.cpu_s
    figures = {
        "cores": round(cpu_s / (after.at - before.at), 3),
        "ours_over_baseline": round(cpu_s / baseline_s, 2),
        "judged_share": round(judged / (ports * intervals), 2),
        "alerts": len(alerts),
        "start_cpu_s": round(before.cpu_s, 1),
        "slowest_reply_in_first_poll_s": round(first_wait_s, 2),
        "slowest_reply_later_s": round(later_wait_s, 2),
        "peak_rss_mb": round(after.peak_rss_mb),
    }
    print_table([f"{ports:,} ports", "figure"], [(name, f"{figure:,}") for name, figure in figures.items()])
    return figures


def _await_first_poll(client: httpx.Client, log: Path) -> float:
    """Returns the longest that a request had to wait meanwhile."""
    slowest_s, end = 0.0, time.monotonic() + _READY_WITHIN_S
    while time.monotonic() < end:
        with suppress(httpx.ConnectError):
            reply = client.get("/readyz")
            slowest_s = max(slowest_s, reply.elapsed.total_seconds())
            if reply.is_success and "not read yet" not in reply.text:
                return slowest_s
        time.sleep(_PROBE_S)
    sys.exit(f"the source was not read:\n{log.read_text()}")


def _slowest_reply_s(client: httpx.Client, seconds: float) -> float:
    slowest_s, end = 0.0, time.monotonic() + seconds
    while time.monotonic() < end:
        slowest_s = max(slowest_s, client.get("/healthz").elapsed.total_seconds())
        time.sleep(_PROBE_S)
    return slowest_s


def _port_samples(client: httpx.Client) -> float:
    (total,) = re.findall(r"^fabricwatch_port_samples_total (.*)", client.get("/metrics").text, re.MULTILINE)
    return float(total)
