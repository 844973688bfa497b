"""What one port hears of its neighbour, and which two such sightings are the ends of one cable.

A neighbour may name its port by an alias, as SONiC does, or by an address. Only its own file has the real name.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from enum import Enum, auto

from collector.model.samples import Endpoint
from collector.topology.ends import end_key
from collector.topology.names import device_key, port_key, same_device
from collector.topology.parallel import pair_by_order

MAC_ADDRESS = re.compile(r"([0-9a-f]{2}[: -]){5}[0-9a-f]{2}|([0-9a-f]{4}[.-]){2}[0-9a-f]{4}", re.IGNORECASE)


class PortId(Enum):
    NAME = auto()
    UNSTATED = auto()  # the output does not say
    LOCAL = auto()  # any text that the neighbour chose
    ADDRESS = auto()  # or the description that came with one


@dataclass(frozen=True, slots=True)
class Sighting:
    source: str
    near: Endpoint
    far: Endpoint
    port_id: PortId
    far_description: str = ""
    far_alias: str = ""  # what the far end called its port, once `far` has the real name

    @property
    def port_is_named(self) -> bool:
        return self.port_id is not PortId.ADDRESS


def with_real_names(sightings: list[Sighting]) -> tuple[list[Sighting], list[Sighting]]:
    """Also returns those left out: cables that both ends list, where it is unclear which is which."""
    own_ports = {end_key(each.near) for each in sightings}
    between = defaultdict[tuple[str, str], list[Sighting]](list)
    for each in sightings:
        between[device_key(each.near.device), device_key(each.far.device)].append(each)
    renamed: dict[Sighting, Sighting] = {}
    unclear: list[Sighting] = []
    for (near, far), ours in between.items():
        theirs = between.get((far, near), [])
        if near >= far or not theirs or not _are_two_devices(ours, theirs):
            continue
        pairs = _pairs_by_name(ours, theirs)
        paired = {each for pair in pairs for each in pair}
        our_rest, their_rest = (
            [each for each in side if each not in paired and each.port_id in (PortId.LOCAL, PortId.ADDRESS)]
            for side in (ours, theirs)
        )
        if in_order := _pairs_by_order(our_rest, their_rest):
            pairs += in_order
        else:
            unclear += their_rest if len(their_rest) <= len(our_rest) else our_rest
        for one, other in (*pairs, *(pair[::-1] for pair in pairs)):
            # A real name that the far end gives to another of its ports is a contradiction, not an alias.
            is_taken = end_key(one.far) in own_ports
            if one.port_id is not PortId.NAME and (one.port_id is PortId.LOCAL or not is_taken):
                alias = one.far.port if one.port_is_named and not is_taken else ""
                renamed[one] = replace(one, far=Endpoint(one.far.device, other.near.port), far_alias=alias)
    left_out = set(unclear)
    return [renamed.get(each, each) for each in sightings if each not in left_out], unclear


def _are_two_devices(ours: list[Sighting], theirs: list[Sighting]) -> bool:
    """Hosts of different domains may share a short name."""
    return all(
        same_device(each.far.device, others[0].near.device) and each.source == side[0].source
        for side, others in ((ours, theirs), (theirs, ours))
        for each in side
    )


def _pairs_by_name(ours: list[Sighting], theirs: list[Sighting]) -> list[tuple[Sighting, Sighting]]:
    """One end that gives its port's real name, as id or as description, is enough."""
    partners: dict[Sighting, Sighting] = {}
    for by_description in (True, False):
        for side, others in ((ours, theirs), (theirs, ours)):
            by_port = {port_key(other.near.port): other for other in others}
            for each in side:
                if by_description and each.port_id is not PortId.LOCAL:
                    continue
                other = by_port.get(port_key(each.far_description if by_description else each.far.port))
                if other and each not in partners and other not in partners:
                    partners[each], partners[other] = other, each
    return [(each, partners[each]) for each in ours if each in partners]


def _pairs_by_order(ours: list[Sighting], theirs: list[Sighting]) -> list[tuple[Sighting, Sighting]]:
    if len(ours) > 1 and not all(each.port_is_named for each in ours + theirs):
        return []  # addresses have no order
    return pair_by_order(ours, theirs, lambda each: each.near.port, lambda each: each.far.port)
