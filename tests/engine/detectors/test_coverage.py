import json

import pytest

from tests.api.metrics.scraping import samples
from tests.facts import warm_with_facts
from tests.harness import Collector
from tests.rig import PAUSE_TIME, warm
from tests.support import fabricwatch
from tests.toy_fabric import toy_fabric


def blind(rig):
    spots = rig.engine.coverage().to_json()["blind"]
    return {each["kind"]: (each["lacks"], each["devices"]) for each in spots}


def test_a_fabric_with_every_counter_lacks_only_what_it_does_not_send():
    hosts = ["gpu0", "gpu1", "gpu2", "gpu3"]
    found = blind(warm_with_facts(neighbors=True))
    assert found.pop("misconfigured")[0].startswith("a reading of ")  # the rig states few settings
    assert found == {
        "pcie_degraded": ("PCIe links, from sysfs or `sudo lspci -vv`", hosts),
        "latency": ("a round-trip time", hosts),
        "probe_loss": ("probes, from agent --probe", hosts),
        "retransmissions": ("retransmission counters", hosts),
        "ecn_ineffective": ("ECN or CNP counters", hosts),
    }


def test_without_pause_counters_no_storm_can_be_seen():
    spots = blind(warm(without=(*PAUSE_TIME, "pfc_rx_frames_p3", "pfc_tx_frames_p3")))
    assert spots["pause_storm"][0] == "pause or transmit-wait counters" and len(spots["pause_storm"][1]) == 8
    assert spots["pfc_deadlock"][1] == ["leaf0", "leaf1", "spine0", "spine1"]
    assert "bad_link" not in spots


def test_a_planned_speed_does_not_pass_for_a_reported_one():
    assert blind(warm(without=("speed_gbps",)))["speed_mismatch"][0] == "link speed"


def test_a_detector_that_is_switched_off_is_blind_everywhere():
    assert len(blind(warm(detectors={"bad_link": {"enabled": False}}))["bad_link"][1]) == 8


def test_the_route_the_metric_and_the_command_agree(tmp_path):
    with toy_fabric(tmp_path) as fabric:
        fabric.set("gpu03", "eth0", {"pre_fec_ber": None})  # declared, and never read
        fabric.silent.add("gpu04")
        fabric.play(60)
        served, metric = fabric.get("coverage"), samples(fabric.collector, "detector_blind_devices")
        asked, table = (fabricwatch("coverage", "--http", fabric.collector.url, *flag) for flag in (["--json"], []))
    assert json.loads(asked.stdout) == served
    assert served["unreported"] == {"count": 1, "devices": ["gpu04"]}
    assert [each["devices"] for each in served["blind"] if each["kind"] == "bad_link"] == [["gpu03"]]
    counts = {each.labels["detector"]: each.value for each in metric}
    assert (counts["bad_link"], counts["pause_storm"], counts["link_down"]) == (1, 17, 0)
    assert "Devices with data: 17 of 18." in table.stdout and "pause_storm" in table.stdout


def test_an_empty_collector_says_that_it_sees_nothing(tmp_path):
    with Collector(tmp_path) as collector:
        assert "nothing could be seen" in fabricwatch("coverage", "--http", collector.url).stdout


@pytest.mark.slow
def test_analyze_does_not_let_no_alerts_hide_no_data(tmp_path):
    rows = [f"{1_800_000_000 + 10 * step},leaf1,swp1,{step}" for step in range(9)]
    (tmp_path / "run.csv").write_text("\n".join(["time,device,port,rx_bytes", *rows]))
    table, document = (fabricwatch("analyze", tmp_path / "run.csv", *flag).stdout for flag in ([], ["--json"]))
    assert table.startswith("No alerts.") and "error or FEC counters" in table
    assert {"bad_link", "link_down"} < {each["kind"] for each in json.loads(document)["coverage"]["blind"]}
