"""Which lines of the kernel's log are events, or state a setting. The first rule that matches decides.

A line that no rule matches is left out, such as `Link down`, which every boot writes.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from collector.model import log_events as kinds

LONGEST_MESSAGE = 1024  # the kernel's own limit
LONGEST_LINE = 8192  # with its time, or as a journal's JSON
_ADDRESS = r"(?P<address>[0-9a-f]{4,5}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])"
_REQUESTER = r"(?P<address>(?:[0-9a-f]{4,5}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])"
_GPU = r"\((?:PCI:)?(?P<address>[0-9a-fA-F]{4,8}:[0-9a-fA-F]{2}:[0-9a-fA-F]{2}(?:\.[0-7])?)\): "
_ADAPTER_DRIVERS = "mlx5_core|bnxt_en|efa"


class LogRule(NamedTuple):
    """The group `address` is a PCI address, and `code` tells events of one kind apart. Any other is a setting."""

    kind: str  # empty where the line is no event
    marker: str  # plain text that the line must hold, which spares most lines the pattern
    pattern: str  # from the start of the message
    settings: Mapping[str, str] = {}  # that the line implies


class Recognised(NamedTuple):
    kind: str
    address: str
    code: str
    settings: Mapping[str, str]  # of the adapter at `address`, or else of the host


def _adapter(driver: str, kind: str, text: str) -> LogRule:
    return LogRule(kind, f"{driver} ", rf"{driver} {_ADDRESS}\b.*?(?:{text})")


def _xid(kind: str, codes: str, rest: str = "") -> LogRule:
    return LogRule(kind, "Xid (", rf"NVRM: Xid {_GPU}(?P<code>{codes})\b{rest}")


def _sxid(kind: str, codes: str, severity: str) -> LogRule:
    """Lines that go on with `Severity` or `Data` belong to the error before them."""
    return LogRule(kind, "Xid (", rf"(?:nvidia-nvswitch\d+: )?SXid {_GPU}(?P<code>{codes}), (?:{severity})")


def _aer(kind: str, severity: str) -> LogRule:
    """Where an adapter's own driver reports it, the line also shows that there is an adapter at that address."""
    reporter = rf"(?:(?:{_ADAPTER_DRIVERS})(?= (?P<pci_address>[0-9a-f:.]{{12,13}}):)|[\w-]+) {_ADDRESS}"
    return LogRule(kind, "PCIe Bus Error", rf"{reporter}: (?:AER: )?PCIe Bus Error: severity={severity}")


def _states(marker: str, pattern: str, **settings: str) -> LogRule:
    return LogRule("", marker, pattern, settings)


def _iommu_option(options: str, mode: str) -> LogRule:
    return _states("ommand line: ", rf"(?:Kernel c|C)ommand line:.* (?:{options})(?![^\s,])", iommu_option=mode)


def _gpu_driver(words: str, kind: str) -> LogRule:
    pattern = rf"NVRM: loading NVIDIA UNIX {words} +(?P<gpu_driver>\d{{3}}\.[\d.]{{1,12}})"
    return LogRule(kinds.GPU_DRIVER_LOADED, "NVRM: loading", pattern, {"gpu_driver_kind": kind, "has_gpu": "yes"})


_MLX5, _BNXT, _EFA = "mlx5_core", "bnxt_en", "efa"

