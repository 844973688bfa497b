"""The hosts and jobs that a fault touches."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from collector.diagnose.cabling import NONE
from collector.diagnose.fabric import HOST, LEAF, Fabric
from collector.diagnose.fault import device_place
from collector.model.arrays import Ints
from collector.model.jobs import Job
from collector.topology.names import device_key

_MOST_JOBS = 200


def touched_hosts(fabric: Fabric, place: int, affected: Ints) -> set[str]:
    """Hosts on the faulty or affected cables; and, for a leaf's uplink, every host whose traffic may cross it."""
    places = np.append(affected, place)
    rows = places[places > NONE]
    peers = fabric.peer[rows]
    devices = np.concatenate(
        [fabric.owner[rows], fabric.owner[peers[peers != NONE]], device_place(0) - places[places < NONE]]
    )
    if place > NONE and fabric.peer[place] != NONE:
        ends = fabric.owner[[place, fabric.peer[place]]]
        if HOST not in fabric.role[ends]:
            for leaf in ends[fabric.role[ends] == LEAF].tolist():
                below = fabric.peer[fabric.nodes[leaf].rows]
                devices = np.append(devices, fabric.owner[below[below != NONE]])
    return {fabric.nodes[index].name for index in np.unique(devices[fabric.role[devices] == HOST]).tolist()}


class RunningJobs:
    def __init__(self, jobs: Iterable[Job] = ()) -> None:
        self._by_host: dict[str, list[Job]] = {}
        for job in jobs:
            for node in job.nodes if job.ended_at is None else ():
                self._by_host.setdefault(device_key(node), []).append(job)

    def touching(self, hosts: Iterable[str], already: tuple[dict[str, Any], ...]) -> tuple[dict[str, Any], ...]:
        """A job stays on an alert after it ends: the fault may be what ended it."""
        named = {job["id"]: job for job in already}
        for host in hosts if self._by_host else ():
            for job in self._by_host.get(device_key(host), ()):
                if job.id not in named:
                    named[job.id] = {"id": job.id, "name": job.name, "user": job.user}
        return tuple(named.values())[:_MOST_JOBS]
