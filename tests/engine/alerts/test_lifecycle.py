import pytest

from collector.engine import Engine
from collector.model.alert import Alert
from tests.rig import warm

pytestmark = pytest.mark.slow


def restart(rig, keep_baselines=True):
    devices = rig.engine.ports.devices
    checkpoints, rig.engine = devices.checkpoints(list(devices.reporters)), Engine(topology=rig.topology)
    for checkpoint in checkpoints if keep_baselines else ():
        rig.engine.restore(checkpoint)
    rig.engine.diagnoser.alerts.restore(
        [Alert.from_json(each.to_json(with_series=True)) for each in rig.alerts.values()]
    )


def test_a_fault_that_returns_within_ten_minutes_is_the_same_alert_and_later_a_new_one():
    rig = warm()
    for quiet_s, alerts in ((200, 1), (500, 1), (700, 1), (10, 2)):
        rig.ber("leaf0 swp1", 1e-4)
        rig.run(40).heal()
        assert len(rig.seen) == alerts and rig.last.state == "firing"
        rig.run(quiet_s)


def test_a_graver_kind_keeps_the_incident_and_the_acknowledgement():
    rig = warm()
    rig.ber("leaf0 swp1", 1e-6)
    first = rig.run(100).only
    rig.engine.diagnoser.alerts.acknowledge(first.id, rig.now, "noc", "ticket open")
    rig.ber("leaf0 swp1", 1e-4)
    rig.run(40)
    assert (rig.last.kind, rig.last.incident_id, rig.last.acknowledgement_note) == ("bad_link", first.id, "ticket open")
    assert (rig.alerts[first.id].state, rig.alerts[first.id].superseded_by) == ("resolved", rig.last.id)


def test_a_lesser_fault_takes_over_only_when_the_graver_has_stayed_away():
    rig = warm()
    rig.ber("leaf0 swp1", 1e-4)
    rig.run(40).ber("leaf0 swp1", 1e-6)
    assert rig.run(200).seen == ["bad_link leaf0 swp1"]
    assert [(each.kind, each.state) for each in rig.run(200).alerts.values()] in (
        [("bad_link", "resolved"), ("link_degrading", "firing")],
    )


def test_severity_follows_the_losses_without_flickering():
    rig = warm()
    rig.ber("leaf0 swp1", 2e-4)
    assert rig.run(40).only.severity == "warning"
    rig.set("leaf0 swp1", fec_uncorrectable_codewords=1)
    assert rig.run(40).only.severity == "critical"
    rig.set("leaf0 swp1", fec_uncorrectable_codewords=0)
    assert rig.run(200).only.severity == "critical"
    assert rig.run(300).only.severity == "warning"


def test_a_counter_that_stops_being_reported_resolves_nothing():
    rig = warm()
    rig.ber("leaf0 swp1", 1e-4)
    rig.run(40).heal()
    del rig.rates["leaf0", "swp1"]["fec_corrected_bits"]
    assert (rig.run(1000).only.state, rig.only.stale) == ("firing", True)


def test_alerts_and_baselines_carry_on_across_a_restart():
    rig = warm()
    rig.ber("leaf0 swp1", 5e-7)
    rig.storm("gpu1 mlx5_1")
    before = dict(rig.run(100).alerts)
    restart(rig)
    rig.run(700)
    assert len(before) == 2 and {key: each.state for key, each in rig.alerts.items()} == dict.fromkeys(before, "firing")
    assert not any(each.stale for each in rig.alerts.values())


def test_flaps_that_are_replayed_after_a_restart_count_once():
    rig = warm()
    backlog = rig.reports()
    for _ in range(2):
        rig.bump("leaf0 swp1", both=True, link_downs=1)
        backlog += rig.reports()
    rig.engine.step(backlog, rig.now)
    restart(rig)
    assert rig.engine.step(backlog, rig.now) == []
    rig.bump("leaf0 swp1", both=True, link_downs=1)
    assert rig.run(20).only.evidence["recent_flaps"] == 3


def test_an_alert_has_the_signals_from_before_it_and_they_stay_bounded():
    rig = warm()
    rig.ber("leaf0 swp1", 1e-4)
    series = rig.run(3000).only.series
    assert series["pre_fec_ber"][0] < 2e-9 and series["pre_fec_ber"][-1] == 1e-4
    assert len(series["time"]) == len(series["pre_fec_ber"]) <= 120 and series["time"][-1] > rig.now - 60


def test_a_symptom_whose_finding_outlasts_its_cause_does_not_surface():
    rig = warm(interval=300, extra={"lossless_discards": 0})
    rig.storm("gpu1 mlx5_0")
    rig.set("leaf0 swp2", lossless_discards=500)
    rig.run(1500).heal()
    for _ in range(6):
        rig.run(300)  # each run ends with a second diagnosis of the same samples, as a daemon makes
    assert rig.seen == ["pause_storm gpu1 mlx5_0"]
