import pytest

from collector.sources.hosts.machine import Machine
from collector.sources.hosts.system.files import read_system_files
from tests.servers import write_files


def process(pid, name, parent, limit):
    return {
        f"proc/{pid}/stat": f"{pid} ({name}) S {parent} 1 1 0",
        f"proc/{pid}/limits": f"Max open files  1024  4096  files\nMax locked memory  {limit}  {limit}  bytes",
    }


SLURMD, SHELL = process(7, "slurmd", 1, "unlimited"), process(8, "bash", 1, 65536)
DRIVER = {"sys/module/nvidia/version": "550.54.15", "sys/module/ib_core/refcnt": 3}
DMI = "sys/class/dmi/id/"


@pytest.mark.parametrize(
    ("files", "name", "value"),
    [
        (SHELL, "memlock", None),
        (SHELL | SLURMD, "memlock", "unlimited"),
        (process(7, "slurmd", 1, 8388608), "memlock", "8192 KiB"),
        (SLURMD | process(9, "slurmstepd", 1, "unlimited") | process(10, "a) S 1 (b", 9, 65536), "memlock", "64 KiB"),
        (DRIVER, "gpu_driver", "550.54.15"),
        (DRIVER, "peermem", "absent"),
        (DRIVER | {"sys/kernel/mm/memory_peers/nv_mem/version": 1}, "peermem", "loaded"),
        (DRIVER | {"sys/module/efa/refcnt": 1}, "peermem", "not_needed"),
        ({"sys/module/nvidia/version": "550.54.15"}, "peermem", None),
        ({"proc/cpuinfo": "flags\t\t: fpu vme hypervisor lahf_lm"}, "platform", "virtual_machine"),
        ({"proc/cpuinfo": "flags\t\t: fpu vme lahf_lm"}, "platform", "bare_metal"),
        ({f"{DMI}sys_vendor": "Amazon EC2", f"{DMI}product_name": "p5.48xlarge"}, "platform", "virtual_machine"),
        ({f"{DMI}sys_vendor": "Amazon EC2", f"{DMI}product_name": "g4dn.metal"}, "platform", None),
        ({"proc/cpuinfo": "CPU implementer\t: 0x41"}, "architecture", "aarch64"),
        ({"proc/cmdline": "ro quiet intel_iommu=on iommu=pt"}, "iommu_option", "passthrough"),
    ],
)
def test_what_the_files_say(tmp_path, files, name, value):
    write_files(tmp_path, files)
    assert read_system_files(Machine(tmp_path / "sys", [])).settings.get(("", name)) == value
