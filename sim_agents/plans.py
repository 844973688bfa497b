"""The cabling plan that a site has on file, which need not be how it is cabled."""

from dataclasses import replace

import numpy as np

from collector.model.samples import Endpoint
from collector.topology.graph import Topology
from sim_agents.network import Network

_LEFT_OUT_SHARE = 0.1


def wrong_plan(network: Network, rng: np.random.Generator) -> tuple[Topology, frozenset[Endpoint]]:
    """It lacks a tenth of the cables, and has two of one host's the wrong way round. Also returns their four ends."""
    nics = rng.choice(network.beside(rng.choice(network.nics), network.is_nic), 2, replace=False)
    one, other = (network.ends[nic] for nic in nics)
    swapped = {one: other, other: one}
    true = network.fabric.topology
    links = [
        replace(link, a=swapped.get(link.a, link.a))
        for link in true.links
        if link.a in swapped or rng.random() >= _LEFT_OUT_SHARE
    ]
    return Topology(true.devices, links), frozenset(network.ends[port] for port in network.both_ends(nics))
