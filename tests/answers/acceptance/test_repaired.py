import pytest

pytestmark = pytest.mark.slow

CRITERIA = {"preset": "nvidia", "min_watched": "20m", "since": "3h"}
BAD = {"pre_fec_ber": 1e-4}


@pytest.fixture
def repaired(site):
    """gpu1 fails, and is mended; the work takes its link down. Gives the repair's times."""
    site.play(2)
    site.values["gpu1"] = BAD
    site.play(5)
    times = {"at": site.clock.now, "soak_from": site.clock.now + 180, "ticket": "T-7"}
    site.values["gpu1"] = {}
    site.counts["gpu1"]["link_downs"] += 1
    site.play(18)
    assert [alert["state"] for alert in site.collector.alerts()] == ["resolved"]
    return times


def test_a_repaired_cable_passes_on_the_time_since_its_verified_repair(site, repaired):
    assert site.verdicts(**CRITERIA)["gpu1"] == "fail"
    site.repair("gpu1", **repaired)
    cable = site.cables(**CRITERIA)["gpu1"]
    assert (cable["verdict"], cable["repair_status"]) == ("unknown", "soaking")
    assert cable["reason"].endswith("It is still soaking.")

    site.repair("gpu1", **repaired, status="verified", decided_at=site.clock.now)
    assert site.verdicts(**CRITERIA) == {"gpu1": "unknown", "gpu2": "pass", "gpu3": "pass"}
    site.play(5)
    cable = site.cables(**CRITERIA)["gpu1"]
    assert (cable["verdict"], cable["flaps"], cable["earlier_incidents"]) == ("pass", 0, 1)
    assert cable["reason"].startswith("It failed (bad link), and was repaired at ")
    assert cable["reason"].endswith("(cleaned, ticket T-7). It has since run clean for 20 min.")
    assert "Passed after a repair: 1" in site.get(**CRITERIA, format="html").text
    assert site.verdicts(**CRITERIA, until=repaired["at"] - 1)["gpu1"] == "fail"


def test_a_repair_that_was_reopened_mends_nothing(site, repaired):
    site.repair("gpu1", **repaired, status="reopened", decided_at=site.clock.now)
    assert site.cables(**CRITERIA)["gpu1"]["kind"] == "bad_link"
    cable = site.cables(since="2m")["gpu1"]
    assert (cable["verdict"], cable["kind"]) == ("fail", None)
    assert "which did not hold" in cable["reason"]


def test_a_fault_that_comes_back_after_a_verified_repair_fails_its_cable(site, repaired):
    site.repair("gpu1", **repaired, status="verified", decided_at=site.clock.now)
    for values, minutes in ((BAD, 4), ({}, 30)):
        site.values["gpu1"] = values
        site.play(minutes)
    assert site.verdicts(since="3h")["gpu1"] == "fail"


def test_an_alert_that_only_outlasts_a_short_soak_is_mended(site, repaired):
    site.repair("gpu1", **repaired, status="verified", decided_at=repaired["soak_from"] + 60)
    assert site.verdicts(since="3h")["gpu1"] == "pass"


def test_an_alert_that_waits_for_a_slow_flap_to_return_is_mended_until_it_does(site):
    for _ in range(4):
        site.play(20)
        site.counts["gpu1"]["link_downs"] += 1
    site.play(2)
    at = site.clock.now
    site.play(12)
    site.repair("gpu1", at=at, soak_from=at + 60, status="verified", decided_at=site.clock.now)
    assert [(alert["kind"], alert["state"]) for alert in site.collector.alerts()] == [("link_flapping", "firing")]
    assert site.verdicts(since="3h")["gpu1"] == "pass"
    site.counts["gpu1"]["link_downs"] += 1
    site.play(1)
    assert site.verdicts(since="3h")["gpu1"] == "fail"
