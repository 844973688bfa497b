"""Many like faults as one. A `summary` is a template with the fields `device` and `count`."""

from collections.abc import Iterator

from collector.engine.analysis.fault import Account, Fault, connected, grouped
from collector.engine.fabric.graph import device_place
from collector.engine.fabric.scene import Scene
from collector.model.wording import plural

_MANY_ON_A_DEVICE, _MANY_IN_THE_FABRIC = 8, 4


def device_wide(scene: Scene, faults: list[Fault], summary: str) -> Iterator[Fault]:
    """Fold the faults of a device into one where they hit many of its live ports, or most."""
    for group in grouped(faults, lambda fault: int(scene.fabric.owner[fault.place])):
        node = scene.fabric.node_of(group[0].place)
        live = int((scene.last("oper_up")[node.declared_rows] != 0).sum())
        if len(group) < min(max(3, live / 2), _MANY_ON_A_DEVICE):
            yield from group
        else:
            yield _folded(scene, group, device_place(node.index), summary.format(device=node.name, count=len(group)))


def network_of(scene: Scene, row: int) -> tuple[str, bool]:
    """Ports that differ in this exchange no packets: they are in different fabrics, or only one is InfiniBand."""
    declaration = scene.fabric.node_of(row).declaration
    return declaration.fabric if declaration else "", scene.value("infiniband", row) == 1


def fabric_wide(scene: Scene, faults: list[Fault], summary: str) -> Iterator[Fault]:
    """As `device_wide`; and faults on several devices of one network are one too, at the earliest of them."""
    for group in connected(
        faults, lambda fault: (network_of(scene, fault.place), int(scene.fabric.owner[fault.place]))
    ):
        devices = {int(scene.fabric.owner[fault.place]) for fault in group}
        if len(group) < _MANY_IN_THE_FABRIC or len(devices) == 1:
            yield from device_wide(scene, group, summary)
        else:
            group.sort(key=lambda fault: (fault.since, fault.place))
            told = summary.format(device=plural(len(devices), "device"), count=len(group))
            yield _folded(scene, group, group[0].place, told)


def _folded(scene: Scene, group: list[Fault], place: int, summary: str) -> Fault:
    members = [fault.place for fault in group]

    def account() -> Account:
        first = group[0].account()
        evidence = first.evidence | {"ports": len(group), "example": scene.name(members[0])}
        return Account(summary, first.action, evidence, first.cause, affected=members, faulty=members)

    devices = {device_place(device) for device in scene.fabric.owner[members].tolist()}
    since, seen_at = min(fault.since for fault in group), max(fault.seen_at for fault in group)
    return Fault(place, since, seen_at, any(fault.critical for fault in group), account, [*members, *devices])
