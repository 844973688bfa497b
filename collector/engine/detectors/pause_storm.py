"""A port pauses its sender for no reason further on, and the pauses spread."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from pydantic import Field

from collector.engine.analysis.episodes import Episode, Episodes
from collector.engine.analysis.fault import Account, Fault, Grade, Proof, grouped
from collector.engine.analysis.grounds import Grounds
from collector.engine.analysis.load_change import ChangeVerdicts, LoadChange
from collector.engine.analysis.pause_graph import FULL, QUEUE_MARKS, SPREADING, STALLED, STALLED_FOR_S, PauseGraph
from collector.engine.analysis.spread import Spread
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import PAUSES
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.engine.limits import HEAVY_PAUSE_SHARE
from collector.engine.ports.batch import Batch
from collector.engine.tuning import Hold, Tuning
from collector.model.alert import Alert
from collector.model.arrays import Bools
from collector.model.wording import plural

_STUCK = 2.0  # a level above any share: stalled, or bad enough for a watchdog to step in
_MOST_SLOW_SWITCH_PORTS = 16
_BACKED_UP = 0.2
_NEARLY = 0.7  # an average has climbed this far toward a new level by the time that a storm counts
_CLEARLY_SLOW = 0.3
_BUSIER = 1.5  # an egress that is shared pauses its senders for only a part of the time that it is busy


class StormGrounds(Grounds):
    pausing_share: float | None = None  # None where the alert is at a victim, for want of a root
    root_is_host: bool = False


class Settings(Tuning):
    hold_s: Hold = 180
    share: float = Field(0.15, ge=SPREADING, le=1)
    lasting_s: float = Field(25, ge=0)


class PauseStorm(Detector[Settings]):
    name, settings_type = "pause_storm", Settings
    implies = Implications(
        drains_host=True, spreads_pauses=True, far_end_is_victim=True, shuts_port_causes=("stuck_receiver",)
    )
    needs = (PAUSES,)
    scans = ("paused_bound", "pausing_bound")
    watches, peer_watches = ("pausing",), ("paused",)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._on_and_off = Episodes(longest_break_s=120)  # a watchdog breaks a storm, and it returns
        self._verdicts = ChangeVerdicts()

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        graph = scene.view(PauseGraph)
        if not len(graph.rows):
            return
        strong = graph.pausing >= self.tuned("share", scene, graph.rows)
        origins = graph.stuck_origins | (strong & ~graph.forwards)
        origins |= self._backing_up(scene, graph, origins)
        origins |= graph.convictable(self._slow_switch_ports(scene, graph, strong, origins))
        indexes = sorted(np.flatnonzero(origins).tolist(), key=lambda index: scene.fabric.endpoint(graph.rows[index]))
        ongoing = {index: self._note(scene, graph, index) for index in indexes}
        lasting = sorted(
            (index for index in indexes if self._lasts(scene, graph, index, ongoing[index])),
            key=lambda index: ongoing[index].since,
        )
        # Several ports of one device are one fault: a hung host stops all of its NICs.
        for group in grouped(lasting, lambda index: int(graph.devices[index])):
            episode, rows, spread = ongoing[group[0]], graph.rows[group].tolist(), Spread(scene, graph, graph.at(group))
            stuck = any(ongoing[index].peak >= _STUCK for index in group)
            seen_at = max(ongoing[index].seen_at for index in group)
            account = partial(_account, scene, graph, group, stuck, spread)
            critical = stuck or episode.peak >= HEAVY_PAUSE_SHARE
            yield Fault(rows[0], episode.since, seen_at, critical, account, rows, spread.ports)
        yield from self._behind_unseen_switches(scene, graph, origins)
        if not origins.any():
            yield from self._from_beyond(scene, graph)

    def prove(self, snapshot: Batch) -> Iterator[Proof]:
        """Only the whole fabric shows whether a port is a storm's root or its victim."""
        for signal, words in (("paused_timed", "the port was paused"), ("pausing_timed", "the port paused its peer")):
            for port in np.flatnonzero(snapshot[signal] >= SPREADING).tolist():
                share = snapshot[signal][port]
                grade = Grade.SUSPECT if share >= HEAVY_PAUSE_SHARE else Grade.OK
                yield Proof(port, grade, f"{words} for {share:.0%} of the time between two readings")

    def _note(self, scene: Scene, graph: PauseGraph, index: int) -> Episode:
        row, witness = int(graph.rows[index]), graph.witness(index)
        watchdog = any(scene.value("watchdog_rate", end) > 0 for end in (row, scene.peer(row)))
        level = _STUCK if graph.stalled[index] or watchdog else float(graph.pausing[index])
        # Each time that a storm starts or stops, an estimate can make a switch look guilty for one sample.
        episodes = self.episodes if graph.forwards[index] and graph.estimated[index] else self._on_and_off
        return episodes.note(row, scene.sampled_at(witness), scene.interval(witness), level)

    def _lasts(self, scene: Scene, graph: PauseGraph, index: int, episode: Episode) -> bool:
        # A switch that is judged by its neighbours' counters can look guilty for a sample while they catch up.
        judged_by_peers = bool(
            graph.forwards[index] and graph.from_peer[index] and scene.fabric.monitored[graph.devices[index]]
        )
        if episode.peak >= _STUCK:
            return episode.lasts(2 + judged_by_peers, STALLED_FOR_S)
        # Short samples that each catch a burst add up over time, so the average must be high too.
        row = int(graph.rows[index])
        on_average = graph.estimated[index] or graph.average_pausing[index] >= _NEARLY * self.tuned("share", scene, row)
        if not (on_average and episode.lasts(3 + judged_by_peers, self.tuned("lasting_s", scene, row))):
            return False
        judge = partial(self._unless_back_pressure, scene, row)
        return not graph.forwards[index] or self._verdicts.is_fault(scene, row, episode, row in self.alerted, judge)

    def _unless_back_pressure(self, scene: Scene, row: int, change: LoadChange) -> float | None:
        """That is a switch port which has paused so all along, with an egress that is busy enough to be the reason."""
        ports = scene.fabric.node_of(row).declared_rows
        ports, pausing, usual = ports[ports != row], float(change.lately("pausing", row)), change.usual("pausing")
        busy = change.lately("tx_utilization", ports) + np.nan_to_num(scene.average("paused", ports))
        is_new = pausing - usual >= _NEARLY * max(self.tuned("share", scene, row), pausing)
        return usual if is_new or not (busy >= _BUSIER * pausing).any() else None

    @staticmethod
    def _backing_up(scene: Scene, graph: PauseGraph, origins: Bools) -> Bools:
        """Many pause frames from a host, with traffic flowing, are a storm if its switch has to pause in turn."""
        suspects = ~graph.forwards & graph.estimated & (graph.pausing_bound >= 0.5) & (graph.peers != NONE) & ~origins
        suspects &= ~(graph.received > 0.8)
        if not suspects.any():
            return np.asarray(suspects)
        switches = scene.fabric.owner[graph.peers]
        # Where every port chatters, or another storm has reached the switch, its pauses prove nothing.
        stands_out = scene.device_sum(graph.rows[graph.paused_bound >= _BACKED_UP])[switches] <= 2
        innocent = graph.strained | (scene.device_sum(graph.rows[graph.upstream(origins)]) > 0)
        return np.asarray(suspects & stands_out & (graph.pressure()[switches] >= _BACKED_UP) & ~innocent[switches])

    @staticmethod
    def _slow_switch_ports(scene: Scene, graph: PauseGraph, strong: Bools, origins: Bools) -> Bools:
        """A switch port that pauses alone, and harder than anything pauses its switch."""
        blocked = graph.highest_other(graph.paused)
        alone = strong & graph.forwards & ~graph.stalled & ~graph.unheeded & ~graph.strained[graph.devices]
        alone &= (np.maximum(blocked, graph.highest_other(graph.pausing)) < 0.9 * graph.pausing) & ~origins
        if not alone.any():
            return alone
        # A paused egress that marks, or sends whenever it may, has a queue, though its pauses may be underestimated.
        sent, marks = scene.read("tx_utilization", graph.rows), scene.read("ecn_share", graph.rows)
        is_queued = (graph.paused_bound >= SPREADING) & ((sent + graph.paused >= FULL) | (marks >= QUEUE_MARKS))
        alone &= ~(graph.highest_other(graph.paused_bound * is_queued) >= graph.pausing / 2)
        # A queue in front of a slow port pauses harder than that port does, so a likelier cause further on wins.
        causes = origins | (graph.spreading & (~graph.forwards | graph.strained[graph.devices] | graph.stalled))
        alone &= ~graph.upstream(causes) | (graph.pausing > 4 * blocked + SPREADING)
        candidates = sorted(np.flatnonzero(alone).tolist(), key=lambda index: -graph.pausing[index])[
            :_MOST_SLOW_SWITCH_PORTS
        ]
        reach = {index: graph.upstream(graph.at([index])) for index in candidates}
        return graph.at(
            [
                index
                for rank, index in enumerate(candidates)
                if not any(
                    reach[other][index] and (other in candidates[:rank] or not reach[index][other])
                    for other in candidates
                    if other != index
                )
            ]
        )

    def _behind_unseen_switches(self, scene: Scene, graph: PauseGraph, origins: Bools) -> Iterator[Fault]:
        """Heavy pauses from switches that give no counters. Those that are cabled together are one storm."""
        heavy = (
            graph.forwards
            & graph.from_peer
            & (np.minimum(graph.pausing, graph.average_pausing / _NEARLY) >= HEAVY_PAUSE_SHARE)
        )
        if not heavy.any():
            return
        fabric, regions = scene.fabric, graph.unseen.regions
        heavy &= graph.unseen.devices[graph.devices] & ~graph.upstream(origins)
        heavy &= graph.highest_other(graph.paused) < graph.pausing / 2
        # A NIC that receives at full speed from these switches is an incast, which pauses but never stalls.
        feeders = fabric.peer[scene.where("rx_utilization", FULL)]
        heavy &= graph.stalled | ~np.isin(regions[graph.devices], regions[fabric.owner[feeders[feeders != NONE]]])
        for group in grouped(np.flatnonzero(heavy).tolist(), lambda index: int(regions[graph.devices[index]])):
            # Pauses weaken with each hop, so the root is nearest to the switch that sends the most.
            sent = scene.device_sum(graph.rows[group], graph.pausing[group] ** 4)[graph.devices]
            worst = max(group, key=lambda index: (sent[index], graph.pausing[index]))
            region, victim = regions[graph.devices[worst]], int(graph.peers[worst])
            episode = self.episodes.note(("unseen", region), scene.sampled_at(victim), scene.interval(victim))
            if episode.lasts(3, self.tuned("lasting_s", scene, victim)):
                spread, places = Spread(scene, graph, graph.at(group)), graph.rows[regions[graph.devices] == region]
                account = partial(_at_unseen_switch, scene, graph, worst, spread)
                row = int(graph.rows[worst])
                yield Fault(row, episode.since, episode.seen_at, True, account, places.tolist(), spread.ports)

    def _from_beyond(self, scene: Scene, graph: PauseGraph) -> Iterator[Fault]:
        """Ports paused by something of which there is no record. They are one alert, at the worst of them."""
        unlinked = graph.peers == NONE
        # A host cannot see the queues that pause it. Switches can, and with none full, lesser pauses have no excuse.
        heavy = np.where(graph.forwards & ~graph.strained.any(), _CLEARLY_SLOW, HEAVY_PAUSE_SHARE)
        paused = np.flatnonzero(unlinked & (graph.paused >= np.maximum(heavy, self.tuned("share", scene, graph.rows))))
        crowded = (unlinked & graph.spreading & graph.strained[graph.devices]).any()
        crowded |= graph.may_pause_unseen(scene.where("tx_utilization", FULL)).any()
        if not len(paused) or (crowded and graph.paused[paused].max() < STALLED):
            return
        worst = min(
            paused.tolist(), key=lambda index: (-round(float(graph.paused[index]), 1), not graph.forwards[index], index)
        )
        row, share = int(graph.rows[worst]), float(graph.paused[worst])
        episode = self._on_and_off.note("beyond", scene.sampled_at(row), scene.interval(row), share)
        lasts = episode.lasts(3, self.tuned("lasting_s", scene, row))
        if lasts and scene.average("paused", row) >= _NEARLY * heavy[worst]:
            spread = Spread(scene, graph, graph.at([worst]))
            account = partial(_unconfirmed, scene, row, share, spread)
            places, is_heavy = graph.rows[paused].tolist(), episode.peak >= HEAVY_PAUSE_SHARE
            yield Fault(row, episode.since, episode.seen_at, is_heavy, account, places, spread.ports)

    def watched_for(self, alert: Alert) -> tuple[str, ...]:
        return ("paused",) if StormGrounds(alert).pausing_share is None else ("pausing",)


