"""The collector's choice of who probes whom.

Ports of one name in one fabric are taken for a rail, whose members can reach each other. Each rail is a ring, in which
a port is paired with the nearest on either side. So pairs are mutual, and one that joins or leaves changes only a few.
"""

import hashlib
import random
from bisect import bisect_left, insort
from dataclasses import dataclass, field

from collector.model.lateness import overdue_after
from collector.wire.probing import OFFER_EVERY_S, PEERS_PER_PORT, NamedPeer, Offer, Plan

_Rail = tuple[str, str, bool]  # fabric, port name, and whether it uses IPv6


@dataclass(slots=True, order=True)
class _RingMember:
    position: bytes
    number: int
    rail: _Rail = field(compare=False)
    address: str = field(compare=False)
    offered_at: float = field(compare=False)


class Rings:
    def __init__(self) -> None:
        self._rings: dict[_Rail, list[_RingMember]] = {}
        self._members: dict[object, dict[str, _RingMember]] = {}  # by stream, then by port

    def exchange(self, stream: object, fabric: str, device: str, offer: Offer, offered_at: float, now: float) -> Plan:
        """Take in the ports that a device offers now, and name the peers of each."""
        members = self._members.setdefault(stream, {})
        for port, member in list(members.items()):
            if offer.get(port) != member.address or member.rail[0] != fabric or _has_lapsed(member, now):
                self._remove(members.pop(port))
        for port, address in offer.items():
            if port not in members:
                # By hash, or hosts with neighbouring names would probe only within their own leaf.
                position = hashlib.sha256(f"{device}\0{port}".encode()).digest()[:8]
                rail = (fabric, port, ":" in address)
                members[port] = _RingMember(position, random.getrandbits(64), rail, address, offered_at)
                insort(self._rings.setdefault(rail, []), members[port])
            members[port].offered_at = offered_at
        return {port: self._peers_of(member, now) for port, member in members.items()}

    def leave(self, stream: object) -> None:
        for member in self._members.pop(stream, {}).values():
            self._remove(member)

    def _peers_of(self, member: _RingMember, now: float) -> list[NamedPeer]:
        ring, reach = self._rings[member.rail], PEERS_PER_PORT // 2
        at = bisect_left(ring, member)
        nearest = (ring[(at + step) % len(ring)] for step in range(-reach, reach + 1))
        peers = {each.address: each for each in nearest if not _has_lapsed(each, now)}
        peers.pop(member.address, None)
        return [NamedPeer(each.address, each.number, max(now - each.offered_at, 0)) for each in peers.values()]

    def _remove(self, member: _RingMember) -> None:
        ring = self._rings[member.rail]
        del ring[bisect_left(ring, member)]
        if not ring:
            del self._rings[member.rail]


def _has_lapsed(member: _RingMember, now: float) -> bool:
    """The stream of a host that loses power stays open for minutes."""
    return bool(now - member.offered_at > overdue_after(OFFER_EVERY_S))
