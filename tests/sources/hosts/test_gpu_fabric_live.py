"""pynvml's own code, over a fake of the C library that fills its structures as nvml.h lays them out."""

import ctypes
import struct

import pynvml
import pytest

from collector.sources.common.programs import Tools
from collector.sources.hosts.gpu_fabric.live import read_gpu_fabric
from collector.sources.hosts.machine import Machine
from collector.sources.hosts.nvlink import Nvml

CLUSTER = bytes([0, 0x1B, *[0] * 13, 0xFF])
ALL_FALSE = 0x1AA
# By version: its number beside the structure's size, and the layout after that number.
LAYOUTS = {2: (2 << 24 | 36, "16siIB3xI"), 3: (3 << 24 | 40, "16siIB3xIB3x")}


class Driver:
    def __init__(self):
        self.newest, self.state, self.status, self.mask, self.summary = 3, 3, 0, ALL_FALSE, 1
        self.refusal, self.lost, self.mig = 0, None, None

    def function(self, name):
        if name == "nvmlDeviceGetGpuFabricInfoV" and self.newest < 2:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)
        return {
            "nvmlDeviceGetCount_v2": lambda count: self._give(count._obj, 2),
            "nvmlDeviceGetHandleByIndex_v2": lambda index, _: (
                pynvml.NVML_ERROR_GPU_IS_LOST * (index.value == self.lost)
            ),
            "nvmlSystemGetDriverVersion": lambda text, _: self._give(text, b"580.1"),
            "nvmlDeviceGetName": lambda _, text, __: self._give(text, b"NVIDIA GB200"),
            "nvmlDeviceGetMigMode": lambda _, now, __: (
                self._give(now._obj, self.mig) if self.mig else pynvml.NVML_ERROR_NOT_SUPPORTED
            ),
            "nvmlDeviceGetNvLinkState": lambda _, link, state: (
                self._give(state._obj, link != 1) if link < 18 else pynvml.NVML_ERROR_INVALID_ARGUMENT
            ),
            "nvmlDeviceGetGpuFabricInfoV": self._versioned,
            "nvmlDeviceGetGpuFabricInfo": lambda _, info: self._fill(info, 0, "16siIB3x"),
            "nvmlErrorString": lambda code: b"Insufficient Resources",
        }[name]

    def _give(self, target, value):
        target.value = value
        return pynvml.NVML_SUCCESS

    def _versioned(self, _, info):
        (version,) = struct.unpack_from("I", info._obj)  # only a pointer has `_obj`
        known = [layout for number, (tag, layout) in LAYOUTS.items() if tag == version and number <= self.newest]
        return self._fill(info, 4, known[0]) if known else pynvml.NVML_ERROR_ARGUMENT_VERSION_MISMATCH

    def _fill(self, info, offset, layout):
        assert ctypes.sizeof(info._obj) == offset + struct.calcsize(layout)
        values = (CLUSTER, self.status, 7, self.state, self.mask, self.summary)
        struct.pack_into(layout, info._obj, offset, *values[: sum(map(layout.count, "siIB"))])
        return self.refusal


@pytest.fixture
def driver(monkeypatch):
    monkeypatch.setattr(pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer", (driver := Driver()).function)
    return driver


def read(root, tools=None):
    reading = read_gpu_fabric(Machine(root / "sys", [], tools, Nvml(pynvml)))
    return {name: text for (_, name), text in reading.settings.items()}, reading.unread


def test_a_registered_gpu_states_its_links_cluster_and_clique(driver, tmp_path):
    assert read(tmp_path) == (
        {
            **{"gpu_model": "NVIDIA GB200", "gpus": "2", "gpu_driver": "580.1", "nvlinks_up": "0-1: 17"},
            **{"nvlink_registration": "0-1: registered", "nvlink_health": "0-1: healthy", "nvlink_clique": "0-1: 7"},
            "nvlink_cluster": "0-1: 001b0000-0000-0000-0000-0000000000ff",
        },
        [],
    )


@pytest.mark.parametrize(
    ("changes", "registration", "health"),
    [
        ({"newest": 2}, "registered", "healthy"),
        ({"newest": 1}, "registered", None),
        ({"state": 2, "status": 999, "mask": 0x55}, "in progress", None),
        ({"state": 0}, "not needed", None),
        ({"refusal": pynvml.NVML_ERROR_NOT_SUPPORTED}, "not needed", None),
        ({"status": pynvml.NVML_ERROR_INSUFFICIENT_RESOURCES}, "insufficient resources", "healthy"),
        ({"mask": 0x1A9}, "registered", "degraded bandwidth"),
        ({"mask": 0x1A6}, "registered", "recovering"),
        ({"mask": 0x19A}, "registered", "unhealthy route"),
        ({"mask": 0x4AA}, "registered", "no partition"),
        ({"mask": 0x2AA}, "registered", "incorrect configuration"),
        ({"mask": 0x81AA}, "registered", "manager disconnected"),
        ({"summary": 2}, "registered", "unhealthy"),
        ({"mask": 0, "summary": 0}, "registered", None),
    ],
)
def test_each_state_and_version_of_the_fabric_info(driver, tmp_path, changes, registration, health):
    vars(driver).update(changes)
    settings, _ = read(tmp_path)
    assert (settings["nvlink_registration"], settings.get("nvlink_health")) == (
        f"0-1: {registration}",
        health and f"0-1: {health}",
    )


def test_a_lost_gpu_is_named_and_the_others_are_read(driver, tmp_path):
    driver.lost, driver.mig = 0, 1
    settings, (problem,) = read(tmp_path)
    assert (settings["nvlinks_up"], settings["gpu_mig"], "GPU 0" in problem) == ("1: 17", "1: on", True)


@pytest.mark.slow
@pytest.mark.parametrize(("process", "state"), [("bash", "failed"), ("nv-fabricmanage", "running")])
def test_a_failed_unit_counts_unless_the_manager_runs_in_a_container(driver, tmp_path, process, state):
    (tmp_path / "proc/17").mkdir(parents=True)
    (tmp_path / "proc/17/comm").write_text(f"{process}\n")
    (tmp_path / "systemctl").write_text(
        '#!/bin/sh\n[ "$*" = "show --property=ActiveState --value nvidia-fabricmanager" ] && echo failed\n'
    )
    (tmp_path / "systemctl").chmod(0o755)
    assert read(tmp_path, Tools(str(tmp_path)))[0]["fabric_manager"] == state
