from dataclasses import replace

import pytest

from collector.engine.analysis.nvlink_signs import HostNvlink
from collector.model.catalogue import Domain
from collector.model.facts import DeviceFacts
from collector.model.log_events import LogEvent
from tests.facts import blind, with_facts
from tests.rig import Rig

H100 = {
    "gpu_model": "NVIDIA H100 80GB HBM3",
    "gpus": "8",
    "nvlinks_up": "0-7: 18",
    "nvlink_registration": "0-7: registered",
}
A100 = H100 | {"gpu_model": "NVIDIA A100-SXM4-80GB", "nvlinks_up": "0-7: 12", "nvlink_registration": "0-7: not needed"}
TRAY = {"gpu_model": "NVIDIA GB200", "gpus": "4", "nvlinks_up": "0-3: 18", "nvlink_registration": "0-3: registered"}
TRAY |= {"nvlink_cluster": "0-3: rack-a", "nvlink_clique": "0-3: 2"}
LINK = "gpu1 mlx5_1"  # it stands for an NVLink
TEXTS = {
    "xid_nvlink": "NVRM: Xid (PCI:0000:d1:00): 149, NETIR_LINK_EVT Fatal XC0 i0 Link 07",
    "xid_gpu": "NVRM: Xid (PCI:0000:91:00): 79, GPU has fallen off the bus.",
    "sxid_fatal": "nvidia-nvswitch1: SXid (PCI:0000:06:00.0): 20034, Fatal, Link 48 LTSSM Fault Up",
}


def facts(settings, *events):
    logged = tuple(LogEvent(str(time), time, kind, TEXTS.get(kind, "")) for time, kind in events)
    return DeviceFacts({("", name): text for name, text in settings.items()}, logged)


def state(rig, host, settings, *events):
    rig.facts.by_device[host] = facts(settings, *events)
    return rig


def fleet(settings=H100, interval=30):
    rig = with_facts(Rig(interval=interval))
    rig.redeclare(LINK, domain=Domain.SCALE_UP)
    for host in range(4):
        state(rig, f"gpu{host}", settings)
    return rig.run(3 * interval)


@pytest.mark.parametrize(
    ("settings", "causes"),
    [
        (H100, []),
        (H100 | {"nvlinks_up": "0-6: 18; 7: 17"}, ["link"]),
        (H100 | {"nvlinks_up": "0-7: 14"}, ["switch"]),
        (H100 | {"nvlinks_up": "0-6: 18; 7: 0", "gpu_mig": "7: on"}, []),
        (H100 | {"gpus": "1", "nvlinks_up": "0: 0", "nvlink_registration": "0: not needed"}, []),
        (H100 | {"gpu_model": "NVIDIA H100 NVL", "nvlinks_up": "0-1: 12; 2-7: 0", "fabric_manager": "failed"}, []),
        ({"gpu_model": "Tesla V100-SXM2-16GB", "nvlinks_up": "0-1: 4; 2-3: 5"}, []),
        (H100 | {"fabric_manager": "failed"}, ["fabric_manager"]),
        (H100 | {"fabric_manager": "stopped"}, []),
        (
            H100 | {"fabric_manager": "stopped", "nvlink_registration": "0-7: in progress"},
            ["fabric_manager", "not_registered"],
        ),
        (A100 | {"fabric_manager": "stopped"}, []),
        (A100 | {"fabric_manager": "stopped", "nvlinks_up": "0-7: 0"}, ["fabric_manager", "link"]),
        ({"fabric_manager": "stopped"}, []),
        ({"fabric_manager": "failed", "gpus": "8"}, ["fabric_manager"]),
        (H100 | {"fabric_manager": "failed", "platform": "virtual_machine"}, []),
        ({"fabric_manager": "failed"}, ["fabric_manager"]),
        (TRAY | {"fabric_manager": "failed"}, []),
        (TRAY | {"nvlink_clique": "0-2: 2; 3: 5"}, ["clique"]),
        (TRAY | {"nvlink_health": "0-3: degraded bandwidth"}, ["link"]),
        (TRAY | {"nvlinks_up": "0-1: ²; x; 3: 9999999999999999999999"}, []),
    ],
)
def test_what_one_hosts_settings_show(settings, causes):
    assert [sign.cause for sign in HostNvlink(facts(settings)).signs] == causes


@pytest.mark.parametrize(
    ("events", "causes"),
    [
        ([(100, "sxid_fatal")], ["switch"]),
        ([(100, "xid_gpu"), (112, "sxid_fatal"), (113, "xid_nvlink")], []),
        ([(100, "xid_gpu"), (90_000, "sxid_fatal")], ["switch"]),
        ([(100, "sxid_fatal"), (900, "xid_gpu")], ["switch"]),
        ([(100, "xid_nvlink"), (101, "sxid_fatal")], ["link", "link"]),
        ([(100, "xid_nvlink_nonfatal"), (101, "sxid_nonfatal")], []),
    ],
)
def test_what_one_hosts_log_shows(events, causes):
    assert [sign.cause for sign in HostNvlink(facts({}, *events)).signs] == causes


