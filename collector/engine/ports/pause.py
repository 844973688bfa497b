"""The share of time that each direction of a port is paused.

Pause time gives it exactly. Frame counts and InfiniBand's wait ticks give only an upper bound, since resume frames
are counted too and a tick's length depends on the device. There the estimate is the throughput that the port has
lost against its own past, as far as the bound allows.
"""

import numpy as np

from collector.engine.ports.batch import Batch
from collector.engine.ports.state import LIVE
from collector.model.arrays import Floats
from collector.model.updates import PAUSED_TIMED, PAUSING_TIMED

_LONGEST_TICK_S = 32e-9
_STALLED_UTILIZATION = 0.002
_STALLED_TICKS_PER_S = 1e5
_STANDSTILL = 0.01
# Of a port with no past: only a near standstill then counts as paused.
_ASSUMED_UTILIZATION = 0.1
# Load wanders by this much without any help from pauses.
_ORDINARY_DIP = 0.35
_USUAL = {way: LIVE.column(f"usual_{way}", np.float32) for way in ("rx", "tx")}


def estimate_pauses(samples: Batch) -> None:
    if not any(name in samples for name in ("paused_timed", "pausing_timed", "wait_rate")):
        return
    for signal, way in (("paused", "tx"), ("pausing", "rx")):
        timed, bound = samples[f"{signal}_timed"], samples[f"{signal}_framed"]
        utilization = samples[f"{way}_utilization"]
        if signal == "paused" and "wait_rate" in samples:
            stalled = (utilization < _STALLED_UTILIZATION) & (samples["wait_rate"] >= _STALLED_TICKS_PER_S)
            bound = np.fmax(bound, np.where(stalled, 1, np.minimum(samples["wait_rate"] * _LONGEST_TICK_S, 1)))
        if not np.isnan(bound).all():
            samples[signal] = np.fmax(timed, _from_throughput(samples, way, bound, utilization))
        else:
            samples[signal] = timed
        samples[f"{signal}_bound"] = np.fmax(timed, bound)
    samples["pause_timed"] = 1.0 * PAUSED_TIMED * (samples["paused_timed"] >= 0) + PAUSING_TIMED * (
        samples["pausing_timed"] >= 0
    )
    samples["pause_timed"][np.isnan(samples["paused"]) & np.isnan(samples["pausing"])] = np.nan


def _from_throughput(samples: Batch, way: str, bound: Floats, utilization: Floats) -> Floats:
    usual = samples.smooth(_USUAL[way], np.where((bound < 0.1) & (utilization > 0.01), utilization, np.nan), 300)
    lost = 1 - utilization / np.where(np.isnan(usual), _ASSUMED_UTILIZATION, usual)
    lost = np.where(utilization <= _STANDSTILL, 1, lost)
    lost = np.where(lost < _ORDINARY_DIP, 0, np.minimum(lost, 1 - utilization))
    # With no byte counts, trust the bound only where it is enough to hold the link still.
    return np.minimum(bound, np.where(np.isnan(utilization), bound >= 0.95, lost))
