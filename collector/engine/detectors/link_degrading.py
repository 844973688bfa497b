"""Early warning: far worse than the port's own past or than like ports, or past a limit for its kind of link."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import Fault, Grade, Proof
from collector.engine.analysis.grounds import LinkGrounds, LinkSign
from collector.engine.analysis.link_faults import quality_faults
from collector.engine.analysis.modules import serial_of
from collector.engine.analysis.shared_parts import SharedParts
from collector.engine.analysis.timers import HEAT_WAIT
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import CABLE_FAULT
from collector.engine.detectors.needs import BER
from collector.engine.fabric.cabling import NONE
from collector.engine.fabric.scene import Scene
from collector.engine.limits import (
    DIMMED_DB,
    LOWEST_SUSPECT_BER,
    SUSPECT_BER,
    SUSPECT_FRAME_LOSS,
    UNDER_OWN_PAST_DB,
    WARMED_C,
    Limit,
    fec_limit,
    heat_factor,
)
from collector.engine.ports.baselines import CHANGE_LATCH
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.ports.error_ratios import limits_of
from collector.engine.ports.latch import Latch, Sign
from collector.engine.ports.losses import STILL_LOSING_S
from collector.engine.ports.margin import MEAN_EFFECTIVE_BER, fec_evidence, thin_margin
from collector.engine.ports.state import StreakColumns
from collector.engine.ports.trend import fit_trend
from collector.engine.tuning import Tuning
from collector.model.alert import Alert
from collector.model.arrays import Floats
from collector.model.baselines import RELEARNED_FACTOR
from collector.model.modules import is_swap
from collector.model.updates import Finding
from collector.parsing.times import duration

_TREND_FACTOR = 8.0  # a smaller rise is enough where it is steady, or already near the limit
_TREND_FIT = 0.8  # a single step scores 0.75 at best
_LIKE_PORTS = 8
_LIGHT_BAND_DB = 0.5  # light counts as low until it is this far over its limit
_EFFECTIVE_MEMORY_S = 600.0
_SIGNALS_OF: dict[LinkSign | None, tuple[str, ...]] = {
    "tail": ("predicted_flr",),
    "effective": ("effective_ber",),
    "light": ("rx_power_dbm",),
    "tx_light": ("tx_power_dbm", "oper_up"),
}
_POOR, _TAIL = StreakColumns("link_degrading.poor"), StreakColumns("link_degrading.tail")
_LEVEL, _EFFECTIVE = Latch("link_degrading.level"), StreakColumns("link_degrading.effective")
_LOW_LIGHT: tuple[tuple[LinkSign, str, Latch], ...] = (
    ("light", "rx", Latch("link_degrading.light")),
    ("tx_light", "tx", Latch("link_degrading.tx_light")),
)


class Settings(Tuning):
    factor: float = Field(30, gt=1)
    min_ber: float = Field(1e-8, gt=0, lt=1)
    suspect_ber: float = Field(3e-6, gt=0, lt=1)
    level_ber: float = Field(SUSPECT_BER, gt=0, lt=1)
    horizon_s: float = Field(86_400, gt=0)
    predicted_flr: float = Field(SUSPECT_FRAME_LOSS, gt=0, lt=1)
    lasting_s: float = Field(60, ge=0)
    low_power_db: float = Field(UNDER_OWN_PAST_DB, gt=0)


class LinkDegrading(Detector[Settings]):
    name, settings_type = "link_degrading", Settings
    implies = replace(CABLE_FAULT, drains_host=False, early_warning=True)
    needs = (BER,)
    scans = ()

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._typical: dict[tuple[float, int], tuple[float, float]] = {}
        self._parts = SharedParts()

    def watch(self, samples: Batch) -> Suspects | None:
        tuned, ber = partial(self.settings.value, traits=samples.traits), samples["pre_fec_ber"]
        limits, lasting_s = limits_of(samples), tuned("lasting_s")
        scale = limits.raw.suspect / SUSPECT_BER
        cool_ber = ber / heat_factor(samples["warmer_c"], samples["rx_drop_db"]) if "warmer_c" in samples else ber
        floor = np.minimum(tuned("suspect_ber"), LOWEST_SUSPECT_BER)
        suspect = cool_ber / np.maximum(tuned("suspect_ber") * scale, floor)
        slope, fit = fit_trend(samples, samples["log_ber"])
        decades_left = np.log10(samples.derive(fec_limit, "fec") / ber)
        seconds_left = np.where((slope > 0) & (fit >= _TREND_FIT), decades_left / slope, np.nan)

        least, usual = (
            np.maximum(samples["baseline_ber"] * factor, tuned("min_ber"))
            for factor in (np.minimum(_TREND_FACTOR, tuned("factor")), tuned("factor"))
        )
        worse = cool_ber / np.where((seconds_left <= tuned("horizon_s")) | (suspect >= 1), least, usual)
        # Counters are noisy, so a streak ends only at half of what began it.
        changed = samples.streak(CHANGE_LATCH.streak, worse >= 1, worse < 0.5)
        poor = samples.streak(_POOR, suspect >= 1, suspect < 0.5)
        level = np.maximum(tuned("level_ber"), tuned("suspect_ber")) * scale
        high = samples.streak(_LEVEL.streak, ber >= level, ber < level / 2)
        tail = thin_margin(samples, _TAIL, limits.suspect_frame_loss(tuned("predicted_flr")))
        has_changed = changed.lasts(5, lasting_s) & (worse >= 1)
        is_high = high.lasts(5, 2 * lasting_s) & (ber >= level)
        signs: dict[LinkSign, Sign] = {
            "change": CHANGE_LATCH.follow(samples, cool_ber, least, has_changed, changed.since),
            # A link that is bad outright has a tail too. That is for `bad_link` to say, a sample later.
            "tail": Sign((tail.samples > 0) & ~(ber >= limits.raw.bad), tail.since, tail.seen_at),
            "level": _LEVEL.follow(samples, ber, level, is_high, high.since),
            **_effective_errors(samples, limits.effective, lasting_s),
            **_low_light(samples, lasting_s),
            "like_ports": Sign(poor.lasts(10, 2 * lasting_s), poor.since, poor.seen_at),
        }

        def evidence(port: int) -> dict[str, Any]:
            sign = next(name for name, sign in signs.items() if sign.ports[port])
            particulars = {
                "level": {"level_ber": level[port]},
                "effective": {"effective_ber_limit": limits.effective.bad[port]},
                "light": {"rx_power_low_dbm": samples["rx_power_low_dbm"][port]},
                "tx_light": {"tx_power_low_dbm": samples["tx_power_low_dbm"][port]},
            }
            return {
                "sign": sign,
                **fec_evidence(samples, port),
                **particulars.get(sign, {}),
                "seconds_to_fec_limit": max(seconds_left[port], 0.0),
            }

        return Suspects.of(list(signs.values()), False, evidence)

    def diagnose(self, scene: Scene) -> Iterable[Fault]:
        findings: dict[int, Finding] = {}
        for row, finding in scene.findings(self.name).items():
            if LinkGrounds(finding).sign == "tx_light":
                # Like every fault of a link's quality, it is placed at the end that receives it, if that reports.
                peer = scene.peer(row)
                receiver = peer if peer != NONE and scene.fabric.monitored[scene.fabric.owner[peer]] else row
                evidence = {name: finding.evidence.get(name) for name in ("sign", "tx_power_low_dbm")}
                findings.setdefault(receiver, finding._replace(evidence=evidence | {"transmitter": scene.name(row)}))
                continue
            if LinkGrounds(finding).sign == "like_ports":
                if not (worse := _stands_out(finding, self._typical_ber(scene, row), self.tuned("factor", scene, row))):
                    continue
                finding = worse
            warming = any(scene.value("temp_rise_c", end) >= WARMED_C for end in (row, scene.peer(row)))
            if not (
                warming
                and finding.seen_at - finding.since < HEAT_WAIT.seconds
                and not scene.value("rx_drop_db", row) >= DIMMED_DB
            ):
                findings[row] = finding
        return quality_faults(scene, findings, self.settings, _wording, self._parts)

    def prove(self, snapshot: Batch) -> Iterable[Proof]:
        speeds = np.nan_to_num(snapshot["speed_gbps"])
        typical = {speed: _median_ber(snapshot["pre_fec_ber"][speeds == speed]) for speed in set(speeds.tolist())}
        for finding in self.found_in(snapshot):
            sign, port = LinkGrounds(finding).sign, finding.port
            worse = _stands_out(finding, typical[speeds[port]], self.settings.factor)
            if sign not in ("light", "tx_light") and (worse or sign != "like_ports"):
                yield Proof(port, Grade.SUSPECT, _wording("the port", worse or finding))
        # The module's own limit is no guess of ours, and a finding names only the first of its signs.
        for sign, shown in _low_light(snapshot, 0).items():
            for port in np.flatnonzero(shown.ports).tolist():
                yield Proof(port, Grade.BAD, _of_low_light("the port", sign, snapshot["rx_power_low_dbm"][port]))

    def _typical_ber(self, scene: Scene, row: int) -> float:
        """Of the ports with the same speed and domain."""
        speed, domain = float(np.nan_to_num(scene.value("speed_gbps", row))), int(scene.fabric.domain[row])
        found_at, typical = self._typical.get((speed, domain), (-np.inf, np.nan))
        if scene.time - found_at > 60:
            alike = (np.nan_to_num(scene.last("speed_gbps")) == speed) & (scene.fabric.domain == domain)
            typical = _median_ber(scene.last("pre_fec_ber")[alike])
            self._typical[speed, domain] = (scene.time, typical)
        return typical

    def watched_for(self, alert: Alert) -> tuple[str, ...]:
        return _SIGNALS_OF.get(LinkGrounds(alert).sign, ("pre_fec_ber",))

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        """A port stage that has lost the baseline would call the fault normal, until it is told the link's past."""
        usual = LinkGrounds(alert).baseline_ber
        if self.settings.enabled and usual and LinkGrounds(alert).sign == "change":
            same_module = not is_swap(alert.module_serial, serial_of(scene.fabric, place))
            forgotten = not scene.value("baseline_ber", place) <= RELEARNED_FACTOR * usual
            least = max(
                usual * min(_TREND_FACTOR, self.tuned("factor", scene, place)), self.tuned("min_ber", scene, place)
            )
            if same_module and forgotten and scene.value("pre_fec_ber", place) >= least / 2:
                return None
        return super().clear_at(scene, alert, place)


