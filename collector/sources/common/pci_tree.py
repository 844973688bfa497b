"""One model of a host's PCI functions, and the settings that follow from it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from collector.model.pcie import ACS_REDIRECTS, AT_LEAST, PcieLink
from collector.model.samples import MAX_NAME_LENGTH
from collector.sources.common.host_reading import HostReading

DEEPEST = 16  # bridges above a function; it also ends a loop in damaged input
# The ACS bits that Data Direct needs, as (mask, value), from rdma-core's rdma_topo.
_TO_DMA_FUNCTION, _TO_GPU, _AT_ROOT = (0x1D, 0x19), (0x1D, 0x15), (0x1D, 0x1C)


class PciKind(Enum):
    BRIDGE = auto()
    ADAPTER = auto()
    GPU = auto()
    DATA_DIRECT = auto()  # the function by which a ConnectX-8 reaches its GPU on Grace


@dataclass(slots=True, eq=False)
class PciFunction:
    address: str
    kind: PciKind
    parent: "PciFunction | None" = None
    link: PcieLink | None = None
    capability: PcieLink | None = None
    is_capability_a_floor: bool = False
    faces_down: bool = False  # a root port or a switch's downstream port: its link is the one below it
    acs: int | None = None  # the control register; 0 where it has none, and None where it was not read
    is_passed_through: bool = False

    def bridges(self) -> list["PciFunction"]:
        """From the nearest to the root."""
        found: list[PciFunction] = []
        above = self.parent
        while above and len(found) < DEEPEST:
            found.append(above)
            above = above.parent
        return found


class _Hop(NamedTuple):
    link: PcieLink
    lower: PciFunction
    upper: PciFunction | None

    @property
    def best(self) -> PcieLink | None:
        """What the link should reach, where both ends are known."""
        ends = self.lower.capability, self.upper and self.upper.capability
        return ends[0].shared_with(ends[1]) if ends[0] and ends[1] else None

    @property
    def is_short(self) -> bool:
        best = self.best
        return best is not None and self.link.gbps < best.gbps


@dataclass(slots=True)
class PciTree:
    adapters: list[tuple[str, PciFunction]] = field(default_factory=list)  # with a name of the port
    gpus: list[PciFunction] = field(default_factory=list)
    dma_functions: list[PciFunction] = field(default_factory=list)

    def describe(self) -> HostReading:
        reading = HostReading()
        gpu_paths = [gpu.bridges() for gpu in self.gpus]
        wanted: dict[PciFunction, tuple[int, int]] = {}
        for port, adapter in self.adapters:
            bridges = adapter.bridges()
            fork, between = _way_to_gpus(bridges, gpu_paths)
            wanted |= dict.fromkeys(between, (ACS_REDIRECTS, 0))
            reading.settings |= {(port, name): text for name, text in _link_settings(adapter, bridges, fork).items()}
        host = self._acs_settings(wanted, gpu_paths)
        if self.gpus:
            host["has_gpu"] = "yes"
        if any(each.is_passed_through for each in (*self.gpus, *(adapter for _, adapter in self.adapters))):
            host["hosts_guests"] = "yes"
        reading.settings |= {("", name): text for name, text in host.items()}
        return reading

    def _acs_settings(
        self, wanted: dict[PciFunction, tuple[int, int]], gpu_paths: list[list[PciFunction]]
    ) -> dict[str, str]:
        if self.dma_functions:
            wanted = dict(pair for each in self.dma_functions for pair in _data_direct_bits(each.bridges(), gpu_paths))
        wrong = [each for each, (mask, bits) in wanted.items() if each.acs is not None and each.acs & mask != bits]
        if wrong:
            state = "unfit_for_data_direct" if self.dma_functions else "redirecting"
            return {"acs": state, "acs_bridges": _listed(sorted(each.address for each in wrong))}
        is_placed = all(gpu_paths) and all(adapter.parent for _, adapter in self.adapters)
        if gpu_paths and self.adapters and is_placed and all(each.acs is not None for each in wanted):
            return {"acs": "direct"}
        return {}


def _way_to_gpus(
    bridges: list[PciFunction], gpu_paths: list[list[PciFunction]]
) -> tuple[PciFunction | None, list[PciFunction]]:
    """The switch at which an adapter's traffic turns towards its nearest GPUs, and the ports that it passes."""
    for depth, fork in enumerate(bridges):
        if not fork.faces_down and (paths := [path[: path.index(fork)] for path in gpu_paths if fork in path]):
            return fork, [each for path in (bridges[:depth], *paths) for each in path if each.faces_down]
    return None, []


def _data_direct_bits(
    bridges: list[PciFunction], gpu_paths: list[list[PciFunction]]
) -> Iterator[tuple[PciFunction, tuple[int, int]]]:
    if fork := _way_to_gpus(bridges, gpu_paths)[0]:
        for path, bits in ((bridges, _TO_DMA_FUNCTION), *((path, _TO_GPU) for path in gpu_paths)):
            yield from ((each, bits) for each in path if each.parent is fork)
        if bridges[-1] is not fork:
            yield bridges[-1], _AT_ROOT


def _link_settings(adapter: PciFunction, bridges: list[PciFunction], fork: PciFunction | None) -> dict[str, str]:
    settings = {"pci_address": adapter.address, "pcie_bridges": _listed([each.address for each in bridges])}
    hops = []
    is_above_fork = False
    for lower in (adapter, *bridges):
        is_above_fork |= lower is fork
        upper = lower.parent if lower.parent and lower.parent.faces_down else None
        if not lower.faces_down and (link := lower.link or (upper and upper.link)):
            hop = _Hop(link, lower, upper)
            # Traffic with the GPU turns at the fork, so what lies beyond may be built narrower than the adapter.
            if hop.is_short or not is_above_fork:
                hops.append(hop)
    if hops and adapter.link:
        narrowest = min(hops, key=lambda hop: (hop.link.gbps, not hop.is_short))
        settings |= {
            "pcie_link": str(narrowest.link),
            "pcie_link_at": (narrowest.upper or narrowest.lower).address,
            "pcie_link_best": str(narrowest.best or ""),
            "pcie_capability": AT_LEAST * adapter.is_capability_a_floor + str(adapter.capability or ""),
        }
    return {name: text for name, text in settings.items() if text}


def _listed(addresses: Sequence[str]) -> str:
    """As many as a setting holds, and an ellipsis for the rest. The first domain is left out, as lspci leaves it."""
    text = " ".join(each.removeprefix("0000:") for each in addresses)
    return text if len(text) <= MAX_NAME_LENGTH else text[: MAX_NAME_LENGTH - 3].rpartition(" ")[0] + " ..."
