"""How many switches and links a fat-tree or a rail-optimized fabric needs."""

from dataclasses import dataclass
from math import ceil

from collector.model.errors import InputError

RAILS = 8  # GPUs in a host, each with its own NIC
WATTS_PER_LINK = 12.0
MAX_GPUS, MAX_RADIX = 10_000_000, 2048


@dataclass(frozen=True, slots=True)
class Plan:
    leaves: int
    spines: int
    cores: int
    links: int
    oversubscription: float  # host ports per uplink, on the fullest leaf

    @property
    def switches(self) -> int:
        return self.leaves + self.spines + self.cores

    @property
    def optics_kw(self) -> float:
        return self.links * WATTS_PER_LINK / 1000


def plan_fabric(design: str, gpus: int, radix: int = 64, uplinks: int | None = None, spines: int | None = None) -> Plan:
    """Two tiers where a spine can reach every leaf; else three, unless `spines` asks for two."""
    if not 1 <= gpus <= MAX_GPUS:
        raise InputError(f"the number of GPUs must be from 1 to {MAX_GPUS:,}, not {gpus}")
    if not 2 <= radix <= MAX_RADIX:
        raise InputError(f"the radix must be from 2 to {MAX_RADIX}, not {radix}")
    uplinks = radix // 2 if uplinks is None else uplinks
    if not 1 <= uplinks < radix:
        raise InputError(f"a leaf of radix {radix} can have 1 to {radix - 1} uplinks beside its hosts, not {uplinks}")
    rails = RAILS if design == "rail" else 1
    if gpus % rails:
        raise InputError(f"a rail design has hosts of {RAILS} GPUs, and {gpus} is not a multiple of {RAILS}")
    leaves = rails * ceil(gpus / rails / (radix - uplinks))
    oversubscription = ceil(gpus / leaves) / uplinks
    if spines is None and leaves > radix:
        return _three_tiers(gpus, radix, uplinks, leaves, oversubscription)
    if spines is None:
        spines = next(n for n in range(1, uplinks + 1) if uplinks % n == 0 and leaves * uplinks <= n * radix)
    _check_spines(radix, uplinks, leaves, spines)
    return Plan(leaves, spines, 0, gpus + leaves * uplinks, oversubscription)


def _check_spines(radix: int, uplinks: int, leaves: int, spines: int) -> None:
    if spines < 1:
        raise InputError(f"there must be at least one spine, not {spines}")
    if spines > uplinks:
        raise InputError(f"a leaf with {uplinks} uplinks cannot reach {spines} spines")
    if leaves * uplinks > spines * radix:
        raise InputError(
            f"{leaves} leaves with {uplinks} uplinks each need {leaves * uplinks} spine ports, "
            f"but {spines} spines of radix {radix} have {spines * radix}"
        )


def _three_tiers(gpus: int, radix: int, uplinks: int, leaves: int, oversubscription: float) -> Plan:
    """A pod has half a radix of leaves and one spine per uplink. Above the leaves nothing is oversubscribed."""
    pods = ceil(leaves / (radix // 2))
    if pods > radix:
        raise InputError(
            f"{gpus} GPUs need {pods} pods, but a core switch of radix {radix} reaches {radix}: "
            "three tiers are not enough"
        )
    between_tiers = leaves * uplinks
    cores = uplinks * ceil(leaves / radix)
    return Plan(leaves, pods * uplinks, cores, gpus + 2 * between_tiers, oversubscription)
