"""A PCIe link's speed and width, what it carries, and the bits of Access Control Services."""

import re
from functools import lru_cache
from typing import NamedTuple

# As lspci, sysfs and the kernel's log write it. "Unknown speed x255" is a link that cannot be seen.
_LINK = re.compile(r"(?<![\d.])(2\.5|5|8|16|32|64|128)(?:\.0)? ?GT/s[^x\n]{0,40}x(1|2|4|8|12|16|32)\b")
AT_LEAST = "at least "  # before a capability that is known only to be more than the link has

ACS_BITS = ("SrcValid", "TransBlk", "ReqRedir", "CmpltRedir", "UpstreamFwd", "EgressCtrl", "DirectTrans")
ACS_REDIRECTS = 0x2C  # requests, completions and egress control, as in Linux's p2pdma.c


class PcieLink(NamedTuple):
    speed: float  # GT/s
    width: int

    def __str__(self) -> str:
        return f"{self.speed:g} GT/s x{self.width}"

    @property
    def gbps(self) -> float:
        """After the line code, as the kernel reckons it."""
        return self.speed * self.width * (0.8 if self.speed < 8 else 128 / 130 if self.speed < 64 else 1)

    def shared_with(self, other: "PcieLink") -> "PcieLink":
        """The best that two ends can agree on."""
        return PcieLink(min(self.speed, other.speed), min(self.width, other.width))


@lru_cache(maxsize=1024)
def pcie_link(text: str) -> PcieLink | None:
    found = _LINK.search(text)
    return PcieLink(float(found[1]), int(found[2])) if found else None


def card_of(address: str) -> str:
    """The functions of one card differ only after the dot."""
    return address.rpartition(".")[0]