RULES = (
    # Linux's mlx5/core: health.c, cmd.c, events.c and main.c. Heat is reported as a health issue too.
    _adapter(_MLX5, kinds.ADAPTER_HOT, r"High temperature on sensors|Health issue observed, High temp"),
    _adapter(_MLX5, kinds.ADAPTER_HOT, r"synd 0x10: High temp"),
    _adapter(_MLX5, kinds.FIRMWARE_FATAL, r"Health issue observed, [^,]{0,80}, severity\([0-3]\)"),
    _adapter(_MLX5, kinds.FIRMWARE_FATAL, r"device's health compromised|Fatal error \d+ detected"),
    _adapter(_MLX5, kinds.FIRMWARE_FATAL, r"timeout\. Will cause a leak of a command resource|health recovery failed"),
    _adapter(_MLX5, kinds.FIRMWARE_FATAL, r"Firmware over \d+ MS in (?:pre-)?initializing state"),
    _adapter(_MLX5, kinds.ADAPTER_UNREACHABLE, r"PCI slot is unavailable"),
    _adapter(_MLX5, kinds.PROBE_FAILED, r"mlx5_(?:init_one|load_one|pci_init) failed with error code"),
    _adapter(_MLX5, kinds.ADAPTER_STARTED, r"health recovery succeeded|firmware version: (?P<firmware>[\d.]{1,32})"),
    _adapter(_MLX5, kinds.MODULE_HOT, r"Cable error, High Temperature"),
    _adapter(_MLX5, kinds.MODULE_UNPOWERED, r"Cable error, (?:[Pp]ower budget exceeded|.{0,80}powered down)"),
    _adapter(_MLX5, kinds.MODULE_REFUSED, r"Cable error, "),
    _adapter(_MLX5, kinds.PORT_READY, r"module \d+, Cable plugged|: Link up"),
    _adapter(_MLX5, kinds.SLOT_POWER_LOW, r"Detected insufficient power on the PCIe slot"),
    # Broadcom's bnxt.c, bnxt_hwmon.c and bnxt_re's qplib_rcfw.c.
    _adapter(_BNXT, kinds.FIRMWARE_FATAL, r"FW STALL Detected|Detected firmware fatal condition"),
    _adapter(_BNXT, kinds.ADAPTER_STARTED, r"found at mem [0-9a-f]+, node addr"),
    # Amazon's efa_com.c and efa_main.c.
    _adapter(_EFA, kinds.FIRMWARE_FATAL, r"The device didn't send any completion for admin cmd"),
    _adapter(_EFA, kinds.FIRMWARE_FATAL, r"Wait for completion \(polling\) timeout"),
    _adapter(_EFA, kinds.ADAPTER_STARTED, r"IB device registered"),
    # The driver core, before and since Linux 6.9.
    LogRule(kinds.PROBE_FAILED, " failed with error ", rf"(?:{_ADAPTER_DRIVERS}): probe of {_ADDRESS} failed"),
    LogRule(kinds.PROBE_FAILED, " failed with error ", rf"(?:{_ADAPTER_DRIVERS}) {_ADDRESS}: probe with driver "),
    LogRule("", ": renamed from ", rf"(?:{_ADAPTER_DRIVERS}) {_ADDRESS} (?P<netdev>\w[\w.-]{{0,14}}): renamed from "),
    # pci.c and pcie/aer.c. A guest that cannot see its link writes 0.000 Gb/s, which says nothing.
    *(
        _adapter(driver, kind, rf": [1-9]\d{{0,4}}\.\d+ Gb/s available PCIe bandwidth{start}(?P<pcie_at_boot>{link})")
        for driver in (_MLX5, _BNXT)
        for kind, start, link in (
            (kinds.PCIE_LIMITED, ", ", r"limited by [^)]{0,116}\)?"),
            (kinds.PCIE_BANDWIDTH, r" \(", "[^)]{0,40}"),
        )
    ),
    _aer(kinds.PCIE_CORRECTED, "Correct"),
    _aer(kinds.PCIE_UNCORRECTABLE, r"Uncorrect\w+ \((?P<code>Fatal|Non-Fatal)"),
    LogRule(kinds.IOMMU_FAULT, "Request device [", rf"DMAR: \[DMA [^\]]{{1,40}}\] Request device \[{_REQUESTER}\]"),
    LogRule(kinds.IOMMU_FAULT, "IO_PAGE_FAULT", rf"[\w-]+ {_ADDRESS}: (?:AMD-Vi: )?Event logged \[IO_PAGE_FAULT"),
    LogRule(kinds.IOMMU_FAULT, "IO_PAGE_FAULT", rf"AMD-Vi: Event logged \[IO_PAGE_FAULT device={_REQUESTER}"),
    # NVIDIA's catalogues of Xid and SXid errors.
    _xid(kinds.XID_NVLINK_NONFATAL, "14[4-9]|150", r".*?\bNon-?[Ff]atal\b"),
    _xid(kinds.XID_NVLINK, "74|14[4-9]|150|155"),
    _xid(kinds.XID_GPU, "48|62|64|79|94|95|119|120|140"),
    _xid(kinds.XID_APPLICATION, "13|31|43|137"),
    _xid(kinds.XID_CONSEQUENCE, "45|154"),
    _xid(kinds.XID_OTHER, r"\d{1,6}"),
    _sxid(kinds.SXID_HARMLESS, "22013", "Fatal|Non-?fatal"),
    _sxid(kinds.SXID_FATAL, r"\d{1,6}", "Fatal"),
    _sxid(kinds.SXID_NONFATAL, r"\d{1,6}", "Non-?fatal"),
    # The host.
    LogRule(kinds.OUT_OF_MEMORY, "ut of memory", r"(?:Memory cgroup o|O)ut of memory[^:]{0,40}: Kill(?:ed)? process"),
    LogRule(kinds.BOOTED, "Linux version ", r"Linux version (?P<kernel>\d[\w.+~-]{0,80})"),
    # What a boot says of the platform, the IOMMU and the GPU driver.
    _states("Hypervisor detected", "Hypervisor detected: ", platform="virtual_machine"),
    _states("Booting ", "Booting paravirtualized kernel on bare hardware", platform="bare_metal"),
    _states("Booting ", "Booting paravirtualized kernel on ", platform="virtual_machine"),
    _states("Booting ", "Booting Linux on physical CPU 0x", architecture="aarch64"),
    _states("arm-smmu", "arm-smmu", architecture="aarch64"),
    _iommu_option("(?:intel_|amd_)?iommu=off", "off"),
    _iommu_option(r"iommu=pt|iommu\.passthrough=(?:1|on)", "passthrough"),
    _iommu_option(r"(?:intel_|amd_)?iommu=(?:on|nopt)|iommu\.passthrough=(?:0|off)", "translated"),
    _states("ommand line: ", "(?:Kernel c|C)ommand line: ", iommu_option="default"),
    _states("Default domain type", "iommu: Default domain type: Passthrough", iommu_default="passthrough"),
    _states("Default domain type", "iommu: Default domain type: Translated", iommu_default="translated"),
    _states("DMAR: I", r"DMAR: (?:IOMMU enabled|Intel\(R\) Virtualization Technology)", iommu_enabled="yes"),
    _states("AMD-Vi: ", r"(?:pci \S{1,20} )?AMD-Vi: (?:Found IOMMU|IOMMU performance)", iommu_enabled="yes"),
    _gpu_driver(r"Open Kernel Module for \w{1,10}", "open"),
    _gpu_driver(r"\w{1,10} Kernel Module", "proprietary"),
)
# Any monitor can cause a flood of this harmless line, so it is passed over before the rules are tried.
_REFUSED_REGISTER = "ACCESS_REG(0x805) op_mod(0x1) failed"
MARKERS = tuple(dict.fromkeys(rule.marker for rule in RULES))
_BY_MARKER = [(each, [(re.compile(rule.pattern), rule) for rule in RULES if rule.marker == each]) for each in MARKERS]


