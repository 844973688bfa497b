"""A BER that is an average since the last clear, turned back into what the link does now.

After 40 days, a minute at 1e-4 moves the average by 2e-9, and tools print as little as one digit of it. So each
estimate here allows for a unit of the last digit, and shows only a change that rounding cannot explain.
"""

from typing import NamedTuple

import numpy as np

from collector.engine.ports.batch import Batch
from collector.engine.ports.state import KEPT, LIVE
from collector.model.arrays import Bools, Floats
from collector.model.samples import MAX_INTERVAL_S

_MOST_DIGITS = 7  # of a float32, which many sources pass through
_FINE_STEPS = 4  # a change of so many units of the last digit says enough by itself
_WINDOW_STEP_S = 60.0  # windows may come in whole minutes
# A fall to under this share of the average is lost in the error of the times.
_DEEPEST_FALL = 0.01
_REFUTED_FACTOR = 1.5
_LEAST_BIT_RATE = 25e9  # no slower link reports a BER


class _AverageState(NamedTuple):
    """Its fields are stored under these names. Times are on our clock."""

    value: Floats
    window_s: Floats
    read_at: Floats
    changed_at: Floats  # when `value` was first read
    earlier: Floats  # the value before it
    earlier_at: Floats  # when that was last read
    digits: Floats  # the most that any reading has had
    lowest: Floats  # of the values since the start
    estimate: Floats
    most: Floats  # the highest present BER that the readings allow


_AVERAGES = {
    name: [KEPT.column(f"{name}.{field}", is_time=field.endswith("_at")) for field in _AverageState._fields]
    for name in ("pre_fec_ber", "effective_ber")
}
_COUNTED = {
    name: [LIVE.column(f"{name}.{part}") for part in ("counted", "counted_window_s", "window_s", "digits")]
    for name in ("symbol_ber", "effective_ber")
}


def recent_ber(samples: Batch, name: str, unsettled: Bools) -> Floats:
    """The gauge `name` as of now. An estimate stands until the readings rule it out; the first is the average."""
    value, window, time = samples[name], samples["ber_window_s"], samples.time
    averaged = (window > 1.5 * samples.elapsed) & ~np.isnan(value)
    if not averaged.any():
        return value
    past = _AverageState._make(map(samples.recall, _AVERAGES[name]))
    replayed = time <= past.read_at
    # The errors of regaining lock are in the average for good, so a flap is a new start like a clear.
    starts = averaged & ~replayed & (~(window >= past.window_s) | unsettled)
    fresh = averaged & ~replayed & ~starts & (window > past.window_s)
    digits = np.fmax(past.digits, _digits(value))
    least, most = _bounds(value, window, time, past, digits)
    lowest = np.where(starts, value, np.fmin(past.lowest, value))
    # When errors stop, the average stays high for days. The link is then taken to be as it was before them.
    estimate = np.maximum(np.where(past.estimate > _REFUTED_FACTOR * most, lowest, past.estimate), least)

    changed = fresh & (value != past.value)
    present = _AverageState(
        value,
        window,
        time,
        np.where(starts | changed, time, past.changed_at),
        np.where(starts, np.nan, np.where(changed, past.value, past.earlier)),
        np.where(changed, past.read_at, past.earlier_at),
        digits,
        lowest,
        np.where(starts, value, np.where(changed, np.minimum(estimate, most), estimate)),
        np.where(starts, np.nan, most),
    )
    now = _AverageState._make(np.where(starts | fresh, new, old) for new, old in zip(present, past, strict=True))
    for column, values in zip(_AVERAGES[name], now, strict=True):
        samples.remember(column, values)
    # A source that is read faster than it refreshes repeats its window, and the last estimate stands.
    stands = ~replayed & (time - now.read_at <= MAX_INTERVAL_S)
    estimate = np.maximum(np.minimum(now.estimate, now.most), np.minimum(now.value * _DEEPEST_FALL, now.lowest))
    return np.where(averaged, np.where(stands, estimate, np.nan), value)


