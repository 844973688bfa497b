"""The physical limits of a link. The detectors, `inspect` and `report` all judge by these.

Functions take arrays or single numbers, as the catalogue's values of their arguments' names. NaN is "not known".
"""

from typing import Any, NamedTuple

import numpy as np

from collector.model.arrays import Bools, Floats
from collector.model.catalogue import Fec, Medium

# The raw BER past which random errors cost more frames than IEEE 802.3 allows.
_FEC_LIMITS = {
    Fec.RS544: 2.4e-4,
    Fec.RS528: 5e-5,
    # These two lose the same share of codewords here as RS(528,514) does at its limit.
    Fec.RS272: 9.7e-5,
    Fec.RS271: 9.7e-5,
    Fec.NONE: 1e-12,
}
# Raw BERs of RS544; other codes scale with their own limit.
SUSPECT_BER, BAD_BER = 1e-5, 3e-5
# Every code has decades of margin here. A vendor's tighter limit tests a new cable, and shows no fault of one in use.
LOWEST_SUSPECT_BER = 2e-6
# The share of frames that the tail of an FEC histogram predicts to be lost.
SUSPECT_FRAME_LOSS, BAD_FRAME_LOSS = 1e-16, 1e-12
_FRAME_BITS = 512
FEWEST_SPARE_SYMBOLS = 3  # that FEC should have left over its worst codeword
# A sound link may lose a codeword every few hours, and stay within IEEE 802.3's limits.
MOST_STRAYS, FEWEST_LOSSES = 4, 10
ORDINARY_LINK_DOWNS = 2  # bring-up and a reboot of the peer
HEAVY_PAUSE_SHARE = 0.5  # congestion seldom pauses a sender for more of the time

# Light is low so far under each of these. Fibre lengths and far transmitters make sound ports differ by a few dB.
UNDER_OWN_PAST_DB, UNDER_OTHER_LANES_DB, UNDER_LIKE_PORTS_DB = 3.0, 3.0, 4.0
FADING_DB, DIMMED_DB, SENSOR_ERROR_DB = 1.0, 2.0, 2.0
HOT_MODULE_C, NEVER_NORMAL_C, WARMED_C = 70.0, 65.0, 5.0
SPREAD_C = 15.0  # between sound modules in the same air
# A sound module's BER may rise tenfold for so many degrees, over the range by which a job warms it.
_C_PER_DECADE, _MOST_WARMING_C = 10.0, 20.0


class Limit(NamedTuple):
    """A figure at or over `suspect` deserves a look, and one at or over `bad` a repair."""

    suspect: Floats
    bad: Floats


class LinkLimits(NamedTuple):
    raw: Limit  # the BER before FEC
    effective: Limit  # after FEC
    symbol: Limit  # after FEC and link retry
    retries: Bools  # effective errors are sent again, so they cost margin and no frames

    def bad_ber(self, of_rs544: Any = BAD_BER) -> Floats:
        """A site that moves RS544's limit moves that of every kind of link with it."""
        return np.asarray(self.raw.bad * (of_rs544 / BAD_BER))

    def suspect_frame_loss(self, without_retry: Any = SUSPECT_FRAME_LOSS) -> Floats:
        """On a link that retries, the tail matters only as far as the effective BER that it predicts."""
        return np.where(self.retries, self.effective.bad * _FRAME_BITS, without_retry)

    def bad_frame_loss(self, without_retry: Any = BAD_FRAME_LOSS) -> Floats:
        """A link that retries loses no frame to its tail."""
        return np.where(self.retries, np.inf, without_retry)


def link_limits(
    fec: Any,
    speed_gbps: Any = np.nan,
    lanes: Any = np.nan,
    medium: Any = np.nan,
    link_retry: Any = np.nan,
    infiniband: Any = np.nan,
) -> LinkLimits:
    """Ethernet's limits follow from its code and from the BER that IEEE 802.3 allows after FEC.

    InfiniBand's are those of NVIDIA's field table, which warns at half of each. Where that differs by chip, the looser
    figure is taken.
    """
    is_infiniband, speed = np.asarray(infiniband) == 1, np.asarray(speed_gbps)
    lane_gbps = speed / np.where(np.asarray(lanes) > 0, lanes, 4)
    ndr = ~(lane_gbps < 100)
    retries = link_retries(link_retry, infiniband, speed, lanes)
    allowed = np.where(is_infiniband | (speed >= 200), 1e-13, 1e-12)
    effective, symbol = np.where(retries & ndr, 1e-11, allowed), np.where(retries & ndr, 1e-14, allowed)

    copper = (np.asarray(medium) == Medium.COPPER) | (np.asarray(medium) == Medium.ACTIVE_COPPER)
    held_tighter = (lane_gbps < 50) | (ndr & copper)  # NVIDIA allows these 1e-6 or less
    nvidia = np.where(held_tighter, 2 * LOWEST_SUSPECT_BER, 1e-5)
    scale = fec_limit(fec) / _FEC_LIMITS[Fec.RS544]
    # Without FEC every raw error is an effective one.
    kinds = [np.asarray(fec) == Fec.NONE, np.asarray(is_infiniband)]
    raw = Limit(
        np.select(kinds, [effective / 2, nvidia / 2], SUSPECT_BER * scale),
        np.select(kinds, [effective, nvidia], BAD_BER * scale),
    )
    return LinkLimits(raw, Limit(effective / 2, effective), Limit(symbol / 2, symbol), retries)


def fec_limit(fec: Any) -> Floats:
    """A code that is not known is taken to be RS544."""
    codes = [np.asarray(fec) == code for code in _FEC_LIMITS]
    return np.select(codes, list(_FEC_LIMITS.values()), _FEC_LIMITS[Fec.RS544])


def link_retries(link_retry: Any, infiniband: Any, speed_gbps: Any, lanes: Any) -> Bools:
    """Where a port does not say, InfiniBand at 100G a lane or more is taken to have link retry."""
    ndr = (np.asarray(infiniband) == 1) & (speed_gbps / np.where(np.asarray(lanes) > 0, lanes, 4) >= 100)
    return np.asarray(np.where(np.isnan(link_retry), ndr, np.asarray(link_retry) == 1))


def heat_factor(warmer_c: Floats, rx_drop_db: Floats) -> Floats:
    """How much of a rise of the BER is owed to the module's warmth. None of it is, once the light has dimmed."""
    warmer_c = np.where(rx_drop_db >= DIMMED_DB, 0, np.fmax(warmer_c, 0))
    return np.asarray(10 ** (np.minimum(warmer_c, _MOST_WARMING_C) / _C_PER_DECADE))


def hottest_c(module_temp_high_c: Any, otherwise: Any = HOT_MODULE_C) -> Floats:
    """The module's own limit goes first. One that has none may give 0."""
    return np.asarray(np.where(np.asarray(module_temp_high_c) > 0, module_temp_high_c, otherwise))
