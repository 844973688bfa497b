import pytest

from collector.engine import Engine
from collector.topology.graph import Topology
from tests.rig import Rig, at, two_tiers, warm


def test_a_link_that_returns_from_a_flap_far_worse_is_held_against_its_old_baseline():
    rig = warm()
    rig.bump("leaf0 swp1", both=True, link_downs=1)
    rig.ber("leaf0 swp1", 5e-7)
    assert rig.run(100).seen == ["link_degrading leaf0 swp1"]
    assert rig.only.evidence["baseline_ber"] == 1e-9


def test_a_small_rise_and_a_rise_among_tiny_figures_are_no_fault():
    rig = Rig()
    rig.ber("leaf0 swp2", 1e-12)
    rig.run(400).ber("leaf0 swp1", 9e-9)
    rig.ber("leaf0 swp2", 1e-9)
    assert rig.run(600).seen == []


def test_a_decay_is_flagged_early_with_its_time_left_and_escalates_in_one_incident():
    rig = warm()
    for step in range(1, 101):
        rig.ber("leaf0 swp1", 1e-9 * 10 ** (step / 20))
        rig.run(10)
        if step == 50:
            warning = rig.only
    assert rig.seen == ["link_degrading leaf0 swp1", "bad_link leaf0 swp1"]
    assert 400 < warning.evidence["seconds_to_fec_limit"] < 900  # 576 s at a decade in 200 s
    assert (rig.alerts[warning.id].superseded_by, rig.last.incident_id) == (rig.last.id, warning.id)


def test_a_link_born_bad_stands_out_among_like_ports():
    rig = Rig()
    rig.ber("leaf0 swp1", 8e-6)
    assert rig.run(200).seen == ["link_degrading leaf0 swp1"]
    assert rig.only.evidence["like_ports_ber"] == 1e-9


def test_a_fabric_of_equally_noisy_links_has_none_born_bad():
    assert Rig(extra={"fec_corrected_bits": 5e-6 * 425e9}).run(300).seen == []


def test_a_fault_that_lasts_for_days_is_not_learned_as_normal():
    rig = warm(interval=60)
    rig.ber("leaf0 swp1", 5e-7)
    rig.run(600)
    for _ in range(72):
        rig.now += 3540  # one sample an hour keeps the test quick
        rig.bump("leaf0 swp1", fec_corrected_bits=5e-7 * 425e9 * 3540)
        rig.run(60)
    assert (rig.only.state, rig.only.evidence["baseline_ber"]) == ("firing", 1e-9)


def test_a_new_module_gets_a_new_baseline():
    rig = Rig()
    rig.redeclare("leaf0 swp1", module_serial="OLD")
    rig.run(120).redeclare("leaf0 swp1", module_serial="")
    rig.run(10).redeclare("leaf0 swp1", module_serial="NEW")
    rig.ber("leaf0 swp1", 5e-7)
    assert rig.run(300).seen == []


@pytest.mark.parametrize("placeholder", ["Unknown", "00000000", "N/A", "FFFFFFFFFFFFFFFF", "Not Available"])
def test_a_reading_with_a_placeholder_for_the_serial_keeps_the_baseline(placeholder):
    rig = Rig()
    rig.redeclare("leaf0 swp1", module_serial="SN1")
    rig.run(120).redeclare("leaf0 swp1", module_serial=placeholder)
    rig.run(10).redeclare("leaf0 swp1", module_serial="SN1")
    rig.ber("leaf0 swp1", 1e-6)
    assert rig.run(120).seen == ["link_degrading leaf0 swp1"]


@pytest.mark.parametrize(
    ("before", "after", "state"),
    [("N/A", "N/A", "firing"), ("SN1", "Unknown", "firing"), ("SN1", "", "firing"), ("SN1", "SN2", "resolved")],
)
def test_after_a_takeover_only_another_module_excuses_the_same_ber(before, after, state):
    rig = Rig(interval=30)
    rig.redeclare("leaf0 swp1", module_serial=before)
    rig.run(180).ber("leaf0 swp1", 5e-7)
    rig.run(180).engine = Engine(topology=rig.topology)
    rig.engine.diagnoser.alerts.restore([rig.only])
    rig.redeclare("leaf0 swp1", module_serial=after)
    assert rig.run(720).only.state == state


