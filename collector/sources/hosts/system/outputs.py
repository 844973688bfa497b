"""What commands and the files of /proc say of the platform, the kernel, the GPU driver and locked memory."""

import re

from collector.sources.common.host_reading import HostReading
from collector.sources.logs.rules import recognise

_VERSION = r"([0-9]{3}\.[0-9]{1,3}(?:\.[0-9]{1,3})?)\b"
_KERNEL = r"[2-9]\.[0-9]{1,2}\.[0-9]{1,3}[\w.+~-]{0,80}"
_HYPERVISORS = (
    r"kvm|qemu|amazon|google|microsoft|vmware|xen|oracle|bochs|parallels|bhyve|powervm|zvm|hyperv|aws|vm-other"
)
# A pattern, a setting, and its value where that is not the pattern's group. The last match counts.
_SYSTEM_LINES = [
    (re.compile(pattern, re.MULTILINE), name, value)
    for pattern, name, value in (
        (rf"^Hypervisor vendor:|^ {{0,12}}Virtualization: (?:{_HYPERVISORS})\b", "platform", "virtual_machine"),
        (rf"^(?:Linux [\w.-]{{1,64}}| {{0,12}}Kernel: Linux) ({_KERNEL})", "kernel", ""),
        (
            r"^(?:Linux .{0,200}| {0,12}Architecture: {1,40})(?:aarch64|arm64)|^CPU implementer",
            "architecture",
            "aarch64",
        ),
    )
]
# The kernel's log repeats these, so its rules read them: each pattern, and what the log has before its group.
_AS_LOGGED = (
    (re.compile(r"(?m)^NVRM version: (.*)"), "NVRM: loading "),
    (re.compile(r"(?m)^((?:BOOT_IMAGE|root|initrd)=.*)"), "Command line: "),
)
_GUEST_DMI = re.compile(
    r"QEMU|KVM|VMware|Virtual Machine|VirtualBox|HVM domU|OpenStack|Google Compute Engine|Amazon EC2|Cloud Hypervisor"
)
_DMI_LINE = re.compile(r"\n\t(?:Manufacturer|Product Name): ([^\n]{1,200})")
_CPU_FLAGS = re.compile(r"[Ff]lags[ \t]{0,40}:[ \t]{1,40}fpu ([^\n]{0,4000})")
_MODULE = re.compile(r"(?m)^[ \t]{0,8}(\w{1,60}) +[0-9]{1,12} +[0-9]{1,6}\b")
_PEERMEM = re.compile(r"nvidia_peermem|nv_peer_mem")
_SEEKS_PEERMEM = re.compile(r"lsmod *\| *grep(?: -i)? ['\"]?(?:nvidia[_.])?peer(?:mem)?['\"]? *")
_LIMIT = r"(unlimited|infinity|[0-9]{1,20})"
# With the bytes in their unit.
_MEMLOCK_LINES = (
    (re.compile(rf"(?:Max locked memory|MEMLOCK +max locked-in-memory address space) +{_LIMIT} +{_LIMIT}"), 1),
    (re.compile(rf"LimitMEMLOCK={_LIMIT}"), 1),
    (re.compile(rf"max locked memory +\(kbytes, -l\) {_LIMIT}"), 1024),
)
_BARE_LIMIT = re.compile(rf"(?m)^ {{0,8}}(?:[0-9]{{1,5}}: )?{_LIMIT} {{0,8}}$")
JOB_DAEMONS = ("slurmd", "pbs_mom", "sbatchd")
_OF_A_JOB = re.compile(rf"\b(?:srun|mpirun|mpiexec|slurmstepd|{'|'.join(JOB_DAEMONS)})\b")
_NO_LIMIT = 10**15


def of_host(settings: dict[str, str]) -> HostReading:
    return HostReading(settings={("", name): text for name, text in settings.items() if text})