def _account(scene: Scene, graph: PauseGraph, group: list[int], stuck: bool, spread: Spread) -> Account:
    index = group[0]
    row, share, is_host = int(graph.rows[index]), float(graph.pausing[index]), not graph.forwards[index]
    here, device, confirmed = scene.name(row), scene.fabric.node_of(row).name, scene.peer(row) != NONE
    summary = f"{here} {'has stopped receiving' if stuck else 'receives too slowly'}, and pauses its sender"
    summary += f" {share:.0%} of the time." if share else " without let-up."
    if len(group) > 1:
        summary += f" So do {plural(len(group) - 1, 'more port')} of {device}."
    summary += f" That pauses {plural(len(spread.victims), 'port')} on {plural(spread.devices, 'device')}."
    if not confirmed:
        summary += " The root is not confirmed, since no topology has this port."
    free = f"Shut {scene.name(scene.peer(row))} to free the fabric"
    if not is_host:
        action = f"{free}. Then check the buffer and PFC settings of {here}, and restart the port."
    elif stuck:
        action = f"{free}. Then reset the NIC of {device}, and turn on its PFC storm prevention."
    else:
        action = (
            f"Check the NIC's PCIe speed and width on {device}, its NUMA placement and IOMMU, and the load on memory."
        )
    evidence = {
        "pausing_share": share or graph.pausing_bound[index],
        "priority": scene.value("pause_priority", graph.witness(index)),
        "rx_utilization": graph.received[index],
        "estimated": graph.estimated[index],
        "paused_ports": len(spread.victims),
        "root_confirmed": confirmed,
        "root_is_host": is_host,
    }
    # The widest reach is the truest picture: first and last samples catch only a part of the storm.
    confidence = 1 + stuck * 10**7 + round(share * 5) * 10**5 + min(len(spread.victims), 10**5 - 1)
    return Account(
        summary,
        action,
        evidence,
        "stuck_receiver" if stuck else "slow_receiver",
        confidence,
        spread.victims,
        graph.rows[group],
    )