def test_a_collector_that_takes_over_without_the_baseline_does_not_call_the_link_healed():
    rig = warm()
    rig.ber("leaf0 swp1", 5e-7)
    rig.run(100).engine = Engine(topology=rig.topology)
    rig.engine.diagnoser.alerts.restore([rig.only])
    assert rig.run(700).only.state == "firing"
    rig.heal()
    assert rig.run(400).only.state == "resolved"


def test_cables_that_are_poor_from_the_start_are_each_named_though_they_are_the_most():
    rig = Rig()
    poor = [str(link.b) for link in rig.topology.links[:10]]
    for port in poor:
        rig.ber(port, 2e-5)
        rig.ber(str(rig.peers[at(port)]), 2e-5)
    assert [(each.kind, each.evidence["sign"]) for each in rig.run(150).alerts.values()] == [
        ("link_degrading", "level")
    ] * 10


@pytest.mark.parametrize("link", [{}, {"fec": 528}, {"infiniband": 1, "medium": 1, "link_retry": 0}])
def test_a_fabric_that_spreads_over_four_decades_is_healthy(link):
    rig = Rig(extra=link)
    for index, port in enumerate(rig.peers):
        rig.ber(str(port), 10 ** (-10 + 4 * (index / (len(rig.peers) - 1)) ** 2))
    assert rig.run(200).seen == []


@pytest.mark.parametrize(
    ("port", "light", "cause"),
    [("leaf0 swp1", "rx_power_dbm", "dirty_connector"), ("gpu0 mlx5_0", "tx_power_dbm", "failing_transmitter")],
)
def test_light_under_the_module_s_own_limit_is_a_fault_from_the_start_until_it_is_clear_of_it(port, light, cause):
    rig = Rig(interval=30, extra={"rx_power_low_dbm": -8, "tx_power_low_dbm": -8})
    rig.set(port, **{light: -8.3})
    assert (rig.run(150).seen, rig.only.cause) == (["link_degrading leaf0 swp1"], cause)
    rig.run(300).set(port, **{light: -7.8})
    assert rig.run(600).only.state == "firing"
    rig.set(port, **{light: -7})
    assert rig.run(420).only.state == "resolved"


def test_effective_errors_past_their_limit_are_a_warning_on_a_link_that_retries():
    rig = warm(interval=30, extra={"infiniband": 1, "link_retry": 1, "effective_errors": 0, "symbol_errors": 0})
    rig.set("leaf0 swp1", effective_errors=1e-10 * 425e9)
    rig.set("leaf0 swp3", effective_errors=1e-12 * 425e9)
    rig.bump("leaf1 swp1", effective_errors=1e6)
    assert (rig.run(300).seen, rig.only.evidence["sign"]) == (["link_degrading leaf0 swp1"], "effective")
    rig.heal()
    assert rig.run(510).only.state == "resolved"


@pytest.mark.parametrize(
    ("busy", "ber", "alerts"),
    [
        ({"module_temp_c": 54}, 2e-7, 0),
        ({"module_temp_c": 54}, 2e-6, 1),
        ({"module_temp_c": 54, "rx_power_dbm": 0}, 2e-7, 0),
        ({"module_temp_c": 54, "rx_power_dbm": -1.5}, 2e-7, 1),
        ({"module_temp_c": 69}, 6e-6, 1),
    ],
)
def test_a_module_that_warms_with_its_job_may_err_more_but_not_without_end(busy, ber, alerts):
    rig = warm(interval=120, extra={"module_temp_c": 40.0})
    rig.ber("leaf0 swp1", ber, **busy)
    assert len(rig.run(1440).seen) == alerts


