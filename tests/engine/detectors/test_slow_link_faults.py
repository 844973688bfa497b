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
