"""A port discards traffic that flow control should have kept."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from collector.engine.analysis.episodes import Episode, Episodes
from collector.engine.analysis.fault import Account, Fault, Grade, Proof
from collector.engine.analysis.grounds import Grounds
from collector.engine.analysis.grouping import device_wide, fabric_wide, network_of
from collector.engine.analysis.load_change import IN_USE
from collector.engine.analysis.pause_graph import PauseGraph
from collector.engine.analysis.timers import DISCARDS_WAIT
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import Implications
from collector.engine.detectors.needs import DISCARDS
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.engine.ports.batch import Batch, Streak, Suspects
from collector.engine.ports.state import LIVE, StateColumn, StreakColumns
from collector.engine.tuning import Tuning
from collector.model.arrays import Bools, Floats
from collector.model.updates import Finding

_EPISODE_BREAK_S = 300.0
_STRAY_PACKETS = 10  # in that time
_CONTROL_PACKETS_PER_S = 5.0  # more than LLDP, ARP and routing protocols send to one port
_ABOVE_USUAL = 10.0
_USUAL_OVER_S = 600.0
_PRESSED = 0.01  # of the time paused; microbursts pause a healthy port for less
_EPISODE, _STATE = StreakColumns("lossless_drops"), LIVE.group("lossless_drops")
_USUAL, _PACKETS, _LATELY = _STATE.column("usual", np.float32), _STATE.column("packets"), _STATE.column("lately")
_AT_LAST, _TIMES_COUNTED, _TIMES_PRESSED = _STATE.column("at_last"), _STATE.column("counted"), _STATE.column("pressed")
_UNPAUSED, _UNPAUSED_PACKETS = StreakColumns("lossless_drops.unpaused"), _STATE.column("unpaused_packets")
_UNPAUSED_RATE, _UNPAUSED_SHARE = _STATE.column("unpaused_rate", np.float32), _STATE.column("share", np.float32)
_PACKET_BITS = 8 * 4096  # RoCE's largest payload
_RESENDS_PER_S = 1.0
_MOST_LOST_PER_RESEND = 1000  # a sender notices a whole run of lost packets once
# Of a port's packets. The further off the witness, the more it takes to tell lost RDMA traffic from an ACL's denies.
_SHARE_FOR_FAR_WITNESSES, _SHARE_WITHOUT_WITNESS = 1e-4, 1e-3
_HARMLESS_AFTER_S = 120.0


class DropGrounds(Grounds):
    # Only where the port's own counters do not show that the discards were lossless.
    discarded_share: float | None = None
    discards_per_s: float = 0


class Settings(Tuning):
    samples: int = Field(2, ge=1)
    packets: int = Field(100, ge=1)


class LosslessDrops(Detector[Settings]):
    name, settings_type = "lossless_drops", Settings
    groups = True
    implies = Implications()
    needs = (DISCARDS,)
    scans = ()
    watches = ("discard_rate",)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.episodes = Episodes(longest_break_s=_EPISODE_BREAK_S)
        self._witnessed: dict[int, Episode] = {}
        self._harmless_per_s: dict[int, float] = {}  # discards that went on while no NIC missed them

    def watch(self, samples: Batch) -> Suspects | None:
        if "discards" not in samples and "any_discard_rate" not in samples:
            return None
        shown, doubtful = self._with_flow_control(samples), _without_flow_control(samples)
        if not (shown and doubtful):
            return shown or doubtful
        return Suspects(
            shown.ports | doubtful.ports,
            np.where(shown.ports, shown.since, doubtful.since),
            np.where(shown.ports, shown.seen_at, doubtful.seen_at),
            shown.ports & shown.critical,
            lambda port: (shown if shown.ports[port] else doubtful).evidence(port),
        )

    def _with_flow_control(self, samples: Batch) -> Suspects | None:
        pressure = np.fmax(samples["pausing_bound"], samples["paused_bound"])
        counted = samples["lossless_discards"] > 0
        inferred = _comes_with_pauses(samples, pressure) & ~counted
        dropping = counted | inferred
        if _PACKETS not in samples.state and not dropping.any():
            return None
        dropped = np.where(counted, samples["lossless_discards"], np.where(inferred, samples["discards"], 0))
        episode = samples.episode(_EPISODE, dropping, np.maximum(_EPISODE_BREAK_S, 2.5 * samples.interval))
        packets = _add_up(samples, _PACKETS, dropped, kept=episode.samples > dropping)
        lately = _add_up(samples, _LATELY, dropped, kept=np.exp(-samples.elapsed / _EPISODE_BREAK_S))
        # As of the last discard, or a single burst would have faded before the wait below is over.
        lately = samples.latest(_AT_LAST, np.where(dropping, lately, np.nan))
        by_counter = _add_up(samples, _TIMES_COUNTED, counted, kept=episode.samples > dropping) > 0
        pressed = (
            _add_up(samples, _TIMES_PRESSED, inferred & (pressure >= _PRESSED), kept=episode.samples > dropping) > 0
        )

        tuned = partial(self.settings.value, traits=samples.traits)
        enough = (episode.samples >= tuned("samples")) & (lately >= _STRAY_PACKETS)
        enough |= (lately >= tuned("packets")) & (by_counter | pressed) & (episode.samples > 0)

        def evidence(port: int) -> dict[str, Any]:
            return {
                "discarded_packets": packets[port],
                "discards_per_s": samples["discard_rate"][port],
                "counted_as_lossless": by_counter[port],
                "pause_share": pressure[port],
                "infiniband": bool(samples["wait_rate"][port] >= 0) or None,
            }

        return Suspects(
            enough & _is_due(samples, episode), episode.since, episode.seen_at, by_counter | pressed, evidence
        )

    def prove(self, snapshot: Batch) -> Iterator[Proof]:
        """`watch` waits for discards to go on. In saved readings, those that are counted as lossless suffice."""
        discards = snapshot["lossless_discards"]
        action = "Check that the PFC headroom suits the cable and the MTU, and that both ends pause the same priority."
        for port in np.flatnonzero(discards >= self.settings.packets).tolist():
            text = f"the port discarded {discards[port]:,.0f} packets of lossless traffic between two readings"
            yield Proof(port, Grade.BAD, text, action=action)

    def diagnose(self, scene: Scene) -> Iterator[Fault]:
        findings = scene.findings(self.name)
        doubtful = {row for row, each in findings.items() if DropGrounds(each).discarded_share is not None}
        self._witnessed = {row: each for row, each in self._witnessed.items() if row in doubtful}
        faults = [fault for fault in self.port_faults(scene, _account) if fault.place not in doubtful]
        lossy = [fault for row in sorted(doubtful) if (fault := self._lossy_port(scene, row, findings[row]))]
        # A class that is lossy by its settings tends to be so everywhere, while headroom is each device's own.
        fold = fabric_wide if lossy else device_wide
        return fold(scene, faults + lossy, "{count} ports of {device} discard packets that should be lossless.")

    def _lossy_port(self, scene: Scene, row: int, finding: Finding) -> Fault | None:
        """Only RDMA traffic is sent again by a NIC, so the NICs say whether these discards were of that."""
        grounds, interval_s = DropGrounds(finding), scene.interval(row)
        resends = scene.view(_Resends).due_to(row, grounds.discarded_share or 0)
        if np.isnan(resends):
            has_pfc = scene.value("pausing", row) >= 0
            is_witnessed = has_pfc and (grounds.discarded_share or 0) >= _SHARE_WITHOUT_WITNESS
        else:
            is_witnessed = resends >= max(_RESENDS_PER_S, grounds.discards_per_s / _MOST_LOST_PER_RESEND)
        if is_witnessed and grounds.discards_per_s >= _ABOVE_USUAL * self._harmless_per_s.get(row, 0):
            self._witnessed[row] = self.episodes.note(row, finding.seen_at, interval_s)
        if (witnessed := self._witnessed.get(row)) is None:
            if finding.seen_at - finding.since >= max(_HARMLESS_AFTER_S, 5 * interval_s) and not np.isnan(resends):
                self._harmless_per_s[row] = min(grounds.discards_per_s, self._harmless_per_s.get(row, np.inf))
            return None
        if witnessed.samples < self.tuned("samples", scene, row) or finding.seen_at > witnessed.ends_at:
            return None
        account = partial(_lossy_account, scene, row, finding, resends)
        return Fault(row, finding.since, witnessed.seen_at, not np.isnan(resends), account)


class _Resends:
    """What NICs send again, per second."""

    def __init__(self, scene: Scene) -> None:
        self._scene, self._by_network = scene, dict[tuple[str, bool], float]()
        for row in scene.where("retransmit_rate", _RESENDS_PER_S).tolist():
            network = network_of(scene, row)
            self._by_network[network] = self._by_network.get(network, 0) + scene.value("retransmit_rate", row)
        self._are_counted = len(scene.where("retransmit_rate", 0)) > 0

    def due_to(self, row: int, discarded_share: float) -> float:
        """By the NIC that sends to the port, or else by any in its network. NaN if no NIC counts them."""
        near = float(self._scene.read("retransmit_rate", self._scene.peer(row)))
        if near >= _RESENDS_PER_S:
            return near
        anywhere = self._by_network.get(network_of(self._scene, row), 0 if self._are_counted else np.nan)
        return anywhere * (discarded_share >= _SHARE_FOR_FAR_WITNESSES)


def _is_due(samples: Batch, episode: Streak) -> Bools:
    wait_s = np.maximum(DISCARDS_WAIT.seconds, DISCARDS_WAIT.samples * samples.interval)
    is_recent = samples.time - episode.seen_at <= np.maximum(60, 4 * samples.interval)
    return np.asarray((samples.time - episode.since >= wait_s) & is_recent)


def _without_flow_control(samples: Batch) -> Suspects | None:
    """Ports in use that keep discarding, whatever the priority. Where PFC is off, no pause marks these as lossless."""
    rate = samples["any_discard_rate"]
    dropping = rate >= _CONTROL_PACKETS_PER_S
    if _UNPAUSED_RATE not in samples.state and not np.count_nonzero(dropping):
        return None
    load = np.fmax(samples["rx_utilization"], samples["tx_utilization"])
    dropping &= load >= IN_USE
    episode = samples.episode(_UNPAUSED, dropping, np.maximum(_EPISODE_BREAK_S, 2.5 * samples.interval))
    packets = _add_up(
        samples, _UNPAUSED_PACKETS, np.where(dropping, rate * samples.elapsed, 0), episode.samples > dropping
    )
    share = np.where(dropping, np.minimum(rate * _PACKET_BITS / (load * samples["speed_gbps"] * 1e9), 1), np.nan)
    share, rate = (
        samples.latest(_UNPAUSED_SHARE, share),
        samples.latest(_UNPAUSED_RATE, np.where(dropping, rate, np.nan)),
    )

    def evidence(port: int) -> dict[str, Any]:
        return {"discarded_packets": packets[port], "discards_per_s": rate[port], "discarded_share": share[port]}

    lasts = (episode.samples >= 2) & (share >= 0)
    return Suspects(lasts & _is_due(samples, episode), episode.since, episode.seen_at, False, evidence)


def _comes_with_pauses(samples: Batch, pressure: Floats) -> Bools:
    """Judges a total, which also counts control packets and ACL denies.

    A lossless queue overflows only after it has begun to pause, so discards at other times are the port's background.
    """
    rate = np.where(samples["discards_are_lossless"] == 1, np.nan, samples["discard_rate"])
    usual = samples.recall(_USUAL)
    unlearned = np.where(pressure >= _PRESSED, 0, np.inf)
    limit = np.maximum(_CONTROL_PACKETS_PER_S, _ABOVE_USUAL * np.where(np.isnan(usual), unlearned, usual))
    overflows = (pressure > 0) & (rate >= limit) & (samples["discards"] > 0)
    samples.smooth(_USUAL, np.where(overflows, np.nan, rate), _USUAL_OVER_S)
    return np.asarray(overflows)


def _add_up(samples: Batch, total: StateColumn, more: Any, kept: Any) -> Floats:
    return samples.latest(total, np.nan_to_num(samples.recall(total)) * kept + more)


def _account(scene: Scene, row: int, finding: Finding) -> Account:
    summary = f"{scene.name(row)} has discarded {finding.evidence['discarded_packets']:,.0f} packets"
    if finding.evidence["counted_as_lossless"]:
        summary += " of lossless traffic."
    else:
        summary += " while flow control was at work, far more than it usually does."
    if finding.evidence.get("infiniband"):
        action = f"Find what holds up {scene.name(scene.peer(row))}: packets for it outlive their head-of-queue limit."
    elif _ignores_pauses(scene, row):
        summary += f" {scene.name(scene.peer(row))} keeps sending while it is told to pause."
        action = f"Turn on PFC for the RoCE priority at {scene.name(scene.peer(row))}."
    else:
        action = (
            f"Check that the PFC headroom on {scene.fabric.node_of(row).name} suits the cable length and MTU, and that"
            " both ends map RoCE to the same lossless priority."
        )
    confidence = 1 + _ignores_pauses(scene, row)  # which shows only in the samples that catch a burst
    return Account(summary, action, finding.evidence | {"length_m": scene.fabric.length_m[row]}, confidence=confidence)


def _ignores_pauses(scene: Scene, row: int) -> bool:
    graph = scene.view(PauseGraph)
    return bool(graph.unheeded[graph.rows == row].any())


def _lossy_account(scene: Scene, row: int, finding: Finding, resends: float) -> Account:
    here, far = scene.name(row), scene.peer(row)
    summary = f"{here} has discarded {finding.evidence['discarded_packets']:,.0f} packets that no pause held back"
    if np.isnan(resends):
        summary += ", too many for control traffic. No NIC reports whether it sends them again."
    else:
        summary += ", and NICs send packets again."
    if scene.value("wait_rate", row) >= 0:
        action = f"Check the MTU, the partition and the route of the traffic through {here}."
    else:
        action = (
            f"Check that PFC is on for the RoCE priority at {here}{'' if far == NONE else f' and {scene.name(far)}'},"
            " and that the hosts' DSCP or traffic class maps to that priority."
        )
    return Account(summary, action, finding.evidence | {"resends_per_s": resends}, confidence=int(resends > 0))
