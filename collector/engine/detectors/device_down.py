"""A device is silent, and its neighbours have lost their links to it."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from collector.engine.analysis.fault import Account, Fault, connected, plural
from collector.engine.analysis.link_faults import link_symptoms
from collector.engine.analysis.outages import Outages, heard_again_at
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import CABLES
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, device_place
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import Hold, Tuning
from collector.model.alert import Alert
from collector.model.arrays import Ints

_TOGETHER_S = 60.0


class Settings(Tuning):
    hold_s: Hold = 90


class DeviceDown(Detector[Settings]):
    name, settings_type = "device_down", Settings
    family, rank, groups = "device", 2, True
    implies = Implications(drains_host=True, downs_links=True)
    needs = (CABLES,)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        outages, nodes = scene.view(Outages), scene.fabric.nodes
        dead = outages.dead
        # Switches first: where one is among the dead of a rack, it is the likelier place to start.
        order = sorted(dead, key=lambda each: (scene.fabric.role[each] == HOST, nodes[each].name))

        def ties(device: int) -> list[tuple[str, float]]:
            rack, moment = nodes[device].rack, dead[device] // _TOGETHER_S
            return [(rack, moment), (rack, moment + 1)] if rack else [("", device)]

        for group in connected(order, ties):
            rows = np.concatenate([nodes[each].rows for each in group])
            cut, devices = scene.fabric.with_peers(rows), [device_place(each) for each in group]
            explains = link_symptoms(scene, cut.tolist()) | dict.fromkeys(("link_down", "link_flapping"), cut.copy)
            seen_at = max(scene.time, *(scene.silent.get(each, (0, 0))[1] for each in group))
            account = partial(_account, scene, group, np.intersect1d(np.setdiff1d(cut, rows), outages.rows))
            yield Fault(devices[0], min(dead[each] for each in group), seen_at, True, account, devices, explains)

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        peers = scene.fabric.peer[scene.fabric.nodes[device_place(place)].rows]
        peers = peers[peers != NONE]
        back = peers[(scene.read("oper_up", peers) == 1) | (scene.read("admin_up", peers) == 0)]
        return scene.time if len(back) > len(peers) / 2 else heard_again_at(scene, place)


def _account(scene: Scene, group: list[int], far_ends: Ints) -> Account:
    node, links = scene.fabric.nodes[group[0]], plural(len(far_ends), "link")
    evidence = {"devices": len(group), "links_down": len(far_ends)}
    affected = [*map(device_place, group[1:]), *far_ends.tolist()]
    if len(group) > 1:
        summary = f"{len(group)} devices in rack {node.rack} went down together, and {links} with them."
        return Account(
            summary,
            f"Unless this is a planned restart, check the power of rack {node.rack}.",
            evidence,
            affected=affected,
            faulty=[device_place(each) for each in group],
        )
    action = (
        f"Unless this is a planned restart, check the power and the console of {node.name}. Its cables need no work."
    )
    return Account(
        f"{node.name} is down: it does not report, and has taken {links} with it.", action, evidence, affected=affected
    )
