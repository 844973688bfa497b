import pytest

from tests.rig import Rig, at, warm

BINS = {f"fec_bin_{bad}": 0 for bad in range(16)}


@pytest.mark.parametrize("interval", [1, 10, 60])
def test_a_lasting_high_ber_is_one_warning_at_the_receiving_end(interval):
    rig = warm(interval=interval)
    rig.ber("leaf0 swp1", 5e-5)
    onset = rig.now
    rig.run(12 * interval)
    assert rig.seen == ["bad_link leaf0 swp1"]
    assert (rig.only.severity, rig.only.peer_device, rig.only.started_at) == ("warning", "gpu0", onset)
    assert rig.only.detected_at - onset == max(3 * interval, 10)


def test_a_steady_noisy_link_one_bad_sample_and_one_lost_codeword_are_healthy():
    rig = Rig()
    rig.ber("leaf0 swp1", 1e-6)
    rig.run(200)
    rig.bump("leaf0 swp2", fec_corrected_bits=1e9)
    rig.bump("leaf0 swp3", fec_uncorrectable_codewords=1, crc_errors=1)
    assert rig.run(700).seen == []


def test_old_totals_that_never_grow_are_no_fault():
    rig = Rig()
    rig.bump("leaf0 swp1", crc_errors=136, pfc_rx_frames_p3=132e6, link_downs=40)
    assert rig.run(200).seen == []


def test_lasting_losses_are_critical():
    rig = warm()
    rig.set("gpu1 mlx5_0", fec_uncorrectable_codewords=0.2, crc_errors=0.1)
    assert rig.run(40).seen == ["bad_link gpu1 mlx5_0"]
    assert rig.only.severity == "critical" and "uncorrectable codewords" in rig.only.summary


def test_the_weaker_code_has_a_lower_threshold():
    rig = warm(extra={"fec": 528})
    rig.ber("leaf0 swp1", 1e-5)
    assert rig.run(40).seen == ["bad_link leaf0 swp1"]


@pytest.mark.parametrize(
    ("near", "far", "cause", "remedy"),
    [
        ({"rx_power_dbm": -4}, {}, "dirty_connector", "clean"),
        ({"rx_power_dbm": -4}, {"rx_power_dbm": -4}, "damaged_fiber", "replace the fibre"),
        ({"rx_power_dbm": -4}, {"tx_power_dbm": -3}, "failing_transmitter", "Replace the module in gpu0 mlx5_0"),
        ({}, {}, "module_or_seating", "Reseat the module in leaf0 swp1"),
    ],
)
def test_light_at_both_ends_gives_the_cause_which_outlasts_the_fault(near, far, cause, remedy):
    rig = warm()
    rig.ber("leaf0 swp1", 1e-4, **near)
    rig.set("gpu0 mlx5_0", **far)
    rig.run(60).heal()
    rig.run(600)
    assert (rig.only.cause, rig.only.state) == (cause, "resolved")
    assert remedy in rig.only.action


def test_without_optical_power_the_cause_is_unknown():
    rig = warm(without=("rx_power_dbm", "tx_power_dbm"))
    rig.ber("leaf0 swp1", 1e-4)
    assert rig.run(40).only.cause == "unknown"


def test_both_directions_of_a_cable_are_one_alert():
    rig = warm()
    rig.ber("leaf0 swp1", 1e-4)
    rig.run(20).ber("gpu0 mlx5_0", 1e-4)
    assert rig.run(100).seen == ["bad_link leaf0 swp1"]
    assert rig.only.affected == (at("gpu0 mlx5_0"),)


def test_neighbouring_links_that_fail_together_share_a_part():
    rig = warm()
    for port in (1, 2, 3):
        rig.ber(f"leaf0 swp{port}", 1e-4)
    assert rig.run(60).only.cause == "shared_component"
    assert len(rig.only.affected) == 2


def test_two_dirty_connectors_on_one_switch_stay_two_faults():
    rig = warm()
    for port in (1, 2):
        rig.ber(f"leaf0 swp{port}", 1e-4, rx_power_dbm=-4)
    assert len(rig.run(60).seen) == 2


def test_forwarded_crc_errors_belong_to_the_cable_that_made_them():
    rig = warm()
    rig.set("leaf0 swp1", fec_uncorrectable_codewords=50, crc_errors=40)
    rig.set("spine0 swp1", crc_errors=20)
    rig.set("gpu2 mlx5_1", crc_errors=5)
    rig.set("leaf1 swp11", crc_errors=10)
    rig.run(100).heal()
    assert rig.run(600).seen == ["bad_link leaf0 swp1"]
    assert set(rig.only.affected) == {at("spine0 swp1"), at("leaf1 swp11"), at("gpu2 mlx5_1")}


def test_crc_errors_with_no_source_further_back_are_the_cable_s_own():
    rig = warm()
    rig.set("gpu2 mlx5_1", crc_errors=5)
    assert rig.run(50).seen == ["bad_link gpu2 mlx5_1"]


