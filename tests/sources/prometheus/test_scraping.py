"""A real node_exporter over a sysfs tree that changes, scraped by real servers."""

import json
import time
from contextlib import ExitStack

import httpx
import pytest

from tests.sources.hosts.machines import add_infiniband, add_netdev, write
from tests.sources.prometheus.servers import node_exporter, prometheus, victoria_metrics
from tests.support import FABRICWATCH, eventually, fabricwatch, free_port, running


def kinds_and_places(alerts):
    return [(alert["kind"], alert["device"], alert["port"]) for alert in alerts]


@pytest.mark.needs("prometheus", "victoria-metrics", "prometheus-node-exporter")
def test_rising_errors_are_one_bad_link_live_and_from_history(tmp_path):
    sysfs, began = tmp_path / "sys", time.monotonic()
    add_infiniband(sysfs, "mlx5_0", symbol_error=136)
    failing = add_infiniband(sysfs, "mlx5_1")
    for adapter in ("mlx5_0", "mlx5_1"):
        write(sysfs / "class/infiniband" / adapter, {"board_id": "MT_1", "fw_ver": "28.39", "hca_type": "MT4129"})
    add_netdev(sysfs, "eth0")
    add_netdev(sysfs, "veth12ab")

    def live_alerts():
        errors = round(20 * (time.monotonic() - began))
        write(failing, {"counters/symbol_error": errors, "counters/port_rcv_errors": errors // 2})
        write(sysfs / "class/net/veth12ab", {"carrier_down_count": errors // 20})
        found = [client.get(f"http://{each}/api/v1/alerts").json()["alerts"] for each in collectors]
        return found if all(found) else None

    with ExitStack() as stack:
        targets = {"gpu01:9100": stack.enter_context(node_exporter(sysfs)).removeprefix("http://")}
        urls = [stack.enter_context(server(tmp_path, targets=targets)) for server in (prometheus, victoria_metrics)]
        client, collectors = stack.enter_context(httpx.Client(trust_env=False)), []
        for number, url in enumerate(urls):
            (config := tmp_path / f"{number}.yaml").write_text(f"prometheus: {{url: '{url}', interval_s: 2}}")
            collectors.append(f"127.0.0.1:{free_port()}")
            flags = ["--grpc", "127.0.0.1:0", "--http", collectors[-1], "--data-dir", tmp_path / str(number)]
            stack.enter_context(running([*FABRICWATCH, "serve", "--config", config, *flags]))

        for alerts in eventually(live_alerts, 150):
            assert kinds_and_places(alerts) == [("bad_link", "gpu01", "mlx5_1")]
        until = time.time()
        for url in urls:
            done = fabricwatch("analyze", "--prometheus", url, "--since", "10m", "--until", until, "--json")
            assert done.returncode == 0, done.stderr
            assert kinds_and_places(json.loads(done.stdout)["alerts"]) == [("bad_link", "gpu01", "mlx5_1")]
