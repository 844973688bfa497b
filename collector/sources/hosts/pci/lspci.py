"""The output of lspci, whole or in part.

A server's -vvv output is a megabyte, and few of its functions matter. So one pass finds the headings, and only the
adapters, the GPUs and the bridges above them are read further.
"""

import re
from functools import lru_cache
from typing import NamedTuple

from collector.model.pcie import ACS_BITS, ACS_REDIRECTS, PcieLink, pcie_link
from collector.sources.common.host_reading import UNNAMED_PORT, HostReading
from collector.sources.common.pci_tree import DEEPEST, PciFunction, PciKind, PciTree

# With -PP the address is the last of a path.
_ADDRESS = r"(?:([0-9a-f]{4,5}):)?(?:[0-9a-f:.]{4,7}/){0,16}([0-9a-f]{2}:[01][0-9a-f]\.[0-7])"
_HEADING = re.compile(rf"\n(?=[0-9a-f]){_ADDRESS}(?::?$|:? ([^\n]{{0,300}}))", re.MULTILINE)
_INDENTED_HEADING = re.compile(rf"\n[ \t>]{{1,16}}{_ADDRESS} ([^\n]{{0,300}})")
_SECONDARY_BUS = re.compile(r"Bus: primary=[0-9a-f]{2}, secondary=([0-9a-f]{2})")
_CLASS = re.compile(r"(?:[A-Z3][\w /+().-]{2,50}(?: \[[0-9a-f]{4}\])?|[0-9a-f]{4}): \S")
# What follows the address, in words or with -n in numbers. The first match gives the kind.
_KINDS: tuple[tuple[PciKind | None, str], ...] = (
    (PciKind.BRIDGE, r"PCI bridge|0604: "),
    (PciKind.DATA_DIRECT, r".*(15b3:2100|Mellanox.*(Device 2100|DMA [Cc]ontroller|Data Direct))"),
    (PciKind.GPU, r"(3D c|VGA c|030[02]: ).*(NVIDIA|10de:)|(Display c|Processing a|0380: |1200: ).*(AMD|1002:)"),
    (PciKind.ADAPTER, r"Infini[bB]and controller|Fabric controller|020[78]: "),
    (
        PciKind.ADAPTER,
        r"(Ethernet c|Network c|02[08]0: ).*"
        r"(Mellanox|15b3:|BCM57[4-6]\d\d|14e4:17[56]|E8[13]0|Elastic Fabric|1d0f:efa|Pensando|1dd8:|Chelsio)",
    ),
)
_KIND = re.compile("|".join(f"(?P<k{at}>{pattern})" for at, (_, pattern) in enumerate(_KINDS)))
_VIRTUAL_FUNCTION = re.compile(r"Virtual Function|\bVF\b|15b3:101[468ace]")
_EMULATED = re.compile(r"QEMU|Red Hat, Inc|VMware|Hyper-V|XenSource|440FX|440BX|Google, Inc|\b(1b36|1af4|15ad):")
_WANTED_LINE = re.compile(
    r"\n\t\t?(?:Lnk(?:Cap|Sta):|ACSCtl:|Bus:|Kernel driver|Control: I/O|Capabilities: (?:\[100|<|\[..\] Express))[^\n]*"
)
_LONGEST_SECTION = 1 << 14
_GRACE_ROOT = re.compile(r"NVIDIA.*Device 22b[1289]|10de:22b[1289]|NVIDIA.*Grace")


class _FunctionText(NamedTuple):
    address: str
    title: str
    start: int
    end: int


class _LspciOutput:
    def __init__(self, text: str) -> None:
        self.text = text = "\n" + text
        found = list(_HEADING.finditer(text)) or list(_INDENTED_HEADING.finditer(text))
        # A shell loop prints an address alone. Other tools' lines may begin with one too.
        found = [each for each in found if not each[3] or _CLASS.match(each[3])]
        ends = [each.start() for each in found[1:]] + [len(text)] * bool(found)
        self.sections = [
            _FunctionText(f"{each[1] or '0000'}:{each[2]}", each[3] or "", each.end(), end)
            for each, end in zip(found, ends, strict=True)
        ]
        self.kinds = {title: _kind(title) for title in {each.title for each in self.sections}}
        self._by_bus: dict[str, _FunctionText] = {}
        for each in self.of_kind(PciKind.BRIDGE):
            if bus := _SECONDARY_BUS.search(text, each.start, each.end):
                self._by_bus[f"{each.address[:-8]}:{bus[1]}"] = each
        self._read: dict[_FunctionText, PciFunction] = {}

    def of_kind(self, kind: PciKind) -> list[_FunctionText]:
        """Of a function that is listed twice, the fuller listing, or else the later."""
        found = (each for each in self.sections if self.kinds[each.title] is kind)
        return list({each.address: each for each in sorted(found, key=self._has_link)}.values())

    def function(self, section: _FunctionText, kind: PciKind, depth: int = 0) -> PciFunction:
        if section in self._read:
            return self._read[section]
        function = self._read[section] = PciFunction(section.address, kind)
        if (above := self._by_bus.get(section.address[:-5])) and depth < DEEPEST:
            function.parent = self.function(above, PciKind.BRIDGE, depth + 1)
        status = self.line(section, "LnkSta:")
        function.link, function.capability = pcie_link(status), pcie_link(self.line(section, "LnkCap:"))
        if function.link and not function.capability and kind is PciKind.ADAPTER and "(" in status:
            function.capability, function.is_capability_a_floor = _implied_capability(function.link, status), True
        if kind is not PciKind.BRIDGE:
            function.is_passed_through = "vfio" in self.line(section, "Kernel driver in use:")
            return function
        # Where grep has cut the port's type, it follows from the place: the two kinds alternate from the root down.
        port_type = self.line(section, "] Express ")
        is_below_a_port = function.parent is not None and function.parent.faces_down
        function.faces_down = "Upstream" not in port_type if port_type else not is_below_a_port
        if control := self.line(section, "ACSCtl:"):
            function.acs = _acs_register(control)
        elif self.line(section, "Capabilities: [1") and self.line(section, "Control: I/O"):
            function.acs = 0  # the listing is whole, and this bridge has no ACS
        return function

    def line(self, section: _FunctionText, label: str) -> str:
        """What follows the label."""
        at = self.text.find(label, section.start, section.end)
        return "" if at < 0 else self.text[at + len(label) : at + 200].partition("\n")[0]

    def _has_link(self, section: _FunctionText) -> bool:
        return bool(self.line(section, "LnkSta:"))


