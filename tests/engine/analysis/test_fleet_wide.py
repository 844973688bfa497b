"""A fault that most like hosts share is one warning, since no host is better to move a job to."""

from dataclasses import replace

import pytest

from collector.answers.nodes import check_node
from collector.model.device_settings import SETTINGS
from tests.engine.detectors.test_misconfigured import sixteen_hosts
from tests.facts import with_facts
from tests.rig import Rig

pytestmark = pytest.mark.slow

HOSTS = [f"gpu{n}" for n in range(4)]
LINKS = ("pcie_link", "pcie_link_best", "pcie_capability")
WHOLE, HALF = "32 GT/s x16", "32 GT/s x8"
LOSSLESS = {"pfc": "3", "trust": "dscp"}
# The wrong settings, and the right ones.
FAULTS = {
    "iommu": ({"iommu": "translated", "has_gpu": "yes"}, {"iommu": "passthrough"}),
    "peermem": ({"peermem": "absent", "gpu_driver_kind": "proprietary"}, {"peermem": "loaded"}),
    "pkey": ({"pkey_membership": "limited"}, {"pkey_membership": "full"}),
    "lossy class": ({"nccl_traffic_class": "10", **LOSSLESS}, {"nccl_traffic_class": "106"}),
    "narrow slots": (dict(zip(LINKS, (HALF, HALF, WHOLE), strict=True)), dict.fromkeys(LINKS, WHOLE)),
    "mistrained": (dict(zip(LINKS, (HALF, WHOLE, WHOLE), strict=True)), {"pcie_link": WHOLE}),
    "few NVLinks": (
        {"gpu_model": "NVIDIA H100", "gpus": "8", "nvlinks_up": "0-7: 16"},
        {"nvlinks_up": "0-7: 18"},
    ),
}


def state(rig, hosts, settings):
    for host in hosts:
        for name, text in settings.items():
            for port in ("mlx5_0", "mlx5_1") if SETTINGS[name].scope == "port" else ("",):
                known = rig.facts.by_device[host]
                rig.facts.by_device[host] = replace(known, settings={**known.settings, (port, name): text})
    return rig


def fleet(wrong, right=(), on=HOSTS, **options):
    rig = state(with_facts(Rig(interval=30, **options)), HOSTS, wrong)
    return state(rig, [host for host in HOSTS if host not in on], dict(right)).run(270)


def checks(rig):
    diagnoser = rig.engine.diagnoser
    asked = diagnoser.stage.scene(rig.now), diagnoser.alerts.firing, diagnoser.drain_cap
    return [check_node(*asked, host).status for host in HOSTS]


def assert_one_warning(rig, status="healthy"):
    alert = rig.only
    assert (alert.state, alert.severity, alert.drain, checks(rig)) == ("firing", "warning", None, [status] * 4)
    assert "no host is drained" in alert.summary and sorted({each.device for each in alert.faulty}) == HOSTS


@pytest.mark.parametrize("fault", FAULTS)
def test_what_every_host_has_is_one_warning_that_drains_nobody(fault):
    assert_one_warning(fleet(*FAULTS[fault]))


@pytest.mark.parametrize("fault", FAULTS)
def test_the_same_on_one_host_drains_it(fault):
    rig = fleet(*FAULTS[fault], on=["gpu1"])
    assert checks(rig) == ["healthy", "unhealthy", "healthy", "healthy"]
    assert not any("no host is drained" in each.summary for each in rig.alerts.values())


def test_one_narrowing_on_several_hosts_is_one_alert_that_drains_them():
    wrong, right = FAULTS["mistrained"]
    rig = state(with_facts(Rig(interval=30, topology=sixteen_hosts())), [f"gpu{n}" for n in range(16)], wrong | right)
    alert = state(rig, HOSTS[:3], wrong).run(270).only
    assert (alert.drain["hosts"], len(alert.faulty)) == (HOSTS[:3], 6) and "gpu0, gpu1, gpu2" in alert.summary


def test_the_first_host_whose_agent_reads_a_setting_is_not_drained_for_it():
    rig = state(with_facts(Rig(interval=30)), ["gpu1"], FAULTS["iommu"][0]).run(270)
    assert (rig.only.drain, checks(rig)) == (None, ["healthy"] * 4)


def test_a_host_that_is_worse_than_the_rest_is_drained_alone():
    rig = fleet(FAULTS["narrow slots"][0] | {"pkey_membership": "full"})
    rig.facts.set("gpu2 mlx5_0", pcie_link="32 GT/s x4")
    assert checks(rig.run(270)) == ["healthy", "healthy", "unhealthy", "healthy"]
    assert [each.state for each in rig.alerts.values()] == ["firing"] * 2


def test_a_host_whose_links_are_down_for_a_while_stays_in_the_fleets_alert():
    rig = fleet(*FAULTS["iommu"], detectors={kind: {"enabled": False} for kind in ("link_down", "device_down")})
    for nic in (0, 1):
        rig.both(f"gpu0 mlx5_{nic}", oper_up=0)
    assert rig.run(150).only.drain is None


def test_what_the_config_expects_otherwise_drains():
    expect = [{"role": "host", "settings": {"iommu": "passthrough"}}]
    assert checks(fleet(*FAULTS["iommu"], detectors={"misconfigured": {"expect": expect}})) == ["unhealthy"] * 4


def test_what_is_seen_to_lose_traffic_drains():
    rig = fleet(*FAULTS["lossy class"], extra={"rx_discards_p3": 0})
    rig.set("leaf0 swp2", rx_discards_p3=500, rx_discards=500, pfc_tx_frames_p3=10)
    (alert,) = (each for each in rig.run(180).alerts.values() if each.kind == "misconfigured")
    assert (alert.severity, checks(rig)[1]) == ("critical", "unhealthy")


def test_the_fleets_warning_hides_no_fault_that_singles_out_a_host():
    rig = fleet(*FAULTS["iommu"])
    rig.storm("gpu1 mlx5_0", 0.6)
    kinds = {each.kind: each for each in rig.run(150).alerts.values()}
    assert (kinds["misconfigured"].drain, kinds["pause_storm"].drain["hosts"]) == (None, ["gpu1"])


def test_the_fleets_warning_hides_no_retransmissions():
    rig = fleet(*FAULTS["pkey"], extra={"retransmissions": 0, "ack_timeouts": 0})
    rig.set("gpu1 mlx5_0", retransmissions=5000, ack_timeouts=50)
    assert "retransmissions" in {each.kind for each in rig.run(300).alerts.values()}


def unpowered(was_up):
    rig = with_facts(Rig(interval=30, detectors={"link_down": {"enabled": False}})).run(90 * was_up)
    for host in HOSTS:
        rig.both(f"{host} mlx5_1", oper_up=0, tx_bytes=0, rx_bytes=0)
        rig.facts.log(f"{host} mlx5_1", rig.now, "module_unpowered")
    return rig.run(150)


def test_a_module_that_no_host_has_ever_powered_is_one_warning():
    assert_one_warning(unpowered(was_up=False), "unknown")


def test_modules_that_were_in_use_are_one_alert_that_drains():
    rig = unpowered(was_up=True)
    assert (rig.only.severity, rig.only.drain["hosts"]) == ("critical", HOSTS)


def test_a_wrong_switch_port_keeps_its_host_from_passing_and_does_not_drain_it():
    rig = with_facts(Rig(interval=30))
    rig.facts.set("leaf0 swp2", mtu=1500)
    assert checks(rig.run(210)) == ["healthy", "unknown", "healthy", "healthy"]
    assert not (rig.only.drain or {}).get("hosts")
