"""A running least-squares line through each port's recent past."""

import numpy as np

from collector.engine.ports.batch import Batch
from collector.engine.ports.state import LIVE
from collector.model.arrays import Floats

# A line fits any two or three samples, so at a slow cadence the memory goes by their number.
_MEMORY_S, _MEMORY_SAMPLES = 900.0, 30
_SUMS = LIVE.column("trend", np.float32, 6)


def fit_trend(samples: Batch, values: Floats) -> tuple[Floats, Floats]:
    """The slope per second, and the share of the variance that it explains. Older samples weigh less."""
    stored = samples.state.column(_SUMS)
    sums = stored.take(samples.rows, axis=0).T.copy()
    if np.count_nonzero(is_new := np.isnan(sums[0])):
        sums[:, is_new] = 0
    # Time is kept as the mean age of the samples, which fits a float32 where a Unix time would not.
    weight, age, mean, time_spread, covariance, spread = sums
    known = ~np.isnan(values)
    weight = weight * np.exp(-samples.elapsed / np.maximum(_MEMORY_S, _MEMORY_SAMPLES * samples.interval)) + known
    share = np.where(known, 1 / weight, 0)
    ahead, above = age + samples.elapsed, np.where(known, values - mean, 0)
    rest = 1 - share
    time_spread = rest * (time_spread + share * ahead**2)
    covariance = rest * (covariance + share * ahead * above)
    spread = rest * (spread + share * above**2)
    stored[samples.rows] = np.array([weight, rest * ahead, mean + share * above, time_spread, covariance, spread]).T
    return covariance / time_spread, covariance**2 / (time_spread * spread)
