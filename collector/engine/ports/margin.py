"""FEC margin: the frame loss that the histogram's tail predicts, over windows long enough to have a tail."""

from typing import Any

import numpy as np

from collector.engine.limits import fec_limit
from collector.engine.ports import fec
from collector.engine.ports.batch import Batch, Streak
from collector.engine.ports.state import LIVE, StreakColumns
from collector.model.catalogue import FEC_BINS, Fec

WINDOW_S = 90.0
_REPAIRED_FACTOR = 100
MEAN_EFFECTIVE_BER = LIVE.column("effective_ber.mean", np.float32)
LAST_HISTOGRAM = LIVE.column("histogram.last", np.float32, len(FEC_BINS))  # each bin's share of the last whole window
_COUNTS, _SECONDS = LIVE.column("histogram.counts", np.float32, len(FEC_BINS)), LIVE.column("histogram.seconds")
_LATEST_FLR, _EARLIER_FLR = LIVE.column("flr.latest", np.float32), LIVE.column("flr.earlier", np.float32)


def judge_margin(samples: Batch) -> None:
    """Sets `predicted_flr`, and `lasting_flr`, the lower of the last two windows: one burst is not a fault."""
    if "histogram" not in samples:
        return
    known = np.flatnonzero(~np.isnan(samples["histogram"][:, 0]))
    state, rows = samples.state, samples.rows[known]
    counts, seconds = state.column(_COUNTS), state.column(_SECONDS)
    histogram = samples["histogram"][known].astype(np.float32)
    counts[rows] = np.fmax(counts.take(rows, axis=0), 0) + histogram
    seconds[rows] = np.fmax(seconds[rows], 0) + samples["histogram_s"][known]
    latest, earlier = state.column(_LATEST_FLR), state.column(_EARLIER_FLR)
    if LAST_HISTOGRAM in state:
        # After a repair the last windows describe a link that is no more.
        codewords = (
            samples["bit_rate"][known] * samples["histogram_s"][known] / fec.codeword_bits(samples["fec"][known])
        )
        expected = state.column(LAST_HISTOGRAM)[rows, 1] * codewords
        repaired = rows[expected > _REPAIRED_FACTOR * (histogram[:, 1] + 10)]
        counts[repaired], seconds[repaired], latest[repaired] = 0, 0, 0
        state.column(LAST_HISTOGRAM)[repaired] = np.nan

    closing = seconds[rows] >= WINDOW_S - samples.interval[known] / 2
    if closing.any():
        ports, closed = known[closing], rows[closing]
        code = samples["fec"][ports]
        codewords = samples["bit_rate"][ports] * seconds[closed] / fec.codeword_bits(code)
        lost = fec.extrapolated_losses(counts[closed], code)
        earlier[closed] = latest[closed]
        latest[closed] = np.minimum(fec.frame_loss_ratio(lost / codewords, samples["speed_gbps"][ports]), 1)
        state.column(LAST_HISTOGRAM)[closed] = counts[closed] / codewords[:, None]
        counts[closed], seconds[closed] = 0, 0

    unknown = samples["histogram"][:, 0] * 0
    samples["predicted_flr"] = latest[samples.rows] + unknown
    samples["lasting_flr"] = np.minimum(latest[samples.rows], earlier[samples.rows]) + unknown


def fec_evidence(samples: Batch, port: int) -> dict[str, Any]:
    evidence = {name: samples[name][port] for name in ("pre_fec_ber", "baseline_ber", "predicted_flr")}
    evidence["ber_limit"] = samples.derive(fec_limit, "fec")[port]
    if LAST_HISTOGRAM in samples.state:
        shares = samples.state.column(LAST_HISTOGRAM)[samples.rows[port]]
        evidence["highest_bin"] = max(np.flatnonzero(shares > 0).tolist(), default=None)
    if samples["fec"][port] == Fec.NONE:
        evidence["fec"] = "none"
    if MEAN_EFFECTIVE_BER in samples.state:
        evidence["effective_ber"] = samples.state.column(MEAN_EFFECTIVE_BER)[samples.rows[port]]
    if "lane_errors" in samples:
        evidence["bad_lane"] = fec.bad_lane(samples["lane_errors"][port])
    return evidence


def thin_margin(samples: Batch, streak: StreakColumns, threshold: Any) -> Streak:
    """Windows whose tail predicts too much loss. An extrapolation scatters over decades, so the streak ends late."""
    if not samples.ever_had("lasting_flr"):
        return samples.no_streak
    flr = samples["lasting_flr"]
    thin = samples.streak(streak, flr >= threshold, flr < threshold / 1000)
    return Streak(thin.samples, thin.since - 2 * WINDOW_S, np.where(np.isnan(flr), thin.seen_at, samples.time))