def test_a_few_errors_into_the_switch_do_not_account_for_many_out_of_it():
    rig = warm()
    rig.set("leaf1 swp1", fec_uncorrectable_codewords=0.2, crc_errors=0.1)
    rig.set("gpu2 mlx5_1", crc_errors=50)
    assert sorted(rig.run(50).seen) == ["bad_link gpu2 mlx5_1", "bad_link leaf1 swp1"]


def test_the_bad_lane_is_named():
    rig = warm(extra={f"fec_corrected_bits_lane{lane}": 100 for lane in range(4)})
    rig.ber("leaf0 swp1", 1e-4, fec_corrected_bits_lane2=4e7)
    assert "Lane 2" in rig.run(40).only.summary


def test_a_heavy_tail_under_a_clean_mean_is_a_fault_and_an_old_high_bin_is_not():
    rig = Rig(extra=BINS | {"fec_bin_0": 78e6, "fec_bin_1": 400})
    rig.bump("leaf0 swp2", fec_bin_14=3)
    rig.run(100).bump("leaf0 swp3", fec_bin_13=1)
    rig.set("leaf0 swp1", **{f"fec_bin_{bad}": 200 * 0.5**bad for bad in range(2, 16)})
    assert rig.run(400).seen == ["bad_link leaf0 swp1"]
    assert rig.only.evidence["predicted_flr"] > 1e-12 > rig.only.evidence["pre_fec_ber"] / 1e4


def test_it_can_be_tuned_by_role_and_switched_off_by_speed():
    overrides = [{"role": "host", "ber": 1e-3}]
    rig = warm(detectors={"bad_link": {"overrides": overrides}, "link_degrading": {"enabled": False}})
    rig.ber("gpu1 mlx5_0", 1e-4)
    rig.ber("leaf0 swp1", 1e-4)
    assert rig.run(100).seen == ["bad_link leaf0 swp1"]
    rig = warm(detectors={"bad_link": {"overrides": [{"speed_gbps": 400, "enabled": False}]}})
    rig.ber("leaf0 swp1", 1e-4)
    assert rig.run(40).seen == []


def test_the_histogram_s_window_does_not_outlast_a_repair():
    rig = Rig(extra=BINS | {"fec_bin_0": 78e6, "fec_bin_1": 400}, detectors={"bad_link": {"hold_s": 20}})
    rig.ber("leaf0 swp1", 2e-4, **{f"fec_bin_{bad}": 5e7 * 0.1**bad for bad in range(1, 16)})
    rig.run(300).heal()
    assert rig.run(60).seen == ["bad_link leaf0 swp1"]
    assert rig.only.state == "resolved"


@pytest.mark.parametrize(("lanes", "seen"), [(2, []), (4, ["bad_link leaf0 swp1"])])
def test_100g_is_judged_by_the_code_that_its_lanes_imply(lanes, seen):
    rig = Rig(extra={"speed_gbps": 100, "lanes": lanes, "rx_bytes": 1e9, "tx_bytes": 1e9}, plan=False)
    rig.ber("leaf0 swp1", 8e-6 / 4)
    assert rig.run(50).seen == seen


def test_with_link_retry_only_symbol_errors_cost_frames():
    rig = warm(extra={"infiniband": 1, "link_retry": 1, "fec": 272, "symbol_errors": 0} | BINS | {"fec_bin_0": 156e6})
    rig.set("leaf0 swp1", fec_uncorrectable_codewords=0.1, **{f"fec_bin_{bad}": 100 * 0.3**bad for bad in range(1, 8)})
    assert rig.run(300).seen == []
    rig.set("leaf0 swp1", symbol_errors=1)
    assert rig.run(40).only.severity == "critical" and "codewords" not in rig.only.summary


def test_sensors_that_have_always_been_off_do_not_make_a_dirty_connector():
    rig = Rig()
    rig.set("leaf0 swp1", rx_power_dbm=-1, tx_power_dbm=0)
    rig.set("gpu0 mlx5_0", tx_power_dbm=4)
    rig.run(60).ber("leaf0 swp1", 1e-4)
    assert rig.run(40).only.cause == "module_or_seating"


@pytest.mark.parametrize(("dbm", "cause"), [(-3, "module_or_seating"), (-5, "dirty_connector")])
def test_a_link_born_bad_is_dim_only_by_more_than_its_sensors_may_be_off(dbm, cause):
    rig = Rig()
    rig.ber("leaf0 swp1", 1e-4, rx_power_dbm=dbm)
    assert rig.run(60).only.cause == cause


