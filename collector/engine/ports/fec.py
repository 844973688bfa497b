"""Reed-Solomon FEC arithmetic, on arrays or single numbers. NaN in gives NaN out."""

import math
from typing import Any, NamedTuple

import numpy as np

from collector.model.arrays import Bools, Floats
from collector.model.catalogue import Fec, Medium

SYMBOL_BITS = 10
RS544_BER_LIMIT, RS528_BER_LIMIT = 2.4e-4, 5e-5
# RS(272,258) and RS(271,257) lose the same share of codewords here as RS(528,514) does at its limit.
_LOW_LATENCY_BER_LIMIT = 9.7e-5
# Raw BERs of RS544; other codes scale with their own limit.
BAD_BER, SUSPECT_BER = 3e-5, 1e-5
# Every code has decades of margin here. A vendor's tighter limit tests a new cable, and shows no fault of one in use.
LOWEST_SUSPECT_BER = 2e-6
# With fewer codewords the slope of a tail is mostly chance; with plenty, lower bins would only add bias.
_FEWEST_IN_TAIL, _PLENTY_IN_TAIL = 12, 200


class Limit(NamedTuple):
    """A BER at or over `suspect` deserves a look, and one at or over `bad` a repair."""

    suspect: Floats
    bad: Floats


class BerLimits(NamedTuple):
    raw: Limit  # before FEC
    effective: Limit  # after FEC
    symbol: Limit  # after FEC and link retry
    retries: Bools  # effective errors are sent again, so they cost margin and no frames


def ber_limits(
    code: Any,
    speed_gbps: Any = np.nan,
    lanes: Any = np.nan,
    medium: Any = np.nan,
    link_retry: Any = np.nan,
    infiniband: Any = np.nan,
) -> BerLimits:
    """The arguments are the catalogue's values of these names; NaN is "not known".

    Ethernet's limits follow from its code and from the BER that IEEE 802.3 allows after FEC. InfiniBand's are those
    of NVIDIA's field table, which warns at half of each. Where that differs by chip, the looser figure is taken.
    """
    is_infiniband, speed = np.asarray(infiniband) == 1, np.asarray(speed_gbps)
    lane_gbps = speed / np.where(np.asarray(lanes) > 0, lanes, 4)
    ndr = ~(lane_gbps < 100)
    retries = link_retries(link_retry, infiniband, speed, lanes)

    copper = (np.asarray(medium) == Medium.COPPER) | (np.asarray(medium) == Medium.ACTIVE_COPPER)
    held_tighter = (lane_gbps < 50) | (ndr & copper)  # NVIDIA allows these 1e-6 or less
    nvidia = np.where(held_tighter, 2 * LOWEST_SUSPECT_BER, 1e-5)
    scale = ber_limit(code) / RS544_BER_LIMIT
    raw = Limit(
        np.where(is_infiniband, nvidia / 2, SUSPECT_BER * scale), np.where(is_infiniband, nvidia, BAD_BER * scale)
    )
    allowed = np.where(is_infiniband | (speed >= 200), 1e-13, 1e-12)
    effective, symbol = np.where(retries & ndr, 1e-11, allowed), np.where(retries & ndr, 1e-14, allowed)
    return BerLimits(raw, Limit(effective / 2, effective), Limit(symbol / 2, symbol), retries)


def link_retries(link_retry: Any, infiniband: Any, speed_gbps: Any, lanes: Any) -> Bools:
    """Where a port does not say, InfiniBand at 100G a lane or more is taken to have link retry."""
    ndr = (np.asarray(infiniband) == 1) & (speed_gbps / np.where(np.asarray(lanes) > 0, lanes, 4) >= 100)
    return np.asarray(np.where(np.isnan(link_retry), ndr, np.asarray(link_retry) == 1))


def implied_code(speed_gbps: Any, lanes: Any = np.nan) -> Floats:
    """The usual code at a speed. 50G and 100G come in PAM4 and in NRZ lanes, and only their number tells which."""
    speed = np.asarray(speed_gbps)
    usual_lanes = np.where(speed == 100, 4, 1)
    lane_gbps = speed / np.where(np.asarray(lanes) > 0, lanes, usual_lanes)
    slow = np.where(lane_gbps == 25, Fec.RS528, Fec.NONE)
    return np.where((speed < 200) & (lane_gbps < 50), slow, Fec.RS544).astype(np.float32)


