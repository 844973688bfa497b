"""The part of the fabric that a job's traffic can use, copied out of the engine's thread."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from collector.answers.pieces import batches
from collector.answers.view import DEVICES_AT_A_TIME, FabricView
from collector.engine.analysis.relevance import is_outside_fabric
from collector.engine.detectors.coverage import Coverage
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import CORE, HOST, LEAF, Node
from collector.engine.fabric.scene import Scene
from collector.engine.ports.signal_names import RETRANSMISSIONS
from collector.engine.tuning import DOMAIN_CODES
from collector.model.catalogue import Domain
from collector.model.samples import Endpoint
from collector.store.setups import PastSetup


@dataclass(slots=True)
class JobPaths:
    """Devices have the names that the fabric gives them."""

    nodes: dict[str, str] = field(default_factory=dict)  # each with the name by which it was asked for
    with_agent: set[str] = field(default_factory=set)
    counting_retransmissions: set[str] = field(default_factory=set)
    counting_credits: set[str] = field(default_factory=set)  # InfiniBand shows any congestion at its senders
    scale_up: set[Endpoint] = field(default_factory=set)  # ports of the nodes
    cables: dict[Endpoint, Endpoint] = field(default_factory=dict)  # from a node's port to its far end
    outside: set[Endpoint] = field(default_factory=set)  # such as management ports, with their far ends
    ignored: set[Endpoint] = field(default_factory=set)  # ports of the nodes that the config keeps from alerting
    leaves: set[str] = field(default_factory=set)
    uplinks: dict[Endpoint, Endpoint] = field(default_factory=dict)  # empty where the job has no need of them
    hosts_below: dict[str, int] = field(default_factory=dict)  # by leaf, where there are uplinks
    leaf_gbps: dict[Endpoint, float] = field(default_factory=dict)  # the same, by port
    moved: list[Endpoint] = field(default_factory=list)  # near ends whose cables led elsewhere in the period
    alerts_lost_until: float | None = None
    longest_interval_s: float = 0.0
    blind: dict[tuple[str, tuple[str, ...]], list[str]] = field(default_factory=dict)  # kinds, by lack and devices

    @property
    def switches(self) -> set[str]:
        return {far.device for far in (*self.cables.values(), *self.uplinks.values())} - self.nodes.keys()

    def add_nodes(self, scene: Scene, names: Iterable[str]) -> None:
        for name in names:
            node = scene.fabric.node(name)
            self.nodes.setdefault(node.name if node else name, name)
            if node:
                self._add_ports(scene, node)

    def add_uplinks(self, scene: Scene) -> None:
        """One node, or several under one leaf, exchange nothing through the spines."""
        if len(self.nodes) < 2 or len(self.leaves) < 2:
            return
        fabric = scene.fabric
        leaves, speeds = [], scene.last("speed_gbps")
        for leaf in filter(None, map(fabric.node, self.leaves)):
            leaves.append(leaf.index)
            neighbours = np.unique(fabric.neighbours(leaf.index)).astype(np.intp)
            self.hosts_below[leaf.name] = int((fabric.role[neighbours] == HOST).sum())
            self.leaf_gbps |= {Endpoint(leaf.name, port): float(speeds[row]) for port, row in leaf.ports.items()}
        for row in fabric.uplinks[np.isin(fabric.owner[fabric.uplinks], leaves)].tolist():
            self.uplinks[fabric.endpoint(row)] = fabric.endpoint(scene.peer(row))

    def add_blind_detectors(self, scene: Scene, coverage: Coverage) -> None:
        nodes = scene.fabric.nodes
        own = [node.index for node in map(scene.fabric.node, self.nodes.keys() | self.switches) if node]
        for kind, lacks, devices, _ in coverage.blind_spots:
            if names := [nodes[index].name for index in devices[np.isin(devices, own)].tolist()]:
                self.blind.setdefault((lacks, tuple(names)), []).append(kind)

    def allow_for(self, setup: PastSetup) -> None:
        """What has come true only since the period must not vouch for it."""
        self.alerts_lost_until = setup.alerts_lost_until
        self.counting_retransmissions -= setup.without_retransmissions | setup.forgotten
        self.ignored |= {end for end in setup.ignored if end.device in self.nodes}
        self.moved = [near for near, far in (self.cables | self.uplinks).items() if setup.was_elsewhere(near, far)]

    def _add_ports(self, scene: Scene, node: Node) -> None:
        fabric = scene.fabric
        # By the declaration, which outlives a restart, where the last values do not.
        if node.declaration:
            self.with_agent.add(node.name)
            if any(column.name in RETRANSMISSIONS for column in node.declaration.columns):
                self.counting_retransmissions.add(node.name)
            if any(column.name == "xmit_wait_ticks" for column in node.declaration.columns):
                self.counting_credits.add(node.name)
        self.longest_interval_s = max(self.longest_interval_s, float(fabric.interval[node.index]))
        for row in node.ports.values():
            near, peer = fabric.endpoint(row), scene.peer(row)
            if scene.ignored[row]:
                self.ignored.add(near)
            if fabric.domain[row] == DOMAIN_CODES[Domain.SCALE_UP]:
                self.scale_up.add(near)
            if is_outside_fabric(scene, row):
                self.outside |= {near} if peer == NONE else {near, fabric.endpoint(peer)}
            elif peer != NONE:
                self.cables[near] = far = fabric.endpoint(peer)
                self.longest_interval_s = max(self.longest_interval_s, scene.interval(peer))
                if LEAF <= fabric.role[fabric.owner[peer]] <= CORE:
                    self.leaves.add(far.device)


def paths_of(view: FabricView, nodes: Sequence[str], since: float, until: float) -> JobPaths:
    paths = JobPaths()
    for some in batches(nodes, DEVICES_AT_A_TIME):
        view.look(partial(paths.add_nodes, names=some))
    view.look(paths.add_uplinks)
    view.look(lambda scene: paths.add_blind_detectors(scene, view.diagnoser.coverage(scene)))
    paths.allow_for(PastSetup(view.ledger.store, since, until))
    return paths
