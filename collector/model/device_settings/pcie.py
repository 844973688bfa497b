"""An adapter's PCIe path, and what GPUDirect needs of its host. Which value is right depends on the platform."""

from collector.model.device_settings.spec import Alike, Effect, SettingScope, SettingSpec
from collector.model.gap_remedies import ACS, BOOT_LINES, GPU_MODULES, JOB_LIMITS, PCIE, GapRemedy

_PORT, _DEVICE = SettingScope.PORT, SettingScope.DEVICE
_WITH_GPUS = {"has_gpu": "yes"}
_BARE_WITH_GPUS = {"platform": "bare_metal", "hosts_guests": "no", **_WITH_GPUS}
_PASS_THROUGH = "add `iommu=pt` to the kernel's command line, and reboot"


def _checked(title: str, cause: str, remedy: str, only_on: dict[str, str], read_with: GapRemedy) -> SettingSpec:
    spec = SettingSpec(title, str, _DEVICE, cause, remedy, alike=Alike.NEVER, only_on=only_on, read_with=read_with)
    return spec._replace(effect=Effect.THROUGH_THE_CPU if cause != "memlock" else Effect.NONE)


ROWS = {
    "pcie_link": SettingSpec("narrowest PCIe link", str, _PORT),
    "pcie_link_at": SettingSpec("place of the narrowest PCIe link", str, _PORT),
    "pcie_link_best": SettingSpec("best that its two ends allow", str, _PORT),
    "pcie_capability": SettingSpec("adapter's best PCIe link", str, _PORT),
    "pcie_at_boot": SettingSpec("PCIe link that the kernel logged", str, _PORT),
    "pcie_bridges": SettingSpec("bridges up to the root", str, _PORT),
    "pcie_slots": SettingSpec("slots of a Socket Direct adapter", int, _PORT),
    "architecture": SettingSpec("processor architecture", str, _DEVICE),
    "kernel": SettingSpec("kernel", str, _DEVICE),
    "has_gpu": SettingSpec("presence of a GPU", str, _DEVICE),
    "hosts_guests": SettingSpec("passing of devices to guests", str, _DEVICE),
    "acs": _checked("ACS", "acs", "turn ACS off in the BIOS, and reboot", _BARE_WITH_GPUS, ACS),
    "acs_bridges": SettingSpec("bridges whose ACS is in the way", str, _DEVICE),
    # For output that does not show where each bridge is.
    "acs_redirecting": _checked("ACS redirecting on", "acs", "", _BARE_WITH_GPUS, PCIE)._replace(is_optional=True),
    "iommu": _checked("IOMMU mode", "iommu", _PASS_THROUGH, _BARE_WITH_GPUS, BOOT_LINES)._replace(
        follows="iommu_default"
    ),
    "iommu_default": SettingSpec("IOMMU's default mode", str, _DEVICE),
    "iommu_option": SettingSpec("IOMMU mode on the kernel's command line", str, _DEVICE),
    "iommu_enabled": SettingSpec("presence of a working IOMMU", str, _DEVICE),
    "peermem": _checked("nvidia_peermem", "gpudirect", "modprobe nvidia_peermem", _WITH_GPUS, GPU_MODULES),
    "gpu_driver_kind": _checked(
        "kind of GPU driver",
        "gpudirect",
        "install NVIDIA's {value} kernel modules, and check with `modinfo nvidia`",
        _WITH_GPUS,
        GPU_MODULES,
    ),
    "memlock": _checked(
        "jobs' limit of locked memory",
        "memlock",
        "set `LimitMEMLOCK=infinity` with `systemctl edit slurmd` and restart it, and set"
        " `PropagateResourceLimitsExcept=MEMLOCK` in slurm.conf",
        _WITH_GPUS,
        JOB_LIMITS,
    ),
}
