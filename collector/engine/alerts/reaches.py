"""How far a fault explains others: each function gives the places, and its docstring goes into the manual."""

import numpy as np

from collector.engine.analysis.fault import NO_ROWS, Fault
from collector.engine.analysis.roce.harm import (
    cables_at,
    discarding,
    ends_with_unlike_fec,
    is_discarding,
    lossy_ends,
    slowed_ends,
)
from collector.engine.analysis.spread import delayed_by, probing, with_devices
from collector.engine.detectors.probe_loss import ProbeLoss
from collector.engine.detectors.retransmissions import Retransmissions, RetransmitGrounds
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, device_place
from collector.engine.fabric.scene import Scene
from collector.model.arrays import Ints
from collector.model.device_settings import Effect, causes_that

_TIMEOUTS_PER_ERROR = 10.0  # one bad codeword can spoil several small packets
_LOSING_SETTINGS = causes_that(Effect.LOSES_PACKETS)


def same_place(scene: Scene, fault: Fault) -> Ints:
    """The cables or devices of the cause's own alert."""
    return np.array(fault.places)


def its_ports(scene: Scene, fault: Fault) -> Ints:
    """Both ends of each faulty cable, and of each cable of a dead device. For a bad link, also the ports to which its
    bad frames were forwarded. For lost probes, the ports that lose the most."""
    return np.asarray(fault.extent(), np.intp)


def adapters_its_host_lacks(scene: Scene, fault: Fault) -> Ints:
    """Both ends of its cables. Where the failed adapter has no port that reports, every adapter that its host lacks."""
    fabric, own = scene.fabric, its_ports(scene, fault)
    if fault.place > NONE and not np.isnan(scene.value("oper_up", fault.place)):
        return own
    host = fabric.nodes[fabric.device_at(fault.place)]
    return np.concatenate([own, host.rows, [device_place(host.index)]])


def cables_involved(scene: Scene, fault: Fault) -> Ints:
    """Both ends of the cables at the modules that have warmed, the uneven uplinks, the switch that does not mark, or
    the adapters on a poor PCIe path."""
    return scene.fabric.with_peers(its_ports(scene, fault))


def uplinks_beside(scene: Scene, fault: Fault) -> Ints:
    """Its cables, and the uplinks of the switches at their ends, onto which their load is pushed."""
    own = its_ports(scene, fault)
    return np.union1d(own, _uplinks_of_their_switches(scene, own))


def uplinks_beside_a_trunk(scene: Scene, fault: Fault) -> Ints:
    """The same, but only beside cables between switches. Traffic has no other way to a host, so it fills no uplink."""
    fabric, own = scene.fabric, its_ports(scene, fault)
    trunks = own[~np.isin(own, fabric.with_peers(own[fabric.role[fabric.owner[own]] == HOST]))]
    return np.union1d(own, _uplinks_of_their_switches(scene, trunks))


def paused_ports(scene: Scene, fault: Fault) -> Ints:
    """Every port that the stall has paused, or has made to pause others, and their devices."""
    return with_devices(scene, its_ports(scene, fault))


def behind_its_queues(scene: Scene, fault: Fault) -> Ints:
    """The ports whose probes must pass one of its queues: their cables, and all that lies under a trunk."""
    return delayed_by(scene, its_ports(scene, fault))


def all_probes(scene: Scene, fault: Fault) -> Ints:
    """Every port that measures a round trip, since a stall of any size can hold up a probe from anywhere."""
    return with_devices(scene, probing(scene))


def all_lost_probes(scene: Scene, fault: Fault) -> Ints:
    """Every port that is losing probes."""
    return np.array(list(scene.findings(ProbeLoss.name)), np.intp)


def probes_through_it(scene: Scene, fault: Fault) -> Ints:
    """For a fault at a host, both ends of its cables. For one between switches, every port that is losing probes."""
    fabric, losing = scene.fabric, all_lost_probes(scene, fault)
    if not (len(losing) and _touches_host(scene, fault.place)):
        return losing
    places = same_place(scene, fault).tolist()
    rows = [fabric.nodes[device_place(place)].rows if place < NONE else [place] for place in places if place != NONE]
    return fabric.with_peers(np.concatenate(rows).astype(np.intp))


def senders_it_can_hurt(scene: Scene, fault: Fault) -> Ints:
    """Every NIC that retransmits, since counters do not say which path lost a packet. Where the cause counts its
    errors, a NIC with more than ten timeouts for each is left out."""
    most_per_s, findings = _TIMEOUTS_PER_ERROR * fault.loses_per_s, scene.findings(Retransmissions.name)
    return np.array(
        [row for row, each in findings.items() if not RetransmitGrounds(each).timeouts_per_s > most_per_s], np.intp
    )


def cables_that_it_makes_lose(scene: Scene, fault: Fault) -> Ints:
    """Both ends of each cable at a wrong setting, if the setting is one that can lose packets. While those
    ports discard, also every NIC that retransmits."""
    if is_discarding(scene, ends := lossy_ends(scene, fault.cause, fault.places)):
        return np.union1d(ends, senders_it_can_hurt(scene, fault))
    return cables_at(scene, fault.places) if fault.cause in _LOSING_SETTINGS else NO_ROWS


def cables_that_it_makes_lossy(scene: Scene, fault: Fault) -> Ints:
    """Both ends of each cable at a wrong PFC, trust, DSCP map or traffic class, or at a switch's wrong MTU. Also each
    device that discards packets at those ports alone."""
    ends = lossy_ends(scene, fault.cause, fault.places)
    if not len(ends):
        return ends
    owner, rows = scene.fabric.owner, discarding(scene)
    is_explained = np.isin(rows, ends)
    devices = np.setdiff1d(owner[rows[is_explained]], owner[rows[~is_explained]])
    return np.union1d(ends, np.array(list(map(device_place, devices.tolist())), np.intp))


def cables_that_it_slows(scene: Scene, fault: Fault) -> Ints:
    """Both ends of each cable of a host whose ACS, IOMMU or lack of GPUDirect sends its traffic through the CPU."""
    return slowed_ends(scene, fault.cause, fault.places)


def cables_that_cannot_train(scene: Scene, fault: Fault) -> Ints:
    """Both ends of each cable whose ends are set to different FEC modes."""
    return ends_with_unlike_fec(scene, fault.cause, fault.places)


def cables_without_ecn(scene: Scene, fault: Fault) -> Ints:
    """Both ends of each cable at a wrong ECN setting, and the device that has it."""
    if fault.cause != "ecn":
        return NO_ROWS
    devices = [device_place(scene.fabric.device_at(place)) for place in fault.places]
    return np.union1d(cables_at(scene, fault.places), devices)


def nowhere(scene: Scene, fault: Fault) -> Ints:
    """Nothing is hidden. What is lost while routes converge does not count as a fault in the first place."""
    return NO_ROWS


def _uplinks_of_their_switches(scene: Scene, rows: Ints) -> Ints:
    fabric = scene.fabric
    return fabric.with_peers(fabric.uplinks[np.isin(fabric.owner[fabric.uplinks], fabric.owner[rows])])


def _touches_host(scene: Scene, place: int) -> bool:
    fabric = scene.fabric
    devices = [device_place(place)] if place < NONE else fabric.owner[fabric.with_peers(np.array([place]))]
    return bool((fabric.role[devices] == HOST).any())
