"""Infer what each device is, where neither a file nor its agent says."""

import re
from collections.abc import Collection, Iterable, Mapping

from collector.model.catalogue import Role

_NAMED = [
    (Role.NVSWITCH, re.compile(r"nvswitch|nvsw")),
    (Role.CORE, re.compile(r"super-?spine|(?<![a-z])core")),
    (Role.SPINE, re.compile(r"spine")),
    (Role.LEAF, re.compile(r"leaf|(?<![a-z])tor(?![a-z])")),
    (Role.HOST, re.compile(r"(?<![a-z])(gpu|dgx|hgx|host|node|server|compute|worker)(?![a-z])")),
]
_NIC_PORT = re.compile(r"mlx\d|bnxt|hca|ib[p\d]|en[ops]\d|rdma|roce|nic\d|eth\d+$|gpu\d")
_ABOVE = {Role.HOST: Role.LEAF, Role.LEAF: Role.SPINE, Role.SPINE: Role.CORE, Role.CORE: Role.CORE}


def role_from_names(device: str, ports: Iterable[str]) -> Role | None:
    names = [port.lower() for port in ports]
    named = next((role for role, pattern in _NAMED if pattern.search(device.lower())), None)
    if named is Role.HOST and any(name.startswith(("swp", "ethernet")) for name in names):
        return None
    # Linux switches have an eth0 too, so every port must look like a NIC's.
    return named or (Role.HOST if names and all(_NIC_PORT.match(name) for name in names) else None)


def infer_roles(
    neighbors: Mapping[str, Collection[str]], known: Mapping[str, Role], switches: Collection[str] = ()
) -> dict[str, Role]:
    """Complete `known` by distance from the hosts. `neighbors` has one entry per cable of each device.

    `switches` are known to forward, on a tier that is not known. A device that cannot be placed is left out.
    """
    roles = dict(known)
    for device, peers in neighbors.items():
        if device not in roles and device not in switches and _looks_like_host(peers, neighbors, known, switches):
            roles[device] = Role.HOST
    for tier in (Role.HOST, Role.LEAF, Role.SPINE, Role.CORE):
        for device in [name for name, role in roles.items() if role is tier]:
            for peer in neighbors.get(device, ()):
                roles.setdefault(peer, _ABOVE[tier])
    return roles


def _looks_like_host(
    peers: Collection[str],
    neighbors: Mapping[str, Collection[str]],
    known: Mapping[str, Role],
    switches: Collection[str],
) -> bool:
    """A host has few cables, one to each of its switches, and each of those has more cables than it has."""
    if not peers or len(set(peers)) < len(peers) or any(known.get(peer) not in (None, Role.LEAF) for peer in peers):
        return False
    if len(peers) == 1:
        return any(len(neighbors.get(peer, ())) > 1 or peer in switches or peer in known for peer in peers)
    # With several cables it has the shape of a spine too, unless the switches have been told apart already.
    return all(peer in switches for peer in peers) or (
        len(peers) <= 8 and all(len(neighbors.get(peer, ())) >= 2 * len(peers) for peer in peers)
    )