def _median_ber(bers: Floats) -> float:
    """NaN if there are too few."""
    bers = bers[~np.isnan(bers)]
    return float(np.median(bers)) if len(bers) >= _LIKE_PORTS else np.nan


def _stands_out(finding: Finding, typical: float, factor: float) -> Finding | None:
    if (LinkGrounds(finding).pre_fec_ber or 0) >= typical * factor:
        return finding._replace(evidence=finding.evidence | {"like_ports_ber": typical})
    return None


def _effective_errors(samples: Batch, limit: Limit, lasting_s: Any) -> dict[LinkSign, Sign]:
    """They come a codeword at a time, so many samples of a poor link have none."""
    if "effective_ber" not in samples:
        return {}
    ber = samples["effective_ber"]
    mean = samples.smooth(MEAN_EFFECTIVE_BER, ber, _EFFECTIVE_MEMORY_S)
    over = samples.streak(_EFFECTIVE, (ber >= limit.bad) & (mean >= limit.bad), mean < limit.suspect)
    lately = samples.time - over.seen_at <= np.maximum(STILL_LOSING_S, 1.5 * samples.interval)
    return {"effective": Sign(over.lasts(5, 2 * lasting_s) & lately, over.since, over.seen_at)}


def _low_light(samples: Batch, lasting_s: Any) -> dict[LinkSign, Sign]:
    """Under the module's own limit, on a link that is up. It waits longer than `bad_link`, so that comes first."""
    signs = {}
    for sign, way, latch in _LOW_LIGHT:
        if f"{way}_power_low_dbm" in samples:
            is_down = (samples["oper_up"] == 0) & (not samples.is_snapshot)  # there, light tells why it is down
            margin = np.where(is_down, np.nan, samples[f"{way}_margin_db"])
            low = samples.streak(latch.streak, margin < 0, (margin >= 0) | is_down)
            shortfall = 2 ** (-margin / _LIGHT_BAND_DB)  # 1 at the limit, and a half at the top of the band
            signs[sign] = latch.follow(samples, shortfall, 1.0, low.lasts(5, lasting_s) & (margin < 0), low.since)
    return signs


