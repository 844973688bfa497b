import pytest

from collector.model.catalogue import Medium
from collector.model.samples import Column, Declaration, Port, Report
from tests.answers.acceptance.new_site import Site
from tests.harness import Collector
from tests.toy_fabric import ToyFabric

pytestmark = pytest.mark.slow

ALL_PASS = dict.fromkeys(("gpu1", "gpu2", "gpu3"), "pass")
SHORT = {"preset": "nvidia", "min_watched": "10m", "since": "1h"}


@pytest.mark.parametrize("criteria", [{}, {"preset": "nvidia"}])
def test_a_day_does_not_pass_on_a_minute_of_data_with_no_traffic(tmp_path, criteria):
    with Collector(tmp_path) as collector:
        fabric = ToyFabric(collector)
        fabric.play(60)
        collector.advance(3)
        report = fabric.get("report", since="24h", **criteria)
    assert (report["verdict"], report["counts"]) == ("unknown", {"fail": 0, "unknown": 20, "pass": 0})
    needed = "2 h 5 min" if criteria else "12 h"
    assert all(f"was watched for 53 s of the {needed} that it needs" in each["reason"] for each in report["cables"])


def test_the_preset_passes_after_125_minutes_of_traffic_across_a_restart(tmp_path):
    site = Site(tmp_path)
    with site.running():
        site.play(100)
    with site.running():
        site.play(26)
        assert "2 h 4 min of the 2 h 5 min" in site.cables(preset="nvidia")["gpu1"]["reason"]
        site.play(1)
        assert site.verdicts(preset="nvidia") == ALL_PASS
        until = site.clock.now
    with site.running():
        site.collector.advance(86_400)
        assert site.verdicts(preset="nvidia", until=until) == ALL_PASS
        assert "pass" not in site.verdicts(preset="nvidia").values()


def test_an_idle_cable_is_unknown_and_not_failed(site):
    site.load = 0.05
    site.play(12)
    cable = site.cables(**SHORT)["gpu1"]
    assert (cable["verdict"], cable["action"]) == ("unknown", None)
    assert "mean load of 5%, under the 10%" in cable["reason"]
    assert site.verdicts(**SHORT, min_load=0.04) == ALL_PASS


@pytest.mark.parametrize(
    ("missing", "reason"),
    [
        ({"pre_fec_ber": None}, "gpu1 eth0 reports no BER before FEC."),
        ({"infiniband": 1}, "gpu1 eth0 reports no BER after FEC."),
    ],
)
def test_a_limit_is_not_met_by_a_figure_that_is_not_reported(site, missing, reason):
    site.values["gpu1"] = missing
    site.play(12)
    assert site.verdicts(since="10m") == ALL_PASS
    cable = site.cables(**SHORT)["gpu1"]
    assert (cable["verdict"], cable["reason"]) == ("unknown", reason)


def test_what_raises_no_alert_can_still_break_a_criterion(site):
    site.play(6)
    before = site.clock.now
    site.play(1)
    site.counts["gpu1"]["link_downs"] += 1
    site.counts["gpu2"]["crc_errors"] += 1
    site.values["gpu3"] = {"pre_fec_ber": 2e-9}
    site.play(6)
    assert site.verdicts(since="12m") == ALL_PASS
    cables = site.cables(**SHORT, max_ber=1.5e-9)
    assert {host: (each["verdict"], each["reason"]) for host, each in cables.items()} == {
        "gpu1": ("fail", "gpu1 eth0 went down 1 time; the limit is 0."),
        "gpu2": ("fail", "gpu2 eth0 had errors that cost frames: 1, a BER of 3.5e-15; the limit is 1e-15."),
        "gpu3": ("fail", "gpu3 eth0 reached a BER before FEC of 2e-09; the limit is 1.5e-09."),
    }
    assert all(each["action"] for each in cables.values())
    assert site.verdicts(**SHORT, max_flaps=1, max_symbol_ber=1e-14) == ALL_PASS
    assert site.verdicts(**SHORT | {"min_watched": "5m"}, until=before) == ALL_PASS


