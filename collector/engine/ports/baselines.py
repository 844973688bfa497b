"""Each port's own normal: learned quickly at first, then slowly, and never from a fault."""

import numpy as np

from collector.engine.limits import NEVER_NORMAL_C, SUSPECT_BER
from collector.engine.ports.batch import Batch
from collector.engine.ports.counts import first_known
from collector.engine.ports.devices import Reporter
from collector.engine.ports.latch import Latch
from collector.engine.ports.state import LEARNED, LIVE, PortState, StateColumn, StreakColumns
from collector.model.arrays import Bools, Floats
from collector.model.baselines import RELEARNED_FACTOR, PortPast
from collector.model.modules import is_swap, serial_at
from collector.model.samples import MAX_INTERVAL_S

_HOUR_S, _WEEK_S = 3600.0, 7 * 86_400.0
_WARM_UP_SAMPLES = 30
_TRUSTED_SAMPLES = 3
_BUSY_UTILIZATION, _BUSY_WARMS_C, _COOLING_S = 0.25, 15.0, 900.0
# Each baseline's value, and the samples that it has learned from.
_BASELINES = {
    name: (LEARNED.column(name), LEARNED.column(f"{name}.samples"))
    for name in ("log_ber", "rx_loss", "tx_loss", "temp", "log_rtt")
}
# The temperature and the load at which the BER's baseline was learned, and the present ones.
_TEMP_THEN, _BUSY_THEN = LEARNED.column("log_ber.temp"), LEARNED.column("log_ber.busy")
_TEMP, _BUSY = LIVE.column("temp.last", np.float32), LIVE.column("busy", np.float32)
_NO_ERRORS = StreakColumns("no_errors")
CHANGE_LATCH = Latch("link_degrading.change")


def learn_baselines(samples: Batch) -> None:
    ber = samples["pre_fec_ber"]
    # No error in B bits shows only that the BER is under about 1/B.
    samples["log_ber"] = np.log10(np.maximum(ber, np.fmax(1 / (samples["bit_rate"] * samples.elapsed), 1e-15)))
    abnormal = ber >= SUSPECT_BER
    if samples.ever_had("counted_ber"):
        # A counter that stands still may only be waiting for its exporter, until the longest refresh has passed.
        still = samples.streak(_NO_ERRORS, samples["counted_ber"] == 0, samples["counted_ber"] > 0)
        abnormal |= (ber == 0) & (still.seen_at - still.since <= MAX_INTERVAL_S)
    baseline, weight = _learn(samples, "log_ber", samples["log_ber"], 1.0, _WEEK_S, 6 * _HOUR_S, abnormal)
    samples["baseline_ber"] = 10**baseline
    if any(map(samples.ever_had, ("module_temp_c", "rx_utilization", "tx_utilization"))):
        samples["warmer_c"] = _warmer_than_baseline(samples, weight)

    for way in ("rx", "tx"):
        if f"{way}_power_dbm" in samples:
            power = samples[f"{way}_power_dbm"]
            dark = samples["oper_up"] == 0
            usual_loss, _ = _learn(samples, f"{way}_loss", -power, 1.0, _WEEK_S, _HOUR_S, dark)
            samples[f"{way}_drop_db"] = -power - usual_loss
            samples[f"{way}_margin_db"] = power - samples[f"{way}_power_low_dbm"]
    if "module_temp_c" in samples:
        # Modules warm with every job, so this one follows: a rise is a recent rise.
        temp = samples["module_temp_c"]
        usual, _ = _learn(samples, "temp", temp, 4.0, _HOUR_S, _HOUR_S, temp > NEVER_NORMAL_C, follows=True)
        samples["temp_rise_c"] = temp - usual
    if "rtt_us" in samples:
        log_rtt, _ = _learn(samples, "log_rtt", np.log2(samples["rtt_us"]), 0.25, _WEEK_S, 600)
        samples["baseline_rtt_us"] = 2**log_rtt


def take_up_past(state: PortState, reporter: Reporter, past: PortPast) -> None:
    """Put a link's known past in place of baselines that were learned from its degraded present."""
    ports = reporter.declaration.ports
    position = next((at for at, port in enumerate(ports) if port.name == past.port), None)
    if position is None or is_swap(past.module_serial, serial_at(ports, position)):
        return
    row = int(reporter.rows[position])
    if state.column(_BASELINES["log_ber"][0])[row] <= np.log10(RELEARNED_FACTOR * past.ber):
        return  # the port's own are about as good
    losses = {"rx_loss": past.rx_power_dbm, "tx_loss": past.tx_power_dbm}
    baselines = {"log_ber": np.log10(past.ber)} | {name: -power for name, power in losses.items() if power is not None}
    for name, value in baselines.items():
        baseline, count = map(state.column, _BASELINES[name])
        baseline[row], count[row] = value, _WARM_UP_SAMPLES
    if past.module_temp_c is not None:
        state.column(_TEMP_THEN)[row] = past.module_temp_c
    elif past.load is not None:
        state.column(_BUSY_THEN)[row] = min(past.load / _BUSY_UTILIZATION, 1)
    if past.degraded_since is not None:
        CHANGE_LATCH.hold(state, row, past.degraded_ber or np.nan, past.degraded_since, reporter.time)


def _warmer_than_baseline(samples: Batch, weight: Floats) -> Floats:
    """Heat raises the BER, so its baseline means little without the temperature at which it was learned."""

    def rise(learned: StateColumn, now: Floats) -> Floats:
        then = first_known(samples.recall(learned), now)
        samples.latest(learned, then + weight * (now - then))
        return now - then

    warmer_c = samples["module_temp_c"]
    if "module_temp_c" in samples or _TEMP in samples.state:
        warmer_c = rise(_TEMP_THEN, samples.latest(_TEMP, warmer_c))
    if (np.isnan(warmer_c) & ~np.isnan(samples["pre_fec_ber"])).any():
        # With no sensor, load stands in. A port warms as soon as it is busy, and takes a while to cool.
        busy = np.minimum(np.fmax(samples["rx_utilization"], samples["tx_utilization"]) / _BUSY_UTILIZATION, 1)
        busy = np.fmax(busy, samples.smooth(_BUSY, busy, _COOLING_S))
        warmer_c = first_known(warmer_c, _BUSY_WARMS_C * rise(_BUSY_THEN, busy))
    return warmer_c


def _learn(
    samples: Batch,
    name: str,
    value: Floats,
    outlier: float,
    worsening_s: float,
    improving_s: float,
    abnormal: Bools | bool = False,
    follows: bool = False,
) -> tuple[Floats, Floats]:
    """Higher is worse. Returns the baseline before this sample (NaN while too young), and the sample's weight."""
    usual, learned_from = _BASELINES[name]
    baseline, count = samples.recall(usual), np.fmax(samples.recall(learned_from), 0)
    gap, trusted = value - baseline, count >= _TRUSTED_SAMPLES
    far = trusted & (gap > outlier)
    learns = ~np.isnan(value) & np.logical_not(abnormal) & (follows | ~far)
    slowly = np.minimum(samples.elapsed, 60) / np.where(gap > 0, worsening_s, improving_s)
    weight = np.where((count < _WARM_UP_SAMPLES) & ~far, 1 / (count + 1), slowly)
    samples.remember(usual, np.where(learns, np.where(count > 0, baseline + weight * gap, value), baseline))
    samples.remember(learned_from, np.minimum(count + learns, _WARM_UP_SAMPLES))
    return np.where(trusted, baseline, np.nan), weight * learns
