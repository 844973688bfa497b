"""Load, queues, ECN marks and pauses, as averages over many training steps.

The workload's pace is set once, by the slowest flows of the healthy fabric. A fault then slows only the flows that
meet it, as if the others belonged to other jobs, unless it lowers the conditions' `pace`. `step_time_s` says what it
does to one job that spans them all.
"""

from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from collector.model.arrays import Floats, Ints
from sim_agents.conditions import Conditions, ExtraFlows
from sim_agents.network import Network
from sim_agents.routing import Router, Routes
from sim_agents.workloads import COMPUTE_S, Workload, checkpoint_flows, tenant_flows

_MICROBURST_MARKS = 0.002  # of the packets on an egress where senders do not collide for long
_LONGEST_CHAIN = 12
_KEPT_STATES = 6


@dataclass(frozen=True, slots=True)
class Flow:
    """The steady state under one set of conditions. Arrays without a comment are indexed by egress port."""

    sent_gbps: Floats
    marked_gbps: Floats
    paused: Floats  # share of time
    queued: Floats  # share of time with a standing queue
    marked_from_gbps: Floats  # by sending NIC
    marked_to_gbps: Floats  # by receiving NIC
    step_time_s: float
    hops: Ints  # hops x pieces
    piece_gbps: Floats
    receiver: Ints


class _Demand(NamedTuple):
    phases: list[tuple[Floats, bool]]  # gigabits per step on each egress; whether a flow is stranded
    hops: Ints
    gbps: Floats
    receiver: Ints
    offered_gbps: Floats
    excess: Floats  # the share of what senders push in a burst that does not fit, averaged over the traffic
    turn_in: Ints  # the pairs of ports between which a switch forwards
    turn_out: Ints
    turn_gbps: Floats