def _at_unseen_switch(scene: Scene, graph: PauseGraph, index: int, spread: Spread) -> Account:
    switch, share = scene.fabric.node_of(graph.rows[index]).name, float(graph.pausing[index])
    return Account(
        f"{switch} pauses {scene.name(int(graph.peers[index]))} {share:.0%} of the time, the worst of"
        f" {plural(len(spread.victims), 'paused port')}. No NIC that reports is the cause. The root is at {switch} or"
        " beyond it, and is not confirmed, since that switch gives no pause counters.",
        f"Read the PFC counters of {switch}, and follow its most paused port. Leave the paused hosts in service.",
        {"pausing_share": share, "paused_ports": len(spread.victims), "root_confirmed": False},
        "unknown",
        affected=spread.victims,
    )


def _unconfirmed(scene: Scene, row: int, share: float, spread: Spread) -> Account:
    here = scene.name(row)
    return Account(
        f"{here} is paused {share:.0%} of the time, the worst of {plural(len(spread.victims), 'paused port')}."
        " The root is not confirmed, since no topology says what it is cabled to.",
        f"Look at what is cabled to {here}. Give the collector a topology or LLDP neighbours to trace storms.",
        {"paused_share": share, "paused_ports": len(spread.victims), "root_confirmed": False},
        "unknown",
        affected=spread.victims,
    )
