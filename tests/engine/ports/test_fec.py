import math

import numpy as np
import pytest

from collector.engine.limits import fec_limit
from collector.engine.ports import fec
from collector.model.catalogue import Fec


def codeword_error_ratio(ber, code):
    """The share of codewords lost to independent errors. The tail is summed, as 1 - CDF would round to zero."""
    symbols, correctable = int(code), int(fec.correctable_symbols(code))
    bad = -math.expm1(fec.SYMBOL_BITS * math.log1p(-ber))
    return math.fsum(
        math.comb(symbols, count) * bad**count * (1 - bad) ** (symbols - count)
        for count in range(correctable + 1, symbols + 1)
    )


def independent_errors(ber):
    bad = 1 - (1 - ber) ** 10
    return np.array([math.comb(544, count) * bad**count * (1 - bad) ** (544 - count) for count in range(16)])


@pytest.mark.parametrize(
    ("ber", "rs544", "rs528"),
    [
        (1e-6, 2.2390e-50, 1.4138e-23),
        (1e-5, 2.1397e-34, 1.3558e-15),
        (5e-5, 2.6689e-23, 4.3971e-10),
        (1e-4, 1.3598e-18, 8.9269e-8),
        (2.4e-4, 8.1516e-13, 5.1538e-5),
        (1e-3, 1.5303e-4, 1.6047e-1),
    ],
)
def test_codeword_error_ratio(ber, rs544, rs528):
    assert codeword_error_ratio(ber, Fec.RS544) == pytest.approx(rs544, rel=1e-4, abs=0)
    assert codeword_error_ratio(ber, Fec.RS528) == pytest.approx(rs528, rel=1e-4, abs=0)


@pytest.mark.parametrize(
    ("speed", "per_second"), [(100, 19_531_250), (200, 39_062_500), (400, 78_125_000), (800, 156_250_000)]
)
def test_codewords_per_second(speed, per_second):
    code = fec.implied_code(speed)
    assert fec.line_rate(speed, code) / fec.codeword_bits(code) == per_second


@pytest.mark.parametrize(("speed", "flr"), [(400, 1.7e-12), (800, 3.4e-12)])
def test_the_ber_limit_gives_the_standard_s_frame_loss(speed, flr):
    assert fec.frame_loss_ratio(codeword_error_ratio(2.4e-4, Fec.RS544), speed) == pytest.approx(flr, rel=0.03, abs=0)


def test_the_tail_fit_recovers_bursts_from_under_random_errors():
    codewords, bursts = 7e9, 1e-6 * 0.58 * 0.42 ** np.arange(-2.0, 14) * (np.arange(16) >= 2)
    histograms = np.random.default_rng(1).poisson((independent_errors(1e-7) + bursts) * codewords, (200, 16))
    over_truth = fec.extrapolated_losses(histograms.astype(float), Fec.RS544) / codewords / (1e-6 * 0.42**14)
    assert np.percentile(over_truth, 5) > 0.2 and np.percentile(over_truth, 95) < 5


def test_random_errors_and_a_lone_hit_predict_no_loss():
    histogram = np.floor(independent_errors(1e-6) * 7e9)
    histogram[13] = 1
    assert fec.extrapolated_losses(histogram[None], Fec.RS544)[0] / 7e9 < 1e-18


@pytest.mark.parametrize(("code", "mends"), [(Fec.RS544, 15), (Fec.RS528, 7), (Fec.RS272, 7), (Fec.RS271, 7)])
def test_each_code_has_its_own_length_and_strength(code, mends):
    assert (fec.codeword_bits(code), fec.correctable_symbols(code)) == (10 * code, mends)


@pytest.mark.parametrize("code", [Fec.RS272, Fec.RS271])
def test_a_short_code_at_its_limit_loses_as_many_codewords_as_rs528_at_its_own(code):
    losses = [codeword_error_ratio(float(fec_limit(each)), each) for each in (code, Fec.RS528)]
    assert losses[0] == pytest.approx(losses[1], rel=0.15, abs=0)


@pytest.mark.parametrize(
    ("speed", "lanes", "code"),
    [(100, 1, 544), (100, 2, 544), (100, 4, 528), (100, np.nan, 528), (50, 2, 528), (200, 8, 544), (56, 4, 0)],
)
def test_the_number_of_lanes_tells_the_code(speed, lanes, code):
    assert fec.implied_code(speed, lanes) == code
