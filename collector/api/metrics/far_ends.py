"""The far end of each port, by the diagnosis's merger of the plan with what neighbours report."""

from collections.abc import Sequence

import numpy as np

from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import Fabric
from collector.model.arrays import Ints
from collector.model.samples import Declaration, Endpoint


class FarEnds:
    """A port is known by its position among all the ports of `devices`. Made of copies, so any thread may read it."""

    def __init__(self, fabric: Fabric, devices: Sequence[Declaration]) -> None:
        nodes = {node.name: node for node in fabric.nodes.values()}
        blocks = []
        for declaration in devices:
            node = nodes.get(declaration.device)
            if node and (node.declaration is declaration or node.declaration == declaration):
                blocks.append(node.declared_rows)
            else:  # the diagnosis runs up to an interval behind
                blocks.append(np.full(len(declaration.ports), NONE))
        self.rows = np.concatenate(blocks)
        # NONE indexes the entry that is added at the end.
        self._peers = np.append(fabric.peer, NONE)[self.rows]
        self._owners, self._ports = fabric.owner.copy(), fabric.port_names.copy()
        self._devices = {index: node.name for index, node in fabric.nodes.items()}

    def with_peers(self, positions: Ints) -> Ints:
        peers = self._peers[positions]
        return np.union1d(positions, np.flatnonzero(np.isin(self.rows, peers[peers != NONE], kind="table")))

    def of(self, positions: Ints) -> list[Endpoint | None]:
        peers = self._peers[positions]
        return [
            None if peer == NONE else Endpoint(self._devices[owner], self._ports[peer])
            for peer, owner in zip(peers.tolist(), np.append(self._owners, NONE)[peers].tolist(), strict=True)
        ]
