"""The latest known signals of every port, running totals for the metrics, and exact rises for history."""

from functools import reduce

import numpy as np

from collector.engine.ports.batch import Batch
from collector.engine.ports.error_ratios import LOSSES, retries_of
from collector.engine.ports.signal_names import RETRANSMISSIONS
from collector.engine.ports.state import LIVE
from collector.model.arrays import Bools, Floats
from collector.model.updates import COUNTED, SIGNAL, SIGNALS, Tally

LATEST, READ_AT = LIVE.column("summary.latest", np.float32, len(SIGNALS)), LIVE.time("summary.read_at")
_AGE, _AGING = LIVE.column("summary.age", np.float16, len(SIGNALS)), LIVE.column("summary.aging", np.float16)
_ERRORS = ("fec_corrected_codewords", "fec_uncorrectable_codewords", "crc_errors", "symbol_errors")
TOTALS = {name: LIVE.column(f"total.{name}") for name in (*_ERRORS, "flaps", "discards", "ecn_marked_packets")}
_SLOWLY_POLLED_S = 300.0
_MODULE = [index for name, index in SIGNAL.items() if name.endswith(("_db", "_dbm", "_c"))]
_NEEDS_SIGNAL = [SIGNAL[name] for name in ("pre_fec_ber", "predicted_flr", "error_rate")]
_AGAINST_THE_PAST = [SIGNAL[name] for name in ("rx_drop_db", "tx_drop_db", "temp_rise_c")]
_READINGS = [SIGNAL[name] for name in ("rx_power_dbm", "tx_power_dbm", "module_temp_c")]


def summarize(samples: Batch) -> Floats:
    """SIGNALS x ports. A value missing from one sample stands for a few intervals, then becomes unknown."""
    latest = samples.state.column(LATEST)
    summary = np.full((len(SIGNALS), len(samples.rows)), np.nan, np.float32)
    for name, values in samples.items():
        if name in SIGNAL:
            summary[SIGNAL[name]] = values
    _carry_over(samples, summary, latest.take(samples.rows, axis=0).T)
    latest[samples.rows] = summary.T

    for name, total in TOTALS.items():
        if name in samples:
            samples.latest(total, np.fmax(samples.recall(total), 0) + samples[name])
    return summary


def _carry_over(samples: Batch, summary: Floats, before: Floats) -> None:
    carried = np.isnan(summary) & ~np.isnan(before)
    carried[SIGNAL["down_for_s"]] = carried[SIGNAL["pause_priority"]] = False
    # Few ports ever carry a value over, so ages are kept for those alone.
    aging = samples.recall(_AGING) > 0
    if not (np.count_nonzero(carried) or np.count_nonzero(aging)):
        return
    carried[_NEEDS_SIGNAL] &= samples["oper_up"] != 0
    carried[_AGAINST_THE_PAST] &= np.isnan(summary[_READINGS])  # a new module has readings, and no past yet
    ports = np.flatnonzero(carried.any(axis=0) | aging)
    if len(ports):
        rows, ages = samples.rows[ports], samples.state.column(_AGE)
        age = np.where(carried[:, ports], np.fmax(ages[rows].T, 0) + np.minimum(samples.elapsed[ports], 1000), 0)
        stands_for_s = samples.stands_for_s[ports]
        limit = np.tile(stands_for_s, (len(SIGNALS), 1))
        limit[_MODULE] = np.where(stands_for_s < 0, stands_for_s, np.maximum(stands_for_s, _SLOWLY_POLLED_S))
        summary[:, ports] = np.where(carried[:, ports] & (age <= limit), before[:, ports], summary[:, ports])
        ages[rows] = age.T
        samples.state.column(_AGING)[rows] = carried[:, ports].any(axis=0)


def tally_rises(samples: Batch, counts: list[int], is_new: Bools, is_resumed: Bools) -> Tally:
    """By device: `counts` are its ports, and `is_new` is False where a checkpoint already covers the sample."""
    spans_s = np.zeros(len(counts))
    has_ports, starts = np.array(counts) > 0, np.cumsum([0, *counts[:-1]])
    by_port = samples.time - samples.recall(READ_AT)
    spans_s[has_ports] = np.maximum.reduceat(np.fmax(by_port, 0), starts[has_ports])
    # Where a clock's offset has fallen, the sample's rises have no time to go to. A new base makes that a gap.
    samples.remember(READ_AT, np.where(by_port <= 0, np.nan, samples.time))

    losses = {name: samples[name] for name in LOSSES}
    # A link that retries sends such a codeword again, and loses nothing by it.
    losses["fec_uncorrectable_codewords"] = np.where(retries_of(samples), 0, losses["fec_uncorrectable_codewords"])
    rises = {
        "flap": samples["flaps"],
        # One lost frame shows in several counters, so they are not added up.
        "errors": reduce(np.fmax, losses.values()),
        "discards": samples["discards"],
        "retransmissions": reduce(np.fmax, (samples[name] for name in RETRANSMISSIONS)),
    }
    return Tally.of(spans_s * is_new, np.stack([rises[kind] for kind in COUNTED]), is_resumed)