@pytest.mark.parametrize(("port", "hosts"), [("leaf0 swp1", 1), ("spine0 swp1", 2)])
def test_retransmissions_behind_the_link_are_its_evidence(port, hosts):
    rig = warm(extra={"packet_seq_errors": 0})
    rig.set(port, fec_uncorrectable_codewords=50)
    for nic in ("gpu0 mlx5_0", "gpu1 mlx5_0", "gpu2 mlx5_1"):
        rig.set(nic, packet_seq_errors=20)
    (alert,) = (each for each in rig.run(40).alerts.values() if each.kind == "bad_link")
    assert alert.evidence["retransmitting_hosts_behind"] == hosts
    assert alert.evidence["retransmits_behind_per_s"] == 20 * hosts


@pytest.mark.parametrize(
    ("codewords", "crc_per_s", "alerts"), [(1, 20, 1), (2, 3, 1), (10, 20, 2), (4, 1, 2), (4, 2, 2)]
)
def test_a_stray_codeword_does_not_make_forwarded_errors_a_cable_s_own(codewords, crc_per_s, alerts):
    rig = warm()
    rig.set("leaf0 swp1", fec_uncorrectable_codewords=50, crc_errors=40)
    rig.set("gpu2 mlx5_0", crc_errors=crc_per_s)
    rig.bump("gpu2 mlx5_0", fec_uncorrectable_codewords=codewords)
    assert len(rig.run(60).seen) == alerts


@pytest.mark.parametrize(("replays_per_s", "signs"), [(5, []), (20, ["replays"])])
def test_an_nvlink_may_replay_a_few_packets_a_second(replays_per_s, signs):
    rig = Rig(extra={"nvlink_replays": 0})
    rig.set("gpu0 mlx5_0", nvlink_replays=replays_per_s)
    assert [alert.evidence["sign"] for alert in rig.run(60).alerts.values()] == signs


@pytest.mark.parametrize(("lost_db", "cause"), [(2, "module_or_seating"), (4, "dirty_connector")])
def test_a_connector_is_blamed_only_once_half_the_light_is_lost(lost_db, cause):
    rig = Rig().run(60)
    rig.ber("leaf0 swp1", 1e-4, rx_power_dbm=1 - lost_db)
    assert rig.run(40).only.cause == cause


@pytest.mark.parametrize(("lost_db", "cause"), [(0.5, "module_or_seating"), (2, "failing_transmitter")])
def test_a_transmitter_that_is_fading_is_blamed_before_its_light_is_low(lost_db, cause):
    rig = Rig().run(60)
    rig.set("gpu0 mlx5_0", tx_power_dbm=2 - lost_db)
    rig.ber("leaf0 swp1", 1e-4, rx_power_dbm=1 - lost_db)
    assert rig.run(40).only.cause == cause


@pytest.mark.parametrize(("earlier_ber", "cause"), [(8e-6, "dirty_connector"), (2.5e-6, "module_or_seating")])
def test_light_that_was_always_dim_is_not_the_cause_if_the_link_ran_far_better_in_it(earlier_ber, cause):
    rig = Rig()
    rig.ber("leaf0 swp1", earlier_ber, rx_power_dbm=-5)
    rig.run(60).ber("leaf0 swp1", 4e-5)
    assert rig.run(40).only.cause == cause


@pytest.mark.parametrize(("crc_per_s", "alerts"), [(80, 1), (240, 2)])
def test_errors_out_of_a_switch_need_only_be_about_as_many_as_those_into_it(crc_per_s, alerts):
    rig = Rig().run(60)
    rig.set("leaf0 swp1", fec_uncorrectable_codewords=40, crc_errors=40)
    rig.set("gpu2 mlx5_0", crc_errors=crc_per_s)
    assert len(rig.run(60).seen) == alerts


@pytest.mark.parametrize(("crc_per_s", "alerts"), [(1, 1), (4, 2)])
def test_only_a_trickle_of_errors_is_put_down_to_a_distant_cable_without_a_trail(crc_per_s, alerts):
    rig = Rig().run(60)
    rig.set("leaf0 swp1", fec_uncorrectable_codewords=50, crc_errors=40)
    rig.set("gpu2 mlx5_1", crc_errors=crc_per_s)
    assert len(rig.run(60).seen) == alerts


@pytest.mark.parametrize(("codewords", "alerts"), [(1, 0), (4, 1)])
def test_slow_samples_do_not_make_fewer_errors_an_hour_a_fault(codewords, alerts):
    rig = warm(interval=600)
    for _ in range(3):
        rig.bump("leaf0 swp1", fec_uncorrectable_codewords=codewords)
        rig.run(600)
    assert len(rig.seen) == alerts


def test_a_repair_hands_over_to_no_warning_that_is_left_from_before_it():
    rig = warm(interval=300, extra=BINS | {"fec_bin_0": 78e6, "fec_bin_1": 400})
    rig.ber("leaf0 swp1", 2e-4, **{f"fec_bin_{bad}": 2e6 * 0.15**bad for bad in range(1, 16)})
    rig.run(1800).heal()
    for _ in range(5):
        rig.run(300)
    assert (rig.seen, rig.only.state) == (["bad_link leaf0 swp1"], "resolved")