def line_rate(speed_gbps: Any, code: Any) -> Floats:
    """Bits per second on the wire, parity included. RS(271,257) serves both NRZ and, from 200G, PAM4."""
    speed = np.asarray(speed_gbps, np.float64)
    pam4 = (code == Fec.RS544) | (code == Fec.RS272) | ((code == Fec.RS271) & (speed >= 200))
    return np.asarray(speed * np.where(pam4, 1.0625e9, 1.03125e9))


def _is_low_latency(code: Any) -> Bools:
    return np.asarray((code == Fec.RS272) | (code == Fec.RS271))


def _mends_seven(code: Any) -> Bools:
    return np.asarray((code == Fec.RS528) | _is_low_latency(code))


def codeword_bits(code: Any) -> Floats:
    return np.where(_mends_seven(code), code, 544.0) * SYMBOL_BITS


def correctable_symbols(code: Any) -> Floats:
    return np.where(_mends_seven(code), 7.0, 15.0)


def ber_limit(code: Any) -> Floats:
    """The pre-FEC BER past which random errors cost more frames than IEEE 802.3 allows."""
    long_codes = np.where(code == Fec.RS528, RS528_BER_LIMIT, RS544_BER_LIMIT)
    return np.where(_is_low_latency(code), _LOW_LATENCY_BER_LIMIT, long_codes)


def ber_from_codewords(corrected: Any, bits: Any, code: Any) -> Floats:
    """Undoes the saturation of a count in which a codeword with many errors is still one."""
    size = codeword_bits(code)
    return np.asarray(-np.log1p(-np.minimum(corrected * size / bits, 1 - 1e-6)) / size)


def codeword_error_ratio(ber: float, code: Fec) -> float:
    """The share of codewords lost to independent errors. The tail is summed, as 1 - CDF would round to zero."""
    symbols, correctable = int(code), int(correctable_symbols(code))
    bad = -math.expm1(SYMBOL_BITS * math.log1p(-ber))
    return math.fsum(
        math.comb(symbols, count) * bad**count * (1 - bad) ** (symbols - count)
        for count in range(correctable + 1, symbols + 1)
    )


def frame_loss_ratio(codeword_errors: Any, speed_gbps: Any) -> Floats:
    """For 64-byte frames. Faster links interleave codewords, so one loss hits more frames."""
    interleave = np.where(speed_gbps >= 800, 4, np.where(speed_gbps >= 200, 2, 1))
    return np.asarray(codeword_errors * (1 + 8 * interleave) / 8)


def extrapolated_losses(histogram: Floats, code: Any) -> Floats:
    """How many codewords each row's tail predicts past the last bin that FEC corrects.

    Bursts give the histogram a geometric tail, whose ratio is fitted by maximum likelihood. The fit starts at the
    highest bin with enough codewords at or above it, so a lone hit is no tail, and takes in lower bins while they
    agree with it: further down lie the random errors, which fall off at another rate.
    """
    at_least = np.cumsum(histogram[:, ::-1], axis=1, dtype=np.float64)[:, ::-1]
    excess = np.cumsum(at_least[:, ::-1], axis=1)[:, ::-1] - at_least
    ratios = excess / np.maximum(at_least + excess, 1)
    from_lower = np.roll(ratios, 1, axis=1)
    scatter = (1 - from_lower) * np.sqrt(np.maximum(from_lower, ratios) / np.maximum(at_least, 1))
    symbols, last = np.arange(histogram.shape[1]), np.broadcast_to(correctable_symbols(code), len(histogram))
    usable = (at_least >= _FEWEST_IN_TAIL) & (symbols >= 1) & (symbols <= last[:, None] - 2)
    far_enough = (at_least >= _PLENTY_IN_TAIL) | (np.abs(from_lower - ratios) > 3 * scatter) | (symbols == 1)
    start = ((usable & far_enough) * symbols).max(axis=1)
    count, ratio = (np.take_along_axis(each, start[:, None], axis=1)[:, 0] for each in (at_least, ratios))
    return np.where(start > 0, count * ratio ** (last + 1 - start), 0.0)


def bad_lane(errors: Floats) -> int | None:
    """The lane that makes nearly all of the errors, if one does. Lanes that are not reported are NaN."""
    if (~np.isnan(errors)).sum() < 2 or not np.nanmax(errors) > 0.8 * np.nansum(errors):
        return None
    return int(np.nanargmax(errors))
