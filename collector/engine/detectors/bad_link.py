"""Errors cost frames now, or the FEC margin is nearly gone."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import Account, Fault, plural
from collector.engine.analysis.forwarding import may_be_forwarded, trace_forwarding
from collector.engine.analysis.link_faults import quality_faults
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import CABLE_FAULT
from collector.engine.detectors.needs import ERRORS
from collector.engine.fabric.scene import Scene
from collector.engine.ports import fec
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.ports.margin import fec_evidence, thin_margin
from collector.engine.ports.signals import POST_FEC_ERRORS
from collector.engine.ports.state import KEPT
from collector.engine.tuning import Tuning
from collector.model.alert import Alert
from collector.model.arrays import Bools, Floats
from collector.model.updates import Finding

_ERRORS_APART_S = 4.0  # closer together than this, they are one burst
_STILL_LOSING_S = 120.0
_SIGNAL_OF = {"ber": "pre_fec_ber", "tail": "predicted_flr", "errors": "error_rate", "replays": "error_rate"}


class Settings(Tuning):
    ber: float = Field(3e-5, gt=0, lt=1)
    predicted_flr: float = Field(1e-12, gt=0, lt=1)
    error_samples: int = Field(3, ge=1, le=10)
    error_window_s: float = Field(600, gt=0)
    nvlink_replays_per_s: float = Field(10, gt=0)
    low_power_db: float = Field(3, gt=0)


class BadLink(Detector[Settings]):
    name, settings_type = "bad_link", Settings
    family, rank = "link", 3
    implies = CABLE_FAULT
    needs = (ERRORS,)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._forwarded_at: dict[int, float] = {}

    def watch(self, samples: Batch) -> Suspects:
        tuned, ber = partial(self.settings.value, traits=samples.traits), samples["pre_fec_ber"]
        threshold = tuned("ber") * fec.ber_limit(samples["fec"]) / fec.RS544_BER_LIMIT
        was_high = samples.recall("bad_link.high", np.float32) == 1
        limit = np.where(was_high, threshold / 2, threshold)
        high_ber = samples.streak("bad_link.ber", ber >= limit, ber < limit)
        high = high_ber.lasts(3, 10)
        samples.remember("bad_link.high", high, np.float32)

        losing, first_loss, last_loss = self._losses(samples)
        replays = samples["replay_rate"] - tuned("nvlink_replays_per_s")
        replay = samples.streak("bad_link.replays", replays >= 0, replays < 0)
        replaying = replay.lasts(3, 10)
        tail = thin_margin(samples, "bad_link.tail", tuned("predicted_flr"))
        thin = tail.samples > 0

        def evidence(port: int) -> dict[str, Any]:
            sign = "ber" if high[port] else "errors" if losing[port] else "tail" if thin[port] else "replays"
            totals = {
                name: samples.state.column(f"bad_link.{name}")[samples.rows[port]]
                for name in POST_FEC_ERRORS
                if losing[port] and name in samples
            }
            return {
                "sign": sign,
                **fec_evidence(samples, port),
                **totals,
                "nvlink_replays_per_s": samples["replay_rate"][port],
            }

        signs = [
            (high, high_ber.since, high_ber.seen_at),
            (losing, first_loss, last_loss),
            (replaying, replay.since, replay.seen_at),
            (thin, tail.since, tail.seen_at),
        ]
        return Suspects.of(signs, losing, evidence)

    def _losses(self, samples: Batch) -> tuple[Bools, Floats, Floats]:
        """Errors past FEC in several separate samples. One lost codeword, or one burst, is no fault."""
        tuned, latest = partial(self.settings.value, traits=samples.traits), KEPT + "errors_at"
        erring = samples["error_rate"] > 0
        if not erring.any() and f"{latest}.0" not in samples.state:
            return erring, samples.time, samples.time
        since_last = samples.time - samples.recall(f"{latest}.0")
        times = samples.event_times(
            latest, erring & ~(since_last < _ERRORS_APART_S), self.settings.largest("error_samples")
        )
        recent = samples.time - times <= tuned("error_window_s")
        for name in POST_FEC_ERRORS if recent[0].any() else ():
            if name in samples:
                so_far = np.where(since_last <= tuned("error_window_s"), samples.recall(f"bad_link.{name}"), np.nan)
                samples.remember(
                    f"bad_link.{name}", np.where(np.isnan(samples[name]), so_far, np.nan_to_num(so_far) + samples[name])
                )
        losing = (recent.sum(axis=0) >= tuned("error_samples")) & (samples.time - times[0] <= _STILL_LOSING_S)
        return losing, np.where(recent, times, np.inf).min(axis=0) - samples.interval, times[0]

    def diagnose(self, scene: Scene) -> Iterable[Fault]:
        findings, made_by = dict(scene.findings(self.name)), dict[int, list[int]]()
        for row, source in trace_forwarding(scene, findings).items():
            made_by.setdefault(source, []).append(row)
            self._forwarded_at[row] = findings[row].seen_at
        self._forwarded_at = {row: time for row, time in self._forwarded_at.items() if row in findings}
        for row, finding in scene.findings(self.name).items():
            if may_be_forwarded(scene, row, finding):
                # Its finding can outlast that of the source, but its errors are the same ones.
                excused = finding.seen_at <= self._forwarded_at.get(row, -np.inf)
                if excused or not scene.has_answered(scene.peer(row), finding.since + 2 * scene.interval(row)):
                    del findings[row]
        for fault in quality_faults(scene, findings, self.settings, _wording):
            if forwarded := [row for end in fault.also_at for row in made_by.get(end, ())]:
                fault.account = partial(_with_forwarded, fault.account, forwarded)
            places = np.array([*fault.also_at, *forwarded])
            fault.explains = dict.fromkeys(("lossless_drops", "latency", "counter_saturated"), places.copy)
            yield fault

    def watched_for(self, alert: Alert) -> tuple[str, ...]:
        return (_SIGNAL_OF.get(alert.evidence.get("sign", ""), "pre_fec_ber"),)


def _with_forwarded(account: Callable[[], Account], forwarded: list[int]) -> Account:
    told = account()
    told.summary += f" Its bad frames were forwarded onto {plural(len(forwarded), 'clean cable')}."
    told.affected = [*told.affected, *forwarded]
    return told


def _wording(port: str, finding: Finding) -> str:
    evidence = finding.evidence
    lost = " and ".join(
        f"{evidence[name]:,.0f} {noun}"
        for name, noun in zip(
            POST_FEC_ERRORS,
            ("uncorrectable codewords", "CRC errors", "symbol errors", "NVLink recoveries"),
            strict=True,
        )
        if evidence.get(name)
    )
    if evidence["sign"] == "errors":
        return f"{port} keeps losing frames: {lost or 'errors past FEC'}."
    if evidence["sign"] == "replays":
        return f"{port} replays {evidence.get('nvlink_replays_per_s', 0):,.0f} NVLink packets a second."
    if evidence["sign"] == "tail":
        return (
            f"{port} has burst errors that FEC can barely correct:"
            f" predicted frame loss ratio {evidence.get('predicted_flr', 0):.0e}."
        )
    level = f"a pre-FEC BER of {evidence['pre_fec_ber']:.1e}" if "pre_fec_ber" in evidence else "a high pre-FEC BER"
    return f"{port} has {level} (FEC limit {evidence['ber_limit']:.1e})" + (f", with {lost}." if lost else ".")
