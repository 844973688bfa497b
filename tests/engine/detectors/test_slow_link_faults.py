"""Faults that come and go, or creep, over hours and days."""

import math

import pytest

from collector.topology.graph import Topology
from tests.engine.test_restart import Site
from tests.rig import Rig, two_tiers

PORT = "leaf0 swp1"


def one_host():
    whole = two_tiers()
    links = [link for link in whole.links if link.a.device == "gpu0" and link.b.device == "leaf0"]
    return Topology({name: whole.devices[name] for name in ("gpu0", "leaf0")}, links)


def small(interval, **options):
    return Rig(topology=one_host(), interval=interval, **options).run(5 * interval)


def bursts(rig, gaps_s, errors=5000):
    for gap_s in gaps_s:
        rig.bump(PORT, crc_errors=errors)
        rig.run(gap_s)
    return rig


@pytest.mark.parametrize(
    ("interval", "gaps_s"), [(30, [360] * 6), (60, [900, 2400, 600, 2700]), (600, [18_000, 30_000, 18_000])]
)
def test_bursts_that_keep_returning_are_one_lasting_warning(interval, gaps_s):
    rig = bursts(small(interval), gaps_s[:2])
    assert rig.seen == []
    alert = bursts(rig, gaps_s[2:]).only
    assert (alert.kind, alert.state, alert.severity, alert.stale) == ("bad_link", "firing", "warning", False)
    assert (alert.evidence["sign"], alert.evidence["bursts"]) == ("returning", len(gaps_s))


def test_they_have_ended_after_several_times_their_longest_gap():
    rig = bursts(small(60), [360, 600, 2100])
    assert rig.only.state == "firing"
    assert rig.run(780).only.state == "resolved"


def test_a_new_module_ends_them_at_once():
    rig = small(300)
    rig.redeclare(PORT, module_serial="A1")
    bursts(rig, [3600, 3600, 600]).redeclare(PORT, module_serial="B2")
    assert rig.run(900).only.state == "resolved"


def test_stray_errors_and_bursts_further_apart_than_the_window_are_no_fault():
    assert bursts(small(600), [2400] * 4, errors=4).seen == []
    assert bursts(small(600, detectors={"bad_link": {"returning_window_s": 3600}}), [4800] * 4).seen == []


def test_single_errors_that_keep_returning_add_up_to_a_fault():
    rig = bursts(small(120), [480] * 8, errors=1)
    assert rig.seen == []
    assert bursts(rig, [480] * 4, errors=1).only.evidence["sign"] == "returning"


def test_one_spell_of_sparse_errors_resolves_like_any_other_fault():
    assert bursts(small(30), [180] * 6).run(300).only.state == "resolved"


def test_they_are_critical_while_dense_and_a_warning_between():
    rig = bursts(small(60), [900, 900, 60, 60, 60])
    assert rig.only.severity == "critical"
    assert (rig.run(900).only.severity, rig.only.state) == ("warning", "firing")


def test_they_are_counted_and_kept_across_restarts():
    site = Site(topology=one_host(), interval=60)
    for _ in range(3):
        site.rig.bump(PORT, crc_errors=5000)
        site.run(60).restart().run(420).collector.checkpoint()
        site.restart().run(420)
    assert site.run(900).seen == ["bad_link leaf0 firing"]
    assert site.collector.alerts[0].evidence["bursts"] == 3


def test_bursts_that_a_switch_forwards_belong_to_the_cable_that_made_them():
    rig = Rig(interval=120).run(360)
    for _ in range(4):
        rig.bump(PORT, crc_errors=5000, fec_uncorrectable_codewords=5000)
        rig.bump("gpu2 mlx5_0", crc_errors=3000)
        rig.run(720)
    assert rig.seen == [f"bad_link {PORT}"]


def test_bursts_at_other_times_on_one_switch_are_two_faults():
    rig = Rig(interval=120).run(360)
    for _ in range(3):
        rig.bump(PORT, crc_errors=5000, fec_uncorrectable_codewords=5000)
        rig.run(600).bump("gpu2 mlx5_0", crc_errors=3000)
        rig.run(600)
    assert rig.seen == [f"bad_link {PORT}", "bad_link gpu2 mlx5_0"]


@pytest.mark.slow
def test_a_decay_over_days_with_a_daily_swing_raises_each_kind_once():
    rig = small(600)
    for step in range(3 * 144):
        swing = 0.35 * math.sin(2 * math.pi * step / 144) + 0.1 * (-1) ** step
        rig.ber(PORT, 1e-9 * 10 ** (min(2.2 * step / 144, 4.4) + swing))
        rig.run(600)
    assert rig.seen == [f"link_degrading {PORT}", f"bad_link {PORT}"]
    assert rig.last.state == "firing"
    rig.heal()
    assert {alert.state for alert in rig.run(1800).alerts.values()} == {"resolved"}


def test_a_level_that_sags_under_its_threshold_outlasts_a_restart_and_ends_in_time():
    site = Site(topology=one_host(), interval=60, detectors={"link_degrading": {"enabled": False}})
    site.rig.ber(PORT, 3.5e-5)
    site.run(180).rig.ber(PORT, 1e-5)
    site.run(120).collector.checkpoint()
    assert site.restart().run(1200).seen == ["bad_link leaf0 firing"]
    assert site.run(1200).seen == ["bad_link leaf0 resolved"]


def test_one_good_sample_is_no_repair():
    rig = small(600, detectors={"link_degrading": {"enabled": False}})
    for ber in [4e-5] * 3 + [1e-6] + [2e-5] * 4:
        rig.ber(PORT, ber)
        rig.run(600)
    assert rig.only.state == "firing"