def marked_lines(block: str, headings: Iterable[str] = (), with_first: bool = False) -> Iterator[str]:
    """In order, the lines that a rule may match, and each line with one of the `headings` with the line after it."""
    starts = {0} if with_first else set()
    for marker in (*MARKERS, *headings):
        at, is_heading = block.find(marker), marker not in MARKERS
        while at >= 0:
            following = block.find("\n", at) + 1 or len(block)
            if block.find(_REFUSED_REGISTER, at, following) < 0:
                starts.add(block.rfind("\n", 0, at) + 1)
            if is_heading:
                starts.add(following)
            at = block.find(marker, following)
    for start in sorted(starts):
        end = block.find("\n", start, start + LONGEST_LINE)
        yield block[start : end if end >= 0 else start + LONGEST_LINE]


def recognise(message: str) -> Recognised | None:
    """`message` is the kernel's own text, without its time."""
    return _recognise(message[:LONGEST_MESSAGE])


@lru_cache(maxsize=256)  # a flood repeats its lines
def _recognise(message: str) -> Recognised | None:
    for marker, rules in _BY_MARKER:
        for pattern, rule in rules if marker in message else ():
            if found := pattern.match(message):
                named = {name: text for name, text in found.groupdict().items() if text}
                address, code = _whole_address(named.pop("address", "")), named.pop("code", "")
                return Recognised(rule.kind, address, code, {**rule.settings, **named})
    return None


def _whole_address(address: str) -> str:
    """NVIDIA's driver leaves out the function, and an IOMMU's the domain."""
    domain, function = "0000:" * (address.count(":") == 1), ".0" * ("." not in address)
    return address and domain + address.lower() + function
