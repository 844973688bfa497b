"""What an agent and the collector tell each other about probes, and which addresses may be probed."""

import ipaddress
from typing import NamedTuple

from collector.model.errors import InputError
from collector.parsing.names import checked_label
from collector.wire import telemetry_pb2 as pb

MAX_PROBING_PORTS = 64
PEERS_PER_PORT = 4
OFFER_EVERY_S = 10.0

Offer = dict[str, str]  # by port, its address


class NamedPeer(NamedTuple):
    address: str
    membership: int  # changes when the peer has been away, however briefly
    offered_ago_s: float


Plan = dict[str, list[NamedPeer]]  # by port


def probe_address(text: str) -> str | None:
    """In its usual spelling; None unless it could be another host's fabric port."""
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    # The reserved ranges include the broadcast address, and IPv4 written as IPv6.
    is_for_many = address.is_multicast or address.is_reserved or address.is_unspecified
    is_local = address.is_loopback or address.is_link_local or "%" in text
    is_mapped = isinstance(address, ipaddress.IPv6Address) and address.ipv4_mapped is not None
    return None if is_for_many or is_local or is_mapped else str(address)


def encode_offer(offer: Offer) -> pb.ProbeOffer:
    return pb.ProbeOffer(ports=[pb.ProbingPort(name=name, address=address) for name, address in offer.items()])


def decode_offer(message: pb.ProbeOffer) -> Offer:
    if len(message.ports) > MAX_PROBING_PORTS:
        raise InputError(f"a device may probe from {MAX_PROBING_PORTS} ports at most, not {len(message.ports)}")
    offer = {}
    for port in message.ports:
        name = checked_label(port.name, "port name")
        if not (address := probe_address(port.address)):
            raise InputError(f"the probe address of {name} must be another host's unicast one: {port.address[:50]!r}")
        offer[name] = address
    return offer


def encode_plan(plan: Plan) -> pb.ProbePlan:
    return pb.ProbePlan(
        peers=[
            pb.ProbePeer(port=port, address=address, membership=membership, offered_ago_seconds=offered_ago_s)
            for port, peers in plan.items()
            for address, membership, offered_ago_s in peers
        ]
    )


def decode_plan(message: pb.ProbePlan) -> Plan:
    """The agent keeps to its own limits, whatever it is told."""
    plan: Plan = {}
    for peer in message.peers:
        peers, address = plan.setdefault(peer.port, []), probe_address(peer.address)
        if address and len(peers) < PEERS_PER_PORT and peer.offered_ago_seconds >= 0:
            peers.append(NamedPeer(address, peer.membership, peer.offered_ago_seconds))
    return plan
