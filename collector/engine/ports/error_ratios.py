"""A link's errors at three stages: raw before FEC, effective after it, and symbol errors after link retry."""

import numpy as np

from collector.engine.limits import LinkLimits, link_limits, link_retries
from collector.engine.ports import fec
from collector.engine.ports.batch import Batch
from collector.engine.ports.counts import first_known
from collector.engine.ports.since_clear import errors_since, recent_ber
from collector.engine.ports.state import LIVE
from collector.model.arrays import Bools
from collector.model.catalogue import Fec

# Counts of errors that cost frames, with their words.
LOSSES = {
    "fec_uncorrectable_codewords": "uncorrectable codewords",
    "crc_errors": "CRC errors",
    "symbol_errors": "symbol errors",
    "nvlink_recoveries": "NVLink recoveries",
    "lost_bits": "bit errors past FEC",
}
_CORRECTS = LIVE.column("corrects", np.float32)


def limits_of(samples: Batch) -> LinkLimits:
    return samples.derive(link_limits, "fec", "speed_gbps", "lanes", "medium", "link_retry", "infiniband")


def retries_of(samples: Batch) -> Bools:
    if "link_retry" not in samples and "infiniband" not in samples:
        return np.zeros(len(samples.rows), bool)
    return samples.derive(link_retries, "link_retry", "infiniband", "speed_gbps", "lanes")


def settle_error_ratios(samples: Batch, unsettled: Bools) -> None:
    """Counters go before gauges. Errors while a link is `unsettled` say nothing of its quality."""
    if "correction_rate" in samples:
        _believe_corrections(samples, unsettled)
    line_rate = samples.derive(fec.line_rate, "speed_gbps", "fec")
    samples["bit_rate"] = first_known(samples["bit_rate"], line_rate) if "bit_rate" in samples else line_rate
    if "symbol_ber" in samples or "effective_ber" in samples or "effective_errors" in samples:
        _count_lost_bits(samples)
    for name, counted in (("pre_fec_ber", "counted_ber"), ("effective_ber", "counted_effective_ber")):
        if name in samples and "ber_window_s" in samples:
            samples[name] = recent_ber(samples, name, unsettled)
        if counted in samples:
            samples[name] = first_known(samples[counted], samples[name])
    if not np.count_nonzero(unsettled):
        return
    for name in ("pre_fec_ber", "effective_ber", "error_rate", "replay_rate", *LOSSES):
        if name in samples:
            samples[name] = np.where(unsettled, np.nan, samples[name])
    if "histogram" in samples:
        samples["histogram"][unsettled] = np.nan


def _believe_corrections(samples: Batch, unsettled: Bools) -> None:
    """A port that corrects errors has FEC until it trains again, whatever its speed implies or its settings say."""
    seen = np.where(unsettled, 0, np.where(samples["correction_rate"] > 0, 1, np.nan))
    corrects = (samples.latest(_CORRECTS, seen) == 1) & (samples["fec"] == Fec.NONE)
    samples["fec"] = np.where(corrects, samples.derive(fec.code_that_corrects, "speed_gbps", "lanes"), samples["fec"])


def _count_lost_bits(samples: Batch) -> None:
    """For ports with no count of symbol errors. Effective errors stand in only on a link that does not retry."""
    lost = errors_since(samples, "symbol_ber") if "symbol_ber" in samples else samples["symbol_ber"]
    effective = samples["effective_errors"]
    if "effective_ber" in samples:
        effective = first_known(effective, errors_since(samples, "effective_ber"))
    may_retry = (samples["link_retry"] == 1) | (np.isnan(samples["link_retry"]) & (samples["infiniband"] == 1))
    lost = np.where(np.isnan(samples["symbol_ber"]) & ~may_retry, effective, lost)
    samples["lost_bits"] = np.where(np.isnan(samples["symbol_errors"]), lost, np.nan)
    samples["error_rate"] = np.fmax(samples["error_rate"], samples["lost_bits"] / samples.elapsed)
