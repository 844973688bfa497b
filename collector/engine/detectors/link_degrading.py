"""Early warning: far worse than the port's own past or than like ports, or heading for the FEC limit."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pydantic import Field

from collector.engine.analysis.fault import Fault, duration
from collector.engine.analysis.link_faults import quality_faults
from collector.engine.detectors.base import Detector
from collector.engine.detectors.implications import CABLE_FAULT
from collector.engine.detectors.needs import BER
from collector.engine.fabric.scene import Scene
from collector.engine.ports import fec
from collector.engine.ports.batch import Batch, Suspects
from collector.engine.ports.margin import fec_evidence, thin_margin
from collector.engine.ports.trend import fit_trend
from collector.engine.tuning import Tuning
from collector.model.alert import Alert
from collector.model.updates import Finding

_TREND_FACTOR = 8.0  # a smaller rise is enough where it is steady, or already near the limit
_TREND_FIT = 0.8  # a single step scores 0.75 at best
_LIKE_PORTS = 8
_WARMING_C, _WARMING_WAIT_S = 5.0, 600.0


class Settings(Tuning):
    factor: float = Field(30, gt=1)
    min_ber: float = Field(1e-8, gt=0, lt=1)
    suspect_ber: float = Field(3e-6, gt=0, lt=1)
    horizon_s: float = Field(86_400, gt=0)
    predicted_flr: float = Field(1e-16, gt=0, lt=1)
    lasting_s: float = Field(60, ge=0)
    low_power_db: float = Field(3, gt=0)


class LinkDegrading(Detector[Settings]):
    name, settings_type = "link_degrading", Settings
    family, rank = "link", 1
    implies = replace(CABLE_FAULT, drains_host=False, early_warning=True)
    needs = (BER,)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._typical: dict[tuple[float, int], tuple[float, float]] = {}

    def watch(self, samples: Batch) -> Suspects:
        tuned, ber = partial(self.settings.value, traits=samples.traits), samples["pre_fec_ber"]
        limit = fec.ber_limit(samples["fec"])
        suspect = ber / (tuned("suspect_ber") * limit / fec.RS544_BER_LIMIT)
        rise = np.where(ber >= tuned("min_ber"), ber / samples["baseline_ber"], ber * 0)
        slope, fit = fit_trend(samples, samples["log_ber"])
        seconds_left = np.where((slope > 0) & (fit >= _TREND_FIT), np.log10(limit / ber) / slope, np.nan)
        heading = seconds_left <= tuned("horizon_s")
        worse = rise / np.where(heading | (suspect >= 1), np.minimum(_TREND_FACTOR, tuned("factor")), tuned("factor"))
        # Counters are noisy, so a streak ends only at half of what began it.
        changed = samples.streak("link_degrading.change", worse >= 1, worse < 0.5)
        poor = samples.streak("link_degrading.level", suspect >= 1, suspect < 0.5)
        is_changed, is_poor = changed.lasts(5, tuned("lasting_s")), poor.lasts(10, 2 * tuned("lasting_s"))
        tail = thin_margin(samples, "link_degrading.tail", tuned("predicted_flr"))
        bursty = tail.samples > 0

        def evidence(port: int) -> dict[str, Any]:
            sign = "change" if is_changed[port] else "tail" if bursty[port] else "like_ports"
            return {"sign": sign, **fec_evidence(samples, port), "seconds_to_fec_limit": max(seconds_left[port], 0.0)}

        signs = [
            (is_changed, changed.since, changed.seen_at),
            (is_poor, poor.since, poor.seen_at),
            (bursty, tail.since, tail.seen_at),
        ]
        return Suspects.of(signs, False, evidence)

    def diagnose(self, scene: Scene) -> Iterable[Fault]:
        findings = {}
        for row, finding in scene.findings(self.name).items():
            if finding.evidence["sign"] == "like_ports":
                typical = self._typical_ber(scene, row)
                if not finding.evidence.get("pre_fec_ber", 0) >= typical * self.tuned("factor", scene, row):
                    continue
                finding = finding._replace(evidence=finding.evidence | {"like_ports_ber": typical})
            # Heat raises the BER. Give `overheating` the time to claim a module that is warming.
            warming = (
                max(np.nan_to_num([scene.value("temp_rise_c", end) for end in (row, scene.peer(row))])) >= _WARMING_C
            )
            if not (
                warming
                and finding.seen_at - finding.since < _WARMING_WAIT_S
                and not scene.value("rx_drop_db", row) >= 2
            ):
                findings[row] = finding
        return quality_faults(scene, findings, self.settings, _wording)

    def _typical_ber(self, scene: Scene, row: int) -> float:
        """The median of the ports with the same speed and domain; NaN if there are too few."""
        speed, domain = float(np.nan_to_num(scene.value("speed_gbps", row))), int(scene.fabric.domain[row])
        found_at, typical = self._typical.get((speed, domain), (-np.inf, np.nan))
        if scene.time - found_at > 60:
            bers = scene.last("pre_fec_ber")[
                (np.nan_to_num(scene.last("speed_gbps")) == speed) & (scene.fabric.domain == domain)
            ]
            bers = bers[~np.isnan(bers)]
            typical = float(np.median(bers)) if len(bers) >= _LIKE_PORTS else np.nan
            self._typical[speed, domain] = (scene.time, typical)
        return typical

    def watched_for(self, alert: Alert) -> tuple[str, ...]:
        return ("predicted_flr" if alert.evidence.get("sign") == "tail" else "pre_fec_ber",)

    def clear_at(self, scene: Scene, alert: Alert, place: int) -> float | None:
        """A collector that has taken the port over knows no better past, and would call the fault normal."""
        evidence, port = alert.evidence, scene.fabric.declared_port(place)
        same_module = (port.module_serial or None if port else None) == alert.module_serial
        forgotten = not scene.value("baseline_ber", place) < 3 * evidence.get("baseline_ber", 1)
        unchanged = scene.value("pre_fec_ber", place) > evidence.get("pre_fec_ber", 1) / 3
        if self.settings.enabled and evidence.get("sign") == "change" and same_module and forgotten and unchanged:
            return None
        return super().clear_at(scene, alert, place)


def _wording(port: str, finding: Finding) -> str:
    evidence = finding.evidence
    ber = evidence.get("pre_fec_ber")
    if evidence["sign"] == "tail":
        return (
            f"{port} has burst errors that eat its FEC margin:"
            f" predicted frame loss ratio {evidence.get('predicted_flr', 0):.0e}."
        )
    if ber is None:
        return f"{port} has a pre-FEC BER far over its own past."
    if evidence["sign"] == "like_ports":
        return f"{port} has a pre-FEC BER of {ber:.1e}, where like ports have {evidence['like_ports_ber']:.0e}."
    text = f"The pre-FEC BER of {port} has risen from {evidence.get('baseline_ber', 0):.0e} to {ber:.1e}."
    left = evidence.get("seconds_to_fec_limit")
    return text if left is None else f"{text} At this rate it reaches the FEC limit in about {duration(left)}."
