"""Where a job's place in the fabric costs it from its start. That is advice, and changes no verdict."""

import math
from collections import Counter
from collections.abc import Collection, Iterator

from collector.answers.impact.past import JobPast, LinkPast
from collector.answers.impact.schema import MOST_LISTED, Misplacing
from collector.engine.analysis.fault import grouped
from collector.model.document import Document
from collector.model.samples import Endpoint
from collector.model.wording import plural
from collector.store.history.history import History
from collector.topology.names import natural_order

_MUCH_CROSSING = 0.2  # of the job's traffic


def placement(past: JobPast, history: History) -> list[Document]:
    paths = past.paths
    if len(paths.nodes) < 2:
        return []
    rails: dict[str, dict[str, str]] = {}  # by node and port, the leaf
    for near, far in paths.cables.items():
        if far.device in paths.leaves and near not in paths.scale_up:
            rails.setdefault(near.device, {})[near.port] = far.device
    groups = grouped(rails, lambda node: frozenset(rails[node].values()))
    notes = [*_idle_rails(past), *_spread(past, rails, groups)]
    for nodes in groups:
        notes += _crossed_cables(rails, nodes)
    if len(groups) == 1 and len(groups[0]) == len(paths.nodes) and paths.uplinks:
        notes += _crossing_traffic(past, history)
    return notes[:MOST_LISTED]


def _idle_rails(past: JobPast) -> Iterator[Document]:
    links = [link for link in past.links if link.near not in past.paths.scale_up]
    busy = {link.near.device for link in links if link.peak_load > 0}
    idle: list[LinkPast] = [
        link for link in links if link.near.device in busy and link.was_idle and past.stayed_up(link)
    ]
    for rail in grouped(idle, lambda link: link.near.port):
        where = "any of the nodes" if len(rail) == len(busy) else plural(len(rail), "node")
        text = (
            f"{rail[0].near.port} carried nothing on {where}, while other adapters were busy."
            " If it is meant for the job, check NCCL_IB_HCA."
        )
        yield _note("idle_rail", text, [link.near.device for link in rail])


def _spread(past: JobPast, rails: dict[str, dict[str, str]], groups: list[list[str]]) -> Iterator[Document]:
    if len(groups) < 2:
        return
    room = max(past.paths.hosts_below.values(), default=0)
    # A node with a cable missing is a group of its own, and yet lies with the others.
    sets = [frozenset(rails[nodes[0]].values()) for nodes in groups]
    apart = [nodes for nodes, leaves in zip(groups, sets, strict=True) if not any(leaves < other for other in sets)]
    if len(apart) > (needed := math.ceil(len(rails) / max(room, 1))):
        places = "leaves" if max(map(len, sets)) == 1 else "sets of leaves"
        text = (
            f"The job's {len(rails):,} nodes lie under {len(apart):,} {places}, and would fit under {needed:,}."
            " More of its traffic crosses the spines than has to."
        )
        yield _note("crosses_spines", text, [node for nodes in sorted(apart, key=len)[:-needed] for node in nodes])


def _crossed_cables(rails: dict[str, dict[str, str]], nodes: list[str]) -> Iterator[Document]:
    """The nodes have the same leaves."""
    [(usual, count)] = Counter(frozenset(rails[node].items()) for node in nodes).most_common(1)
    leaves = dict(usual)
    odd = [node for node in nodes if rails[node].keys() == leaves.keys() and rails[node] != leaves]
    if odd and count > len(odd):
        port, leaf = next(each for each in rails[odd[0]].items() if each not in usual)
        text = (
            f"{odd[0]} {port} leads to {leaf}, and that adapter of most nodes to {leaves[port]}."
            f" Ranks on {plural(len(odd), 'such node')} cross rails to reach their peers."
        )
        yield _note("crosses_rails", text, odd)


def _crossing_traffic(past: JobPast, history: History) -> Iterator[Document]:
    """Each rail is one leaf, so what goes up changes rails or leaves the job. Other hosts may have sent all theirs."""
    paths, own = past.paths, set(past.paths.cables.values())
    sent = up = 0.0
    totals = history.totals(past.since, past.until, paths.leaves)
    for device, port, load in totals[["device", "port", "mean_load"]].itertuples(index=False):
        gbps = load * paths.leaf_gbps.get(end := Endpoint(device, port), math.nan)
        if end in own:
            sent += gbps
        elif gbps > 0:
            up += gbps if end in paths.uplinks else -gbps
    if sent > 0 and up >= _MUCH_CROSSING * sent:
        text = (
            f"About {min(up / sent, 1):.0%} of the job's traffic went through the spines, though each of its rails is"
            " one leaf. Its ranks cross rails, unless that was storage. Check NCCL_CROSS_NIC and NCCL_PXN_DISABLE."
        )
        yield _note("crosses_rails", text, paths.leaves)


def _note(kind: Misplacing, text: str, devices: Collection[str]) -> Document:
    """A `Placement` of the schema."""
    listed = sorted(devices, key=natural_order)[:MOST_LISTED]
    return {"kind": kind, "text": text, "devices": listed, "device_count": len(devices)}