def _of_low_light(port: str, sign: str, rx_limit_dbm: Any) -> str:
    if sign == "tx_light":
        return f"{port} sends less light than its module's own limit allows."
    return f"The light at {port} is under its module's own limit of {rx_limit_dbm:.1f} dBm."


def _wording(port: str, finding: Finding) -> str:
    evidence, sign = finding.evidence, LinkGrounds(finding).sign
    ber = evidence.get("pre_fec_ber")
    if sign == "tail":
        return (
            f"{port} has burst errors that eat its FEC margin:"
            f" predicted frame loss ratio {evidence.get('predicted_flr', 0):.0e}."
        )
    if sign in ("light", "tx_light"):
        return _of_low_light(evidence.get("transmitter", port), sign, evidence.get("rx_power_low_dbm"))
    if sign == "effective":
        return (
            f"{port} has an effective BER of {evidence.get('effective_ber', 0):.0e}"
            f" (limit {evidence['effective_ber_limit']:.0e}): FEC cannot mend all of its errors."
        )
    if ber is None:
        return f"{port} has a pre-FEC BER that is too high."
    if sign == "level":
        return (
            f"{port} has a pre-FEC BER of {ber:.1e}; a sound link of its kind stays under {evidence['level_ber']:.0e}."
        )
    if sign == "like_ports":
        return f"{port} has a pre-FEC BER of {ber:.1e}, where like ports have {evidence['like_ports_ber']:.0e}."
    text = f"The pre-FEC BER of {port} has risen from {evidence.get('baseline_ber', 0):.0e} to {ber:.1e}."
    left = evidence.get("seconds_to_fec_limit")
    return text if left is None else f"{text} At this rate it reaches the FEC limit in about {duration(left)}."
