"""The fabric as the diagnosis knows it: every device and port that is reported, planned or seen as a neighbour."""

import numpy as np

from collector.engine.fabric.cabling import NONE, Claim, resolve_peers
from collector.engine.fabric.misspellings import Misspelling, as_meant, is_disproved, misspelt_devices, misspelt_ports
from collector.engine.fabric.placing import Placer
from collector.engine.fabric.table import Node, PortTable, device_place
from collector.engine.tuning import DOMAIN_CODES, ROLE_CODES
from collector.model.arrays import Ints
from collector.model.catalogue import Role
from collector.model.samples import Declaration
from collector.topology.graph import Topology
from collector.topology.names import NameIndex, port_aliases
from collector.topology.roles import infer_roles, role_from_names

__all__ = ["CORE", "HOST", "LEAF", "ROLES", "SPINE", "Fabric", "Node", "device_place"]

HOST, LEAF, SPINE, CORE = (ROLE_CODES[role] for role in (Role.HOST, Role.LEAF, Role.SPINE, Role.CORE))
ROLES = list(ROLE_CODES)


class Fabric(PortTable):
    """Takes in the plan and the declarations, and derives peers and roles from them."""

    def __init__(self) -> None:
        super().__init__()
        self._placer = Placer(self)
        self._plan = self._plan_as_meant = Topology()
        self.misspellings: list[Misspelling] = []  # the arrays hold the plan with these put right
        self.version = 0  # rises when rows, peers or roles change
        self._changed = self._roles_due = False
        self.analyses: object = None  # what `remembered` keeps
        self.redeclared: dict[str, Node] = {}  # or retired; whoever keeps track of modules takes them out
        self.uplinks: Ints = np.zeros(0, np.intp)  # switch ports that lead to a higher tier

    def names(self) -> NameIndex[Node]:
        """A copy for another thread, which may rely only on the `index` of a node that it finds."""
        return self.by_name.copy()

    def cables(self) -> Ints:
        """One end of each cable."""
        return np.flatnonzero(self.peer > np.arange(len(self.peer)))

    def with_peers(self, rows: Ints) -> Ints:
        peers = self.peer[rows]
        return np.union1d(rows, peers[peers != NONE])

    def neighbours(self, device: int) -> list[int]:
        """The device at the far end of each of its cables."""
        peers = self.peer[self.nodes[device].rows]
        return list(self.owner[peers[peers != NONE]].tolist())

    def set_plan(self, topology: Topology) -> None:
        had_misspellings, self._plan, self.misspellings = bool(self.misspellings), topology, []
        self._place(topology)
        if had_misspellings:  # or their devices would be out of the plan for a moment
            self.refresh(thorough=True)

    def declare(self, declaration: Declaration) -> Node:
        """The device must have its settled name: two spellings that report would be two nodes."""
        node = self.by_name.exact(declaration.device)
        if node and (node.declaration is declaration or node.declaration == declaration):
            node.declaration = declaration
            return node
        earlier = node.declaration if node else None
        if not (node and (earlier or node.is_shard)):
            node = self._placer.adopt(declaration)
        self.set_facts(node, None)  # its ports may get other rows; the update that declares it states them again
        before = node.declared_rows
        self.redeclared[node.name] = node
        self.position[before] = NONE
        rows = []
        for position, port in enumerate(declaration.ports):
            row = self.row_for(node, port.name)
            if self.position[row] != NONE:  # two ports of one device whose names only look alike
                row = self.row_for(node, port.name, key=" " + port.name)
            self.position[row], self.port_names[row] = position, port.name
            if port.domain:
                self.domain[row] = DOMAIN_CODES[port.domain]
            if port.neighbor:
                self.seen_as[row], self.claim[row] = port.neighbor, Claim.PRESENT
            elif self.claim[row]:
                self.claim[row] = Claim.REMEMBERED  # LLDP ages out just when a dead link needs its far end named
            rows.append(row)
        node.declaration, node.declared_rows = declaration, np.array(rows, np.intp)
        self._blank(before[self.position[before] == NONE])
        aliased = {key: rows[position] for key, position in port_aliases(declaration.ports).items()}
        ports_renamed, node.port_aliases = aliased != node.port_aliases, aliased
        if ports_renamed or not earlier or earlier.aliases != declaration.aliases:
            self._placer.index(node)
            self._placer.gather(node, with_its_own=bool(ports_renamed or earlier or node.aliases))
        for row, port in zip(rows, declaration.ports, strict=True):
            if port.neighbor:
                self._placer.follow(row, port.neighbor)
        self.monitored[node.index], self.interval[node.index] = True, declaration.interval_s
        self.role[node.index] = ROLE_CODES[_stated_role(node)] or self.role[node.index]
        self._changed = self._roles_due = True
        return node

    def add_shard(self, name: str) -> None:
        (self.by_name.exact(name) or self.add_node(name)).is_shard = self._changed = True

    def retire(self, node: Node) -> None:
        self.set_facts(node, None)
        self.setting_changes.forget(node.index)
        self.position[node.declared_rows] = NONE
        self._blank(node.declared_rows)
        pointing_here = np.isin(self.seen, node.declared_rows) & (self.claim == Claim.REMEMBERED)
        self.seen[pointing_here], self.claim[pointing_here] = NONE, Claim.NONE
        node.declaration, node.declared_rows = None, np.empty(0, np.intp)
        self.monitored[node.index], self.time[node.index], node.is_shard = False, -np.inf, False
        node.port_aliases, self.redeclared[node.name] = {}, node
        self._placer.index(node)
        self._placer.move_plan(node)
        self._changed = self._roles_due = True

    def refresh(self, thorough: bool) -> None:
        """Bring what is derived up to date. Roles and clean-up walk every device, so they wait for `thorough`."""
        is_tidying, thorough = thorough, thorough and self._roles_due
        if has_changed := self._changed or thorough:
            self._derive(thorough)
        if (has_changed or is_tidying) and any(is_disproved(self, each) for each in self.misspellings):
            self.set_plan(self._plan)
        elif has_changed:
            while found := misspelt_devices(self, thorough) or (misspelt_ports(self) if thorough else []):
                self.misspellings += found
                self._place(as_meant(self._plan_as_meant, found))
                self._derive(thorough)

    def _place(self, plan: Topology) -> None:
        self._plan_as_meant = plan
        self._placer.set_plan(plan)
        self._changed = self._roles_due = True

    def _derive(self, thorough: bool) -> None:
        if thorough or self._placer.renamed:
            self._placer.follow_again()
            self.sweep()
        self.observed, self.peer = resolve_peers(self)
        if thorough:
            self._infer_roles()
        rows = np.flatnonzero(self.peer != NONE)
        near, far = self.role[self.owner[rows]], self.role[self.owner[self.peer[rows]]]
        self.uplinks = rows[(near >= LEAF) & (far > near) & (far <= CORE)]
        self._changed, self._roles_due = False, self._roles_due and not thorough
        self.version += 1

    def _blank(self, rows: Ints) -> None:
        self.signals[:, rows], self.seen[rows], self.claim[rows] = np.nan, NONE, Claim.NONE

    def _infer_roles(self) -> None:
        roles = {
            node.name: role for node in self.nodes.values() if (role := _stated_role(node) or self._evident_role(node))
        }
        if any(node.ports and node.name not in roles for node in self.nodes.values()):
            nodes = self.nodes
            neighbors = {node.name: [nodes[each].name for each in self.neighbours(at)] for at, node in nodes.items()}
            switches = {node.name for node in self.nodes.values() if _reports(node, "ecn_marked_packets")}
            roles = infer_roles(neighbors, roles, switches)
        for node in self.nodes.values():
            self.role[node.index] = ROLE_CODES[roles.get(node.name)]

    def _evident_role(self, node: Node) -> Role | None:
        if _reports(node, "cnp_sent") or _reports(node, "cnp_handled"):
            return Role.HOST
        return role_from_names(node.name, (self.port_names[row] for row in node.ports.values()))


def _stated_role(node: Node) -> Role | None:
    return (node.declaration.role if node.declaration else None) or (node.planned.role if node.planned else None)


def _reports(node: Node, name: str) -> bool:
    return node.declaration is not None and any(column.name == name for column in node.declaration.columns)
