"""A real Prometheus that holds node_exporter's counters of a healthy fabric."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import httpx

from benchmarks.usage import free_port, started

_SCRAPE_S, _ADAPTERS = 30, 8
# node_exporter's names, with each one's first value and its mean rise in a second
_METRICS = {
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


class Server(NamedTuple):
    url: str
    pid: int


@contextmanager
def serving(folder: Path, ports: int, start: int, seconds: int) -> Iterator[Server]:
    """If the folder has these samples already, they are used again."""
    data = folder / f"{ports}-ports-{seconds}-s-from-{start}"
    if not data.exists():
        _backfill(data, ports // _ADAPTERS, start, seconds)
    (config := data / "prometheus.yml").write_text("{}")
    address = f"127.0.0.1:{free_port()}"
    command = ["prometheus", f"--config.file={config}", f"--web.listen-address={address}"]
    storage = [f"--storage.tsdb.path={data}", "--storage.tsdb.retention.time=100y"]
    with started([*command, *storage], data / "prometheus.log") as process:
        _await_ready(url := f"http://{address}")
        yield Server(url, process.pid)


def _backfill(data: Path, hosts: int, start: int, seconds: int) -> None:
    """Each host is scraped at its own moment of the interval."""
    data.parent.mkdir(parents=True, exist_ok=True)
    text, unfinished = data.with_suffix(".txt"), data.with_suffix(".unfinished")
    with text.open("w") as file:
        for metric, (first, rise) in _METRICS.items():
            for host in range(hosts):
                phase_s = host * 7.919 % _SCRAPE_S
                # Uneven rises, or replies would compress far better than real ones.
                samples = [
                    f" {first + rise * second + hash((host, second)) % (rise + 1)} {start + second + phase_s:.3f}\n"
                    for second in range(0, seconds, _SCRAPE_S)
                ]
                for adapter in range(_ADAPTERS):
                    labels = f'job="node",instance="gpu{host}:9100",device="mlx5_{adapter}",port="1"'
                    file.write(f"node_infiniband_{metric}{{{labels}}}".join(["", *samples]))
        file.write("# EOF\n")
    command = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=1000h"]
    subprocess.run([*command, text, unfinished], check=True, capture_output=True)
    text.unlink()
    unfinished.rename(data)


def _await_ready(url: str) -> None:
    for _ in range(600):
        with suppress(httpx.HTTPError):
            httpx.get(f"{url}/-/ready", trust_env=False).raise_for_status()
            return
        time.sleep(0.1)
    raise SystemExit("Prometheus did not start")
