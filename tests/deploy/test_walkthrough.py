"""docs/deploy.md, followed with loopback and a temporary folder in place of real hosts and /etc."""

import json
import shlex
import shutil
import ssl
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from tests.api.metrics.scraping import prometheus
from tests.deploy.shipped import DEPLOY, block, output
from tests.support import FABRICWATCH, eventually, free_port, running


@contextmanager
def pager():
    pages = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            pages.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", pages
        finally:
            server.shutdown()


@pytest.mark.needs("openssl", "prometheus", "prometheus-alertmanager")
def test_the_manual_leads_to_a_page_over_tls(tmp_path):
    http, grpc, alertmanager = free_port(), free_port(), free_port()
    here = {"collector.example": "localhost", "0.0.0.0": "127.0.0.1", ":9470": f":{http}", ":9471": f":{grpc}"}
    here |= {":9093": f":{alertmanager}", "/etc/fabricwatch": tmp_path, "/var/lib/fabricwatch": tmp_path / "data"}

    def local(text, edits=()):
        for before, after in edits:
            assert before in text
            text = text.replace(before, after)
        for before, after in here.items():
            text = text.replace(before, str(after))
        return text

    def copy(name, *edits):
        (target := tmp_path / (DEPLOY / name).name).write_text(local((DEPLOY / name).read_text(), edits))
        return target

    def command(start):
        lines = local(block(start)).replace("\\\n", "").splitlines()
        return [*FABRICWATCH, *shlex.split(next(line for line in lines if line.startswith(start)))[1:]]

    def serve(*edits):
        return running([*FABRICWATCH, "serve", "--config", copy("collector.yaml", *edits)])

    output("sh", "-ec", local(block("openssl req")), cwd=tmp_path)
    (tmp_path / "links.csv").write_text(block("peer_device,peer_port"))
    assert "spine01" in output(*command("fabricwatch topology show"), cwd=tmp_path)
    trust = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    trust.verify_flags |= ssl.VERIFY_X509_STRICT  # as from Python 3.13 on
    reader = {"Authorization": f"Bearer {(tmp_path / 'read.token').read_text().strip()}"}

    with ExitStack() as stack:
        client = stack.enter_context(httpx.Client(base_url=f"https://localhost:{http}", verify=trust, trust_env=False))
        hook, pages = stack.enter_context(pager())
        routes = copy(
            "alertmanager.yml",
            ('# webhook_configs: [{url: "https://pager.example', f'webhook_configs: [{{url: "{hook}'),
        )
        flags = [f"--config.file={routes}", f"--storage.path={tmp_path / 'silences'}", "--cluster.listen-address="]
        stack.enter_context(
            running(["prometheus-alertmanager", *flags, f"--web.listen-address=127.0.0.1:{alertmanager}"])
        )

        with serve():
            eventually(lambda: client.get("/readyz").is_success)
            assert client.get("/metrics").status_code == 401
            flags = shlex.split(shlex.split(local((DEPLOY / "systemd/agent.env").read_text()), comments=True)[0])
            for suffix in ("pem", "key"):
                shutil.copy(tmp_path / f"gpu001.{suffix}", tmp_path / f"agent.{suffix}")
            (nic := tmp_path / "sys/class/infiniband/mlx5_0/ports/1").mkdir(parents=True)
            (nic / "state").write_text("4: ACTIVE\n")
            flags = [flag.removeprefix("AGENT_FLAGS=") for flag in flags]
            with running(
                [*FABRICWATCH, "agent", *flags, "--device=gpu001", "--interval=1", "--sysfs", tmp_path / "sys"]
            ):
                planned = 'port_info{device="gpu001",port="mlx5_0",peer_device="leaf01",peer_port="swp1"'
                eventually(lambda: planned in client.get("/metrics", headers=reader).text)

        shutil.rmtree(tmp_path / "data")
        stack.enter_context(serve(("# identities:\n  # ", "identities:\n  "), ("topology: [", "# topology: [")))
        eventually(lambda: client.get("/readyz").is_success)
        copy("prometheus/rules.yml")
        for name in ("ca.pem", "read.token"):
            shutil.copy(tmp_path / name, tmp_path / f"fabricwatch-{name}")
        scrapes = copy("prometheus/prometheus.yml", ("scrape_interval: 30s", "scrape_interval: 2s"), ("20s", "2s"))
        server = stack.enter_context(prometheus(scrapes, tmp_path / "history"))
        output("sh", "-ec", block("drill.yaml").splitlines()[0], cwd=tmp_path)
        stack.enter_context(running(command("fabricwatch sim"), cwd=tmp_path, stdout=subprocess.DEVNULL))

        eventually(lambda: pages, timeout_s=90)
        [alert] = pages[0]["alerts"]
        assert {"kind": "pause_storm", "device": "gpu007", "port": "mlx5_2"}.items() <= alert["labels"].items()
        assert alert["generatorURL"].startswith(f"https://localhost:{http}/")
        assert "pause_storm" in output(*command("fabricwatch alerts"), cwd=tmp_path)
        eventually(lambda: server.query('fabricwatch_alerts{job="fabricwatch", kind="pause_storm"} == 1'))
