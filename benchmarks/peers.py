"""The peers: Prometheus and VictoriaMetrics, each scraping the same counters and evaluating threshold rules."""

import asyncio
import json
import multiprocessing
import resource
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import uvloop

from benchmarks.synthetic import INTERVAL_S, LEVELS, LINE_BITS, RATES, SyntheticFabric
from benchmarks.usage import free_port, read_usage, started
from collector.model.address import split_address

_VICTORIA_RULES_EVERY_S = 60
RULES = {
    "HighBer": f"rate(port_fec_corrected_bits[1m]) / {LINE_BITS} > 3e-5",
    "Uncorrectable": "increase(port_fec_uncorrectable_codewords[1m]) > 0",
    "Crc": "increase(port_crc_errors[1m]) > 0",
    "Flapping": "increase(port_link_downs[10m]) >= 3",
    "Paused": "rate(port_pfc_rx_pause_us_p3[1m]) > 2e5",
    "Pausing": "rate(port_pfc_tx_pause_us_p3[1m]) > 2e5",
    "Marking": "rate(port_ecn_marked_packets[1m]) > 1e6",
    "Discarding": "increase(port_rx_discards[1m]) > 0",
}


def _serve_targets(address: str, ports: int) -> None:
    """All hosts share one page and all switches another, renewed every interval, which keeps this cheap."""
    fabric, pages = SyntheticFabric(ports), {}

    def page(device: int, number: int) -> bytes:
        matrix, start = fabric.sample(device, number), fabric.starts[device]
        body = "".join(
            f'port_{name}{{port="{fabric.endpoint(start + row).port}"}} {LEVELS.get(name, matrix[row, column])}\n'
            for column, name in enumerate(RATES | LEVELS)
            for row in range(len(matrix))
        ).encode()
        return b"HTTP/1.1 200 OK\r\nContent-Type: text/plain; version=0.0.4\r\nContent-Length: %d\r\n\r\n%s" % (
            len(body),
            body,
        )

    class Target(asyncio.Protocol):
        def connection_made(self, transport: asyncio.Transport) -> None:
            self._transport = transport

        def data_received(self, data: bytes) -> None:
            if data.startswith(b"GET"):
                self._transport.write(pages[data.startswith(b"GET /host")])

    async def serve() -> None:
        await asyncio.get_running_loop().create_server(Target, *split_address(address), backlog=4096)
        for number in range(10_000):
            pages.update({True: page(0, number), False: page(fabric.hosts, number)})
            await asyncio.sleep(INTERVAL_S)

    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    uvloop.run(serve())


def measure_prometheus(folder: Path, ports: int, warm_up_s: float, seconds: float) -> dict[str, float]:
    """It evaluates the rules itself, at every scrape. JSON is YAML."""
    targets, web = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    rules = [{"alert": name, "expr": expression} for name, expression in RULES.items()]
    (folder / "rules.yml").write_text(json.dumps({"groups": [{"name": "ports", "rules": rules}]}))
    config = _scrape_config(ports, targets) | {"rule_files": ["rules.yml"]}
    config["global"]["evaluation_interval"] = config["global"]["scrape_interval"]
    (folder / "scrape.yml").write_text(json.dumps(config))
    command = ["prometheus", f"--config.file={folder / 'scrape.yml'}", f"--web.listen-address={web}"]
    with (
        _exporting(targets, ports),
        started([*command, f"--storage.tsdb.path={folder / 'data'}"], folder / "log") as peer,
    ):
        time.sleep(warm_up_s)
        return _cost(peer.pid, ports, web, "prometheus_tsdb_head_samples_appended", lambda: time.sleep(seconds))


def measure_victoria_metrics(folder: Path, ports: int, warm_up_s: float, seconds: float) -> dict[str, float]:
    """Its rules are queries from outside, once a minute, as vmalert makes them. Only the server's cost is counted."""
    targets, web = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    (folder / "scrape.yml").write_text(json.dumps(_scrape_config(ports, targets)))
    command = ["victoria-metrics", f"-promscrape.config={folder / 'scrape.yml'}", f"-httpListenAddr={web}"]

    def evaluate_rules() -> None:
        began = time.monotonic()
        for due_s in range(0, round(seconds), _VICTORIA_RULES_EVERY_S):
            time.sleep(max(began + due_s - time.monotonic(), 0))
            for rule in RULES.values():
                httpx.get(
                    f"http://{web}/api/v1/query", params={"query": rule}, timeout=60, trust_env=False
                ).raise_for_status()
        time.sleep(max(began + seconds - time.monotonic(), 0))

    with _exporting(targets, ports), started([*command, f"-storageDataPath={folder / 'data'}"], folder / "log") as peer:
        time.sleep(warm_up_s)
        return _cost(peer.pid, ports, web, 'vm_rows_inserted_total{type="promscrape"}', evaluate_rules)


def _scrape_config(ports: int, targets: str) -> dict:
    devices = [
        {"targets": [targets], "labels": {"instance": name, "__metrics_path__": f"/{role}"}}
        for name, role in SyntheticFabric(ports).devices
    ]
    return {
        "global": {"scrape_interval": f"{INTERVAL_S:g}s"},
        "scrape_configs": [{"job_name": "fabric", "static_configs": devices}],
    }


@contextmanager
def _exporting(address: str, ports: int) -> Iterator[None]:
    exporter = multiprocessing.get_context("spawn").Process(target=_serve_targets, args=(address, ports), daemon=True)
    exporter.start()
    try:
        yield
    finally:
        exporter.kill()


def _cost(pid: int, ports: int, web: str, stored_counter: str, wait: Callable[[], None]) -> dict[str, float]:
    def port_samples() -> float:
        lines = httpx.get(f"http://{web}/metrics", timeout=60, trust_env=False).text.splitlines()
        return sum(float(line.split()[1]) for line in lines if line.startswith(stored_counter)) / len(RATES | LEVELS)

    counted, before = port_samples(), read_usage(pid)
    wait()
    counted, after = port_samples() - counted, read_usage(pid)
    cpu_s = after.cpu_s - before.cpu_s
    return {
        "ports": ports,
        "port_samples_per_cpu_s": counted / cpu_s,
        "cores": cpu_s / (after.at - before.at),
        "rss_mb": after.rss_mb,
        "rss_kb_per_port": after.rss_mb * 1000 / ports,
    }
