"""Switches in a ring, each paused for good by the next."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from collector.engine.analysis.fault import Account, Fault, connected
from collector.engine.analysis.pause_graph import STALLED_FOR_S, PauseGraph
from collector.engine.analysis.spread import Spread
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import CABLES, PAUSES, has_no_pfc, is_host
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST
from collector.engine.fabric.scene import Scene
from collector.engine.tuning import Hold, Tuning
from collector.model.arrays import Ints
from collector.model.wording import plural


class Settings(Tuning):
    hold_s: Hold = 180


class PfcDeadlock(Detector[Settings]):
    name, settings_type = "pfc_deadlock", Settings
    implies = Implications(spreads_pauses=True)
    needs = (PAUSES.unless(is_host).unless(has_no_pfc), CABLES.unless(is_host))
    scans = ("paused_bound", "pausing_bound")
    watches, peer_watches = ("pausing",), ("paused",)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        graph, fabric = scene.view(PauseGraph), scene.fabric
        if not len(graph.rows):
            return
        senders = fabric.owner[graph.peers]
        locked = graph.stalled & graph.forwards & (graph.peers != NONE) & (fabric.role[senders] != HOST)
        if locked.sum() < 2:
            return
        # A stall that leads on to a stuck port is a storm, whatever loops it makes on the way.
        locked &= ~graph.upstream(graph.stuck_origins, through=graph.stalled)
        links = _on_loops(np.flatnonzero(locked), senders, graph.devices)
        for knot in connected(links.tolist(), lambda index: (int(senders[index]), int(graph.devices[index]))):
            if not (cycle := _cycle(scene, graph, knot, senders)):
                continue
            rows, witness = graph.rows[cycle].tolist(), graph.witness(cycle[0])
            episode = self.episodes.note(rows[0], scene.sampled_at(witness), scene.interval(witness))
            if episode.lasts(2, STALLED_FOR_S):
                spread, places = Spread(scene, graph, graph.at(cycle)), fabric.with_peers(graph.rows[knot]).tolist()
                account = partial(_account, scene, rows, spread)
                yield Fault(rows[0], episode.since, episode.seen_at, True, account, places, spread.ports)


def _on_loops(links: Ints, senders: Ints, receivers: Ints) -> Ints:
    """Peel off the links that only lead into a loop, or out of one."""
    while True:
        kept = links[np.isin(receivers[links], senders[links]) & np.isin(senders[links], receivers[links])]
        if len(kept) == len(links):
            return links
        links = kept


def _cycle(scene: Scene, graph: PauseGraph, knot: list[int], senders: Ints) -> list[int]:
    """The pausing ports of one cycle, in the direction of traffic.

    It starts on the lowest tier. Traffic that comes down to a leaf waits there only if it is routed up again, which
    is the turn that makes a deadlock possible; links that merely queue behind the cycle all lead upward.
    """
    fabric = scene.fabric
    order = sorted(knot, key=lambda index: (fabric.role[graph.devices[index]], fabric.endpoint(graph.rows[index])))
    leaving: dict[int, list[int]] = {}
    for index in sorted(order, key=lambda index: -round(float(graph.pausing[index]), 2)):
        leaving.setdefault(int(senders[index]), []).append(index)
    # Packets seldom bounce between two switches, so look for a wider ring first.
    for may_bounce in (False, True):
        for start in order[:8]:
            paths, reached = [[start]], {start}
            for path in paths:
                last = path[-1]
                for onward in leaving.get(int(graph.devices[last]), ()):
                    bounces = graph.devices[onward] == senders[last]
                    if graph.peers[onward] == graph.rows[last] or (bounces and not may_bounce):
                        continue
                    if onward == start:
                        return path
                    if onward not in reached:
                        reached.add(onward)
                        paths.append([*path, onward])
    return []


def _account(scene: Scene, rows: list[int], spread: Spread) -> Account:
    devices = [scene.fabric.node_of(row).name for row in rows]
    return Account(
        f"PFC deadlock: {' → '.join([*devices, devices[0]])}, each paused for good by the next."
        f" That pauses {plural(len(spread.victims), 'port')} on {plural(spread.devices, 'device')}.",
        f"Shut and enable {scene.name(rows[0])} to break the cycle. Then find the route that sends traffic down to"
        f" {devices[0]} and up again, and turn on the PFC watchdog.",
        {
            "cycle": [dict(zip(("device", "port"), scene.fabric.endpoint(row), strict=True)) for row in rows],
            "priority": scene.value("pause_priority", rows[0]),
            "paused_ports": len(spread.victims),
        },
        confidence=len(spread.victims),
        affected=spread.victims,
        faulty=rows,
    )
