"""The platform, the kernel, the GPU driver and the jobs' locked memory, from /sys and /proc."""

import re
from pathlib import Path

from collector.sources.common.host_reading import HostReading
from collector.sources.hosts.machine import Machine
from collector.sources.hosts.sysfs import read_text
from collector.sources.hosts.system import outputs

_PEERMEM = (
    "module/nvidia_peermem",
    "module/nv_peer_mem",
    "kernel/mm/memory_peers/nv_mem",
    "kernel/mm/memory_peers/nv_mem_nc",
)
_PROCESS = re.compile(r"[0-9]+ \((.*)\) . ([0-9]+)", re.DOTALL)


def read_system_files(machine: Machine) -> HostReading:
    sysfs, proc = machine.sysfs, machine.sysfs.parent / "proc"
    reading = HostReading()
    for file in ("version", "cmdline", "cpuinfo", "driver/nvidia/version"):
        reading.settings |= (outputs.read_system(read_text(proc / file), file) or HostReading()).settings
    settings = {
        "kernel": read_text(proc / "sys/kernel/osrelease"),
        "gpu_driver": read_text(sysfs / "module/nvidia/version"),
        "gpu_model": _gpu_model(proc),
        "peermem": _peermem(machine),
        "memlock": _memlock(proc),
    }
    if (sysfs / "module/nvidia").is_dir():
        settings["has_gpu"] = "yes"
    if names := " ".join(read_text(sysfs / "class/dmi/id" / file) for file in ("sys_vendor", "product_name")).strip():
        if outputs.is_guest_dmi(names):
            settings["platform"] = "virtual_machine"
        elif ("", "architecture") in reading.settings:  # its processors have no flag that tells
            settings["platform"] = "bare_metal"
    reading.settings |= outputs.of_host(settings).settings
    return reading


def _gpu_model(proc: Path) -> str:
    first = min(proc.glob("driver/nvidia/gpus/*/information"), default=None)
    found = re.search(r"(?m)^Model:[ \t]+(\S.*)", read_text(first)) if first else None
    return found[1] if found else ""


def _peermem(machine: Machine) -> str:
    sysfs = machine.sysfs
    if any((sysfs / each).exists() for each in _PEERMEM):
        return "loaded"
    # In a saved tree, another module shows that the folder was saved whole.
    if not (sysfs / "module/nvidia").is_dir() or not (machine.tools or len(list(sysfs.glob("module/*"))) > 1):
        return ""
    has_no_use = (sysfs / "module/efa").exists() or (machine.tools and not any(nic.rdma_port for nic in machine.nics))
    return "not_needed" if has_no_use else "absent"


def _memlock(proc: Path) -> str:
    """That of running Slurm jobs, or else that of the daemon which will start the next. Any user may read them."""
    processes = {}
    for folder in proc.glob("[0-9]*"):
        if found := _PROCESS.match(read_text(f"{folder}/stat")):
            processes[folder.name] = found[1], found[2]
    steps = {pid for pid, (name, _) in processes.items() if name == "slurmstepd"}
    # The step that only holds an allocation runs `sleep`, under limits that are not the job's.
    jobs = [pid for pid, (name, parent) in processes.items() if parent in steps and name not in ("sleep", "slurmstepd")]
    daemons = [pid for pid, (name, _) in processes.items() if name in outputs.JOB_DAEMONS]
    limits = (outputs.locked_bytes(read_text(proc / pid / "limits")) for pid in jobs or daemons)
    highest = max((each for each in limits if each is not None), default=None)
    return "" if highest is None else outputs.memlock_text(highest)
