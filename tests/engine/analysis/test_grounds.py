"""A figure that a detector stops writing would read as its default, and nothing else would tell."""

import pytest

from collector.engine import Engine
from collector.engine.analysis.grounds import Grounds, LinkGrounds
from collector.model.alert import Alert
from collector.model.updates import Finding
from tests.engine.analysis.test_fleet_wide import FAULTS, fleet
from tests.engine.detectors.test_adapter_missing import FOUR, Hosts
from tests.engine.detectors.test_lossless_drops import lossy
from tests.rig import warm
from tests.sim_agents.test_host_faults import fleet as simulated

_MORE = {"probes_sent": 3, "probes_lost": 0, "rtt_us": 20, "ack_timeouts": 0, "cnp_ignored": 0, "tx_power_low_dbm": -3}
# Where these are declared is not named for the detectors that write them.
_WRITERS = {
    "grounds": ["bad_link", "link_degrading"],
    "earlier_change": ["link_down", "link_flapping", "bad_link"],
    "fleet_wide": ["misconfigured"],
    "wrong_settings": ["misconfigured"],
    "manager_signs": ["subnet_manager"],
}
_OF_HOSTS = {
    "small": ["small_mtu", "firmware_hang", "pcie_errors"],
    "infiniband-128": ["manager_dead"],
    "nvl72-144": ["nvlink_error"],
}


def note_evidence(names, engine, alerts, now):
    scene = engine.diagnoser.stage.scene(now)
    for kind in engine.diagnoser.detectors:
        cases = [*scene.findings(kind).values(), *(each for each in alerts.values() if each.kind == kind)]
        names.setdefault(kind, set()).update(name for case in cases for name in case.evidence)


def note_faults_of_hosts(names, fabric, faults):
    simulation = simulated(fabric, interval_s=60)
    for number, fault in enumerate(faults, 1):
        simulation.inject(fault, *[f"gpu00{number}"] * (len(faults) > 1), after_s=180)
    engine, alerts = Engine(topology=simulation.plan), {}
    for _ in range(14):
        alerts |= {alert.id: alert for alert in engine.step(simulation.step(), simulation.now)}
        note_evidence(names, engine, alerts, simulation.now)


@pytest.fixture(scope="module")
def written():
    """By detector, the names in the evidence of its findings and alerts."""
    rig, names = warm(extra=_MORE), {}
    rig.run(300).ber("leaf0 swp11", 1e-4)
    rig.set("leaf0 swp12", tx_power_dbm=-6)
    rig.set("gpu0 mlx5_0", probes_lost=3, rtt_us=200, ack_timeouts=50)
    rig.set("gpu3 mlx5_1", cnp_ignored=100)
    rig.both("gpu2 mlx5_1", speed_gbps=200)
    rig.storm("gpu1 mlx5_1")
    for _ in range(4):
        rig.bump("leaf0 swp3", crc_errors=500)
        rig.bump("leaf0 swp4", both=True, link_downs=1)
        rig.run(700)
        note_evidence(names, rig.engine, rig.alerts, rig.now)
    changed = fleet({"mtu": "9000"})
    changed.facts.set("gpu0 mlx5_0", mtu="9001")
    changed.run(60).both("gpu0 mlx5_0", oper_up=0)
    lone = Hosts(gpu1=FOUR)
    lone.run(60)
    del lone.adapters["gpu1"][2]
    lone.run()
    for other in (changed.run(120), lone, fleet(FAULTS["iommu"][0]), lossy(["leaf0 swp1"], ["gpu0 mlx5_0"]).run(240)):
        note_evidence(names, other.engine, other.alerts, other.now)
    for fabric, faults in _OF_HOSTS.items():
        note_faults_of_hosts(names, fabric, faults)
    return names


@pytest.mark.slow
@pytest.mark.parametrize("grounds", Grounds.__subclasses__(), ids=lambda each: each.__name__)
def test_each_declared_figure_is_one_that_its_detector_writes(grounds, written):
    module = grounds.__module__.rpartition(".")[2]
    kinds = _WRITERS.get(module, [module])
    assert set(grounds.__annotations__) - set().union(*map(written.get, kinds)) == set()


def test_a_counter_at_zero_is_told_from_one_that_the_port_lacks():
    finding = Finding("bad_link", "leaf0", 0, 0.0, 9.0, True, {"sign": "errors", "symbol_errors": 0, "crc_errors": 7})
    grounds = LinkGrounds(finding)
    assert (grounds.losses, grounds.is_in_bursts, grounds.bursts) == ({"crc_errors": 7, "symbol_errors": 0}, True, 0)


def test_a_stored_alert_has_the_grounds_that_it_fired_on():
    rig = warm().run(300)
    rig.ber("leaf0 swp1", 1e-6)
    grounds = LinkGrounds(Alert.from_json(rig.run(200).only.to_json()))
    assert (grounds.sign, grounds.baseline_ber, grounds.pre_fec_ber) == (
        "change",
        pytest.approx(1e-9, rel=0.5),
        pytest.approx(1e-6, rel=0.1),
    )
