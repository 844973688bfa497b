"""Which port is cabled to which, when the plan and the neighbour reports may disagree."""

import re
from enum import IntEnum
from functools import lru_cache
from typing import TYPE_CHECKING
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from collector.model.arrays import Bools, Ints
from collector.topology.names import port_key
from collector.topology.parallel import pair_by_order

if TYPE_CHECKING:
    from collector.engine.fabric.table import PortTable

NONE = -1
_Rows = NDArray[np.int32]


class Claim(IntEnum):
    NONE = 0
    REMEMBERED = 1
    PRESENT = 2


@lru_cache(maxsize=8192)
def naming_scheme(port: str) -> int:
    """Equal for names that differ only in their numbers or breakout, so that neither can be an alias of the other."""
    shape = re.sub(r"\d+", "#", port_key(port))
    return crc32(re.sub(r"(?<=#/#)(/#)+$|(?<=#)(s|:)#$", "", shape).encode())


def resolve_peers(ports: "PortTable") -> tuple[_Rows, _Rows]:
    """Each port's peer by present neighbour reports, and by all that is known: what is seen outranks the plan."""
    planned, claim, owner, declared = ports.planned, ports.claim, ports.owner, ports.position != NONE
    rows = np.flatnonzero(claim)
    far, meant = ports.seen[rows], planned[rows]
    # LLDP may call the planned peer port by a name that nothing else uses, such as its netdev or its address.
    alias = ~declared[far] & (planned[far] == NONE) & (meant != NONE) & (owner[meant] == owner[far])
    alias &= ports.scheme[far] != ports.scheme[meant]
    rows, far = rows[~alias & (far != rows)], far[~alias & (far != rows)]
    far = _through_aliases(ports, rows, far)
    present = claim[rows] == Claim.PRESENT
    weak, strong = present & ~declared[far], present & declared[far]

    def connect(peers: _Rows, *layers: Bools) -> _Rows:
        for layer in layers:
            peers[far[layer]] = rows[layer]
            peers[rows[layer]] = far[layer]
        peers[peers[peers] != np.arange(len(peers))] = NONE
        return peers

    nothing = np.full(len(planned), NONE, np.int32)
    return connect(nothing, weak, strong), connect(planned.astype(np.int32), ~present, weak, strong)


def _through_aliases(ports: "PortTable", rows: Ints, far: _Rows) -> _Rows:
    """Two devices may each know the other's ports only by names that it does not use itself, as SONiC's do."""
    owner, is_reported = ports.owner, np.isin(ports.owner[far], ports.owner[rows])
    claims: dict[tuple[int, int], dict[int, int]] = {}
    unknown = is_reported & (ports.position[far] == NONE)
    for row, alias in zip(rows[unknown].tolist(), far[unknown].tolist(), strict=True):
        claims.setdefault((int(owner[row]), int(owner[alias])), {})[row] = alias

    found: dict[int, int] = {}
    for (device, other), near in claims.items():
        back = claims.get((other, device), {})
        aliases = {row: ports.port_names[alias] for row, alias in (near | back).items()}
        pairs = pair_by_order(list(near), list(back), ports.port_names.__getitem__, aliases.__getitem__)
        if device < other and all(ports.scheme[peer] != ports.scheme[near[row]] for row, peer in pairs):
            found |= dict(pairs) | {peer: row for row, peer in pairs}
    if not found:
        return far
    return np.array([found.get(row, peer) for row, peer in zip(rows.tolist(), far.tolist(), strict=True)])
