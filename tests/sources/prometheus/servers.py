"""Real Prometheus, VictoriaMetrics and node_exporter processes on loopback."""

import asyncio
import json
import subprocess
from contextlib import contextmanager

import httpx

from collector.engine import Engine
from collector.sources.prometheus.history import PrometheusPast
from collector.sources.prometheus.settings import PrometheusSettings
from collector.sources.recordings.replay import replay
from tests.support import eventually, free_port, running

T0 = 1_750_000_000


class Backfill:
    """Samples for promtool, which wants each metric's together and each series' in order."""

    def __init__(self):
        self._series = {}

    def add(self, metric, labels, samples):
        text = ",".join(f"{name}={json.dumps(str(value), ensure_ascii=False)}" for name, value in labels.items())
        self._series.setdefault(f"{metric}{{{text}}}", []).extend(samples)

    def steady(self, metric, labels, value, times):
        self.add(metric, labels, [(time, value) for time in times])

    def store(self, folder):
        lines = [
            f"{series} {value} {time}\n" for series, samples in sorted(self._series.items()) for time, value in samples
        ]
        (folder / "samples.txt").write_text("".join(lines) + "# EOF\n")
        command = ["promtool", "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=1000h"]
        subprocess.run(
            [*command, folder / "samples.txt", folder / "data"], check=True, capture_output=True, timeout=200
        )


@contextmanager
def _serving(command, url, ready):
    with running(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL):
        eventually(lambda: httpx.get(url + ready, trust_env=False).is_success)
        yield url


def _scrape_config(folder, targets):
    """`targets` are addresses by the instance that they stand for."""
    static = [{"targets": [address], "labels": {"instance": instance}} for instance, address in targets.items()]
    jobs = [{"job_name": "node", "scrape_interval": "1s", "scrape_timeout": "1s", "static_configs": static}]
    (path := folder / "scrape.yml").write_text(json.dumps({"scrape_configs": jobs if targets else []}))
    return path


def prometheus(folder, *flags, targets=None):
    address = f"127.0.0.1:{free_port()}"
    command = [
        "prometheus",
        f"--config.file={_scrape_config(folder, targets or {})}",
        f"--web.listen-address={address}",
    ]
    storage = [f"--storage.tsdb.path={folder / 'data'}", "--storage.tsdb.retention.time=100y"]
    return _serving([*command, *storage, *flags], f"http://{address}", "/-/ready")


def victoria_metrics(folder, targets):
    address = f"127.0.0.1:{free_port()}"
    command = [
        "victoria-metrics",
        f"-promscrape.config={_scrape_config(folder, targets)}",
        f"-httpListenAddr={address}",
    ]
    storage = [f"-storageDataPath={folder / 'victoria'}", "-retentionPeriod=100y"]
    return _serving([*command, *storage], f"http://{address}", "/health")


def import_samples(url, folder):
    """What a Backfill stored, into VictoriaMetrics."""
    text = (folder / "samples.txt").read_bytes()
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        client.post("/api/v1/import/prometheus", content=text).raise_for_status()

        def is_searchable():
            client.get("/internal/force_flush")
            exported = client.get("/api/v1/export", params={"match[]": '{__name__!=""}'}).text.splitlines()
            return sum(len(json.loads(line)["values"]) for line in exported) == text.count(b"\n") - 1

        eventually(is_searchable)


def node_exporter(sysfs):
    address = f"127.0.0.1:{free_port()}"
    command = ["prometheus-node-exporter", f"--path.sysfs={sysfs}", f"--web.listen-address={address}"]
    collectors = ["--collector.disable-defaults", "--collector.infiniband", "--collector.netclass"]
    return _serving([*command, *collectors], f"http://{address}", "/metrics")


def steps(url, since=T0 - 1, until=T0 + 3600, step_s=0, **settings):
    return PrometheusPast(PrometheusSettings(url=url, **settings), since, until, step_s)


def reports(url, **options):
    return [report for step in steps(url, **options) for report in step.reports]


def alerts(url, topology=None, **options):
    return replay(steps(url, **options), Engine(topology=topology))


def poll(poller, now):
    return asyncio.run(poller.poll(now))


def ports_of(report):
    return {port.name: report.port_values(row) for row, port in enumerate(report.declaration.ports)}
