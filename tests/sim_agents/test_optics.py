from math import comb

import numpy as np
import pytest

from sim_agents.optics import codeword_shares


def shares(ber, burst_share=0.0, growth=0.0):
    return codeword_shares(np.array([ber]), np.array([burst_share]), np.array([growth]))[:, 0]


@pytest.mark.parametrize("ber", [1e-6, 1e-4, 2.4e-4, 1e-3, 5e-3])
def test_independent_errors_lose_the_binomial_tail(ber):
    bad = 1 - (1 - ber) ** 10
    tail = sum(comb(544, count) * bad**count * (1 - bad) ** (544 - count) for count in range(16, 200))
    assert shares(ber)[-1] == pytest.approx(tail, rel=0.02, abs=0)
    assert shares(ber).sum() == pytest.approx(1)


def test_bursts_lose_codewords_without_moving_the_mean():
    even, bursty = shares(1e-7), shares(1e-7, 0.3, 0.6)
    assert bursty @ np.arange(17) == pytest.approx(even @ np.arange(17), rel=0.01)
    assert bursty[-1] > 1e-9 > 1e-50 > even[-1]
