"""The latest known signals of every port, and running totals for the metrics."""

import numpy as np

from collector.engine.ports.batch import Batch
from collector.model.arrays import Floats
from collector.model.updates import SIGNAL, SIGNALS

LATEST = "summary.latest"
TOTALS = (
    "fec_corrected_codewords",
    "fec_uncorrectable_codewords",
    "crc_errors",
    "symbol_errors",
    "flaps",
    "discards",
    "ecn_marked_packets",
)
_SLOWLY_POLLED_S = 300.0
_MODULE = [index for name, index in SIGNAL.items() if name.endswith(("_db", "_dbm", "_c"))]
_NEEDS_SIGNAL = [SIGNAL[name] for name in ("pre_fec_ber", "predicted_flr", "error_rate")]


def summarize(samples: Batch) -> Floats:
    """SIGNALS x ports. A value missing from one sample stands for a few intervals, then becomes unknown."""
    latest = samples.state.column(LATEST, np.float32, len(SIGNALS))
    summary = np.empty((len(SIGNALS), len(samples.rows)), np.float32)
    for index, name in enumerate(SIGNALS):
        summary[index] = samples[name]
    missing, before = np.isnan(summary), np.ascontiguousarray(latest.take(samples.rows, axis=0).T)
    carried = missing & ~np.isnan(before)
    carried[SIGNAL["down_for_s"]] = carried[SIGNAL["pause_priority"]] = False
    carried[_NEEDS_SIGNAL] &= samples["oper_up"] != 0

    # Few ports ever carry a value over, so ages are kept for those alone.
    aging = samples.recall("summary.aging", np.float16) > 0
    ports = np.flatnonzero(carried.any(axis=0) | aging)
    if len(ports):
        rows, ages = samples.rows[ports], samples.state.column("summary.age", np.float16, len(SIGNALS))
        age = np.where(carried[:, ports], np.fmax(ages[rows].T, 0) + np.minimum(samples.elapsed[ports], 1000), 0)
        stands_for_s = samples.stands_for_s[ports]
        limit = np.tile(stands_for_s, (len(SIGNALS), 1))
        limit[_MODULE] = np.where(stands_for_s < 0, stands_for_s, np.maximum(stands_for_s, _SLOWLY_POLLED_S))
        summary[:, ports] = np.where(carried[:, ports] & (age <= limit), before[:, ports], summary[:, ports])
        ages[rows] = age.T
        samples.state.column("summary.aging", np.float16)[rows] = carried[:, ports].any(axis=0)
    latest[samples.rows] = summary.T

    for name in TOTALS:
        if name in samples:
            samples.latest(f"total.{name}", np.fmax(samples.recall(f"total.{name}"), 0) + samples[name])
    return summary