def test_one_early_error_does_not_fail_a_run_that_may_yet_end_within_the_limit(site):
    site.play(3)
    site.counts["gpu2"]["crc_errors"] += 1
    site.play(3)
    assert site.verdicts(preset="nvidia")["gpu2"] == "unknown"


def test_the_preset_holds_each_link_to_the_limits_of_its_kind(tmp_path):
    off = {"detectors": {"bad_link": {"enabled": False}, "link_degrading": {"enabled": False}}}
    with Site(tmp_path, off).running() as site:
        ndr = {"infiniband": 1, "pre_fec_ber": 6e-6, "effective_ber": 1e-12}
        site.values |= {"gpu1": ndr, "gpu2": ndr | {"medium": Medium.COPPER}, "gpu3": ndr | {"effective_ber": 2e-11}}
        site.play(12)
        cables, stated = site.cables(**SHORT), site.get(**SHORT).json()["criteria_in_words"]
    assert "A BER before FEC within the limit for its speed, FEC code and medium: 4e-06 or 1e-05 or 3e-05." in stated
    assert cables["gpu1"]["verdict"] == "pass"
    assert cables["gpu2"]["reason"].endswith("before FEC of 6e-06; the limit is 4e-06.")
    assert cables["gpu3"]["reason"].endswith("after FEC of 2e-11; the limit is 1e-11.")


def test_a_past_period_is_judged_by_what_was_seen_then(site):
    site.values["gpu2"] = {"admin_up": 0, "oper_up": 0}
    site.play(12)
    until = site.clock.now
    site.values |= {"gpu1": {"pre_fec_ber": 1e-4}, "gpu2": {}}
    site.silent.add("gpu3")
    site.play(1)
    site.play(20)
    assert site.verdicts(since="15m") == {"gpu1": "fail", "gpu2": "pass", "gpu3": "unknown"}
    past = site.cables(since=until - 600, until=until - 1)
    assert {host: each["verdict"] for host, each in past.items()} == ALL_PASS | {"gpu2": "unknown"}
    assert "gpu2 eth0 was up for 0 s" in past["gpu2"]["reason"]
    assert past["gpu1"]["earlier_incidents"] == 0


def test_a_cable_that_the_config_ignores_never_passes(tmp_path):
    with Site(tmp_path, {"ignore": [{"device": "gpu2"}]}).running() as site:
        site.play(12)
        assert site.verdicts(since="10m") == site.verdicts(**SHORT, until="1m") == ALL_PASS | {"gpu2": "unknown"}
        assert "is ignored in the config" in site.cables(since="10m")["gpu2"]["reason"]


def test_a_lone_port_passes_the_plain_report_but_no_acceptance(tmp_path):
    declaration = Declaration("sw", (Port("p1"),), (Column("crc_errors"),))
    with Collector(tmp_path) as collector:
        assert collector.http.get("/api/v1/report").json()["verdict"] == "unknown"
        for _ in range(8):
            now = collector.clock.now + 10
            collector.feed([Report.from_values(declaration, now, [{"crc_errors": 7}])], now)
        assert collector.http.get("/api/v1/report?since=1m").json()["verdict"] == "pass"
        (cable,) = collector.http.get("/api/v1/report?since=1m&max_flaps=0").json()["cables"]
    assert (cable["verdict"], cable["reason"]) == ("unknown", "The far end of sw p1 is not known.")


def test_a_limit_on_drops_is_not_met_by_a_source_that_cannot_see_them(site):
    site.columns = tuple(each for each in site.columns if each.name not in ("oper_up", "link_downs"))
    site.play(12)
    assert site.verdicts(since="10m") == ALL_PASS
    assert site.cables(**SHORT)["gpu1"]["reason"].endswith("so a drop could go unseen.")


@pytest.mark.parametrize(
    "query", ["since=1h&until=2h", "min_watched=long", "min_load=30", "max_ber=nan", "max_flaps=-1", "preset=acme"]
)
def test_criteria_that_make_no_sense_are_refused(site, query):
    assert site.collector.http.get(f"/api/v1/report?{query}").status_code in (400, 422)
