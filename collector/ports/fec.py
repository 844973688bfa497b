"""Reed-Solomon FEC arithmetic, on arrays or single numbers. NaN in gives NaN out."""

import math
from typing import Any

import numpy as np

from collector.model.arrays import Floats
from collector.model.catalogue import Fec

SYMBOL_BITS = 10
RS544_BER_LIMIT, RS528_BER_LIMIT = 2.4e-4, 5e-5
# With fewer codewords than this, the slope of a tail is mostly chance.
_TAIL_CODEWORDS = 12


def implied_code(speed_gbps: Any) -> Floats:
    """The usual code at a speed. 100G comes both ways; four NRZ lanes are the common case."""
    speed = np.asarray(speed_gbps)
    nrz = (speed == 100) | (speed == 25)
    return np.where(nrz, Fec.RS528, np.where(speed < 50, Fec.NONE, Fec.RS544)).astype(np.float32)


def line_rate(speed_gbps: Any, code: Any) -> Floats:
    """Bits per second on the wire, parity included."""
    return np.asarray(np.asarray(speed_gbps, np.float64) * np.where(code == Fec.RS544, 1.0625e9, 1.03125e9))


def codeword_bits(code: Any) -> Floats:
    return np.where(code == Fec.RS528, 528.0, 544.0) * SYMBOL_BITS


def correctable_symbols(code: Any) -> Floats:
    return np.where(code == Fec.RS528, 7.0, 15.0)


def ber_limit(code: Any) -> Floats:
    """The pre-FEC BER past which random errors cost more frames than IEEE 802.3 allows."""
    return np.where(code == Fec.RS528, RS528_BER_LIMIT, RS544_BER_LIMIT)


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

    Bursts give the histogram a geometric tail. Its ratio is fitted by maximum likelihood from the highest bin that
    still has enough codewords at or above it: lower bins hold the random errors, which would steepen the fit, and a
    lone hit in a high bin is too little to be a tail.
    """
    at_least = np.cumsum(histogram[:, ::-1], axis=1, dtype=np.float64)[:, ::-1]
    symbols = np.arange(histogram.shape[1])
    last = np.broadcast_to(correctable_symbols(code), len(histogram))
    usable = (at_least >= _TAIL_CODEWORDS) & (symbols >= 1) & (symbols <= last[:, None] - 2)
    start = (usable * symbols).max(axis=1)
    count = np.take_along_axis(at_least, start[:, None], axis=1)[:, 0]
    excess = (at_least * (symbols > start[:, None])).sum(axis=1)
    ratio = excess / np.maximum(count + excess, 1)
    return np.where(start > 0, count * ratio ** (last + 1 - start), 0.0)


def bad_lane(errors: Floats) -> int | None:
    """The lane that makes nearly all of the errors, if one does. Lanes that are not reported are NaN."""
    if (~np.isnan(errors)).sum() < 2 or not np.nanmax(errors) > 0.8 * np.nansum(errors):
        return None
    return int(np.nanargmax(errors))