@pytest.mark.parametrize("interval", [1, 60, 600])
def test_lasting_losses_are_critical_at_any_cadence(interval):
    rig = small(interval)
    rig.set(PORT, crc_errors=5)
    assert (rig.run(max(12, 6 * interval)).only.severity, rig.only.state) == ("critical", "firing")


def test_at_a_slow_cadence_a_step_is_not_taken_for_a_trend():
    rig = small(600).run(18_000)
    for ber in [3e-9] + [2e-8] * 8:
        rig.ber(PORT, ber)
        rig.run(600)
    assert rig.seen == []


@pytest.mark.parametrize(("interval", "errors", "seen"), [(600, 5000, ["warning"]), (600, 50, []), (60, 5000, [])])
def test_many_errors_between_two_snapshots_are_a_warning_but_not_those_of_a_gap_in_a_stream(interval, errors, seen):
    rig = small(interval)
    rig.now += 3000
    rig.bump(PORT, crc_errors=errors)
    assert [alert.severity for alert in rig.run(interval).alerts.values() if alert.kind == "bad_link"] == seen


@pytest.mark.parametrize("interval", [1, 600])
@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        ("bad_link", {"fec_corrected_bits": 4e7}),
        ("link_degrading", {"fec_corrected_bits": 4e5}),
        ("overheating", {"module_temp_c": 80}),
    ],
)
def test_a_level_is_one_alert_that_ends_at_either_end_of_the_cadences(interval, kind, fault):
    rig = small(interval, detectors={kind: {"hold_s": 5}, "link_degrading": {"hold_s": 5, "lasting_s": 10}})
    rig.set(PORT, **fault)
    assert rig.run(12 * interval).only.state == "firing"
    rig.heal()
    assert (rig.run(8 * interval).seen, rig.only.state) == ([f"{kind} {PORT}"], "resolved")


@pytest.mark.parametrize(("errors", "gap_s", "alerts"), [(2, 240, 0), (3, 240, 1), (3, 360, 0)])
def test_single_errors_are_a_fault_once_three_come_within_ten_minutes(errors, gap_s, alerts):
    assert len(bursts(small(60), [gap_s] * errors, errors=1).seen) == alerts


@pytest.mark.parametrize(("gap_h", "seen"), [(20, [f"bad_link {PORT}"]), (30, [])])
def test_bursts_count_as_returning_if_each_comes_within_a_day_of_the_last(gap_h, seen):
    rig = small(600)
    for _ in range(3):
        rig.now += gap_h * 3600
        bursts(rig.run(600), [1200], errors=50)
    assert rig.seen == seen


@pytest.mark.parametrize(("decades_a_day", "seen"), [(2.4, []), (8, [f"link_degrading {PORT}"])])
def test_a_modest_steady_rise_is_a_fault_only_if_it_would_reach_the_fec_limit_within_a_day(decades_a_day, seen):
    rig, decades_a_sample = Rig(topology=one_host(), interval=600), decades_a_day / 144
    # The baseline settles at the level of about the 15th sample, and the rise ends at 25 times that.
    for step in range(-15, round(math.log10(25) / decades_a_sample)):
        rig.ber(PORT, 2e-9 * 10 ** (step * decades_a_sample))
        rig.run(600)
    assert rig.seen == seen


@pytest.mark.parametrize(
    ("before", "after", "alerts"),
    [
        pytest.param(1e-9, 1.5e-8, 0, id="15-fold"),
        pytest.param(1e-9, 6e-8, 1, id="60-fold"),
        pytest.param(1e-6, 5e-6, 0, id="5-fold near the limit"),
        pytest.param(4e-7, 6e-6, 1, id="15-fold near the limit"),
        pytest.param(1e-11, 5e-9, 0, id="500-fold and still tiny"),
        pytest.param(1e-11, 2e-8, 1, id="2000-fold"),
    ],
)
def test_the_step_that_makes_a_fault_is_smaller_the_nearer_it_ends_to_the_limit(before, after, alerts):
    rig = Rig(topology=one_host(), interval=60)
    rig.ber(PORT, before)
    rig.run(1920).ber(PORT, after)
    assert rig.run(420).seen == [f"link_degrading {PORT}"] * alerts


def burst_tail(codewords_per_s, ratio):
    """So many codewords have one bad symbol, and each further bin holds `ratio` of the one before."""
    return {"fec_bin_0": 78e6} | {f"fec_bin_{bad}": codewords_per_s * ratio ** (bad - 1) for bad in range(1, 16)}


@pytest.mark.parametrize(
    ("codewords_per_s", "kinds"),
    [
        pytest.param(0.6, [], id="predicts 2e-17"),
        pytest.param(15, ["link_degrading"], id="predicts 5e-16"),
        pytest.param(6000, ["link_degrading"], id="predicts 2e-13"),
        pytest.param(150_000, ["bad_link"], id="predicts 4e-12"),
    ],
)
def test_a_tail_is_judged_by_the_frame_loss_that_it_predicts(codewords_per_s, kinds):
    rig = small(600, extra=burst_tail(0, 0))
    rig.set(PORT, **burst_tail(codewords_per_s, 0.25))
    assert [alert.kind for alert in rig.run(2400).alerts.values()] == kinds


@pytest.mark.parametrize(
    ("codewords_per_s", "kinds"),
    [pytest.param(4500, [], id="predicts 2.5e-9"), pytest.param(18_000, ["link_degrading"], id="predicts 1e-8")],
)
def test_on_a_link_that_retries_a_tail_matters_once_it_predicts_too_high_an_effective_ber(codewords_per_s, kinds):
    rig = small(600, extra=burst_tail(0, 0) | {"infiniband": 1, "link_retry": 1})
    rig.set(PORT, **burst_tail(codewords_per_s, 0.5))
    assert [alert.kind for alert in rig.run(2400).alerts.values()] == kinds
