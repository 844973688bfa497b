import pytest

from tests.service.repairs.bench import FAR, NEAR, SETTLE_S, SOAK_S, Bench

pytestmark = pytest.mark.slow

WHOLE_S = SETTLE_S + SOAK_S + 30


def test_a_cure_is_verified_after_the_soak_despite_its_own_drop_and_the_old_alerts_hold(tmp_path):
    with Bench(tmp_path, {"detectors": {"bad_link": {"hold_s": 900}}}) as bench:
        alert = bench.spoil()
        bench.rig.heal()
        bench.unplug()
        bench.record("cleaned")
        assert bench.run(SOAK_S).repair["status"] == "soaking"
        assert bench.alert["action"].startswith("Done: cleaning. Leave the link alone")
        repair = bench.run(60).repair
        assert repair["status"] == "verified" and "both ends" in repair["reason"]
        (ended,) = bench.collector.alerts()
        assert (ended["id"], ended["resolution"]) == (alert["id"], "Its repair was verified.")

        bench.rig.ber(NEAR, 1e-4)
        bench.run(60).restart()
        assert bench.run(20).alert["action"].startswith("Reseat")
        assert bench.repair["status"] == "verified"


def test_a_link_that_flapped_is_verified_though_its_alert_would_wait_a_day(bench):
    for _ in range(4):
        bench.run(700).rig.bump(NEAR, both=True, link_downs=1)
    assert bench.run(20).alert["kind"] == "link_flapping"
    bench.record("reseated")
    assert bench.run(WHOLE_S).repair["status"] == "verified"
    assert [alert["resolution"] for alert in bench.run(60).collector.alerts()] == ["Its repair was verified."]


def test_a_fault_that_carries_on_reopens_the_repair_and_the_advice_moves_on(bench):
    alert = bench.spoil()
    bench.record("reseated", port=FAR)
    assert bench.run(SETTLE_S).repair["status"] == "soaking"
    repair = bench.run(30).repair
    assert repair["status"] == "reopened" and f"carried on (bad_link, alert {alert['id']})" in repair["reason"]
    assert bench.alert["action"].startswith("Replace the module in leaf0 swp11")
    bench.restart()
    assert bench.run(20).alert["action"].startswith("Replace the module in leaf0 swp11")


@pytest.mark.parametrize(("counter", "reason"), [("link_downs", "The link dropped"), ("crc_errors", "Errors were")])
def test_one_drop_or_error_at_the_far_end_reopens_it(bench, counter, reason):
    bench.run(30).record("cleaned")
    bench.run(SETTLE_S + 30).rig.bump(FAR, **{counter: 1})
    repair = bench.run(20).repair
    assert repair["status"] == "reopened" and repair["reason"].startswith(reason) and FAR in repair["reason"]


def test_a_fault_that_comes_and_goes_between_two_reviews_reopens_it(bench):
    bench.run(120).record("cleaned")
    bench.run(SETTLE_S + 20).rig.ber(NEAR, 1e-4)
    for step in range(30):
        if step == 6:
            bench.rig.heal()
        bench.collector.feed(bench.rig.reports(), bench.rig.now)
    repair = bench.run(WHOLE_S).repair
    assert repair["status"] == "reopened" and "came back" in repair["reason"]


def test_time_in_which_the_collector_was_down_does_not_count(bench, monkeypatch):
    # The daemon's own review can fall at any step, and its count would be shown for two minutes.
    monkeypatch.setattr("collector.service.repairs.review._RECOUNT_EVERY_S", 0)
    bench.run(30).record("cleaned")
    bench.run(SETTLE_S + 110).restart(down_s=1000)
    repair = bench.run(100).repair
    assert repair["status"] == "soaking" and 150 < repair["clean_s"] <= 200
    assert bench.run(130).repair["status"] == "verified"


def test_a_silent_far_end_holds_the_soak_up(bench):
    bench.run(30).record("cleaned")
    bench.rig.silent = {"spine0"}
    repair = bench.run(WHOLE_S).repair
    assert repair["status"] == "soaking" and f"{FAR} is not reporting" in repair["reason"]


def test_a_far_end_that_never_reports_is_not_waited_for(bench):
    bench.rig.silent = {"spine0"}
    bench.run(30).record("cleaned")
    repair = bench.run(WHOLE_S).repair
    assert repair["status"] == "verified" and "the only end that reports" in repair["reason"]


def test_a_link_without_error_counters_is_never_verified(tmp_path):
    with Bench(tmp_path, without=("crc_errors", "fec_corrected_bits", "fec_uncorrectable_codewords")) as bench:
        bench.run(30).record("cleaned")
        repair = bench.run(WHOLE_S).repair
        assert repair["status"] == "soaking" and "gives no error counters" in repair["reason"]


def test_a_port_that_is_enabled_long_after_the_work_settles_from_then(bench):
    bench.run(30).rig.both(NEAR, oper_up=0)
    bench.rig.set(NEAR, admin_up=0)
    bench.run(20).record("cleaned")
    repair = bench.run(WHOLE_S).repair
    assert repair["status"] == "soaking" and repair["reason"].endswith(f"{NEAR} is shut.")
    bench.rig.heal()
    bench.run(10).unplug()
    assert bench.run(SOAK_S).repair["status"] == "soaking"
    assert bench.run(60).repair["status"] == "verified"


def test_two_pieces_of_work_in_one_visit_share_a_soak(bench):
    bench.run(30).record("cleaned")
    bench.run(20).record("reseated")
    assert [each["status"] for each in bench.run(WHOLE_S - 40).repairs] == ["soaking", "soaking"]
    assert [each["status"] for each in bench.run(40).repairs] == ["verified", "verified"]
