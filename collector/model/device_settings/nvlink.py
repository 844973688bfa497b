"""A host's place in its NVLink fabric. Where GPUs can differ, the text is that of `model/by_gpu.py`."""

from enum import StrEnum

from collector.model.device_settings.spec import SettingScope, SettingSpec

_DEVICE = SettingScope.DEVICE
REGISTERED, NO_FABRIC = "registered", "not needed"  # any other registration is the driver's reason
HEALTHY = "healthy"


class ServiceState(StrEnum):
    RUNNING = "running"
    FAILED = "failed"
    STOPPED = "stopped"  # or not installed
    NOT_NEEDED = "not needed"  # it found no NVSwitch


class FabricHealthSign(StrEnum):
    NO_MANAGER = "manager disconnected"
    FEW_LINKS = "too few NVLinks"
    NO_PARTITION = "no partition"
    MISCONFIGURED = "incorrect configuration"
    BAD_ROUTE = "unhealthy route"
    DEGRADED = "degraded bandwidth"
    RECOVERING = "recovering"
    UNHEALTHY = "unhealthy"


ROWS = {
    "nvlinks_up": SettingSpec("number of NVLinks that are up", str, _DEVICE),
    "nvlink_registration": SettingSpec("NVLink registration", str, _DEVICE),
    "nvlink_health": SettingSpec("NVLink fabric's health", str, _DEVICE),
    "nvlink_cluster": SettingSpec("NVLink cluster", str, _DEVICE),
    "nvlink_clique": SettingSpec("NVLink clique", str, _DEVICE),
    "gpu_mig": SettingSpec("MIG mode", str, _DEVICE),
    "has_nvswitch": SettingSpec("presence of NVSwitches", str, _DEVICE),
    "nvswitch_error": SettingSpec("fatal NVSwitch error", str, _DEVICE),
    "fabric_manager": SettingSpec("fabric manager's state", str, _DEVICE),
    "fabric_manager_error": SettingSpec("fabric manager's error", str, _DEVICE),
    "imex_domain": SettingSpec("IMEX domain's state", str, _DEVICE),
    "imex_unready": SettingSpec("IMEX nodes that are not ready", str, _DEVICE),
}