def _bounds(value: Floats, window: Floats, time: Floats, past: _AverageState, digits: Floats) -> tuple[Floats, Floats]:
    """Of the present BER. An average over W seconds that moves by d in t seconds has met one that is d W / t away."""
    change, step = value - past.value, _step(value, digits)
    # Neither clock is exact. Take the one that gives the lower BER, so that their error invents no fault.
    by_window, by_clock = window - past.window_s, time - past.read_at
    seconds = np.where(change > 0, np.maximum(by_window, by_clock), np.minimum(by_window, by_clock))
    since_last = _surely_moved(past.value, value, digits) * past.window_s / seconds
    # One step may be any small change. Two in one direction enclose a whole unit, and its time gives the rate.
    span = time - past.earlier_at
    over_two = _surely_moved(past.earlier, value, digits) * np.maximum(window - span, 0) / span
    use_two = (np.abs(change) < _FINE_STEPS * step) & (change * (past.value - past.earlier) > 0)
    moved = np.where(use_two & (np.abs(over_two) > np.abs(since_last)), over_two, since_last)
    # The longer a reading rests, the nearer to it the present BER must be.
    far = (np.abs(change) + step) * window / np.where(change == 0, time - past.changed_at, seconds)
    return value + np.where(change > 0, moved, -far), value + np.where(change < 0, moved, far)


def _surely_moved(before: Floats, after: Floats, digits: Floats) -> Floats:
    lower, upper = np.minimum(before, after), np.maximum(before, after)
    rounding = (_step(lower, digits) + _step(upper * 0.999, digits)) / 2
    return np.asarray(np.sign(after - before) * np.maximum(upper - lower - rounding, 0))


def errors_since(samples: Batch, name: str) -> Floats:
    """The bit errors that the gauge `name` has surely gained since it last showed any."""
    value, window, bit_rate = samples[name], samples["ber_window_s"], samples["bit_rate"]
    if name == "symbol_ber":  # DCGM gives it without a speed
        bit_rate = np.where(np.isnan(bit_rate), _LEAST_BIT_RATE, bit_rate)
    known = ~np.isnan(value)
    counted, counted_window, last_window, most_digits = _COUNTED[name]
    before, window_before = samples.recall(counted), samples.recall(counted_window)
    digits = samples.latest(most_digits, np.fmax(samples.recall(most_digits), _digits(value)))
    gain = value * window - before * window_before
    rounding = _step(before, digits) * window_before + _step(value, digits) * window / 2 + before * _WINDOW_STEP_S
    errors = np.where(gain > rounding, gain, 0)
    cleared = window < samples.recall(last_window)
    errors = np.where(np.isnan(before) | cleared, np.nan, errors)
    # With no window it may yet be an average, which old errors keep over zero. Only new ones make it rise.
    errors = np.where(np.isnan(window), (value > before) * value * samples.elapsed + before * 0, errors)
    errors = np.where(window <= 1.5 * samples.elapsed, value * window, errors)  # it is cleared at each reading

    moves = known & ((errors != 0) | ~(gain >= -rounding))
    samples.latest(counted, np.where(moves, value, np.nan))
    samples.latest(counted_window, np.where(moves, window, np.nan))
    samples.latest(last_window, window)
    return np.where(known, errors * bit_rate, np.nan)


def _decade(value: Floats) -> Floats:
    return np.asarray(10 ** np.floor(np.log10(value) + 1e-7))


def _digits(value: Floats) -> Floats:
    """How many significant digits each value was written with. NVIDIA's one digit runs to 15, as in 12E-9."""
    mantissa, digits = value / _decade(value), np.where(value > 0, float(_MOST_DIGITS), np.nan)
    for count in range(_MOST_DIGITS - 1, 0, -1):
        exact = np.abs(mantissa - np.round(mantissa, count - 1)) < 2e-7 * mantissa
        digits = np.where(exact, count, digits)
    return np.where((digits == 2) & (mantissa < 1.55), 1, digits)


def _step(value: Floats, digits: Floats) -> Floats:
    """One unit of the last digit. Zero is exact."""
    return np.where(value > 0, _decade(value) * 10 ** (1 - digits), 0)
