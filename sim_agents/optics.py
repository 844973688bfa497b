"""From light and heat to bit errors, and from bit errors to Reed-Solomon codeword counts.

A receiver's noise (1/Q^2) is its own floor plus a thermal term that grows as the light fades.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from collector.model.arrays import Floats
from collector.model.catalogue import Fec
from sim_agents.conditions import LANES, Conditions
from sim_agents.network import Network
from sim_agents.quirks import Quirks

SYMBOL_BITS = 10
LINE_BITS_PER_GBPS = 1.0625e9
NO_LIGHT_DBM, RX_LOW_DBM, TX_LOW_DBM, TOO_HOT_C = -40.0, -8.5, -5.0, 70.0
_SENSITIVITY_DBM, _NOISE_AT_SENSITIVITY = -7.0, 0.05
_BURST_SHARE, _FAULTY_BURST_SHARE = 0.05, 0.3  # of the error events
# Quantiles of the raw BER of production ports, without the worst 0.4%, which are not healthy.
_FIELD_BER = {0.0: 1e-11, 0.01: 5e-11, 0.5: 4e-9, 0.9: 3e-8, 0.99: 1e-7, 1.0: 1e-6}
_BUSY_HEAT_C, _BUSY_LOAD, _WARMING_S = 10.0, 0.2, 120.0


class Code(NamedTuple):
    fec: Fec
    symbols: int
    correctable: int


RS544, RS272 = Code(Fec.RS544, 544, 15), Code(Fec.RS272, 272, 7)


class Signal(NamedTuple):
    tx_dbm: Floats
    rx_dbm: Floats
    temperature_c: Floats
    lane_ber: Floats  # lanes x ports


def noise_for(ber: float) -> float:
    return 1 / NormalDist().inv_cdf(ber) ** 2


def _ber(noise: Floats) -> Floats:
    """The Gaussian tail beyond Q, by the first terms of its continued fraction."""
    q = np.maximum(2, noise**-0.5)  # below that they diverge, and every codeword is lost already
    return np.asarray(np.exp(-q * q / 2) / np.sqrt(2 * np.pi) / (q + 1 / (q + 2 / q)))


def _thermal_noise(rx_dbm: Floats) -> Floats:
    return np.asarray(_NOISE_AT_SENSITIVITY * 10 ** ((_SENSITIVITY_DBM - rx_dbm) / 5))


class Optics:
    """No two modules are alike: each has its own power, temperature, noise floor and burstiness."""

    def __init__(
        self, network: Network, rng: np.random.Generator, quirks: Quirks, quirk_rng: np.random.Generator
    ) -> None:
        size = network.size
        self._network, self._rng = network, rng
        self._tx_dbm = rng.uniform(0.0, 1.5, size)
        self._rx_dbm = self._tx_dbm[network.peer] - rng.uniform(0.6, 1.6, size)
        self._floor = rng.uniform(noise_for(1e-11), noise_for(1e-8), size) * rng.uniform(0.97, 1.03, (LANES, size))
        self._temperature_c = rng.uniform(42, 50, len(network.devices))[network.device] + rng.uniform(-3, 3, size)
        self._room_phase = rng.uniform(0, 2 * np.pi)
        self._burst_growth = rng.uniform(0.01, 0.05, size)

        self.code = RS272 if quirks.link_retry else RS544
        self._warms, self._busy_c = quirks.warm_when_busy, np.zeros(size)
        self._sensor_error_db = quirks.sensor_error_db * quirk_rng.uniform(-1, 1, (2, size))
        if quirks.link_retry:
            # Enough for half of the healthy links to show some effective errors within a day, as they do.
            self._burst_growth = quirk_rng.uniform(0.03, 0.14, size)
        if quirks.wide_ber:
            decades = np.interp(quirk_rng.random(size), list(_FIELD_BER), np.log10(list(_FIELD_BER.values())))
            wanted = np.array([noise_for(ber) for ber in 10**decades]) - _thermal_noise(self._rx_dbm)
            self._floor *= wanted / self._floor.mean(axis=0)

    def margin_db(self, port: int) -> float:
        """How far a healthy port's light reads above its module's limit."""
        return float(self._rx_dbm[port] + self._sensor_error_db[1, port] - RX_LOW_DBM)

    def follow_load(self, load: Floats, interval_s: float) -> None:
        if self._warms:
            settled_c = _BUSY_HEAT_C * np.minimum(1, load / _BUSY_LOAD)
            self._busy_c += (settled_c - self._busy_c) * -np.expm1(-interval_s / _WARMING_S)

    def heat_to_reach(self, port: int, celsius: float) -> float:
        return celsius - float((self._temperature_c + self._busy_c)[self._network.module[port]])

    def noise_to_reach(self, port: int, ber: float) -> float:
        """What must be added to a healthy port's noise to give it this BER."""
        return max(0.0, noise_for(ber) - float(self._floor[:, port].mean() + _thermal_noise(self._rx_dbm)[port]))

    def loss_to_reach(self, port: int, ber: float) -> float:
        """The same, as decibels of light."""
        return float(5 * np.log10(1 + self.noise_to_reach(port, ber) / _thermal_noise(self._rx_dbm)[port]))

    def make_noisy(self, port: int, ber: float) -> None:
        self._floor[:, port] += self.noise_to_reach(port, ber)

    def signal(self, now: Conditions, elapsed_s: float) -> Signal:
        network = self._network
        wobble = self._rng.standard_normal((4, network.size))
        room_c = 1.5 * np.sin(2 * np.pi * elapsed_s / 7200 + self._room_phase)
        heat_c = now.heat_c + self._busy_c
        temperature = (self._temperature_c + room_c + heat_c + 0.15 * wobble[0])[network.module]
        tx_dbm = self._tx_dbm - now.laser_loss_db + 0.02 * wobble[1]
        rx_dbm = self._rx_dbm - now.laser_loss_db[network.peer] - now.path_loss_db + 0.03 * wobble[2]
        warmth = 1 + 0.002 * (temperature - 46) + 0.008 * np.maximum(0, temperature - 65)
        noise = (self._floor * warmth + _thermal_noise(rx_dbm + now.spare_db) + now.lane_noise) * (
            1 + 0.008 * wobble[3]
        )
        return Signal(
            np.where(now.enabled & network.cabled, tx_dbm + self._sensor_error_db[0], NO_LIGHT_DBM),
            np.where(now.up, rx_dbm + self._sensor_error_db[1], NO_LIGHT_DBM),
            temperature,
            _ber(noise),
        )

    def count_codewords(self, ber: Floats, codewords: Floats, now: Conditions) -> Floats:
        """A row for each number of bad symbols that the code mends, from 0, and a last for those beyond repair."""
        growth = np.maximum(self._burst_growth, now.burst_growth)
        burst_share = np.where(now.burst_growth > 0, _FAULTY_BURST_SHARE, _BURST_SHARE)
        shares = codeword_shares(ber, burst_share, growth, self.code)
        expected = shares[1:] * codewords
        counts = np.zeros(shares.shape)
        possible = expected > 1e-9  # most bins of most ports are not, and drawing is the cost of a step
        counts[1:][possible] = self._rng.poisson(expected[possible])
        counts[0] = np.maximum(0, codewords - counts.sum(axis=0))
        return counts


