import math

import numpy as np
import pytest

from tests.engine.ports.probe import Probe

DAY = 86_400.0
BITS_PER_S = 425e9


class Averaging:
    """A port whose tool prints a BER averaged since the last clear."""

    def __init__(self, ber, window_s=40 * DAY, digits=17, name="pre_fec_ber", interval=60, window_step_s=1, **states):
        self.errors, self.window_s, self.digits, self.name = ber * window_s, window_s, digits, name
        self.interval, self.window_step_s = interval, window_step_s
        self.port = Probe("link_downs", interval=interval, **self.printed(), **states)

    def printed(self):
        average = float(f"{self.errors / self.window_s:.{self.digits - 1}e}") or 15e-255
        return {self.name: average, "ber_window_s": self.window_s // self.window_step_s * self.window_step_s}

    def run(self, ber, samples, signal=None, **rises):
        seen = []
        for _ in range(samples):
            self.errors += ber * self.interval
            self.window_s += self.interval
            seen.append(self.port.step(**self.printed(), **rises)[signal or self.name])
        return np.array(seen)


def test_a_link_that_goes_bad_and_is_repaired_shows_both_at_once():
    link = Averaging(3e-8)
    assert math.isnan(link.port["pre_fec_ber"])
    np.testing.assert_allclose(link.run(3e-8, 3), 3e-8, rtol=0.05)
    np.testing.assert_allclose(link.run(8e-5, 3), 8e-5, rtol=0.01)
    np.testing.assert_allclose(link.run(3e-8, 3), 3e-8, rtol=0.05)


@pytest.mark.parametrize("digits", [1, 2, 3])
def test_few_digits_delay_the_news_and_then_keep_it_through_a_new_decade(digits):
    link = Averaging(3e-8, digits=digits)
    link.run(3e-8, 5)
    seen = link.run(8e-5, 150)[20:]
    assert seen.min() > 3e-5 and seen.max() < 1.2e-4


@pytest.mark.parametrize("digits", [1, 2, 3])
def test_an_average_that_wavers_about_a_rounding_edge_invents_no_errors(digits):
    link = Averaging(3e-8 + 0.5e-8 / 10 ** (digits - 1), digits=digits)
    seen = np.concatenate([link.run(ber, 4) for ber in (1e-8, 1e-7, 1e-9, 1e-9) * 3])
    assert seen.max() < 1e-7


def test_a_mantissa_of_up_to_15_is_one_digit():
    port = Probe(interval=60, pre_fec_ber=15e-9, ber_window_s=40 * DAY)
    assert port.step(pre_fec_ber=2e-8, ber_window_s=40 * DAY + 60)["pre_fec_ber"] == 2e-8


@pytest.mark.parametrize("digits", [1, 2])
def test_a_coarse_average_that_comes_to_rest_ends_the_fault_though_it_stays_high(digits):
    link = Averaging(1e-9, window_s=10 * DAY, digits=digits)
    assert link.run(8e-5, 60)[-1] > 3e-5
    assert link.run(1e-9, 40)[-1] == 1e-9


def test_a_repaired_link_with_a_bad_past_is_clean_but_never_zero():
    seen = Averaging(1e-4, window_s=DAY, interval=10, window_step_s=6).run(1e-9, 12)
    assert seen.max() < 1.1e-6 and seen.min() > 1e-7


def test_a_clear_and_a_flap_are_new_starts():
    link = Averaging(3e-8, digits=2)
    link.run(3e-8, 2)
    assert np.isnan(link.run(1e-2, 1, link_downs=1)).all()
    assert link.run(3e-8, 3).max() < 3e-7
    link.errors, link.window_s = 1e-6 * 100, 100
    assert np.isnan(link.run(1e-6, 1)).all()
    np.testing.assert_allclose(link.run(1e-6, 2), 1e-6)


def test_a_repeated_reading_keeps_the_estimate_for_ten_minutes():
    link = Averaging(3e-8)
    link.run(8e-5, 2)
    seen = [link.port.step(link_downs=0, module_temp_c=50)["pre_fec_ber"] for _ in range(11)]
    assert seen[0] == pytest.approx(8e-5, rel=0.01) and math.isnan(seen[-1])


def test_a_source_that_clears_at_each_reading_is_taken_as_it_is():
    assert Probe(pre_fec_ber=1e-9, ber_window_s=10).step(pre_fec_ber=4e-5)["pre_fec_ber"] == 4e-5


@pytest.mark.parametrize(("digits", "window_step_s"), [(1, 1), (17, 60)])
def test_old_symbol_errors_are_no_loss_and_new_ones_are(digits, window_step_s):
    link = Averaging(2.4e-13, window_s=3600, digits=digits, name="symbol_ber", interval=25, window_step_s=window_step_s)
    assert link.run(0, 60, "error_rate").max() == 0
    assert link.run(1e-9, 1, "lost_bits")[0] == pytest.approx(1e-9 * 25 * BITS_PER_S, rel=0.3)


def test_a_gauge_with_no_window_shows_losses_only_when_it_rises():
    port = Probe(symbol_ber=3e-14)
    assert [port.step(symbol_ber=each)["error_rate"] > 0 for each in (3e-14, 2e-14, 5e-14)] == [False, False, True]


@pytest.mark.parametrize(
    ("link", "loses"), [({"link_retry": 0}, True), ({"link_retry": 1}, False), ({"infiniband": 1}, False)]
)
def test_effective_errors_cost_frames_only_without_link_retry(link, loses):
    port = Averaging(0, name="effective_ber", **link)
    assert (port.run(1e-10, 2, "error_rate") > 0).tolist() == [loses] * 2
    assert port.port["effective_ber"] == pytest.approx(1e-10, rel=0.01)
