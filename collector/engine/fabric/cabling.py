"""Which port is cabled to which, when the plan and the neighbour reports may disagree."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from collector.model.arrays import Bools, Ints

NONE = -1
_Rows = NDArray[np.int32]


class Claim(IntEnum):
    NONE = 0
    REMEMBERED = 1
    PRESENT = 2


def resolve_peers(planned: Ints, seen: Ints, claim: Ints, owner: Ints, declared: Bools) -> tuple[_Rows, _Rows]:
    """Each port's peer by present neighbour reports, and by all that is known: what is seen outranks the plan."""
    rows = np.flatnonzero(claim)
    far, meant = seen[rows], planned[rows]
    # LLDP may call the planned peer port by a name that nothing else uses, such as its netdev or its address.
    alias = ~declared[far] & (planned[far] == NONE) & (meant != NONE) & (owner[meant] == owner[far])
    rows, far = rows[~alias & (far != rows)], far[~alias & (far != rows)]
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
