"""Errors cost frames now, or the FEC margin is nearly gone."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import Account, Fault, Grade, Proof
from collector.engine.analysis.forwarding import last_loss, may_be_forwarded, trace_forwarding
from collector.engine.analysis.grounds import LinkGrounds, LinkSign
from collector.engine.analysis.link_faults import quality_faults
from collector.engine.analysis.shared_parts import SharedParts
from collector.engine.analysis.timers import RETURNS
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import CABLE_FAULT
from collector.engine.detectors.needs import ERRORS
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.graph import HOST, LEAF
from collector.engine.fabric.scene import Scene
from collector.engine.limits import BAD_BER, BAD_FRAME_LOSS, UNDER_OWN_PAST_DB
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.ports.error_ratios import LOSSES, limits_of
from collector.engine.ports.latch import Latch, Sign
from collector.engine.ports.losses import follow_losses
from collector.engine.ports.margin import fec_evidence, thin_margin
from collector.engine.ports.state import StreakColumns
from collector.engine.tuning import Tuning
from collector.model.alert import Alert
from collector.model.arrays import Ints
from collector.model.catalogue import Fec
from collector.model.updates import Finding
from collector.model.wording import plural
from collector.parsing.times import duration

_WORTH_CITING_PER_S = 0.1
_SIGNAL_OF: dict[LinkSign | None, str] = {"tail": "predicted_flr"}
_SIGNAL_OF |= dict.fromkeys(("errors", "returning", "snapshot", "replays"), "error_rate")
_HIGH_BER, _REPLAYS, _TAIL = Latch("bad_link.ber"), StreakColumns("bad_link.replays"), StreakColumns("bad_link.tail")


class Settings(Tuning):
    ber: float = Field(BAD_BER, gt=0, lt=1)
    predicted_flr: float = Field(BAD_FRAME_LOSS, gt=0, lt=1)
    error_samples: int = Field(3, ge=1, le=10)
    error_window_s: float = Field(600, gt=0)
    returning_bursts: int = Field(3, ge=2)
    returning_window_s: float = Field(RETURNS.seconds, gt=0)
    nvlink_replays_per_s: float = Field(10, gt=0)
    low_power_db: float = Field(UNDER_OWN_PAST_DB, gt=0)


class BadLink(Detector[Settings]):
    name, settings_type = "bad_link", Settings
    implies = CABLE_FAULT
    needs = (ERRORS,)
    scans = ()

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._parts = SharedParts()
        self._forwarded: dict[int, float] = {}  # a port's count of CRC errors, when they were last traced elsewhere

    def watch(self, samples: Batch) -> Suspects | None:
        tuned, ber = partial(self.settings.value, traits=samples.traits), samples["pre_fec_ber"]
        limits = limits_of(samples)
        threshold = limits.bad_ber(tuned("ber"))
        over = samples.streak(_HIGH_BER.streak, ber >= threshold, ber < threshold)
        high = _HIGH_BER.follow(samples, ber, threshold, over.lasts(3, 10), over.since)
        losses = follow_losses(samples, tuned, self.settings.largest("error_samples"))
        replay = samples.no_streak
        if samples.ever_had("replay_rate"):
            replays = samples["replay_rate"] - tuned("nvlink_replays_per_s")
            replay = samples.streak(_REPLAYS, replays >= 0, replays < 0)
        tail = thin_margin(samples, _TAIL, limits.bad_frame_loss(tuned("predicted_flr")))
        signs: dict[LinkSign, Sign] = {
            "ber": high,
            "errors": losses.now,
            "returning": losses.returning,
            "snapshot": losses.between_snapshots,
            "tail": Sign(tail.samples > 0, tail.since, tail.seen_at),
            "replays": Sign(replay.lasts(3, 10), replay.since, replay.seen_at),
        }

        def evidence(port: int) -> dict[str, Any]:
            shown = [name for name, sign in signs.items() if sign.ports[port]]
            return {
                # Bursts have clean time between them, which a lasting sign rules out.
                "sign": shown[-1] if shown[0] == "returning" and shown[-1] != "snapshot" else shown[0],
                **fec_evidence(samples, port),
                **losses.evidence(port),
                "nvlink_replays_per_s": samples["replay_rate"][port],
            }

        is_losing = losses.now.ports
        if np.count_nonzero(high.ports):
            # Without FEC each error costs a frame, and only a port that counts its losses can show otherwise.
            uncounted = np.isnan(samples["error_rate"]) & ~limits.retries
            is_losing = is_losing | (high.ports & (samples["fec"] == Fec.NONE) & uncounted)
        return Suspects.of(list(signs.values()), is_losing, evidence)

    def diagnose(self, scene: Scene) -> Iterable[Fault]:
        findings, made_by = dict(scene.findings(self.name)), dict[int, list[int]]()
        for row, source in trace_forwarding(scene, findings).items():
            made_by.setdefault(source, []).append(row)
            self._forwarded[row] = LinkGrounds(findings[row]).crc_errors
        self._forwarded = {row: count for row, count in self._forwarded.items() if row in findings}
        for row, finding in scene.findings(self.name).items():
            if may_be_forwarded(scene, row, finding):
                # Its finding can outlast that of the source, but its errors are the same ones.
                excused = LinkGrounds(finding).crc_errors == self._forwarded.get(row)
                due = finding.since + 2 * scene.interval(row)
                due = max(due, last_loss(finding)) if LinkGrounds(finding).sign == "returning" else due
                # What an earlier process raised no alert for, it had traced to another cable.
                excused |= row not in self.alerted and scene.progress.was_judged(row, max(due, last_loss(finding)))
                if excused or not scene.has_answered(scene.peer(row), due):
                    del findings[row]
        degrading = {
            row: each
            for row, each in scene.findings("link_degrading").items()
            if LinkGrounds(each).sign != "like_ports"
        }
        for fault in quality_faults(scene, findings, self.settings, _wording, self._parts, degrading):
            forwarded = [row for end in fault.also_at for row in made_by.get(end, ())]
            places = np.array([*fault.also_at, *forwarded])
            fault.account = partial(_with_effects, scene, fault.account, places, forwarded)
            fault.extent = places.copy
            yield fault

    def prove(self, snapshot: Batch) -> Iterable[Proof]:
        for finding in self.found_in(snapshot):
            if LinkGrounds(finding).sign != "tail":  # a saved histogram is a lifetime total, and worth only a warning
                yield Proof(finding.port, Grade.BAD, _wording("the port", finding))

    def watched_for(self, alert: Alert) -> tuple[str, ...]:
        return (_SIGNAL_OF.get(LinkGrounds(alert).sign, "pre_fec_ber"),)


def _with_effects(scene: Scene, account: Callable[[], Account], places: Ints, forwarded: list[int]) -> Account:
    told = account()
    if forwarded:
        told.summary += f" Its bad frames were forwarded onto {plural(len(forwarded), 'clean cable')}."
        told.affected = [*told.affected, *forwarded]
    nics = _nics_behind(scene, places)
    rates = scene.read("retransmit_rate", nics)
    if (resending := rates >= _WORTH_CITING_PER_S).any() and any(LinkGrounds(told).losses.values()):
        hosts, rate = len(np.unique(scene.fabric.owner[nics[resending]])), float(rates[resending].sum())
        told.summary += f" Retransmissions at {plural(hosts, 'host')} behind it run at {rate:,.1f} a second."
        told.evidence |= {"retransmits_behind_per_s": rate, "retransmitting_hosts_behind": hosts}
    return told


def _nics_behind(scene: Scene, places: Ints) -> Ints:
    """Host ports on these cables; and, for a leaf's uplink, those below that leaf."""
    fabric = scene.fabric
    leaves = np.unique(fabric.owner[places[np.isin(places, fabric.uplinks)]])
    below = [fabric.peer[fabric.nodes[leaf].rows] for leaf in leaves[fabric.role[leaves] == LEAF].tolist()]
    rows = np.unique(np.concatenate([places, *below]))
    rows = rows[rows != NONE]
    return np.asarray(rows[fabric.role[fabric.owner[rows]] == HOST])


