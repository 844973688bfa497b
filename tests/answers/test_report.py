import csv
import io

import pytest
from prometheus_client.parser import text_string_to_metric_families

from collector.model.samples import Column, Declaration, Port, Report
from tests.harness import Collector
from tests.toy_fabric import BAD, CABLES, ToyFabric, toy_fabric

pytestmark = pytest.mark.slow


def not_passed(report):
    return {(each["device"], each["port"]): each for each in report["cables"] if each["verdict"] != "pass"}


def test_a_healthy_fabric_passes_once_it_has_been_watched(tmp_path):
    with Collector(tmp_path) as collector:
        fabric = ToyFabric(collector)
        fabric.play(20)
        assert fabric.get("report", since="5s")["counts"] == {"fail": 0, "unknown": 20, "pass": 0}
        fabric.play(80)
        report = fabric.get("report", since="2m")
        assert report["counts"] == {"fail": 0, "unknown": 0, "pass": 20}
        assert {each["watched_s"] for each in report["cables"]} == {90}


def test_no_cable_passes_without_evidence(tmp_path):
    with toy_fabric(tmp_path) as fabric:
        fabric.silent.add("gpu01")
        fabric.set("gpu02", "eth0", {"symbol_errors": 65_535})
        fabric.set("leaf1", "swp3", {"admin_up": 0, "oper_up": 0})
        fabric.set("gpu03", "eth0", {"oper_up": 0})
        fabric.set("gpu04", "eth0", {"pre_fec_ber": None})
        fabric.play(90)
        report = fabric.get("report", since="3m")
        assert report["counts"] == {"fail": 0, "unknown": 4, "pass": 16}
        assert {port: each["reason"] for port, each in not_passed(report).items()} == {
            ("gpu01", "eth0"): "gpu01 does not report.",
            ("gpu02", "eth0"): "A counter of gpu02 eth0 is stuck at its top.",
            ("leaf1", "swp3"): "leaf1 swp3 is shut.",
            ("gpu04", "eth0"): "gpu04 eth0 has no error or FEC counters.",
        }
        assert not_passed(report)["gpu01", "eth0"]["watched_s"] == 50


def test_a_high_ber_does_not_pass_where_its_detector_is_off(tmp_path):
    off = {"detectors": {"bad_link": {"enabled": False}, "link_degrading": {"enabled": False}}}
    with toy_fabric(tmp_path, off) as fabric:
        fabric.set("gpu01", "eth0", BAD)
        fabric.play(60)
        assert fabric.get("report", since="2m")["counts"] == {"fail": 0, "unknown": 1, "pass": 19}


@pytest.mark.parametrize(
    ("speed", "ber", "overrides", "doubted"),
    [(400, 1e-5, [], 0), (100, 1e-5, [], 1), (10, 1e-8, [], 1), (400, 1e-5, [{"role": "host", "ber": 5e-6}], 1)],
)
def test_a_ber_is_high_by_the_limit_of_its_own_link(tmp_path, speed, ber, overrides, doubted):
    off = {name: {"enabled": False} for name in ("bad_link", "link_degrading", "speed_mismatch")}
    off["bad_link"]["overrides"] = overrides
    with toy_fabric(tmp_path, {"detectors": off}) as fabric:
        fabric.set("gpu01", "eth0", {"speed_gbps": speed, "pre_fec_ber": ber})
        fabric.play(60)
        for period in ({}, {"until": "10s"}):
            counts = fabric.get("report", since="2m", **period)["counts"]
            assert counts == {"fail": 0, "unknown": doubted, "pass": 20 - doubted}


def test_the_idle_speed_of_a_link_that_went_down_does_not_judge_its_past(tmp_path):
    with toy_fabric(tmp_path) as fabric:
        fabric.play(60)
        fabric.set("gpu01", "eth0", {"oper_up": 0, "speed_gbps": 10})
        fabric.play(40)
        assert fabric.get("report", since="140s", until="60s")["counts"]["pass"] == 20