class Traffic:
    def __init__(self, network: Network, workload: Workload, seed: int, one_connection: bool = False) -> None:
        self._network, self._workload, self._seed = network, workload, seed
        self._one_connection = one_connection
        self._phases = workload.phases(network.fabric)
        self._demands: dict[object, _Demand] = {}
        self._flows: dict[object, Flow] = {}
        writers, stores = checkpoint_flows(network.fabric)
        self.checkpoint = ExtraFlows(tuple(writers.tolist()), tuple(stores.tolist()), 60.0)
        senders, receivers = tenant_flows(network.fabric)
        self.tenant = ExtraFlows(tuple(senders.tolist()), tuple(receivers.tolist()), 100.0, paced=True)
        healthy = Conditions(network, 1.0)
        self._pace_s = 1.0  # the gigabits of a step, from which the real pace follows, do not depend on it
        self._pace_s = _step_time(self._demand(healthy), network.speed_gbps)
        self.healthy: Flow = self.flow(healthy)

    def flow(self, now: Conditions) -> Flow:
        """Conditions seldom change, so recent answers are kept."""
        if now.idle:
            return self._idle(now)
        routing = (now.up.tobytes(), now.unhashed.tobytes(), now.speed_gbps.tobytes(), now.pace, *now.flows)
        queueing = (routing, *(each.tobytes() for each in (now.drain, now.jammed, now.marks_ecn, now.obeys_cnp)))
        if queueing not in self._flows:
            if routing not in self._demands:
                self._demands[routing] = self._demand(now)
            self._flows[queueing] = self._settle(self._demands[routing], now)
        flow = self._flows[queueing]
        for kept in (self._flows, self._demands):
            if len(kept) > _KEPT_STATES:
                del kept[next(iter(kept))]
        return flow

    def _idle(self, now: Conditions) -> Flow:
        nothing = np.zeros(self._network.size)
        return replace(
            self.healthy,
            sent_gbps=nothing,
            marked_gbps=nothing,
            paused=(now.jammed * now.up)[self._network.peer],
            queued=nothing,
            marked_from_gbps=nothing,
            marked_to_gbps=nothing,
            piece_gbps=0 * self.healthy.piece_gbps,
        )

    def per_port(self, hops: Ints, amounts: Floats) -> Floats:
        """Sum an amount per piece, or per hop of each piece, over the egress ports."""
        size = self._network.size
        return np.bincount(hops.ravel(), np.broadcast_to(amounts, hops.shape).ravel(), size + 1)[:size].astype(float)

    def _demand(self, now: Conditions) -> _Demand:
        network = self._network
        router = Router(
            network, now.up, now.unhashed, self._workload.routing == "spray", self._seed, self._one_connection
        )
        step_s = self._pace_s / now.pace
        routed = [(router.route(each.sources, each.targets), each.gigabits / step_s) for each in self._phases]
        routed += [(router.route(np.array(each.sources), np.array(each.targets)), each.gbps) for each in now.flows]
        loads = [self.per_port(routes.hops, routes.share * gbps) for routes, gbps in routed]
        offered = np.sum(loads, axis=0)
        in_bursts = [True] * len(self._phases) + [not each.paced for each in now.flows]
        excess = sum(
            load * self._excess(routes, now)
            for load, (routes, _) in compress(zip(loads, routed, strict=True), in_bursts)
        )
        depth = max(len(routes.hops) for routes, _ in routed)
        hops = np.hstack(
            [np.pad(r.hops, ((0, depth - len(r.hops)), (0, 0)), constant_values=network.size) for r, _ in routed]
        )
        gbps = np.concatenate([routes.share * gbps for routes, gbps in routed])
        turning = hops[1:] < network.size
        pairs, pair = np.unique(
            network.peer[hops[:-1][turning]] * network.size + hops[1:][turning], return_inverse=True
        )
        return _Demand(
            [(loads[index] * step_s, routed[index][0].stranded) for index in range(len(self._phases))],
            hops,
            gbps,
            np.concatenate([routes.receiver for routes, _ in routed]),
            offered,
            excess / np.maximum(offered, 1e-9),
            pairs // network.size,
            pairs % network.size,
            np.bincount(pair, np.broadcast_to(gbps, turning.shape)[turning]).astype(float),
        )

    def _excess(self, routes: Routes, now: Conditions) -> Floats:
        """Within a phase every sender pushes at line rate, split over its flows."""
        senders = routes.hops[0]
        pushed = now.speed_gbps[senders] * routes.share / self.per_port(senders, routes.share)[senders]
        return np.asarray(1 - now.speed_gbps / np.maximum(self.per_port(routes.hops, pushed), now.speed_gbps))

    def _settle(self, demand: _Demand, now: Conditions) -> Flow:
        network, speed, offered = self._network, now.speed_gbps, demand.offered_gbps
        busy = np.minimum(1, offered / speed)
        excess = np.maximum(demand.excess, 1 - speed / np.maximum(offered, speed))
        # Marks slow the senders, which leaves little for PFC to do unless many collide. Without marks it does it all.
        overflow = busy * np.where(now.marks_ecn, 0.4 * excess**4, 0.2 + 0.6 * excess)
        paused = self._spread_pauses(demand, now, overflow)

        service = speed * (1 - paused)
        passes = np.append(np.minimum(1, service / np.maximum(offered, 1e-9)), 1)
        piece_gbps = demand.gbps * passes[demand.hops].min(axis=0)
        sent = self.per_port(demand.hops, piece_gbps)
        pressure = np.maximum(excess, paused)
        marking = (_MICROBURST_MARKS + 0.4 * pressure**2) * (now.marks_ecn & network.on_switch & ~network.nvlink)
        marked = piece_gbps * (1 - np.append(1 - marking, 1)[demand.hops].prod(axis=0))
        return Flow(
            sent_gbps=sent,
            marked_gbps=sent * marking,
            paused=paused,
            queued=pressure * np.minimum(1, offered / np.maximum(service, 1e-9)),
            marked_from_gbps=self.per_port(demand.hops[0], marked),
            marked_to_gbps=self.per_port(demand.receiver, marked),
            step_time_s=_step_time(demand, service),
            hops=demand.hops,
            piece_gbps=piece_gbps,
            receiver=demand.receiver,
        )

    def _spread_pauses(self, demand: _Demand, now: Conditions, overflow: Floats) -> Floats:
        """An egress that cannot drain pauses the ingress ports that feed it, and so all else that they carry."""
        peer, speed, offered = self._network.peer, now.speed_gbps, demand.offered_gbps
        slow = (1 - now.drain) * np.minimum(1, offered[peer] / (speed * now.drain))
        unheeding = (0.2 * np.minimum(1, offered / speed) * ~now.obeys_cnp)[peer]
        own = np.maximum.reduce([now.jammed, slow, unheeding]) * now.up
        feeders = np.maximum(1, np.bincount(demand.turn_out, minlength=len(peer)))
        paused: Floats = own[peer]
        for _ in range(_LONGEST_CHAIN):
            service = speed * (1 - paused)
            backlog = np.minimum(1, offered / np.maximum(service, 1e-9))
            # A buffer absorbs part of a pause that comes and goes, and nothing of one that holds.
            full = np.maximum(overflow, paused**1.5 * backlog**2)
            # A feeder that stays well under its fair share of what still drains fills no buffer.
            fills = demand.turn_gbps / (demand.turn_gbps + (service / feeders / 2)[demand.turn_out])
            pausing = own.copy()
            np.maximum.at(pausing, demand.turn_in, full[demand.turn_out] * fills)
            paused, before = pausing[peer], paused
            if np.abs(paused - before).max() < 1e-4:
                break
        return paused


def _step_time(demand: _Demand, service_gbps: Floats) -> float:
    """Each phase ends when its slowest flow does: the one through the egress that has most to do."""
    if any(stranded for _, stranded in demand.phases):
        return np.inf
    with np.errstate(divide="ignore"):
        return COMPUTE_S + sum(float((load / np.where(load, service_gbps, 1)).max()) for load, _ in demand.phases)
