"""A device is silent, and its neighbours have lost their links to it."""

from collections.abc import Hashable, Iterator
from functools import partial

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import Account, Fault, connected
from collector.engine.analysis.outages import SHUTTING_DOWN_S, Outages, heard_again_at
from collector.engine.analysis.together import coinciding, neighbourhood
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import CABLES
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, device_place
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import Hold, Tuning
from collector.model.alert import Alert
from collector.model.arrays import Ints
from collector.model.wording import plural, some_of


class Settings(Tuning):
    hold_s: Hold = 90
    booting_s: float = Field(900, ge=0)
    same_everywhere = ("booting_s",)


class DeviceDown(Detector[Settings]):
    name, settings_type = "device_down", Settings
    groups = True
    implies = Implications(drains_host=True, downs_links=True, downs_devices=True)
    needs = (CABLES,)
    scans = ("down_for_s",)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._links_back_at: dict[int, float] = {}

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        outages, nodes = scene.view(Outages), scene.fabric.nodes
        since = self._booting(scene, outages) | outages.dead
        for group in self._groups(scene, outages, since):
            rows = np.concatenate([nodes[each].rows for each in group])
            loose = np.array([row for each in group for row in outages.loose_ends.get(each, ())], np.intp)
            cut, devices = np.union1d(scene.fabric.with_peers(rows), loose), [device_place(each) for each in group]
            seen_at = max(scene.time, *(scene.silent.get(each, (0, 0))[1] for each in group))
            is_dead = any(each in outages.dead for each in group)
            far_ends = np.intersect1d(np.setdiff1d(cut, rows), outages.rows)
            account = partial(_account, scene, group, far_ends) if is_dead else partial(_booting_account, scene, group)
            yield Fault(devices[0], min(since[each] for each in group), seen_at, is_dead, account, devices, cut.copy)

    def _booting(self, scene: Scene, outages: Outages) -> dict[int, float]:
        """Devices that were down and are still silent. A host's links come up minutes before its agent does."""
        silent = [each for each in scene.silent if device_place(each) in self.alerted and each not in outages.dead]
        self._links_back_at = {each: self._links_back_at.get(each, scene.time) for each in silent}
        return {
            device: scene.silent[device][0]
            for device, back_at in self._links_back_at.items()
            if scene.time - back_at < self.settings.booting_s and not _mostly(scene, device, admin_up=0)
        }

    def _groups(self, scene: Scene, outages: Outages, since: dict[int, float]) -> list[list[int]]:
        """Devices that went down together, in one rack or on one switch."""
        if not since:
            return []
        fabric, ties = scene.fabric, dict[int, list[Hashable]]()
        # It is the neighbours that see the links go, each at its own next sample.
        witnesses = [each for device in since for each in (device, *fabric.neighbours(device))]
        within_s = SHUTTING_DOWN_S + float(fabric.interval[witnesses].max())
        for moment, together in enumerate(coinciding(since, since.__getitem__, within_s)):
            for device in together:
                near = [*neighbourhood(scene, device), *(each for each in fabric.neighbours(device) if each in since)]
                near += ["no known cables"] if device in outages.loose_ends else []
                ties[device] = [(moment, each) for each in near]
                ties[device] += filter(None, [self.alerted.get(device_place(device))])
        # Switches first: where one is among the dead of a rack, it is the likelier place to start.
        order = sorted(since, key=lambda each: (fabric.role[each] == HOST, fabric.nodes[each].name))
        return connected(order, ties.__getitem__)

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        is_back = _mostly(scene, device_place(place), oper_up=1, admin_up=0)
        return scene.time if is_back else heard_again_at(scene, place)


def _mostly(scene: Scene, device: int, **states: int) -> bool:
    """Most of its neighbours' ports are in one of these states."""
    peers = scene.fabric.peer[scene.fabric.nodes[device].rows]
    peers = peers[peers != NONE]
    matching = np.logical_or.reduce([scene.read(signal, peers) == state for signal, state in states.items()])
    return bool(matching.sum() > len(peers) / 2)


def _booting_account(scene: Scene, group: list[int]) -> Account:
    who = some_of([scene.fabric.nodes[group[0]].name], 1, len(group))
    places = [device_place(each) for each in group]
    return Account(
        f"The links of {who} are back after an outage, but no report has come yet.",
        "Wait for the start to finish. If it takes longer than usual, check the console and the agent.",
        {"devices": len(group)},
        affected=places,
        faulty=places,
    )


def _account(scene: Scene, group: list[int], far_ends: Ints) -> Account:
    node, links = scene.fabric.nodes[group[0]], plural(len(far_ends), "link")
    evidence = {"devices": len(group), "links_down": len(far_ends)}
    affected = [*map(device_place, group[1:]), *far_ends.tolist()]
    if len(group) > 1:
        racks = sorted(filter(None, {scene.fabric.nodes[each].rack for each in group}))
        where = f"rack {', '.join(racks)}" if racks else "the rack or feed that they share"
        who = (
            f"{len(group)} devices in {where}" if racks else f"{node.name} and {plural(len(group) - 1, 'other device')}"
        )
        return Account(
            f"{who} went down together, and {links} with them.",
            f"Unless this is a planned restart, check the power of {where}.",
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
