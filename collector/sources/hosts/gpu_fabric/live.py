"""A running host's GPUs, through NVML, and its fabric manager, through systemd."""

import uuid
from ctypes import byref
from pathlib import Path
from typing import Any

from collector.model.device_settings.nvlink import ServiceState
from collector.sources.common.host_reading import HostReading
from collector.sources.common.programs import ToolError, Tools
from collector.sources.hosts.gpu_fabric.gpus import GpuState, reading_of
from collector.sources.hosts.gpu_fabric.services import UNIT, UNIT_STATES
from collector.sources.hosts.machine import Machine
from collector.sources.hosts.nvlink import Nvml
from collector.sources.hosts.sysfs import read_text

# From NVML's numbers to nvidia-smi's words.
_STATES = ("n/a", "not started", "in progress", "completed")
_SUMMARIES = {1: "healthy", 2: "unhealthy", 3: "limited capacity"}
_FLAG = {1: "true", 2: "false"}
_CONFIGURATIONS = dict.fromkeys(range(2, 16), "incorrect") | {1: "none", 4: "no partition", 5: "insufficient nvlinks"}
# The fields of the health mask, each with its lowest bit and its width as a mask. In each, 0 is "not supported".
_HEALTH_MASK = (
    ("bandwidth", 0, 0x3, {1: "degraded", 2: "full"}),
    ("routerecoveryinprogress", 2, 0x3, _FLAG),
    ("routeunhealthy", 4, 0x3, _FLAG),
    ("accesstimeoutrecovery", 6, 0x3, _FLAG),
    ("incorrectconfiguration", 8, 0xF, _CONFIGURATIONS),
    ("gfmstate", 14, 0x3, {1: "connected", 2: "disconnected"}),
)
# Newest first. A driver refuses a structure that is newer than itself.
_QUERIES = (
    ("nvmlDeviceGetGpuFabricInfoV", "c_nvmlGpuFabricInfo_v3_t"),
    ("nvmlDeviceGetGpuFabricInfoV", "c_nvmlGpuFabricInfo_v2_t"),
    ("nvmlDeviceGetGpuFabricInfo", "c_nvmlGpuFabricInfo_t"),
)
_PROCESS_NAME = "nv-fabricmanage"  # the kernel keeps 15 characters


def read_gpu_fabric(machine: Machine) -> HostReading:
    proc = machine.sysfs.parent / "proc"
    has_driver = (machine.sysfs / "module/nvidia").is_dir()
    reading = _read_gpus(machine.nvml, has_driver) if machine.nvml else HostReading()
    if has_driver and machine.tools and not machine.nvml:
        reading.unread.append("the GPUs' NVLink fabric, which needs the Python package nvidia-ml-py")
    if machine.tools and any((proc / "driver/nvidia-nvswitch/devices").glob("*")):
        reading.settings["", "has_nvswitch"] = "yes"
    if machine.tools and reading.settings.keys() & {("", "has_nvswitch"), ("", "nvlinks_up")}:
        try:
            reading.settings["", "fabric_manager"] = _manager_state(machine.tools, proc)
        except ToolError as error:
            reading.unread.append(f"the state of the fabric manager, which needs systemctl: {error}")
    return reading


def _read_gpus(nvml: Nvml, has_driver: bool) -> HostReading:
    library, gpus, unread = nvml.library, {}, []
    try:
        indexes, driver = nvml.gpus(), library.nvmlSystemGetDriverVersion()
    except library.NVMLError as error:
        return HostReading(unread=[f"the GPUs' NVLink fabric: {error}"] * has_driver)
    for gpu in indexes:
        try:
            handle = library.nvmlDeviceGetHandleByIndex(gpu)
            links = nvml.link_states(handle)
            gpus[gpu] = GpuState(
                library.nvmlDeviceGetName(handle),
                sum(links.values()) if links else None,
                _is_partitioned(library, handle),
                _fabric_section(library, handle),
            )
        except library.NVMLError as error:
            unread.append(f"the NVLink fabric of GPU {gpu}: {error}")
    reading = reading_of(gpus, len(indexes), driver)
    reading.unread += unread
    return reading


def _is_partitioned(library: Any, handle: object) -> bool:
    try:
        return bool(library.nvmlDeviceGetMigMode(handle)[0] == library.NVML_DEVICE_MIG_ENABLE)
    except (library.NVMLError_NotSupported, library.NVMLError_FunctionNotFound):
        return False


def _fabric_section(library: Any, handle: object) -> dict[str, str]:
    too_new = (library.NVML_ERROR_FUNCTION_NOT_FOUND, getattr(library, "NVML_ERROR_ARGUMENT_VERSION_MISMATCH", None))
    for function, structure in _QUERIES:
        if not (hasattr(library, function) and hasattr(library, structure)):
            continue
        try:
            getattr(library, function)(handle, byref(info := getattr(library, structure)()))
        except library.NVMLError as error:
            if error.value == library.NVML_ERROR_NOT_SUPPORTED:
                return {"state": _STATES[0]}
            if error.value not in too_new:
                raise
        else:
            return _in_words(library, info)
    return {}


def _in_words(library: Any, info: Any) -> dict[str, str]:
    if info.state >= len(_STATES):
        return {}
    if _STATES[info.state] != "completed":  # and then nothing else is valid
        return {"state": _STATES[info.state]}
    mask, cluster = getattr(info, "healthMask", 0), info.clusterUuid
    return {
        "state": _STATES[info.state],
        "status": str(library.NVMLError(info.status)) if info.status else "success",
        "cliqueid": str(info.cliqueId),
        # Older releases of pynvml give the UUID as a C string.
        "clusteruuid": "" if isinstance(cluster, str) else str(uuid.UUID(bytes=bytes(cluster))),
        "summary": _SUMMARIES.get(getattr(info, "healthSummary", 0), ""),
        **{label: words.get(mask >> shift & width, "") for label, shift, width, words in _HEALTH_MASK},
    }


def _manager_state(tools: Tools, proc: Path) -> str:
    if not (systemctl := tools.find("systemctl")):
        raise ToolError("it is not installed")
    state = UNIT_STATES.get(tools.run(systemctl, "show", "--property=ActiveState", "--value", UNIT).strip(), "")
    # Under Kubernetes it may run in the driver's container, whatever became of the host's unit.
    if state == ServiceState.FAILED and any(read_text(each) == _PROCESS_NAME for each in proc.glob("[0-9]*/comm")):
        return ServiceState.RUNNING
    return state
