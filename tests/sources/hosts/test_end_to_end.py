import time

import httpx
import pytest

from tests.sources.hosts.machines import add_infiniband, write
from tests.support import FABRICWATCH, eventually, free_port, running

pytestmark = pytest.mark.slow


def test_errors_that_rise_in_a_sysfs_tree_raise_bad_link_in_a_running_collector(tmp_path):
    add_infiniband(tmp_path / "sys", "mlx5_0", symbol_error=136)
    failing = add_infiniband(tmp_path / "sys", "mlx5_1")
    grpc, http, began = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}", time.monotonic()

    def alerts():
        errors = round(20 * (time.monotonic() - began))
        write(failing, {"counters/symbol_error": errors, "counters/port_rcv_errors": errors // 2})
        return client.get("/api/v1/alerts").json()["alerts"]

    with (
        httpx.Client(base_url=f"http://{http}", trust_env=False) as client,
        running([*FABRICWATCH, "serve", "--grpc", grpc, "--http", http, "--data-dir", tmp_path / "data"]),
        running(
            [
                *FABRICWATCH,
                "agent",
                "--collector",
                grpc,
                "--sysfs",
                tmp_path / "sys",
                "--interval",
                1,
                "--device",
                "gpu1",
            ]
        ),
    ):
        (alert,) = eventually(alerts, 90)
    assert (alert["kind"], alert["device"], alert["port"], alert["severity"]) == (
        "bad_link",
        "gpu1",
        "mlx5_1",
        "critical",
    )