def read_lspci(text: str, command: str) -> HostReading | None:
    if re.search(r" -\w{0,8}d ?15b3:", command) and not _HEADING.search("\n" + text):
        text = _worst_link(text)
    listing = _LspciOutput(text)
    titles = "\n".join(listing.kinds)
    is_virtual = bool(_EMULATED.search(titles))
    # A virtual function has no link of its own.
    adapters = [each for each in listing.of_kind(PciKind.ADAPTER) if not _VIRTUAL_FUNCTION.search(each.title)]
    link_count = 0 if titles else text.count("LnkSta:")
    if link_count and not re.search(r"(?i)10de|nvidia", command):
        chosen = re.search(rf" -\w{{0,8}}s ?{_ADDRESS}", command)
        address = f"{chosen[1] or '0000'}:{chosen[2]}" if chosen else ""
        adapters = listing.sections or [_FunctionText(address, "", 0, len(listing.text))] * (link_count == 1)
    elif not (titles or link_count or "ACSCtl:" in text):
        return None
    tree = PciTree(
        [(each.address or UNNAMED_PORT, listing.function(each, PciKind.ADAPTER)) for each in adapters],
        [listing.function(each, PciKind.GPU) for each in listing.of_kind(PciKind.GPU)],
        [listing.function(each, PciKind.DATA_DIRECT) for each in listing.of_kind(PciKind.DATA_DIRECT)],
    )
    reading = tree.describe()
    reading.settings |= {
        (each.address, "product"): each.title.partition(": ")[2][:100] for each in adapters if each.title
    }
    if is_virtual:
        reading.settings["", "platform"] = "virtual_machine"
    if _GRACE_ROOT.search(titles):
        reading.settings["", "architecture"] = "aarch64"
    if ("", "acs") not in reading.settings and (controls := re.findall(r"ACSCtl:([^\n]{0,200})", text)):
        redirecting = sum(bool(_acs_register(each) & ACS_REDIRECTS) for each in controls)
        reading.settings["", "acs_redirecting"] = f"{redirecting} of {len(controls)}"
    if link_count and not adapters:
        reading.unread.append("lspci's LnkSta lines are not under their adapters' headings; keep those too")
    if any("access denied" in listing.line(each, "Capabilities:") for each in adapters):
        reading.unread.append("lspci was denied the PCIe links and ACS; run `sudo lspci -vv`")
    return reading


def _worst_link(text: str) -> str:
    """Of adapters whose headings grep has cut, the lines of the one that is furthest below its best."""

    def shortfall(lines: str) -> tuple[float, bool]:
        best, link = map(pcie_link, lines.partition("LnkSta:")[::2])
        return best.gbps / link.gbps if best and link else 1, "downgraded" in lines

    pairs = re.findall(r"(?:LnkCap:[^\n]{0,200}\n(?:[^\n]{0,200}\n){0,4}?[ \t]{0,32})?LnkSta:[^\n]{0,200}", text)
    return max(pairs, key=shortfall, default=text)


@lru_cache(maxsize=1024)
def _kind(title: str) -> PciKind | None:
    found = _KIND.match(title)
    return _KINDS[int(found.lastgroup[1:])][0] if found and found.lastgroup else None


def _acs_register(flags: str) -> int:
    return sum(1 << bit for bit, name in enumerate(ACS_BITS) if f"{name}+" in flags)


def _implied_capability(link: PcieLink, status: str) -> PcieLink:
    """lspci marks each half of the link that is below what the function can do."""
    is_slow, is_narrow = ("downgraded" in half for half in status.partition("Width")[::2])
    faster = 8 if link.speed == 5 else 2 * link.speed
    return PcieLink(faster if is_slow else link.speed, 2 * link.width if is_narrow else link.width)


def without_lspci_details(text: str) -> str:
    """Leaves out the lines that no reader wants, so that the other tools' readers need not search them."""
    if "\n\tCapabilities: [" not in text:
        return text
    sections = [_shortened(each) if len(each) < _LONGEST_SECTION else each for each in text.split("\n\n")]
    return "\n\n".join([each for each in sections if each is not None])


@lru_cache(maxsize=2048)  # like hosts print most functions alike
def _shortened(section: str) -> str | None:
    heading = _HEADING.match("\n" + section)
    if not (heading and heading[3]) or section.count("\n") != section.count("\n\t"):
        return section
    if heading[3].startswith(("System peripheral", "Performance counters")):  # a server's CPUs have hundreds
        return None
    return heading[0][1:] + "".join(_WANTED_LINE.findall(section) if _kind(heading[3]) else ())
