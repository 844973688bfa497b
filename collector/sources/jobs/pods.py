"""Pods, and the workloads that own them, as jobs."""

from collections.abc import Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from typing import NamedTuple

from lightkube.models.core_v1 import PodSpec, PodStatus
from lightkube.models.meta_v1 import ObjectMeta
from lightkube.resources.core_v1 import Pod

from collector.model.errors import InputError
from collector.model.jobs import Job
from collector.sources.jobs.slurm import MOST_JOBS

_ON_EVERY_NODE = ("daemonset", "node")  # a static pod's owner is its node
# These own their pods through further objects, and name themselves in a label, so that no more need be read.
_KIND_BY_LABEL = {"jobset.sigs.k8s.io/jobset-name": "jobset", "leaderworkerset.sigs.k8s.io/name": "leaderworkerset"}


class _Owner(NamedTuple):
    namespace: str
    kind: str
    name: str
    uid: str = ""

    @property
    def id(self) -> str:
        return f"{self.namespace}/{self.kind}/{self.name}"


class _PodPlacement(NamedTuple):
    pod: _Owner
    node: str
    started_at: float
    ended_at: float | None


class Workloads:
    """Takes pods one at a time, and keeps only a few words of each."""

    def __init__(self, resources: Sequence[str]) -> None:
        self._resources, self._count = resources, 0
        self._placements: dict[_Owner, list[_PodPlacement]] = {}

    def add(self, pod: Pod) -> None:
        meta, spec, status = pod.metadata, pod.spec, pod.status
        if not (meta and spec and spec.nodeName and status and status.startTime and self._uses_fabric(spec)):
            return
        itself = _Owner(meta.namespace or "", "pod", meta.name or "", meta.uid or "")
        owner = _owner(meta) or itself
        if owner.kind in _ON_EVERY_NODE:
            return
        self._count += 1
        if self._count > MOST_JOBS:
            raise InputError(f"over the limit of {MOST_JOBS:,} pods; narrow kubernetes.resources")
        ended_at = _last_event(status, status.startTime) if status.phase in ("Succeeded", "Failed") else None
        self._placements.setdefault(owner, []).append(
            _PodPlacement(itself, spec.nodeName, status.startTime.timestamp(), ended_at)
        )

    def jobs(self) -> list[Job]:
        """Each owner; and then each pod that has one, as a second id of that job."""
        # The pods of a deleted workload can outlast the start of its namesake, which then has the id.
        oldest_first = sorted(
            self._placements.items(), key=lambda each: min(placement.started_at for placement in each[1])
        )
        owners = {owner.id: _job(owner, placements) for owner, placements in oldest_first}
        pods = [
            Job(pod.id, pod.name, pod.namespace, (), started_at, ended_at, alias_nodes=node, uid=pod.uid)
            for owner, placements in oldest_first
            for pod, node, started_at, ended_at in placements
            if pod != owner
        ]
        return [*owners.values(), *pods]

    def _uses_fabric(self, spec: PodSpec) -> bool:
        """What a claim is for stands in another object, so any claim counts."""
        if spec.resourceClaims or not self._resources:
            return True
        # A device's request must equal its limit, so the limits say all.
        limits = [each.resources.limits or {} for each in spec.containers if each.resources]
        asked = {name for each in limits for name, amount in each.items() if amount != "0"}
        return any(fnmatchcase(name, pattern) for name in asked for pattern in self._resources)


def _owner(meta: ObjectMeta) -> _Owner | None:
    namespace, labels = meta.namespace or "", meta.labels or {}
    for label, kind in _KIND_BY_LABEL.items():
        if labels.get(label):
            return _Owner(namespace, kind, labels[label])
    controller = next((each for each in meta.ownerReferences or () if each.controller), None)
    if controller is None:
        return None
    revision = f"-{labels.get('pod-template-hash')}"
    if controller.kind == "ReplicaSet" and controller.name.endswith(revision):
        return _Owner(namespace, "deployment", controller.name.removesuffix(revision))
    return _Owner(namespace, controller.kind.lower()[:63], controller.name[:253], controller.uid[:64])


def _last_event(status: PodStatus, started: datetime) -> float:
    """A pod has no time of ending, and the containers of an evicted one may have none either."""
    states = [each.state for each in status.containerStatuses or () if each.state]
    times = [each.terminated.finishedAt for each in states if each.terminated]
    times += [each.lastTransitionTime for each in status.conditions or ()]
    return max([started, *filter(None, times)]).timestamp()


def _job(owner: _Owner, placements: list[_PodPlacement]) -> Job:
    running = [placement for placement in placements if placement.ended_at is None]
    nodes = {placement.node for placement in running or placements}
    return Job(
        owner.id,
        owner.name,
        owner.namespace,
        tuple(sorted(nodes)),
        min(placement.started_at for placement in placements),
        None if running else max(placement.ended_at or 0 for placement in placements),
        uid=owner.uid,
        earlier_nodes=",".join(sorted({placement.node for placement in placements} - nodes)),
    )
