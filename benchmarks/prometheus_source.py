"""What reading a Prometheus's history costs, beside what the server spends on answering.

python -m benchmarks.prometheus_source --hosts 256 --minutes 60
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx

from benchmarks.usage import free_port, read_usage, started
from collector.engine import Engine
from collector.sources.prometheus.history import read_history
from collector.sources.prometheus.settings import PrometheusSettings

START, INTERVAL_S, ADAPTERS = 1_750_000_000, 30, 8
# node_exporter's names, with each one's first value and its rise in a second
METRICS = {
    "physical_state_id": (5, 0),
    "state_id": (4, 0),
    "rate_bytes_per_second": (50_000_000_000, 0),
    "link_downed_total": (1, 0),
    "symbol_error_total": (0, 0),
    "port_errors_received_total": (0, 0),
    "port_transmit_wait_total": (0, 1000),
    "port_data_received_bytes_total": (10**14, 20_000_000_000),
    "port_data_transmitted_bytes_total": (10**14, 20_000_000_000),
    "port_packets_received_total": (10**10, 5_000_000),
}


def _backfill(folder: Path, hosts: int, seconds: int) -> None:
    """Each host is scraped at its own moment of the interval."""
    with (folder / "samples.txt").open("w") as file:
        for metric, (first, rise) in METRICS.items():
            for host in range(hosts):
                for adapter in range(ADAPTERS):
                    series = f'node_infiniband_{metric}{{instance="gpu{host}:9100",device="mlx5_{adapter}",port="1"}}'
                    times = range(host % INTERVAL_S, seconds, INTERVAL_S)
                    file.writelines(f"{series} {first + rise * time} {START + time}\n" for time in times)
        file.write("# EOF\n")
    command = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=1000h"]
    subprocess.run([*command, folder / "samples.txt", folder / "data"], check=True, capture_output=True)


def _await_ready(url: str) -> None:
    for _ in range(600):
        with suppress(httpx.HTTPError):
            httpx.get(f"{url}/-/ready", trust_env=False).raise_for_status()
            return
        time.sleep(0.1)
    raise SystemExit("Prometheus did not start")


def measure(folder: Path, hosts: int, seconds: int, step_s: float) -> dict[str, float]:
    _backfill(folder, hosts, seconds)
    (folder / "prometheus.yml").write_text("{}")
    address = f"127.0.0.1:{free_port()}"
    command = ["prometheus", f"--config.file={folder / 'prometheus.yml'}", f"--web.listen-address={address}"]
    storage = [f"--storage.tsdb.path={folder / 'data'}", "--storage.tsdb.retention.time=100y"]
    with started([*command, *storage], folder / "prometheus.log") as server:
        _await_ready(url := f"http://{address}")
        engine, engine_s = Engine(), 0.0
        server_before, before = read_usage(server.pid), time.process_time()
        for step in read_history(PrometheusSettings(url=url), START - 1, START + seconds, step_s):
            began = time.process_time()
            engine.step(step.reports, step.now)
            engine_s += time.process_time() - began
        reading_s, server_s = (
            time.process_time() - before - engine_s,
            read_usage(server.pid).cpu_s - server_before.cpu_s,
        )
    samples = hosts * ADAPTERS * len(METRICS) * seconds // INTERVAL_S
    return {
        "samples": samples,
        "judged": engine.ports.tally["port_samples"] * len(METRICS),
        "samples_per_cpu_s": round(samples / (reading_s + engine_s)),
        "reading_cpu_s": round(reading_s, 2),
        "engine_cpu_s": round(engine_s, 2),
        "server_cpu_s": round(server_s, 2),
        "reading_over_server": round(reading_s / server_s, 2),
        "peak_rss_mb": round(read_usage(os.getpid()).peak_rss_mb),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=256)
    parser.add_argument("--minutes", type=int, default=60)
    parser.add_argument("--step", type=float, default=0, help="seconds, as for analyze")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(Path(folder), arguments.hosts, 60 * arguments.minutes, arguments.step)))


if __name__ == "__main__":
    main()
