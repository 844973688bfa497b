"""What the GPUs send to each other in one training step."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from collector.model.arrays import Ints
from collector.model.errors import InputError
from sim_agents.fabrics import Fabric

COMPUTE_S = 0.55  # of a step; communication does not overlap it
CHECKPOINT_EVERY_S, CHECKPOINT_FOR_S = 300.0, 20.0
_GIGABITS_PER_GPU = 180.0


class Phase(NamedTuple):
    """Flows of one size that start together. GPUs are numbered from 0."""

    sources: Ints
    targets: Ints
    gigabits: float


class Stage(NamedTuple):
    """A time in which a job does something else than train at its usual pace. None of it is a fault."""

    at_s: float
    for_s: float
    every_s: float = math.inf
    pace: float = 1.0
    writes: bool = False  # a checkpoint
    has_tenant: bool = False  # another job runs on the first half of the hosts

    def holds(self, elapsed_s: float) -> bool:
        return elapsed_s >= self.at_s and (elapsed_s - self.at_s) % self.every_s < self.for_s


_STANDSTILL = 0.002
# Jobs of AllReduce whose traffic changes by design.
COURSES = {
    "training": (
        Stage(0, 150, pace=_STANDSTILL),  # it starts
        Stage(600, 90, 600, pace=_STANDSTILL, writes=True),
        Stage(780, 330, 1200, pace=0.3),  # it evaluates
    ),
    "phased": (Stage(600, math.inf, pace=0.7),),
    "shared": (Stage(0, 600, has_tenant=True),),
}


@dataclass(frozen=True, slots=True)
class Workload:
    name: str = "allreduce"
    routing: Literal["ecmp", "spray"] = "ecmp"
    expert_gpus: int | None = None  # GPUs that exchange tokens; by default 64, or one NVL72 rack

    def __post_init__(self) -> None:
        if self.name not in (names := [*WORKLOADS, *COURSES]):
            raise InputError(f"there is no workload called {self.name!r}; choose from {', '.join(names)}")

    def phases(self, fabric: Fabric) -> list[Phase]:
        return WORKLOADS.get(self.name, _allreduce)(fabric, self)

    def stage(self, elapsed_s: float) -> Stage:
        """The first of the job's course that holds then."""
        holding = (each for each in COURSES.get(self.name, ()) if each.holds(elapsed_s))
        return next(holding, Stage(0, math.inf, writes=self.writes_checkpoint(elapsed_s)))

    def writes_checkpoint(self, elapsed_s: float) -> bool:
        return self.name == "checkpoint" and elapsed_s % CHECKPOINT_EVERY_S >= CHECKPOINT_EVERY_S - CHECKPOINT_FOR_S


def checkpoint_flows(fabric: Fabric) -> tuple[Ints, Ints]:
    """Three quarters of the hosts write to the last quarter, which stands in for storage."""
    storage = len(fabric.nics) // 4
    writers = np.arange(len(fabric.nics) - storage)
    return writers, len(writers) + writers % storage


def tenant_flows(fabric: Fabric) -> tuple[Ints, Ints]:
    """A ring among the first half of the GPUs."""
    gpus = np.arange(len(fabric.nics) // 2)
    return gpus, (gpus + fabric.scale_up_gpus) % len(gpus)


def _shift(fabric: Fabric, domains: int, gigabits: float) -> Phase:
    """Each GPU sends to the GPU in the same position, some scale-up domains further on."""
    gpus = np.arange(len(fabric.nics))
    return Phase(gpus, (gpus + domains * fabric.scale_up_gpus) % len(gpus), gigabits)


def _local_ring(fabric: Fabric, gigabits: float) -> Phase:
    gpus, size = np.arange(len(fabric.nics)), fabric.scale_up_gpus
    return Phase(gpus, gpus - gpus % size + (gpus + 1) % size, gigabits)


def _allreduce(fabric: Fabric, _: Workload) -> list[Phase]:
    return [_local_ring(fabric, 4 * _GIGABITS_PER_GPU), _shift(fabric, 1, _GIGABITS_PER_GPU)]


def _allgather(fabric: Fabric, _: Workload) -> list[Phase]:
    """ReduceScatter by recursive halving, then AllGather back: twice as far, half as much."""
    rounds = range((len(fabric.nics) // fabric.scale_up_gpus - 1).bit_length())
    shifts = [_shift(fabric, way * 2**k, _GIGABITS_PER_GPU / 2 ** (k + 2)) for way in (1, -1) for k in rounds]
    return [_local_ring(fabric, 4 * _GIGABITS_PER_GPU), *shifts]


def _moe(fabric: Fabric, workload: Workload) -> list[Phase]:
    """All-to-all within each group of experts, then a small AllReduce of the shared weights."""
    count = len(fabric.nics)
    size = min(count, workload.expert_gpus or max(64, fabric.scale_up_gpus))
    sources = np.repeat(np.arange(count), size)
    targets = sources - sources % size + np.tile(np.arange(size), count)
    wanted = (targets != sources) & (targets < count)
    return [Phase(sources[wanted], targets[wanted], _GIGABITS_PER_GPU / size), _shift(fabric, 1, _GIGABITS_PER_GPU / 8)]


WORKLOADS: dict[str, Callable[[Fabric, Workload], list[Phase]]] = {
    "allreduce": _allreduce,
    "allgather": _allgather,
    "moe": _moe,
    "checkpoint": _allreduce,
}