def _wording(port: str, finding: Finding) -> str:
    evidence, sign = finding.evidence, LinkGrounds(finding).sign
    lost = " and ".join(f"{evidence[name]:,.0f} {noun}" for name, noun in LOSSES.items() if evidence.get(name, 0) >= 1)
    if sign == "returning":
        return (
            f"{port} loses frames in bursts that keep returning: {evidence['bursts']} in"
            f" {duration(evidence['bursts_within_s'])}, with {lost}."
        )
    if sign == "snapshot":
        return f"{port} has lost frames since its last reading: {lost}."
    if sign == "errors":
        return f"{port} keeps losing frames: {lost or 'errors past FEC'}."
    if sign == "replays":
        return f"{port} replays {evidence.get('nvlink_replays_per_s', 0):,.0f} NVLink packets a second."
    if sign == "tail":
        return (
            f"{port} has burst errors that FEC can barely correct:"
            f" predicted frame loss ratio {evidence.get('predicted_flr', 0):.0e}."
        )
    if evidence.get("fec") == "none":
        level = f"a BER of {evidence['pre_fec_ber']:.1e}" if "pre_fec_ber" in evidence else "a high BER"
        return f"{port} has {level} and no FEC to mend its errors" + (f", with {lost}." if lost else ".")
    level = f"a pre-FEC BER of {evidence['pre_fec_ber']:.1e}" if "pre_fec_ber" in evidence else "a high pre-FEC BER"
    return f"{port} has {level} (FEC limit {evidence['ber_limit']:.1e})" + (f", with {lost}." if lost else ".")
