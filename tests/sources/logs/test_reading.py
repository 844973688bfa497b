"""Saved kernel logs, through `inspect`."""

import gzip

import pytest

from tests.facts import FATAL
from tests.inspecting import faults_in, inspect_files, inspect_paths
from tests.support import SHARED

AT, CARD = "0000:4f:00.0", "mlx5_core 0000:4f:00.0: "
STARTED, MODULE = CARD + "firmware version: 28.43.2026", CARD + "Port module event[error]: module 0, Cable error, "
RENAMED = "mlx5_core 0000:4f:00.0 ibp79s0: renamed from ib2"
HOT = CARD + "print_health_info:431:(pid 0): Health issue observed, High temperature, severity(3) ERROR:"


def dmesg(*lines):
    return "\n".join(f"[{at:5}.000000] {line}" for at, line in enumerate(lines, 1))


@pytest.mark.parametrize(
    ("lines", "faults"),
    [
        ([FATAL], [("firmware", AT)]),
        ([STARTED, RENAMED, FATAL.replace("00.0", "01.3"), FATAL], [("firmware", "ibp79s0")]),
        ([FATAL, FATAL.replace("4f:", "5e:")], [("firmware", AT), ("firmware", "0000:5e:00.0")]),
        ([FATAL, FATAL.replace("00.0", "00.4"), CARD + "health recovery succeeded"], []),
        ([FATAL, "Linux version 6.8.0"], []),
        ([FATAL, HOT], [("temperature", AT)]),
        ([STARTED, f"mlx5_core: probe of {AT} failed with error -22"], [("driver", AT)]),
        ([f"mlx5_core: probe of {AT} failed with error -22", STARTED], []),
        ([MODULE + "Power budget exceeded"], [("power", AT)]),
        ([MODULE + "High Temperature", CARD + "Port module event: module 0, Cable plugged"], []),
        ([STARTED, CARD + "Detected insufficient power on the PCIe slot (27W).", "eth0: Link down"], []),
    ],
)
def test_a_card_has_one_fault_unless_a_later_line_ends_it(tmp_path, lines, faults):
    found = faults_in(inspect_files(tmp_path, {"gpu1/out.txt": dmesg(*lines)}))
    assert sorted(found) == [("adapter_fault", cause, "gpu1", port) for cause, port in faults]


def test_a_gzipped_log_of_several_hosts(tmp_path):
    text = f"Mar 09 12:00:00 gpu1 kernel: {STARTED}\nMar 09 12:00:01 gpu2 kernel: {FATAL}\n"
    reply = inspect_files(tmp_path, {"messages.gz": gzip.compress(text.encode())})
    assert faults_in(reply) == [("adapter_fault", "firmware", "gpu2", AT)]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("$ dmesg\ndmesg: read kernel buffer failed: Operation not permitted", "CAP_SYSLOG"),
        (dmesg(FATAL, "Linux version 6.8.0"), "before the last boot"),
    ],
)
def test_what_is_not_judged_is_named(tmp_path, text, said):
    assert said in str(inspect_files(tmp_path, {"gpu1/out.txt": text})["not_seen"])


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "faults"),
    [
        ("dmesg-mlx5-firmware", [("firmware", "0000:0d:00.0")]),
        ("dmesg-mlx5-probe-failed", [("driver", "0000:41:00.0")]),
        ("dmesg-mlx5-virtual-machine", []),
        ("dmesg-xid119", []),
        ("kmsg-quiet", []),
    ],
)
def test_captures(name, faults):
    found = faults_in(inspect_paths(SHARED / f"data/logs/{name}.log"))
    assert found == [("adapter_fault", cause, name, port) for cause, port in faults]