@pytest.mark.slow
def test_gpus_have_time_to_register_and_then_the_host_is_drained():
    rig = state(fleet(), "gpu1", H100 | {"nvlink_registration": "0-7: in progress"})
    assert rig.run(150).seen == []
    alert = rig.run(90).only
    assert (rig.seen, alert.cause, alert.severity) == (["nvlink_fabric gpu1"], "not_registered", "critical")
    assert (alert.drain["advice"], alert.drain["hosts"]) == ("drain_host", ["gpu1"])
    assert state(rig, "gpu1", {}).run(300).only.state == "firing", "a lost reading is no cure"
    assert state(rig, "gpu1", H100).run(120).only.state == "resolved"


@pytest.mark.slow
def test_a_fatal_error_and_the_link_that_it_takes_down_are_one_alert_until_the_link_is_back():
    rig = fleet(interval=10)
    state(rig, "gpu1", H100 | {"nvlinks_up": "0-6: 18; 7: 17"}, (rig.now + 1, "xid_nvlink")).both(LINK, oper_up=0)
    assert rig.run(20).seen == ["nvlink_fabric gpu1"] and "149" in rig.only.summary
    assert (rig.run(700).only.state, rig.only.cause) == ("firing", "link")
    state(rig, "gpu1", H100).heal()
    assert rig.run(100).only.state == "resolved"


@pytest.mark.slow
def test_a_link_that_is_seen_to_go_down_stays_a_link_down():
    rig = state(fleet(), "gpu1", H100 | {"nvlinks_up": "0-6: 18; 7: 17"})
    rig.both(LINK, oper_up=0)
    assert [each.kind for each in rig.run(360).alerts.values()] == ["link_down"]


@pytest.mark.slow
def test_an_old_error_raises_nothing_where_nvml_shows_the_gpus_well():
    rig = fleet()
    assert state(rig, "gpu1", H100, (rig.now - 3600, "sxid_fatal")).run(240).seen == []


@pytest.mark.slow
@pytest.mark.parametrize("age_s", [0, 3600])
@pytest.mark.parametrize("cure", ["NVML", "driver"])
def test_a_fatal_error_keeps_its_alert_until_the_gpus_are_seen_to_be_well(age_s, cure):
    rig = fleet({}, interval=60)
    error = (rig.now - age_s, "sxid_fatal")
    assert state(rig, "gpu1", {}, error).run(900).only.state == "firing"
    assert state(rig, "gpu1", {}).run(300).only.state == "firing", "the kernel overwrites its log"
    if cure == "NVML":
        state(rig, "gpu1", H100, error)
    else:
        state(rig, "gpu1", {}, error, (rig.now, "gpu_driver_loaded"))
    assert rig.run(240).only.state == "resolved"


@pytest.mark.slow
def test_one_bad_update_on_many_hosts_is_one_alert_and_bad_links_are_each_their_own():
    rig = fleet()
    for host in ("gpu0", "gpu1"):
        state(rig, host, H100 | {"fabric_manager": "failed"})
    for host in ("gpu2", "gpu3"):
        state(rig, host, H100 | {"nvlinks_up": "0-6: 18; 7: 17"})
    found = sorted((each.cause, [place.device for place in each.faulty]) for each in rig.run(240).alerts.values())
    assert found == [("fabric_manager", ["gpu0", "gpu1"]), ("link", ["gpu2"]), ("link", ["gpu3"])]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "seen"),
    [
        ({"gpu2": {"nvlink_clique": "0-3: 9"}}, ["nvlink_fabric gpu2"]),
        ({"gpu2": {"nvlinks_up": "0-3: 16"}}, ["nvlink_fabric gpu2"]),
        ({host: {"nvlink_clique": "0-3: 9"} for host in ("gpu2", "gpu3")}, []),
        ({"gpu2": {"nvlink_clique": "0-3: 9", "nvlink_cluster": "0-3: rack-b"}}, []),
    ],
    ids=["alone in a clique", "fewer links", "two partitions", "another rack"],
)
def test_trays_are_compared_with_each_other(changes, seen):
    rig = fleet(TRAY, interval=60)
    for host, changed in changes.items():
        state(rig, host, TRAY | changed)
    assert rig.run(300).seen == seen


@pytest.mark.slow
def test_coverage_names_a_host_with_nvlinks_whose_fabric_or_log_is_not_read():
    rig = state(fleet(), "gpu1", {})
    rig.facts.by_device["gpu2"] = replace(facts(H100), events=None)
    assert sorted(blind(rig.run(30), "nvlink_fabric").values()) == [["gpu1"], ["gpu2"]]
