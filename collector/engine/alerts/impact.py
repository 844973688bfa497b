"""The hosts and jobs that a fault touches."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, LEAF, Fabric, device_place
from collector.model.arrays import Ints
from collector.model.jobs import Job
from collector.topology.names import device_key, same_device

_MOST_JOBS = 200


def touched_hosts(fabric: Fabric, place: int, affected: Ints) -> set[str]:
    """Hosts on the faulty or affected cables; and, for a leaf or its uplink, every host below it."""
    places = np.append(affected, place)
    rows = places[places > NONE]
    peers = fabric.peer[rows]
    devices = np.concatenate(
        [fabric.owner[rows], fabric.owner[peers[peers != NONE]], device_place(0) - places[places < NONE]]
    )
    ends = np.array([device_place(place)]) if place < NONE else fabric.owner[fabric.with_peers(np.array([place]))]
    if (place < NONE or len(ends) == 2) and HOST not in fabric.role[ends]:
        for leaf in ends[fabric.role[ends] == LEAF].tolist():
            below = fabric.peer[fabric.nodes[leaf].rows]
            devices = np.append(devices, fabric.owner[below[below != NONE]])
    return {fabric.nodes[index].name for index in np.unique(devices[fabric.role[devices] == HOST]).tolist()}


class RunningJobs:
    def __init__(self, jobs: Iterable[Job] = ()) -> None:
        self._by_host: dict[str, list[tuple[str, Job]]] = {}
        for job in jobs:
            for node in job.nodes if job.ended_at is None else ():
                self._by_host.setdefault(device_key(node), []).append((node, job))

    def touching(self, hosts: Iterable[str], already: tuple[dict[str, Any], ...]) -> tuple[dict[str, Any], ...]:
        """A job stays on an alert after it ends: the fault may be what ended it."""
        named = {job["id"]: job for job in already}
        for host in hosts if self._by_host else ():
            for node, job in self._by_host.get(device_key(host), ()):
                if job.id not in named and same_device(node, host):
                    named[job.id] = {"id": job.id, "name": job.name, "user": job.user}
        return tuple(named.values())[:_MOST_JOBS]