def codeword_shares(ber: Floats, burst_share: Floats, burst_growth: Floats, code: Code = RS544) -> Floats:
    """Independent symbol errors are binomial. Bursts are rare, and add a geometric tail with the same mean BER."""
    _, symbols, correctable = code
    symbol_errors = -np.expm1(SYMBOL_BITS * np.log1p(-ber))
    alone = symbol_errors * (1 - burst_share)
    odds = alone / (1 - alone)
    shares = np.empty((correctable + 2, len(ber)))
    shares[0] = np.exp(symbols * np.log1p(-alone))
    for bad in range(1, correctable + 2):
        shares[bad] = shares[bad - 1] * odds * ((symbols - bad + 1) / bad)
    # 1 - sum rounds a small tail to nothing; a small tail is close to geometric.
    rest = 1 - shares[:-1].sum(axis=0)
    ratio = np.minimum(0.9, odds * (symbols - correctable - 1) / (correctable + 2))
    shares[-1] = np.where(rest > 1e-6, rest, shares[-1] / (1 - ratio))
    reaching = np.minimum(shares[0], symbols * symbol_errors * burst_share * (1 - burst_growth))
    shares[0] -= reaching
    for bad in range(1, correctable + 1):
        shares[bad] += reaching * (1 - burst_growth)
        reaching = reaching * burst_growth
    shares[-1] += reaching
    return shares
