"""Reed-Solomon FEC arithmetic, on arrays or single numbers. NaN in gives NaN out."""

from typing import Any

import numpy as np

from collector.model.arrays import Bools, Floats
from collector.model.catalogue import Fec

SYMBOL_BITS = 10
# With fewer codewords the slope of a tail is mostly chance; with plenty, lower bins would only add bias.
_FEWEST_IN_TAIL, _PLENTY_IN_TAIL = 12, 200
# NumPy compares an array with a plain number several times as fast as with a member of an enum.
_RS544, _RS528, _RS272, _RS271 = map(int, (Fec.RS544, Fec.RS528, Fec.RS272, Fec.RS271))


def implied_code(speed_gbps: Any, lanes: Any = np.nan) -> Floats:
    """The usual code at a speed. 50G and 100G come in PAM4 and in NRZ lanes, and only their number tells which."""
    speed = np.asarray(speed_gbps)
    usual_lanes = np.where(speed == 100, 4, 1)
    lane_gbps = speed / np.where(np.asarray(lanes) > 0, lanes, usual_lanes)
    slow = np.where(lane_gbps == 25, Fec.RS528, Fec.NONE)
    return np.where((speed < 200) & (lane_gbps < 50), slow, Fec.RS544).astype(np.float32)


def code_that_corrects(speed_gbps: Any, lanes: Any = np.nan) -> Floats:
    """For a port that counts corrections where no code was expected: the usual one, or else the weakest known."""
    usual = implied_code(speed_gbps, lanes)
    return np.where(usual == Fec.NONE, Fec.RS528, usual).astype(np.float32)


def line_rate(speed_gbps: Any, code: Any) -> Floats:
    """Bits per second on the wire, parity included. RS(271,257) serves both NRZ and, from 200G, PAM4."""
    speed = np.asarray(speed_gbps, np.float64)
    pam4 = (code == _RS544) | (code == _RS272) | ((code == _RS271) & (speed >= 200))
    return np.asarray(speed * np.where(pam4, 1.0625e9, 1.03125e9))


def _mends_seven(code: Any) -> Bools:
    return np.asarray((code == _RS528) | (code == _RS272) | (code == _RS271))


def codeword_bits(code: Any) -> Floats:
    return np.where(_mends_seven(code), code, 544.0) * SYMBOL_BITS


def correctable_symbols(code: Any) -> Floats:
    return np.where(_mends_seven(code), 7.0, 15.0)


def ber_from_codewords(corrected: Any, bits: Any, code: Any) -> Floats:
    """Undoes the saturation of a count in which a codeword with many errors is still one."""
    size = codeword_bits(code)
    return np.asarray(-np.log1p(-np.minimum(corrected * size / bits, 1 - 1e-6)) / size)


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
