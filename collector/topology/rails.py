"""Find the rail of each leaf in a rail-optimized fabric."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from collector.model.catalogue import Domain, Role
from collector.topology.graph import Link
from collector.topology.names import natural_order


def infer_rails(links: Iterable[Link], roles: Mapping[str, Role]) -> dict[str, int]:
    """A leaf is on rail N when over two thirds of its hosts' cables come from their NIC at position N.

    Positions count from 0, in the natural order of a host's cabled NICs. A few wrong cables do not move a leaf.
    """
    nics: dict[str, dict[str, str]] = defaultdict(dict)
    for link in links:
        for near, far in ((link.a, link.b), (link.b, link.a)):
            to_leaf = roles.get(near.device) is Role.HOST and roles.get(far.device) is Role.LEAF
            if to_leaf and link.domain is not Domain.SCALE_UP:
                nics[near.device][near.port] = far.device
    layouts = Counter(frozenset(leaves) for leaves in nics.values())
    orders = {layout: sorted(_completed(layout, layouts), key=natural_order) for layout in layouts}
    votes: dict[str, Counter[int]] = defaultdict(Counter)
    for leaves in nics.values():
        order = orders[frozenset(leaves)]
        for position, nic in enumerate(order):
            if len(order) > 1 and nic in leaves:
                votes[leaves[nic]][position] += 1
    rails = {}
    for leaf, tally in votes.items():
        position, count = tally.most_common(1)[0]
        if count > 1 and 3 * count > 2 * tally.total():
            rails[leaf] = position
    return rails


def _completed(layout: frozenset[str], layouts: Counter[frozenset[str]]) -> frozenset[str]:
    """The commonest set of NICs that holds this one, so that a missing cable does not shift the positions after it."""
    return next((other for other, _ in layouts.most_common(16) if layout <= other), layout)
