"""Where plan entries and neighbour reports belong, as devices report and their names and aliases become known."""

from dataclasses import replace

import numpy as np

from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.table import Node, PlanEntry, PortTable
from collector.engine.tuning import DOMAIN_CODES
from collector.model.samples import Declaration, Endpoint
from collector.topology.graph import Device, Topology
from collector.topology.identity import answers_to, full_name
from collector.topology.names import canonical_guid, longest_spelling, port_key, same_device


class Placer:
    def __init__(self, table: PortTable) -> None:
        self._table = table
        self.renamed: set[int] = set()  # nodes to which a neighbour report may no longer lead

    def set_plan(self, topology: Topology) -> None:
        table = self._table
        table.planned[:], table.planned_gbps[:], table.length_m[:] = NONE, np.nan, np.nan
        for node in table.nodes.values():
            if node.entries:
                if node.aliases:
                    self.renamed.add(node.index)
                node.entries = ()
                self.index(node)
        homes: dict[str, Node] = {}
        entries: dict[str, PlanEntry] = {}
        for name, device in topology.devices.items():
            homes[name] = node = table.by_name.exact(name) or self._unplanned_namesake(name, topology)
            entries[name] = PlanEntry(device)
            node.entries = (entries[name],)
            self.index(node)
        links, rows = topology.links, {name: list[int]() for name in homes}
        ends = np.empty(2 * len(links), np.intp)
        for at, (name, port) in enumerate(end for link in links for end in (link.a, link.b)):
            ends[at] = row = table.row_for(homes[name], port)
            entries[name].ports.append(port)
            rows[name].append(row)
        for name, entry in entries.items():
            entry.rows = np.array(rows[name], np.intp)
        table.planned[ends] = ends.reshape(-1, 2)[:, ::-1].ravel()
        table.planned_gbps[ends] = np.repeat([link.speed_gbps or np.nan for link in links], 2)
        table.discovered[:] = False
        table.discovered[ends] = np.repeat([link.discovered for link in links], 2)
        table.length_m[ends] = np.repeat([link.length_m or np.nan for link in links], 2)
        domains = np.repeat([DOMAIN_CODES[link.domain] for link in links], 2)
        table.domain[ends] = np.where(domains > 0, domains, table.domain[ends])
        for node in [node for node in table.nodes.values() if node.aliases or node.port_aliases]:
            self.gather(node)

    def adopt(self, declaration: Declaration) -> Node:
        """A device that was planned or seen under another spelling takes the name that its agent gives."""
        table = self._table
        name, node = declaration.device, table.by_name.named(full_name(declaration))
        namesake = table.by_name.exact(name)
        if node is None or node.declaration or node.is_shard:
            node = table.add_node(name)
        elif node.name != name:
            table.by_name.remove(node.name)
            node.name = name
        table.by_name.add(name, node, full_name=full_name(declaration))
        if namesake and namesake is not node:
            self.renamed.add(namesake.index)
            node.declaration = replace(declaration, ports=())  # so that it counts as reporting
            self.move_plan(namesake)
        return node

    def index(self, node: Node) -> None:
        node.planned = node.entries[0].device if node.entries else None
        if self._table.by_name.exact(node.name) is node:
            aliases = node.aliases
            full = full_name(node.declaration) if node.declaration else longest_spelling(node.name, aliases)
            self._table.by_name.add(node.name, node, aliases, full)

    def gather(self, node: Node, with_its_own: bool = True) -> None:
        """The node has new names. Whatever was planned or seen under one of them goes where that name now leads.

        Only its name can take something from a device that reports; its aliases draw in placeholders alone.
        """
        table = self._table
        if table.by_name.exact(node.name) is not node:
            return  # a placeholder that has just been merged
        others = table.by_name.candidates(node.name)
        others += [each for name in node.aliases for each in table.by_name.candidates(name) if not each.declaration]
        others = [each for each in dict.fromkeys(others) if each is not node and not each.is_shard]
        # Entries that match by name move first, as they outrank those that match by alias.
        others.sort(key=lambda each: not same_device(each.name, node.name))
        for each in [node, *others] if with_its_own else others:
            self.renamed.add(each.index)
            self.move_plan(each)
            if not (each.declaration or each.entries or each.is_shard) and table.by_name.exact(each.name) is each:
                table.by_name.remove(each.name)  # a placeholder, which `refresh` drops

    def move_plan(self, node: Node) -> None:
        for entry in node.entries:
            node.entries = tuple(each for each in node.entries if each is not entry)
            home = self._home_of(entry.device, node)
            entries = (*home.entries, entry)
            home.entries = tuple(sorted(entries, key=lambda each: not same_device(each.device.name, home.name)))
            self._move_cables(entry, home)
            self.index(node)
            self.index(home)

    def follow(self, row: int, neighbor: Endpoint) -> None:
        table = self._table
        far = table.row_named(table.node(neighbor.device) or table.add_node(neighbor.device), *neighbor)
        table.seen[row] = far

    def follow_again(self) -> None:
        table = self._table
        if self.renamed:
            rows = np.flatnonzero(table.seen != NONE)
            for row in rows[np.isin(table.owner[table.seen[rows]], list(self.renamed))].tolist():
                if neighbor := table.seen_as[row]:
                    self.follow(row, neighbor)
            self.renamed.clear()

    def _unplanned_namesake(self, name: str, topology: Topology) -> Node:
        known = self._table.by_name.named(name)
        return known if known and not (known.entries or known.name in topology.devices) else self._table.add_node(name)

    def _home_of(self, device: Device, present: Node) -> Node:
        """The reporting device that a plan entry names, else one that shares an alias with it, else a placeholder."""
        table = self._table
        named = table.by_name.exact(device.name) or table.by_name.named(device.name)
        if named and named.declaration and named.name == device.name:
            return named
        reporting = [
            node
            for name in (device.name, *device.aliases)
            for node in table.by_name.candidates(name)
            if node.declaration and answers_to(node.declaration, name, device.name)
        ]
        reporting.sort(key=lambda node: not same_device(node.name, device.name))
        for node in reporting:
            # A device that the plan names cannot be a second named one too, but its adapters can be listed apart.
            is_adapter = canonical_guid(device.name)
            if is_adapter or all(canonical_guid(entry.device.name) for entry in node.entries):
                return node
        if not present.declaration and table.by_name.exact(present.name) is present:
            return present
        return table.by_name.exact(device.name) or table.add_node(device.name)

    def _move_cables(self, entry: PlanEntry, home: Node) -> None:
        table = self._table
        old, device = entry.rows, entry.device.name
        far, speeds, lengths = table.planned[old], table.planned_gbps[old], table.length_m[old]
        table.planned[old], table.planned_gbps[old], table.length_m[old] = NONE, np.nan, np.nan
        discovered, table.discovered[old] = table.discovered[old], False
        moved: dict[int, int] = {}
        # Where the plan has one port under two names, its own name gets it, and the alias stays a port apart.
        by_name_first = sorted(
            zip(old.tolist(), entry.ports, strict=True), key=lambda end: port_key(end[1]) in home.port_aliases
        )
        for before, port in by_name_first:
            row = table.row_named(home, device, port)
            if table.planned[row] != NONE:
                row = table.row_for(home, port, key=f" {device} {port}")
            moved[before] = table.planned[row] = row
        new = entry.rows = np.array([moved[row] for row in old.tolist()], np.intp)
        far = np.array([moved.get(row, row) for row in far.tolist()], np.int32)  # a cable may return to its device
        table.planned[new], table.planned[far] = far, new
        table.planned_gbps[new], table.length_m[new], table.discovered[new] = speeds, lengths, discovered
        table.domain[new] = np.where(table.domain[new] > 0, table.domain[new], table.domain[old])
