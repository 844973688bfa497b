"""Between an alert, which names things, and a fault, which points at rows of the fabric."""

from dataclasses import replace

import numpy as np

from collector.engine.alerts.earlier_change import ChangeGrounds, change_before
from collector.engine.alerts.impact import touched_hosts
from collector.engine.analysis.fault import Account, Fault
from collector.engine.analysis.modules import serial_of
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import Fabric, Node, device_place
from collector.engine.fabric.scene import Scene
from collector.engine.ports.stage import plain_evidence
from collector.model.alert import Alert, FaultyPlace
from collector.model.samples import Endpoint

MOST_AFFECTED = 5000


def new_alert(scene: Scene, kind: str, fault: Fault) -> Alert:
    """Its place and times. The lifecycle gives it an id, and `describe` the rest."""
    fabric, device, port = scene.fabric, *_endpoint(scene.fabric, fault.place)
    node = fabric.node_of(fault.place) if port else fabric.nodes[device_place(fault.place)]
    ends = [fault.place, scene.peer(fault.place)] if port else []
    declarations = [node.declaration, *(fabric.node_of(end).declaration for end in ends if end != NONE)]
    alert = Alert(
        id="",
        incident_id="",
        kind=kind,
        severity="warning",
        device=device,
        port=port or None,
        started_at=round(min(fault.since, fault.seen_at), 3),
        detected_at=round(fault.seen_at, 3),
        summary="",
        action="",
        cause=fault.cause,
        fabric=next((each.fabric for each in declarations if each and each.fabric), None),
        rack=node.rack,
        module_serial=serial_of(fabric, fault.place) if port else None,
    )
    return _with_peer(scene, alert, fault.place)


def with_victims(scene: Scene, alert: Alert, fault: Fault, account: Account) -> Alert:
    """Victims and hosts accumulate over an alert's life, so that a fading fault does not erase its reach."""
    places = np.asarray(account.affected, np.intp)
    own = Endpoint(alert.device, alert.port or "")
    affected = dict.fromkeys(alert.affected)
    if len(affected) < MOST_AFFECTED:
        affected |= dict.fromkeys(_endpoint(scene.fabric, place) for place in places[:MOST_AFFECTED].tolist())
        affected.pop(own, None)
    hosts = touched_hosts(scene.fabric, fault.place, places).union(alert.hosts)
    return replace(alert, affected=tuple(affected)[:MOST_AFFECTED], hosts=tuple(sorted(hosts)))


def describe(scene: Scene, alert: Alert, fault: Fault, account: Account, reword: bool) -> Alert:
    alert, own = with_victims(scene, alert, fault, account), Endpoint(alert.device, alert.port or "")
    if alert.peer_device is None and own == _endpoint(scene.fabric, fault.place):
        alert = _with_peer(scene, alert, fault.place)
    alert = replace(alert, faulty=_faulty_places(scene, alert, [fault.place, *account.faulty][:MOST_AFFECTED]))
    if not reword:
        return alert
    evidence, summary = plain_evidence(account.evidence), account.summary
    # Changes are not checkpointed, so after a restart only the alert knows.
    if change := ChangeGrounds(alert).after_change or change_before(scene, fault.place, alert.started_at):
        evidence, summary = evidence | {"after_change": change}, f"{summary} It began {change}."
    return replace(alert, summary=summary, action=account.action, cause=account.cause, evidence=evidence)


def locate(fabric: Fabric, alert: Alert, with_affected: bool) -> tuple[int | None, set[int]]:
    """The alert's own place, if the fabric has it, and all the places under which its fault may be asserted."""
    own = place_of(fabric, Endpoint(alert.device, alert.port or ""))
    others = [place_of(fabric, each) for each in alert.affected] if with_affected else []
    return own, {place for place in (own, *others) if place is not None}


def faulty_rows(fabric: Fabric, alert: Alert) -> list[int]:
    """The ports that still have the alert's fault, one end for each cable."""
    found = (fabric.row(each.device, each.port) for each in alert.faulty if each.ongoing and each.port)
    return [row for row in found if row is not None]


def faulty_devices(fabric: Fabric, alert: Alert) -> list[Node]:
    return [node for place in alert.faulty if place.ongoing and (node := fabric.node(place.device))]


def _faulty_places(scene: Scene, alert: Alert, places: list[int]) -> tuple[FaultyPlace, ...]:
    """A cable is listed once, by the end that came first. An alert at a whole device is not about cables."""
    earlier = alert.faulty or (FaultyPlace(alert.device, alert.port, rack=alert.rack),)
    known = {place.ends[0]: place._replace(ongoing=False) for place in earlier}
    for place in places:
        near = _endpoint(scene.fabric, place)
        on_cable = alert.port and place > NONE and scene.peer(place) != NONE
        far = scene.fabric.endpoint(scene.peer(place)) if on_cable else None
        if far and far in known:
            near, far = far, near
        faulty = FaultyPlace(near.device, near.port or None, *(far or ()))
        known[near] = faulty._replace(rack=_rack(scene.fabric, near), peer_rack=_rack(scene.fabric, far))
    return tuple(known.values())[:MOST_AFFECTED]


def endpoints_of(fabric: Fabric, places: list[int]) -> list[Endpoint]:
    """Those that the fabric has dropped since are left out."""
    owners = (device_place(place) if place < NONE else fabric.owner[place] for place in places)
    return [_endpoint(fabric, place) for place, owner in zip(places, owners, strict=True) if owner in fabric.nodes]


def _with_peer(scene: Scene, alert: Alert, place: int) -> Alert:
    if place < NONE or scene.peer(place) == NONE:
        return alert
    fabric, peer = scene.fabric, scene.peer(place)
    device, port = fabric.endpoint(peer)
    rack, serial = fabric.node_of(peer).rack, serial_of(fabric, peer)
    return replace(alert, peer_device=device, peer_port=port, peer_rack=rack, peer_module_serial=serial)


def _rack(fabric: Fabric, end: Endpoint | None) -> str | None:
    node = fabric.node(end.device) if end else None
    return node.rack if node else None


def _endpoint(fabric: Fabric, place: int) -> Endpoint:
    return fabric.endpoint(place) if place > NONE else Endpoint(fabric.nodes[device_place(place)].name, "")


def place_of(fabric: Fabric, endpoint: Endpoint) -> int | None:
    if endpoint.port:
        return fabric.row(*endpoint)
    node = fabric.node(endpoint.device)
    return device_place(node.index) if node else None