def read_system(text: str, command: str) -> HostReading | None:
    """uname, lscpu, hostnamectl and dmidecode, and /proc's cmdline, version, cpuinfo and driver/nvidia/version."""
    settings = {}
    if is_guest_dmi(" ".join(_DMI_LINE.findall(text) or [text[:200]] * ("dmidecode" in command))):
        settings["platform"] = "virtual_machine"
    elif flags := _CPU_FLAGS.search(text):
        # lscpu wraps its flags, so their first line alone does not show bare metal.
        is_guest = " hypervisor" in text[flags.start() : flags.start() + 4000]
        settings["platform"] = "virtual_machine" if is_guest else "bare_metal"
    if command.startswith("uname") and (release := re.match(rf"\s{{0,8}}({_KERNEL})", text)):
        settings["kernel"] = release[1]
    for pattern, name, value in _SYSTEM_LINES:
        if found := pattern.findall(text):
            settings[name] = value or found[-1]
    messages = [start + line for pattern, start in _AS_LOGGED for line in pattern.findall(text)[-1:]]
    for stated in filter(None, map(recognise, messages or [f"Command line: {text.strip()}"] * ("cmdline" in command))):
        settings |= stated.settings
    return of_host(settings) if settings or messages else None


def is_guest_dmi(names: str) -> bool:
    return bool(_GUEST_DMI.search(names)) and "metal" not in names


def read_detect_virt(text: str, command: str) -> HostReading | None:
    """It names a container in place of what lies below it, and that shows nothing."""
    is_asked = "detect-virt" in command or "virt-what" in command
    word = text.strip().partition("\n")[0] if is_asked else "" if command else text[:100].strip()
    if word == "none" and is_asked and not re.search(r" (?:-c|--container|-r|--chroot)", command):
        return of_host({"platform": "bare_metal"})
    return of_host({"platform": "virtual_machine"}) if re.fullmatch(_HYPERVISORS, word) else None


def read_modules(text: str, command: str) -> HostReading | None:
    """lsmod and /proc/modules, which grep may have cut. The GPU driver's own line lists every module that uses it."""
    if not text.strip():
        return of_host({"peermem": "absent"}) if _SEEKS_PEERMEM.fullmatch(command) else None
    modules = set(_MODULE.findall(text))
    is_whole = "Used by" in text or (bool(modules) and "|" not in command and command.startswith(("lsmod", "cat")))
    if not (is_whole or "nvidia" in modules or any(map(_PEERMEM.fullmatch, modules))):
        return HostReading() if modules and command.startswith("lsmod") else None
    if _PEERMEM.search(text):
        return of_host({"peermem": "loaded", "has_gpu": "yes"})
    if "nvidia" not in modules:
        return of_host({"hosts_guests": "yes"} if {"vfio_pci", "kvm"} <= modules else {})
    # EFA reaches GPUs in a way of its own.
    has_no_use = "efa" in modules or (is_whole and not modules & {"ib_core", "ib_uverbs", "mlx5_ib", "mlx5_core"})
    return of_host({"peermem": "not_needed" if has_no_use else "absent", "has_gpu": "yes"})


def read_modinfo(text: str, command: str) -> HostReading | None:
    if not re.search(r"(?m)/nvidia\.ko|^name: +nvidia$", text) and not re.search(
        r"modinfo .*\bnvidia(?![\w-])", command
    ):
        return None
    version = re.search(rf"(?m)^(?:version: +)?{_VERSION}", text)
    licence = re.search(r"(?m)^(?:license: +)?(NVIDIA|Dual MIT/GPL) *$", text)
    kind = "" if not licence else "proprietary" if licence[1] == "NVIDIA" else "open"
    return of_host({"gpu_driver": version[1] if version else "", "gpu_driver_kind": kind})


def read_memlock(text: str, command: str) -> HostReading | None:
    if (limit := locked_bytes(text, "ulimit" in command)) is None:
        return None
    if not _OF_A_JOB.search(command):
        unread = "a shell's limit of locked memory is not a job's; save `srun bash -c 'ulimit -l'`"
        return HostReading(settings={("", "shell_memlock"): memlock_text(limit)}, unread=[unread])
    return of_host({"memlock": memlock_text(limit)})


def locked_bytes(text: str, may_be_bare: bool = False) -> int | None:
    """The hard limit where there are two, since a launcher raises its jobs to that."""
    for pattern, unit in (*_MEMLOCK_LINES, *[(_BARE_LIMIT, 1024)] * may_be_bare):
        if limits := [found[found.lastindex or 0] for found in pattern.finditer(text)]:
            return min(int(each) * unit if each.isdecimal() else _NO_LIMIT for each in limits)
    return None


def memlock_text(limit: int) -> str:
    return "unlimited" if limit >= _NO_LIMIT else f"{limit // 1024} KiB"