def test_pause_counters_alone_pass_no_cable(tmp_path):
    columns = (Column("pfc_rx_pause_us_p3"), Column("pfc_tx_pause_us_p3"))
    declaration = Declaration("gpu01", (Port("eth0"),), columns)
    with Collector(tmp_path) as collector:
        for _ in range(12):
            now = collector.clock.now + 10
            collector.feed([Report.from_values(declaration, now, [{each.name: 0 for each in columns}])], now)
        (cable,) = ToyFabric(collector).get("report", since="3m")["cables"]
        assert (cable["verdict"], cable["watched_s"]) == ("unknown", 110)
        assert cable["reason"] == "gpu01 eth0 has no error or FEC counters."


def test_failures_come_worst_first_with_their_remedy_and_past(tmp_path):
    with toy_fabric(tmp_path, {"detectors": {"bad_link": {"hold_s": 20}}}) as fabric:
        for values, seconds in ((BAD, 60), ({}, 700), (BAD, 60)):
            fabric.set("gpu05", "eth0", values)
            fabric.play(seconds)
        fabric.set("leaf2", "up1", {"oper_up": 0})
        fabric.set("spine1", "down2", {"oper_up": 0})
        fabric.play(60)
        down, bad, third = fabric.get("report", since="5m", limit=3)["cables"]
        assert (down["kind"], down["earlier_incidents"], third["verdict"]) == ("link_down", 0, "pass")
        assert (bad["device"], bad["kind"], bad["earlier_incidents"]) == ("gpu05", "bad_link", 1)
        assert (bad["module_serial"], bad["peer_module_serial"]) == ("SN-gpu05-eth0", "SN-leaf1-swp5")
        assert "gpu05 eth0" in bad["action"]


def test_a_fault_fails_its_cable_only_for_periods_that_include_it(tmp_path):
    with toy_fabric(tmp_path, {"detectors": {"bad_link": {"hold_s": 20}}}) as fabric:
        for values, seconds in ((BAD, 60), ({}, 200)):
            fabric.set("gpu05", "eth0", values)
            fabric.play(seconds)
        assert [each["state"] for each in fabric.get("report", verdict="fail")["cables"]] == ["resolved"]
        assert fabric.get("report", since="1m")["counts"]["pass"] == 20


def test_every_cable_of_a_shared_part_fails_but_no_victim_of_a_storm(tmp_path):
    with Collector(tmp_path) as collector:
        simulation = collector.simulate()
        simulation.inject("shared_component")
        simulation.inject("stuck_nic")
        collector.play(simulation, 150)
        (shared,) = collector.alerts(kind="bad_link")
        assert collector.alerts(kind="pause_storm")
        failed = collector.http.get("/api/v1/report?verdict=fail").json()["cables"]
        assert [each["alert_id"] for each in failed] == [shared["id"]] * shared["evidence"]["links"]


def test_without_a_topology_ports_are_judged_and_empty_cages_left_out(tmp_path):
    declaration = Declaration("sw", (Port("p1"), Port("p2")), (Column("oper_up"), Column("crc_errors")))
    with Collector(tmp_path) as collector:
        assert collector.http.get("/api/v1/report").json()["cables"] == []
        for _ in range(8):
            now = collector.clock.now + 10
            values = [{"oper_up": up, "crc_errors": 7} for up in (1, 0)]
            collector.feed([Report.from_values(declaration, now, values)], now)
        (cable,) = collector.http.get("/api/v1/report?since=1m").json()["cables"]
        assert (cable["port"], cable["peer_device"], cable["verdict"]) == ("p1", None, "pass")


def test_hostile_names_stay_text_in_the_csv_and_the_metrics(tmp_path):
    names = ["=1+1", "<img src=x onerror=alert(1)>", '@x"} 1 \\', "a;-2+3"]
    cables = [*CABLES, *(("leaf1", f"odd{n}x", name, "+p") for n, name in enumerate(names))]
    with toy_fabric(tmp_path, cables=cables) as fabric:
        fabric.set("=1+1", "+p", BAD)
        fabric.play(60)
        rows = list(csv.DictReader(io.StringIO(fabric.collector.http.get("/api/v1/report?format=csv").text)))
        cells = {cell for row in rows for cell in row.values()}
        assert len(rows) == len(cables)
        assert {"'=1+1", "'+p", names[1], "'" + names[2], "a;'-2+3"} <= cells
        assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
        families = text_string_to_metric_families(fabric.collector.http.get("/metrics").text)
        (up,) = [family for family in families if family.name == "fabricwatch_device_up"]
        assert set(names) <= {sample.labels["device"] for sample in up.samples}
