"""Thousands of alerts at once, beside many silences that match none of them. Prints a table, then one line of JSON.

The daemon is a process of its own. Its reports skip gRPC, a webhook takes its notifications, and a client keeps reading
the alerts, the map and the metrics. A stall is the CPU time that all of its threads used between two turns of its event
loop, so other work on the machine does not count.
"""

import argparse
import asyncio
import json
import multiprocessing
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import cycle
from typing import Any

import httpx
import uvloop
from fastapi import APIRouter

from benchmarks.usage import free_port
from collector.api.routes.silences import MOST_SILENCES
from collector.cli.output import print_table
from collector.daemon.process import prepare_process, serve_until_stopped
from collector.daemon.wiring import Daemon
from collector.model.samples import Column, Declaration, Port, Report
from collector.service.config import Config

_INTERVAL_S, _TICK_S, _PATIENCE_S = 10.0, 0.01, 600.0
_COLUMNS = (Column("oper_up"), Column("pre_fec_ber"))
_READS = ("/api/v1/alerts?state=firing&limit=1000", "/api/v1/map", "/metrics", "/api/v1/silences")
# Runs in the daemon's process before it starts, and may keep figures of its own.
Instrument = Callable[[dict[str, float]], None] | None


def unrelated_silence(number: int) -> dict[str, str]:
    matchers = [
        {"device": f"storage{number}"},
        {"device": f"login{number}-[001-064]"},
        {"device": f"cpu{number}-*"},
        {"rack": f"hall{number}-r*"},
        {"device": "*", "port": f"mgmt{number}"},
    ]
    return matchers[number % len(matchers)] | {"duration": "1h"}


def _serve(settings: dict[str, Any], devices: int, instrument: Instrument) -> None:
    router, figures = APIRouter(), {"stall_cpu_ms": 0.0, "stall_wall_ms": 0.0}

    async def watch_loop() -> None:
        while True:
            cpu_s, wall_s = time.process_time(), time.monotonic()
            await asyncio.sleep(_TICK_S)
            figures["stall_cpu_ms"] = max(figures["stall_cpu_ms"], 1000 * (time.process_time() - cpu_s))
            figures["stall_wall_ms"] = max(figures["stall_wall_ms"], 1000 * (time.monotonic() - wall_s - _TICK_S))

    async def report_bad_links() -> None:
        side, worker = daemon.role.service.port_side, daemon.role.service.runtime.worker
        assert side
        hosts = [Declaration(f"gpu{each:05}", (Port("mlx5_0"),), _COLUMNS, _INTERVAL_S) for each in range(devices)]
        values = Report.from_values(hosts[0], 0, [{"oper_up": 1, "pre_fec_ber": 1e-4}]).values
        while True:
            now = time.time()
            for host in hosts:
                await side.submit(Report(host, now, values))
            await worker.call(worker.round)  # so that a busy machine gets fewer samples, and no backlog
            await asyncio.sleep(_INTERVAL_S)

    @router.get("/flood")
    async def flood() -> None:
        for work in (watch_loop, report_bad_links):
            daemon.role.service.runtime.background(work(), work.__name__)

    @router.get("/figures")
    async def read_figures() -> dict[str, float]:
        return figures | {"cpu_s": time.process_time()}

    if instrument:
        instrument(figures)
    prepare_process("warning")
    daemon = Daemon(Config.model_validate(settings), routers=[router])
    uvloop.run(serve_until_stopped(daemon))


@contextmanager
def _webhook(paged_at: dict[str, float]) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["alert"]
            paged_at.setdefault(alert["id"], time.monotonic())
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def _daemon(webhook_url: str, devices: int, instrument: Instrument) -> Iterator[httpx.Client]:
    listen = f"127.0.0.1:{free_port()}"
    settings = {
        "http": {"listen": listen},
        "grpc": {"listen": "127.0.0.1:0"},
        "notify": {"webhooks": [{"url": webhook_url}]},
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        httpx.Client(base_url=f"http://{listen}", timeout=_PATIENCE_S, trust_env=False) as http,
    ):
        process = multiprocessing.get_context("spawn").Process(
            target=_serve, args=(settings | {"data_dir": folder}, devices, instrument)
        )
        process.start()
        try:
            while process.is_alive():
                with suppress(httpx.TransportError):
                    http.get("/healthz")
                    break
                time.sleep(0.2)
            yield http
        finally:
            process.kill()
            process.join()


def measure(alerts: int, silences: int, instrument: Instrument = None) -> dict[str, float]:
    paged_at: dict[str, float] = {}
    with _webhook(paged_at) as url, _daemon(url, alerts, instrument) as http:
        for number in range(silences):
            http.post("/api/v1/silences", json=unrelated_silence(number)).raise_for_status()
        cpu_before_s, began = http.get("/figures").json()["cpu_s"], time.monotonic()
        http.get("/flood")
        for path in cycle(_READS):
            if time.monotonic() - began > _PATIENCE_S or (len(paged_at) >= alerts and path == _READS[0]):
                break
            http.get(path).raise_for_status()
            time.sleep(1)
        figures: dict[str, float] = http.get("/figures").json()
    times = sorted(paged_at.values()) or [float("nan")]
    figures["cpu_s"] -= cpu_before_s
    return {"notified": len(paged_at), "first_page_s": times[0] - began, "last_page_s": times[-1] - began} | figures


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.alert_flood", description=__doc__)
    parser.add_argument("--alerts", type=int, default=2000)
    parser.add_argument("--silences", type=int, nargs="+", default=[0, 300, MOST_SILENCES], help="one run each")
    arguments = parser.parse_args()
    runs = {f"{count} silences": measure(arguments.alerts, count) for count in arguments.silences}
    names = next(iter(runs.values()))
    print_table(["", *runs], [[name, *(f"{run[name]:,.1f}" for run in runs.values())] for name in names])
    print(json.dumps(runs))


if __name__ == "__main__":
    main()
