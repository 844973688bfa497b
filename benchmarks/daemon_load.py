"""A real daemon under the fleet's load: its cost, how soon it shows faults, and a storm over half the fabric."""

import json
import multiprocessing
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import trustme

from benchmarks.fleet import Load, run_fleet
from benchmarks.synthetic import INTERVAL_S, SyntheticFabric
from benchmarks.usage import free_port, read_usage, started
from collector.model.alert import unix_seconds

SCRAPE_S, POLL_S = 15.0, 0.05
_PORTS_PER_BAD_LINK = 4096
_NEW_FAULTS = 100
_FAULTS_OVER_S, _STORM_WATCH_S = 20.0, 40.0


class _Run:
    def __init__(self, url: str, pid: int, orders: Any) -> None:
        self.http, self.pid, self._orders = httpx.Client(base_url=url, timeout=60, trust_env=False), pid, orders
        self.scrapes: list[dict[str, float]] = []

    def order(self, *order: Any) -> int:
        """Returns the port samples sent so far."""
        self._orders.send(order)
        sent, errors = self._orders.recv()
        if errors:
            sys.exit(f"the collector ended streams: {errors}")
        return sent

    def scrape(self) -> dict[str, float]:
        began, text = time.monotonic(), self.http.get("/metrics").text
        own = (line.split() for line in text[:50_000].splitlines()[:-1] if "{" not in line and line[0] != "#")
        figures = {name.removeprefix("fabricwatch_"): float(value) for name, value in own}
        return figures | {"series": text.count("\nfabricwatch_"), "scrape_s": time.monotonic() - began}

    @contextmanager
    def scraped(self) -> Iterator[None]:
        def loop() -> None:
            while not done.wait(SCRAPE_S - time.monotonic() % SCRAPE_S):
                self.scrapes.append(self.scrape())

        done, thread = threading.Event(), threading.Thread(target=loop)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def poll(self, seconds: float, delays: dict[str, float], replies: list[float], **filters: Any) -> list[dict]:
        """Notes how long after its deciding sample each alert first showed, and how long each reply took."""
        end = time.monotonic() + seconds
        while True:
            began, reply = time.monotonic(), self.http.get("/api/v1/alerts", params=filters)
            replies.append(time.monotonic() - began)
            seen_at, alerts = time.time(), reply.json()["alerts"]
            for alert in alerts:
                delays.setdefault(alert["id"], seen_at - unix_seconds(alert["detected_at"]))
            if time.monotonic() >= end:
                return alerts
            time.sleep(POLL_S)


def _start_command(
    folder: Path, ports: int, grpc: str, http: str, tls: bool, settings: dict[str, Any]
) -> tuple[list[str], bytes | None]:
    SyntheticFabric(ports).write_topology(folder / "links.csv")
    config: dict[str, Any] = {"grpc": {"listen": grpc}, "http": {"listen": http}, **settings}
    config |= {"topology": [str(folder / "links.csv")], "data_dir": str(folder / "data")}
    authority = trustme.CA() if tls else None
    if authority:
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        config["grpc"]["tls"] = dict.fromkeys(("cert", "key"), str(folder / "server.pem"))
    (folder / "config.yaml").write_text(json.dumps(config))
    command = [sys.executable, "-m", "collector", "serve", "--config", str(folder / "config.yaml")]
    return command, authority.cert_pem.bytes() if authority else None


def measure_daemon(
    folder: Path, load: Load, warm_up_s: float, seconds: float, probe: bool, **settings: Any
) -> dict[str, float]:
    """`settings` are more keys for its config."""
    grpc, http, context = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}", multiprocessing.get_context("spawn")
    command, authority = _start_command(folder, load.ports, grpc, http, load.tls, settings)
    orders, theirs = context.Pipe()
    fleet = context.Process(target=run_fleet, args=(theirs, load, grpc, authority), daemon=True)
    with started(command, folder / "collector.log") as process:
        run = _Run(f"http://{http}", process.pid, orders)
        while process.poll() is None:
            with suppress(httpx.TransportError):
                run.http.get("/healthz")
                break
            time.sleep(0.2)
        else:
            sys.exit((folder / "collector.log").read_text())
        fleet.start()
        try:
            with run.scraped():
                figures = _steady(run, load.ports, warm_up_s, seconds)
                figures |= _faults(run, load.ports) if probe else {}
                sent = run.order("stop")
                time.sleep(3)
                figures["port_samples_lost"] = sent - run.scrape()["port_samples_total"]
            return figures | ({"storm_peak_rss_mb": read_usage(run.pid).peak_rss_mb} if probe else {})
        finally:
            fleet.kill()


def _steady(run: _Run, ports: int, warm_up_s: float, seconds: float) -> dict[str, float]:
    """Nothing but scrapes asks anything of the daemon here, so its CPU is that of its own job."""
    time.sleep(warm_up_s / 2)
    for number in range(ports // _PORTS_PER_BAD_LINK):
        run.order("spoil_link", _NEW_FAULTS + number)
    run.order("start_storm", 0, 256)
    time.sleep(warm_up_s / 2)
    counted, before, first = run.scrape()["port_samples_total"], read_usage(run.pid), len(run.scrapes)
    time.sleep(seconds)
    after, last, during = read_usage(run.pid), run.scrape(), run.scrapes[first:]
    cpu_s = after.cpu_s - before.cpu_s
    return {
        "ports": ports,
        "port_samples_per_cpu_s": (last["port_samples_total"] - counted) / cpu_s,
        "cores": cpu_s / (after.at - before.at),
        "rss_mb": after.rss_mb,
        "rss_kb_per_port": after.rss_mb * 1000 / ports,
        "peak_rss_mb": after.peak_rss_mb,
        "rss_growth_mb": after.rss_mb - before.rss_mb,
        "longest_queue_s": max(each["queued_port_samples"] for each in [*during, last]) / ports * INTERVAL_S,
        "series": last["series"],
        "slowest_scrape_s": max(each["scrape_s"] for each in [*during, last]),
        "faults_live": ports // _PORTS_PER_BAD_LINK + 1,
        "alerts_firing": len(run.poll(0, {}, [], state="firing", limit=1000)),
    }


def _faults(run: _Run, ports: int) -> dict[str, float]:
    old, replies = dict[str, float](), list[float]()
    run.poll(0, old, [], limit=1000)
    delays = dict(old)
    for number in range(_NEW_FAULTS):
        run.order("spoil_link", number)
        run.poll(_FAULTS_OVER_S / _NEW_FAULTS - POLL_S, delays, replies)
    run.poll(3.5 * INTERVAL_S, delays, replies)
    link_delays = [delay for key, delay in delays.items() if key not in old]

    run.poll(0, delays, [], limit=1000)
    old, storm_replies = dict(delays), list[float]()
    run.order("start_storm", ports // 8, ports // 2)
    newest = run.poll(_STORM_WATCH_S, delays, storm_replies, limit=10)
    storm_delays = [delay for key, delay in delays.items() if key not in old]
    return {
        "new_faults_found": len(link_delays) / _NEW_FAULTS,
        "sample_to_alert_p99_s": float(np.percentile(link_delays, 99)),
        "api_p99_ms": float(np.percentile(replies, 99)) * 1000,
        "storm_alerts": len(storm_delays),
        "storm_paused_ports": newest[0]["evidence"].get("paused_ports", 0),
        "storm_sample_to_alert_s": max(storm_delays, default=float("nan")),
        "storm_api_p99_ms": float(np.percentile(storm_replies, 99)) * 1000,
    }
