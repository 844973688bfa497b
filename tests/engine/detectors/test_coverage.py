import json

import pytest

from collector.cli.coverage import print_coverage
from collector.engine.selectors import Ignored
from collector.model import gap_remedies
from collector.model.gap_remedies import (
    DCB,
    HOST_OPTICS,
    KERNEL_LOG,
    PROBES,
    READ_HOST,
    READ_SWITCH,
    RESTORE_HOST,
    SWITCH_PROFILE,
)
from tests.api.metrics.scraping import samples
from tests.facts import warm_with_facts
from tests.harness import Collector
from tests.inspecting import inspect_files
from tests.rig import PAUSE_TIME, Rig, warm
from tests.support import ROOT, fabricwatch
from tests.toy_fabric import toy_fabric


def blind(rig):
    spots = rig.engine.coverage().to_json()["blind"]
    return {each["kind"]: (each["lacks"], each["devices"]) for each in spots}


def test_a_fabric_with_every_counter_lacks_only_what_it_does_not_send():
    hosts = ["gpu0", "gpu1", "gpu2", "gpu3"]
    found = blind(warm_with_facts(neighbors=True))
    assert found.pop("misconfigured")[0].startswith("a reading of ")  # the rig states few settings
    assert found == {
        "pcie_degraded": ("PCIe links", hosts),
        "latency": ("a round-trip time", hosts),
        "probe_loss": ("probes", hosts),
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


def gaps(rig):
    diagnoser = rig.engine.diagnoser
    return {each["remedy"]: each for each in diagnoser.coverage(diagnoser.stage.scene(rig.now)).to_json()["gaps"]}


def test_devices_that_send_nothing_come_first_and_then_what_hides_faults_that_stop_jobs():
    rig = Rig(neighbors=True)
    rig.silent = {"spine1", "gpu2", "gpu3"}
    rig.run(20).silent.add("gpu1")
    found = gaps(rig.run(120))
    assert [(remedy, each["devices"]) for remedy, each in found.items()][:3] == [
        (READ_SWITCH.title, ["spine1"]),
        (READ_HOST.title, ["gpu2", "gpu3"]),
        (RESTORE_HOST.title, ["gpu1"]),
    ]
    assert list(found).index(KERNEL_LOG.title) < list(found).index(PROBES.title)
    assert found[KERNEL_LOG.title]["privilege"] == "CAP_SYSLOG" and "`--probe`" in found[PROBES.title]["action"]


def test_one_remedy_is_one_gap_and_hosts_and_switches_get_their_own():
    found = gaps(warm_with_facts(neighbors=True, without=("module_temp_c",)))
    assert [each["kinds"] for each in found[PROBES.title]["hides"]] == [["probe_loss"], ["latency"]]
    assert found[HOST_OPTICS.title]["devices"] == ["gpu0", "gpu1", "gpu2", "gpu3"]
    assert found[SWITCH_PROFILE.title]["devices"] == ["leaf0", "leaf1", "spine0", "spine1"]
    assert [each["lacks"] for each in found[DCB.title]["hides"]] == ["a reading of trust, DSCP map, PFC"]


@pytest.mark.parametrize("silent", [set(), {"gpu3"}])
def test_an_ignored_host_is_one_line_and_is_not_counted_as_unreported(silent, capsys):
    rig = Rig()
    rig.engine.diagnoser.stage.retune({}, [Ignored(device="gpu3", reason="on the bench")])
    rig.silent = silent
    coverage = rig.run(20).engine.coverage()
    served = coverage.to_json()
    assert served.pop("ignored") == [{"reason": "on the bench", "count": 1, "devices": ["gpu3"]}]
    assert "gpu3" not in str(served) and coverage.blind_devices("link_down") == 1 - len(silent)
    print_coverage(coverage.to_json())
    said = capsys.readouterr().out
    assert said.startswith("Devices with data: 7 of 7.\nThe config ignores gpu3 (on the bench).\n")
    assert said.count("gpu3") == 1


def test_inspect_groups_by_the_output_that_would_show_it(tmp_path):
    reply = inspect_files(tmp_path, {"gpu1/eth2.txt": "NIC statistics:\n  rx_crc_errors_phy: 0\n"})
    kinds = {gap["remedy"]: [each["kinds"] for each in gap["hides"]] for gap in reply["not_seen"]}
    assert kinds["Add `sudo dmesg`"] == [["adapter_fault"]]
    assert kinds["Watch with a collector"] == [["probe_loss"], ["latency"]]


def test_every_remedy_names_a_page_of_the_manual():
    remedies = [each for each in vars(gap_remedies).values() if isinstance(each, gap_remedies.GapRemedy)]
    assert [each.title for each in remedies if not (ROOT / each.to_json()["manual"]).is_file()] == []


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