def test_without_a_sensor_a_port_that_has_become_busy_is_taken_to_be_warmer_until_it_has_cooled():
    rig = warm(interval=30, without=["module_temp_c"], extra={"rx_bytes": 0, "tx_bytes": 0})
    rig.load("gpu0 mlx5_0", 0.3)
    rig.ber("leaf0 swp1", 1e-7)
    rig.ber("leaf0 swp3", 1e-7)
    rig.run(600).load("gpu0 mlx5_0", 0)
    assert rig.run(240).seen == ["link_degrading leaf0 swp3"]


def test_a_link_that_is_bad_outright_gets_no_early_warning_first():
    rig = warm(interval=300, extra={f"fec_bin_{bad}": 0 for bad in range(16)} | {"fec_bin_0": 78e6})
    rig.ber("leaf0 swp1", 1e-4, **{f"fec_bin_{bad}": 3e7 * 0.13 ** (bad - 1) for bad in range(1, 16)})
    assert rig.run(1200).seen == ["bad_link leaf0 swp1"]


def test_light_that_falls_a_sample_before_the_errors_show_gets_no_early_warning_first():
    rig = warm(interval=30, extra={"rx_power_low_dbm": -8})
    rig.set("leaf0 swp1", rx_power_dbm=-9)
    rig.run(30).ber("leaf0 swp1", 1e-4)
    assert rig.run(180).seen == ["bad_link leaf0 swp1"]


@pytest.mark.parametrize(("still_s", "seen"), [(180, []), (900, ["link_degrading leaf0 swp1"])])
def test_a_counter_that_stands_still_is_a_clean_past_only_once_no_exporter_could_be_that_slow(still_s, seen):
    rig = Rig(interval=60)
    rig.ber("leaf0 swp1", 0)
    rig.run(60 + still_s).ber("leaf0 swp1", 2e-8)
    assert rig.run(480).seen == seen


def test_a_rise_is_a_fault_once_it_has_lasted_a_minute():
    rig = Rig().run(60)
    rig.ber("leaf0 swp1", 5e-7)
    assert rig.run(50).seen == []
    assert rig.run(20).seen == ["link_degrading leaf0 swp1"]


@pytest.mark.parametrize(("cables", "alerts"), [(3, 0), (4, 1)])
def test_a_link_stands_out_only_among_enough_like_ports(cables, alerts):
    whole = two_tiers()
    rig = Rig(topology=Topology(whole.devices, whole.links[:cables]), interval=30)
    rig.ber("leaf0 swp1", 8e-6)
    assert len(rig.run(390).seen) == alerts


@pytest.mark.parametrize(("warmer_c", "early_alerts"), [(3, 1), (10, 0)])
def test_the_warning_for_a_module_that_is_warming_waits_ten_minutes_for_it_to_overheat(warmer_c, early_alerts):
    rig = Rig(interval=60).run(360)
    rig.ber("leaf0 swp1", 2e-6, module_temp_c=50 + warmer_c)
    assert len(rig.run(480).seen) == early_alerts
    assert rig.run(240).seen == ["link_degrading leaf0 swp1"]


@pytest.mark.parametrize(("lost_db", "cause"), [(2, "module_or_seating"), (4, "dirty_connector")])
def test_a_connector_is_blamed_only_once_half_the_light_is_lost(lost_db, cause):
    rig = Rig(interval=30).run(180)
    rig.ber("leaf0 swp1", 5e-7, rx_power_dbm=1 - lost_db)
    assert rig.run(180).only.cause == cause


def test_effective_errors_at_twice_their_limit_are_averaged_over_minutes_before_they_count():
    rig = Rig(interval=60, extra={"infiniband": 1, "link_retry": 1, "effective_errors": 0, "symbol_errors": 0})
    rig.run(720).set("leaf0 swp1", effective_errors=2e-11 * 425e9)
    assert rig.run(480).seen == []
    assert rig.run(300).only.evidence["sign"] == "effective"
