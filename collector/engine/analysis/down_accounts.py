"""What an alert says of links that are down, and what it tells people to do."""

import numpy as np

from collector.engine.analysis.fault import Account
from collector.engine.analysis.host_adapters import is_only_swept
from collector.engine.analysis.link_faults import ends
from collector.engine.analysis.missing_ports import missing_ports
from collector.engine.analysis.optics import optical_evidence
from collector.engine.analysis.together import Cables, common_neighbour, is_loose, links_of
from collector.engine.fabric.scene import Scene
from collector.model.wording import plural

KIND = "link_down"
NO_MANAGER = "no_subnet_manager"  # only in stored alerts


def any_was_up(scene: Scene, rows: list[int]) -> bool:
    return any(scene.value("was_up", end) == 1 for end in ends(scene, rows))


def lost_account(scene: Scene, group: Cables) -> Account:
    row, was_up = group.rows[0], any_was_up(scene, group.rows)
    evidence = {"was_up": was_up, **optical_evidence(scene, row)}
    if len(group.rows) == 1 or group.is_one_cable_seen_twice:
        here, there = scene.name(row), scene.name(scene.peer(row))
        summary = f"The link from {here} to {there} " + (
            "is down." if was_up else "is in the plan, but has not come up."
        )
        if len(group.rows) > 1:
            there = scene.name(group.rows[1])
            summary = f"{here} and {there} went down together, so they are most likely the ends of one cable."
        action = (
            f"Check that the cable is plugged in at {here} and at {there}, and reseat it. If it stays down, replace it."
        )
        missing = missing_ports(scene, np.array(ends(scene, [row])))
        # A subnet's listing lacks every adapter that has no link.
        if len(missing) and not (scene.is_snapshot and is_only_swept(scene)[scene.fabric.owner[missing[0]]]):
            host, port = scene.fabric.endpoint(missing[0])
            summary += f" {host} does not report {port} at all."
            action = f"First see whether {host} has the adapter (`lspci`, `dmesg`). If it has: {action}"
        return Account(summary, action, evidence, affected=group.rows, faulty=group.rows)
    summary, action = _of_several(scene, group, was_up)
    affected = [*group.rows, *ends(scene, [each for each in group.rows if not is_loose(scene, each)])]
    return Account(summary, action, evidence | {"links": len(group.rows)}, affected=affected, faulty=group.rows)


def _of_several(scene: Scene, group: Cables, was_up: bool) -> tuple[str, str]:
    device, count, ports = group.device.name, group.on_device, group.port_names(scene)
    others = len(group.rows) - count
    elsewhere = f" The same goes for {plural(others, 'port')} elsewhere." if others else ""
    if not was_up:
        return (
            f"{plural(count, 'planned link')} of {device} never came up: {ports}.{elsewhere}",
            "Check that they are cabled, and that both ends have power. If they are not to be, correct the plan.",
        )
    if count > 1 and count >= links_of(scene, group.device):
        reports = ", though it still reports" if scene.reporting[group.device.index] else ""
        action = f"Check the adapters, driver and power of {device}: so many cables do not fail at once."
        if switch := common_neighbour(scene, group.rows):
            action += f" They all lead to {switch}, so check its line card too."
        return f"All {count} links of {device} are down{reports}.{elsewhere}", action
    return (
        f"{plural(count, 'link')} of {device} went down together: {ports}.{elsewhere}",
        f"Check what these ports of {device} share: a line card, a module, a bundle of cables, or power at the far"
        " ends. So many cables do not fail at once.",
    )
