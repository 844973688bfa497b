"""The reference fabrics, built from a name such as `rail-512` or `fat-tree-1024-4to1`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from collector.model.catalogue import Domain, Role
from collector.model.errors import InputError
from collector.model.samples import Endpoint
from collector.topology.designs import RAILS
from collector.topology.graph import Device, Link, Topology

DEFAULT_FABRIC = "rail-512"
EXAMPLES = "small, rail-512, rail-512-8to1, fat-tree-512, three-tier-512, infiniband-512, two-site-512, nvl72-144"
NVL_GPUS, NVL_SWITCHES, NVL_TRAY = 72, 18, 4
_HOSTS_PER_RACK, _LEAVES_PER_POD = 4, 32
_TWO_TIER_SIZES = (128, 256, 512, 1024, 2048)  # the most that switches of 64 ports can join without a third
_SIZES = {"nvl72": (144, 288, 576), "two-site": _TWO_TIER_SIZES}
_NAME = re.compile(r"(rail|fat-tree|three-tier|infiniband|two-site|nvl72)-([0-9]{1,6})(?:-([1248])to1)?")


@dataclass(slots=True)
class Fabric:
    name: str
    topology: Topology = field(default_factory=Topology)
    nics: list[Endpoint] = field(default_factory=list)  # by GPU
    nvlinks: list[list[Endpoint]] = field(default_factory=list)  # by GPU; empty where they stay inside a host
    scale_up_gpus: int = RAILS  # consecutive GPUs that reach each other without a NIC
    infiniband: bool = False


def build_fabric(name: str) -> Fabric:
    name = name.strip().lower()
    builder = _Builder(Fabric(name))
    if name == "small":
        builder.fabric.scale_up_gpus = 4
        builder.spine_tier(builder.rail_leaves(builder.hosts(8, nics=4), 4, 8), uplinks=8, spines=2)
        return builder.fabric
    if not (parts := _NAME.fullmatch(name)):
        raise InputError(f"there is no fabric called {name!r}; examples: {EXAMPLES}")
    family, gpus, ratio = parts[1], int(parts[2]), int(parts[3] or 1)
    sizes = _SIZES.get(family, (*_TWO_TIER_SIZES, 4096, 8192, 16384))
    if gpus not in sizes:
        raise InputError(f"a {family} fabric has {', '.join(map(str, sizes))} GPUs, not {gpus}")
    builder.fabric.infiniband = family == "infiniband"
    if family == "nvl72":
        builder.nvl72(gpus // NVL_GPUS, ratio)
    elif family == "two-site":
        builder.two_sites(gpus, ratio)
    elif gpus not in _TWO_TIER_SIZES:
        builder.large(gpus, ratio, on_rails=family in ("rail", "infiniband"))
    elif family == "three-tier":
        builder.three_tiers(gpus, ratio)
    elif family == "fat-tree":
        builder.spine_tier(builder.leaves(builder.hosts(gpus // RAILS), 32), 32 // ratio)
    else:
        builder.rails(gpus, ratio)
    return builder.fabric


class _Builder:
    def __init__(self, fabric: Fabric) -> None:
        self.fabric = fabric
        self._speed_gbps = 400.0
        self._devices = fabric.topology.devices
        self._made = Counter[str]()
        self._cabled = Counter[str]()

    def hosts(self, count: int, nics: int = RAILS, per_rack: int = _HOSTS_PER_RACK) -> list[Endpoint]:
        """Returns their NICs, host by host."""
        made = []
        for _ in range(count):
            rack = f"rack{self._made['gpu'] // per_rack + 1:02}"
            host = self._device("gpu", Role.HOST, rack, digits=3)
            made += [Endpoint(host, f"mlx5_{nic}") for nic in range(nics)]
        self.fabric.nics += made
        return made

    def leaves(self, nics: Sequence[Endpoint], per_leaf: int, rail: int | None = None) -> list[str]:
        made = []
        for first in range(0, len(nics), per_leaf):
            # A rail's leaf serves many racks, so it stands in a network rack.
            rack = self._devices[nics[first].device].rack if rail is None else f"net{self._made['leaf'] // 4 + 1:02}"
            made.append(leaf := self._device("leaf", Role.LEAF, rack, rail))
            for nic in nics[first : first + per_leaf]:
                self._cable(nic, self._free_port(leaf), 3.0 if rail is None else 20.0)
        return made

    def rail_leaves(self, nics: Sequence[Endpoint], rails: int, per_leaf: int) -> list[str]:
        groups = [nics[first : first + rails * per_leaf] for first in range(0, len(nics), rails * per_leaf)]
        return [
            leaf
            for group in groups
            for rail in range(rails)
            for leaf in self.leaves(group[rail::rails], per_leaf, rail)
        ]

    def spine_tier(self, below: Sequence[str], uplinks: int, spines: int = 0, role: Role = Role.SPINE) -> list[str]:
        count = spines or max(2, len(below) * uplinks // 64)
        made = [self._device(role, role, f"{role}-rack{self._made[role] // 4 + 1}") for _ in range(count)]
        for switch in below:
            for uplink in range(uplinks):
                self._cable(self._free_port(switch), self._free_port(made[uplink * count // uplinks]), 50.0)
        return made

    def rails(self, gpus: int, ratio: int) -> list[str]:
        per_leaf = min(gpus // RAILS, 32 if ratio == 1 else 64)
        return self.spine_tier(self.rail_leaves(self.hosts(gpus // RAILS), RAILS, per_leaf), per_leaf // ratio)

    def three_tiers(self, gpus: int, ratio: int) -> None:
        """Pods of two leaves, so that groups of GPUs meet at each of the three tiers."""
        self._pods(self.leaves(self.hosts(gpus // RAILS), 16), 2, 16 // ratio, spines=2)

    def large(self, gpus: int, ratio: int, on_rails: bool) -> None:
        nics = self.hosts(gpus // RAILS)
        leaves = self.rail_leaves(nics, RAILS, 32) if on_rails else self.leaves(nics, 32)
        self._pods(leaves, _LEAVES_PER_POD, 32 // ratio, spines=32 // ratio)

    def _pods(self, leaves: Sequence[str], size: int, uplinks: int, spines: int) -> None:
        """The spines in the same position of each pod share their cores."""
        pods = [self.spine_tier(leaves[first : first + size], uplinks, spines) for first in range(0, len(leaves), size)]
        for plane in zip(*pods, strict=True):
            self.spine_tier(plane, size * uplinks // spines, role=Role.CORE)

    def two_sites(self, gpus: int, ratio: int) -> None:
        east, west = (self.spine_tier(self.rails(gpus // 2, ratio), 16, 2, Role.CORE) for _ in range(2))
        for one, other in zip(east, west, strict=True):
            for _ in range(16):
                self._cable(self._free_port(one), self._free_port(other), 80_000.0, Domain.SCALE_ACROSS)

    def nvl72(self, racks: int, ratio: int) -> None:
        """Every GPU has a 400 Gb/s NVLink to each of its rack's 18 NVSwitches, and an 800 Gb/s NIC."""
        self.fabric.scale_up_gpus = NVL_GPUS
        trays = NVL_GPUS // NVL_TRAY
        nics = self.hosts(racks * trays, NVL_TRAY, trays)
        for first in range(0, len(nics), NVL_GPUS):
            rack = self._devices[nics[first].device].rack
            switches = [self._device("nvswitch", Role.NVSWITCH, rack) for _ in range(NVL_SWITCHES)]
            for gpu, nic in enumerate(nics[first : first + NVL_GPUS]):
                ends = [Endpoint(nic.device, f"gpu{gpu % NVL_TRAY}/nvlink{link}") for link in range(NVL_SWITCHES)]
                self.fabric.nvlinks.append(ends)
                for end, switch in zip(ends, switches, strict=True):
                    self._cable(end, Endpoint(switch, f"nvlink{gpu}"), 2.0, Domain.SCALE_UP)
        self._speed_gbps = 800.0
        self.spine_tier(self.rail_leaves(nics, NVL_TRAY, 2 * trays), 36 // ratio, spines=racks)

    def _device(self, stem: str, role: Role, rack: str | None, rail: int | None = None, digits: int = 2) -> str:
        self._made[stem] += 1
        name = f"{stem}{self._made[stem]:0{digits}}"
        self._devices[name] = Device(name, role, rack, rail)
        return name

    def _free_port(self, switch: str) -> Endpoint:
        self._cabled[switch] += 1
        return Endpoint(switch, f"swp{self._cabled[switch]}")

    def _cable(self, a: Endpoint, b: Endpoint, length_m: float, domain: Domain = Domain.SCALE_OUT) -> None:
        self.fabric.topology.links.append(Link(a, b, self._speed_gbps, domain, length_m))
