"""A period that is over keeps its verdict, whatever comes after it."""

import pytest

from tests.support import fabricwatch

pytestmark = pytest.mark.slow

BAD = {"pre_fec_ber": 1e-4}
PASSED = dict.fromkeys(("gpu1", "gpu2", "gpu3"), "pass")


def period(site, minutes):
    since = site.clock.now
    site.play(minutes + 1)
    return {"since": since, "until": site.clock.now - 60}


def flap(site, host="gpu1"):
    site.counts[host]["link_downs"] += 1
    site.play(1)


def test_the_clean_time_between_an_alerts_end_and_a_relapse_still_passes(site):
    for _ in range(3):
        site.play(20)
        flap(site)
    [alert] = site.collector.alerts()
    site.collector.http.post(f"/api/v1/alerts/{alert['id']}/acknowledge", json={"by": "noc"}).raise_for_status()
    site.play(90)
    assert site.collector.alerts()[0]["state"] == "resolved"
    clean = period(site, 20)
    assert site.verdicts(**clean) == PASSED
    flap(site)
    site.play(1)
    assert [(each["id"], each["state"]) for each in site.collector.alerts()] == [(alert["id"], "firing")]
    assert site.verdicts(**clean) == PASSED
    assert site.verdicts(since=clean["since"])["gpu1"] == "fail"
    listed = " ".join(fabricwatch("alerts", "--http", site.collector.url).stdout.split())
    assert "It had ended at" in listed and "acknowledged" not in listed


def test_the_time_between_slow_flaps_passes_but_the_present_fails_while_their_alert_waits(site):
    quiet = []
    for _ in range(4):
        site.play(3)
        quiet.append(period(site, 20))
        flap(site)
    site.play(10)
    assert [site.verdicts(**each) for each in quiet] == [PASSED] * 4
    assert site.verdicts(since="5m")["gpu1"] == "fail"


def test_a_graver_fault_later_changes_nothing_in_a_period_that_had_failed(site):
    site.play(2)
    site.values["gpu1"] = BAD
    failed = period(site, 6)
    before = site.cables(**failed)["gpu1"]
    for _ in range(3):
        flap(site)
    site.play(2)
    assert [each["kind"] for each in site.collector.alerts(state="firing")] == ["link_flapping"]
    after = site.cables(**failed)["gpu1"]
    for cable in (before, after):
        assert (cable["verdict"], cable["kind"], cable["severity"]) == ("fail", "bad_link", "warning")
